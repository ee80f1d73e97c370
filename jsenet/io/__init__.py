"""Point cloud files. `open_points` reads them, and `write_points` writes them with more fields."""

import importlib
import itertools
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from jsenet import files
from jsenet.errors import InputError
from jsenet.io.base import PointFile

__all__ = ["READABLE", "WRITABLE", "PointFile", "open_points", "write_points"]

# The module for each suffix. Each is imported when it is needed, as some libraries start slowly.
READABLE = {
    ".ply": "ply",
    ".las": "las",
    ".laz": "las",
    ".pcd": "pcd",
    ".e57": "e57",
    ".pts": "table",
    ".xyz": "table",
    ".txt": "table",
    ".csv": "table",
    ".npz": "npz",
}
WRITABLE = (".ply", ".las", ".laz", ".csv", ".npz")


def open_points(path: Path) -> PointFile:
    if path.suffix.lower() not in READABLE:
        raise InputError(f"{path}: not a format that jsenet reads ({', '.join(READABLE)})")
    if not path.stat().st_size:
        raise InputError(f"{path}: the file is empty")
    return importlib.import_module(f"jsenet.io.{READABLE[path.suffix.lower()]}").Reader(path)


def require_writable(path: Path) -> None:
    if path.suffix.lower() not in WRITABLE:
        raise InputError(f"{path}: not a format that jsenet writes ({', '.join(WRITABLE)})")


def write_points(
    path: Path,
    count: int,
    chunks: Iterable[np.ndarray],
    source: PointFile | None = None,
) -> None:
    """Writes `count` points that arrive as one or more structured arrays, whole or not at all.

    What else their `source` holds, such as a header or faces, is kept if the format has room.
    """
    require_writable(path)
    module = importlib.import_module(f"jsenet.io.{READABLE[path.suffix.lower()]}")
    first = next(rest := iter(chunks))
    with files.atomic(path) as partial:
        module.write(partial, first.dtype, count, itertools.chain([first], rest), source)
