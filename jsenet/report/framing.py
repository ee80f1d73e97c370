"""Tells a scan's body from its strays, so that a picture can be framed by the body."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

_STRAY_SHARE = 0.1  # A group that lies apart, with a smaller share of the points, is astray.
_MOST_CELLS = 2**19  # from the middle, along an axis


def in_body(points: np.ndarray) -> np.ndarray:
    """(N,) bool: which of the finite `points` (N, 3) are no strays.

    Space is cut into cubes, half as wide as the bulk of the points. Occupied cubes that touch form
    a group. So a tower or a long corridor belongs to the body, however few points it has.
    """
    low, high = np.quantile(points, [_STRAY_SHARE, 1 - _STRAY_SHARE], axis=0)
    side = (high - low).max() / 2
    if not side:
        return np.ones(len(points), bool)
    cells = np.floor((points - low) / side).clip(-_MOST_CELLS, _MOST_CELLS).astype(np.int64)
    keys = np.ravel_multi_index(tuple(cells.T + _MOST_CELLS), [2 * _MOST_CELLS + 1] * 3)
    _, first_in_cell, cell_of_point = np.unique(keys, return_index=True, return_inverse=True)

    touching = KDTree(cells[first_in_cell]).query_pairs(1, p=np.inf, output_type="ndarray")
    graph = coo_array((np.ones(len(touching)), touching.T), shape=[len(first_in_cell)] * 2)
    group_of_point = connected_components(graph, directed=False)[1][cell_of_point]
    sizes = np.bincount(group_of_point)
    return (sizes >= min(_STRAY_SHARE * len(points), sizes.max()))[group_of_point]
