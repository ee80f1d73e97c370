"""A user's point cloud file as a scan, in metres and with z up."""

import functools

import numpy as np
from scipy.spatial import KDTree

from jsenet.data.sources.base import Cloud, Scan
from jsenet.errors import InputError
from jsenet.io import PointFile

UNITS = {"m": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048}


def cloud_of(
    file: PointFile, records: np.ndarray, units: str | None = None, up: str = "z"
) -> Cloud:
    """`units` overrules what the file says, and without either it is in metres."""
    points = file.positions(records)
    if up == "y":
        points = points[:, [0, 2, 1]] * (1, -1, 1)
    flat, upright = (UNITS[units],) * 2 if units else file.units or (1, 1)
    points *= (flat, flat, upright)
    return Cloud(points, file.colors(records), None)


def scan_of(file: PointFile, units: str | None, up: str) -> Scan:
    def part(begin: int, end: int) -> Cloud:
        return cloud_of(file, file.read(begin, end), units, up)

    parts = [functools.partial(part, *rows) for rows in file.ranges()]
    return Scan(str(file.path), parts, [], anchored=True)


def median_spacing(points: np.ndarray) -> float:
    """The usual distance from one of `points` (N, 3) to the nearest that is no duplicate of it."""
    points = points[np.isfinite(points).all(axis=1)]
    # Points share this one number only if they are duplicates, and it sorts faster than rows do.
    _, distinct = np.unique((points - points[:1]) @ (1, np.pi, np.e**2), return_index=True)
    if len(distinct) < 2:
        return 0.0
    tree = KDTree(points[np.sort(distinct)], balanced_tree=False, compact_nodes=False)
    return float(np.median(tree.query(tree.data[:: tree.n // 2000 + 1], 2)[0][:, 1]))


def require_metres(file: PointFile, grid_size: float) -> None:
    """Stops a file that names no units and is too sparse to be in metres."""
    if file.units is None:
        spacing = median_spacing(file.positions(file.read(*file.ranges()[0])))
        if spacing > 10 * grid_size:
            raise InputError(
                f"{file.path}: its points lie {spacing:.3g} apart, but the model's grid is "
                f"{grid_size:g} m. Say what it is measured in with --units m, cm, mm or ft"
            )
