"""Heights above a floor or a ground that is found locally, for a whole scene or a single room."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from jsenet.data import tiles
from jsenet.data.cells import CELL_VOXELS, Cells, cells_of
from jsenet.data.height.floor import floor_under
from jsenet.data.height.ground import ground_under
from jsenet.data.tiles import Fields, Tiles

_FEWEST_CELLS = 30


class Base(NamedTuple):
    """What heights are measured from."""

    # From cells and their size to (M, 3): the z under each one's lowest point, and the slopes.
    planes_under: Callable[[Cells, float], tf.Tensor]
    block: float  # metres: the side of the squares of a scene that it takes at a time
    margin: float  # metres around one that it sees too


BASES = {"floor": Base(floor_under, 60.0, 15.0), "ground": Base(ground_under, 500.0, 120.0)}


def _above(points: tf.Tensor, lowest: tf.Tensor, planes: tf.Tensor) -> tf.Tensor:
    """(N,) heights, given for each of the points its cell's `lowest` and `planes`."""
    return points[:, 2] - planes[:, 0] - tf.reduce_sum((points - lowest)[:, :2] * planes[:, 1:], 1)


def room_heights(points: tf.Tensor, grid_size: float, base: Base) -> tf.Tensor:
    """(N,) float32, metres, for grid `points` (N, 3) that are all in memory."""
    cells, cell_of = cells_of(points, grid_size)
    planes = base.planes_under(cells, CELL_VOXELS * grid_size)
    return _above(points, tf.gather(cells.lowest, cell_of), tf.gather(planes, cell_of))


def _planes_of(cells: Fields, size: float, base: Base) -> np.ndarray:
    if len(cells["points"]) < _FEWEST_CELLS:  # Each far stray has a block to itself.
        return np.tile([cells["lowest"][:, 2].min(), 0, 0], (len(cells["points"]), 1))
    return base.planes_under(Cells(*(tf.constant(cells[n]) for n in Cells._fields)), size).numpy()


def scene_planes(cells: Tiles, base: Base) -> np.ndarray:
    """(M, 3) float32: `planes_under` for all of a scene's cells, found block by block."""
    size, planes = CELL_VOXELS * cells.grid_size, np.zeros((len(cells), 3), np.float32)
    lows, highs = tiles.tile_box(cells.tiles, cells.grid_size)
    squares = (lows - lows.min(axis=0))[:, :2] // base.block
    _, block_of_tile = np.unique(squares, axis=0, return_inverse=True)
    margin = np.array([base.margin, base.margin, np.inf])
    for block in range(block_of_tile.max() + 1):
        own = block_of_tile == block
        low, high = lows[own].min(axis=0) - margin, highs[own].max(axis=0) + margin
        near = cells.read(Cells._fields, np.flatnonzero(((lows < high) & (highs > low)).all(1)))
        # In the order of `cells_of`, so that ties are settled as in `room_heights`.
        near = tiles.select(near, np.lexsort(np.floor(near["points"] / size).T[::-1]))
        is_own = own[cells.starts.searchsorted(near["index"], "right") - 1]
        planes[near["index"][is_own]] = _planes_of(near, size, base)[is_own]
    return planes


def tile_heights(points: np.ndarray, grid_size: float, planes: np.ndarray) -> np.ndarray:
    """(N,) float32, metres, for the grid `points` (N, 3) of a tile and its cells' `planes`."""
    cells, cell_of = cells_of(tf.constant(points), grid_size)
    return _above(points, cells.lowest.numpy()[cell_of], planes[cell_of]).numpy()
