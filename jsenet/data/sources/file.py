"""A user's point cloud file as a scan, in metres and with z up."""

import functools
from collections.abc import Sequence

import numpy as np

from jsenet.data.sources.base import Cloud, Scan
from jsenet.data.survey import neighbor_distance
from jsenet.errors import InputError
from jsenet.io import PointFile
from jsenet.io.base import find

UNITS = {"m": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048}


def extra_fields(file: PointFile, names: Sequence[str]) -> list[str]:
    """The file's own spelling of the fields that are to be features."""
    fields = []
    for name in names:
        found = find(file.dtype, [name, f"scalar_{name}"])
        if not found or file.dtype[found[0]].kind not in "biuf":
            raise InputError(
                f"{file.path}: the feature '{name}' needs a field with one number for each point, "
                f"and there is none among {', '.join(file.dtype.names or ())}"
            )
        fields.append(found[0])
    return fields


def cloud_of(
    file: PointFile,
    records: np.ndarray,
    features: Sequence[str] = (),
    units: str | None = None,
    up: str = "z",
) -> Cloud:
    """`units` overrules what the file says, and without either it is in metres."""
    points = file.positions(records)
    if up == "y":
        points = points[:, [0, 2, 1]] * (1, -1, 1)
    flat, upright = (UNITS[units],) * 2 if units else file.units or (1, 1)
    points *= (flat, flat, upright)
    columns = [records[name] for name in extra_fields(file, features)]
    extras = np.stack(columns, 1, dtype=np.float32) if columns else None
    return Cloud(points, file.colors(records), None, extras=extras)


def scan_of(file: PointFile, features: Sequence[str], units: str | None, up: str) -> Scan:
    def part(begin: int, end: int) -> Cloud:
        return cloud_of(file, file.read(begin, end), features, units, up)

    parts = [functools.partial(part, *rows) for rows in file.ranges()]
    return Scan(str(file.path), parts, [], anchored=True)


def require_metres(file: PointFile, grid_size: float) -> None:
    """Stops a file that names no units and is too sparse to be in metres."""
    if file.units is None:
        spacing = neighbor_distance(file.positions(file.read(*file.ranges()[0])))
        if spacing > 10 * grid_size:
            raise InputError(
                f"{file.path}: its points lie {spacing:.3g} apart, but the model's grid is "
                f"{grid_size:g} m. Say what it is measured in with --units m, cm, mm or ft"
            )
