"""Arrays in memory, as a point cloud file."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from jsenet.io import Metadata, PointFile
from jsenet.io.records import records_of
from jsenet.utils.errors import InputError


class _Arrays(PointFile):
    """They should be in metres, but nothing says that they are."""

    @property
    def states_units(self) -> bool:
        return False


def file_of_arrays(
    points: ArrayLike, colors: ArrayLike | None, fields: Mapping[str, ArrayLike] | None
) -> PointFile:
    """A file that holds `points` (N, 3), and any `colors` (N, 3) and `fields`, each (N,)."""
    count = len(np.asarray(points))
    columns = _columns("points", points, ("x", "y", "z"), count)
    if colors is not None:
        columns |= _columns("colors", colors, ("red", "green", "blue"), count)
    for name, values in (fields or {}).items():
        if np.shape(values) != (count,):
            raise InputError(f"the field '{name}' must have shape (N,), not {np.shape(values)}")
        columns[name] = np.asarray(values)
    return _Arrays(Path("points"), records_of(columns), Metadata(units=(1, 1)))


def _columns(
    title: str, values: ArrayLike, names: tuple[str, str, str], count: int
) -> dict[str, np.ndarray]:
    array = np.asarray(values)
    if array.shape != (count, 3):
        raise InputError(f"{title} must have shape (N, 3), not {array.shape}")
    return dict(zip(names, array.T, strict=True))
