"""Named variables, to arrays and back."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from jsenet.utils.errors import InputError

Arrays = Mapping[str, np.ndarray]


def values_of(variables: Mapping[str, Any]) -> Arrays:
    return {name: np.asarray(variable.numpy()) for name, variable in variables.items()}


def assign(variables: Mapping[str, Any], arrays: Arrays, origin: Path) -> None:
    """Gives every variable the array of its name."""
    for name, variable in variables.items():
        if name not in arrays or arrays[name].shape != tuple(variable.shape):
            raise InputError(f"{origin}: it has no '{name}' of shape {tuple(variable.shape)}")
        variable.assign(arrays[name])
