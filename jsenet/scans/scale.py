"""Whether a scan that states no units can be in metres."""

import numpy as np
import tensorflow as tf

from jsenet.io.units import METRES
from jsenet.scans.density import LANDSCAPE
from jsenet.scans.orientation import rooms

_TALLEST_ROOM = 4.8  # metres, as are the next three
_LOWEST_SCAN, _TALLEST_BUILDING = 1.2, 60.0
_WIDEST_SPACING = 0.85  # Airborne LiDAR has a point to each 0.7 square metres, or more.
_SURE_ROOM_SCORE = 16.5
_COLUMN_POINTS = 100


def _thickness(points: np.ndarray) -> float:
    """The least extent in any direction, without the outermost points."""
    points = points[:: len(points) // 5000 + 1]
    turns = np.random.default_rng(0).normal(size=(300, 3))
    axes = np.r_[np.eye(3), turns / np.linalg.norm(turns, axis=1, keepdims=True)]
    return float(np.ptp(np.percentile(points @ axes.T, [1, 99], axis=0), axis=0).min())


def room_score(points: np.ndarray) -> float:
    """How much `points` (N, 3) around the origin look like rooms, with any direction up."""
    return float(np.max(rooms.directions(tf.constant(points, tf.float32)).scores))


def unit_of_rooms(points: np.ndarray, is_landscape: bool) -> str | None:
    """The unit in which `points` (N, 3) around the origin look like rooms, if it is not metres.

    It takes more to doubt a scan that could be a landscape.
    """
    if np.ptp(points[:, 2]) <= _TALLEST_ROOM or (thickness := _thickness(points)) <= _TALLEST_ROOM:
        return None
    in_metres = room_score(points)
    if in_metres >= _SURE_ROOM_SCORE:
        return None
    scores = {
        unit: room_score(points * METRES[unit])
        for unit in ("ft", "in", "cm", "mm")
        if _LOWEST_SCAN < thickness * METRES[unit] < _TALLEST_BUILDING
    }
    best = max(scores, key=scores.__getitem__, default=None)
    enough = _SURE_ROOM_SCORE if is_landscape else max(in_metres, rooms.ROOM_SCORE + 1) - 2
    return best if best and scores[best] > enough else None


def is_too_large(points: np.ndarray, count: int) -> bool:
    """Whether a landscape is too sparse or too tall for metres.

    Args:
        points: (N, 3), with z up: a sample.
        count: the points of the whole scan.
    """
    low, high = np.percentile(points[:, :2], [1, 99], axis=0)
    if (high - low).max() < LANDSCAPE or len(points) < 10 * _COLUMN_POINTS:
        return False
    # Columns of about as many points each, whatever the scale and the outline of the scan.
    area = np.prod(np.maximum(high - low, 1))
    for _ in range(3):
        side = np.sqrt(area * _COLUMN_POINTS / len(points))
        keys = np.floor((points[:, :2] - low) / side) @ (2**26, 1)
        _, column, counts = np.unique(keys, return_inverse=True, return_counts=True)
        area = side**2 * len(points) / np.median(counts[column])
    order = np.lexsort((points[:, 2], column))
    z, starts = points[order, 2], np.cumsum(counts) - counts
    tall = np.percentile(z[starts + counts * 97 // 100] - z[starts + counts * 3 // 100], 95)
    spacing = np.sqrt(area / count)
    # In feet, the product of the two is eleven times that in metres.
    return bool(spacing > _WIDEST_SPACING or tall > _TALLEST_BUILDING or spacing * tall > 12)
