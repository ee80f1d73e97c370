"""JSENet: a class for every point of a 3D scan, and the edges between classes.

`jsenet.load` opens a trained model; `jsenet.ops` and `jsenet.layers` hold its parts.
TensorFlow starts when one of them is first used.
"""

import importlib
from typing import Any

from jsenet.utils.errors import InputError

__all__ = ["InputError", "layers", "load", "ops"]


def __getattr__(name: str) -> Any:
    if name in ("layers", "ops"):
        return importlib.import_module(f"jsenet.{name}")
    if name == "load":
        return importlib.import_module("jsenet.inference.model").load
    raise AttributeError(f"module 'jsenet' has no attribute {name!r}")
