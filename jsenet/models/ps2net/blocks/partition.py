"""Cuts a scene into columns."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from jsenet.scans.height.storeys import storey_of, storey_range
from jsenet.tiles.scene import Scene

Cell = tuple[int, ...]  # x, y and the storey

_MARGIN = 1e-6  # metres. Borders are inclusive, and rounding loses no point.
_MERGING_ORDER = (0, 1), (1, 0), (0, -1), (-1, 0), (-1, 1), (1, 1), (1, -1), (-1, -1)


@dataclass(frozen=True, eq=False)
class Block:
    scene: int  # an index into the scenes
    boxes: np.ndarray  # (M, 2, 3) float64: the lowest and the highest corner of each of its parts
    key: tuple[int, ...] = ()  # It seeds whatever is drawn once for all.

    @property
    def low(self) -> np.ndarray:
        return self.boxes[:, 0].min(axis=0)

    @property
    def high(self) -> np.ndarray:
        return self.boxes[:, 1].max(axis=0)

    def holds(self, points: np.ndarray, margin: float = 0) -> np.ndarray:
        """(N,) bool, for `points` (N, 3)."""
        low, high = self.boxes[:, None, 0] - margin, self.boxes[:, None, 1] + margin
        return ((low <= points) & (points <= high)).all(axis=2).any(axis=0)


@dataclass(frozen=True)
class Columns:
    """Squares of a `size` in metres, one for each of the storeys that stand on the `floors`."""

    scene: Scene
    size: float
    floors: np.ndarray

    def box(self, corner: np.ndarray, storey: int) -> np.ndarray:
        """(2, 3), from its lowest x and y."""
        z = np.clip(storey_range(storey, self.floors), *self.scene.bounds[:, 2])
        box = np.column_stack([[corner, corner + self.size], z])
        return box + np.array([[-_MARGIN], [_MARGIN]])

    def census(self, corner: np.ndarray) -> dict[Cell, int]:
        """The points in each occupied square of a grid that starts at the `corner`."""
        last = np.maximum(np.ceil((self.scene.bounds[1, :2] - corner) / self.size) - 1, 0)
        counts: Counter[Cell] = Counter()
        for points in self.scene.grid.points_in_pieces():
            squares = np.minimum((points[:, :2] - corner) // self.size, last).astype(np.int64)
            shape = (*(int(n) + 1 for n in last), len(self.floors))
            keys = np.ravel_multi_index((*squares.T, storey_of(points, self.floors)), shape)
            keys, found = np.unique(keys, return_counts=True)
            cells = map(tuple, np.transpose(np.unravel_index(keys, shape)).tolist())
            counts.update(dict(zip(cells, found.tolist(), strict=True)))
        return dict(sorted(counts.items()))


def merge_small(counts: dict[Cell, int], least: float) -> dict[Cell, list[Cell]]:
    """Each cell with too few points joins the first of its neighbours that has enough."""
    groups: dict[Cell, list[Cell]] = {}
    for cell, count in counts.items():
        x, y, storey = cell
        around = ((x + dx, y + dy, storey) for dx, dy in _MERGING_ORDER if count < least)
        host = next((other for other in around if counts.get(other, 0) >= least), cell)
        groups.setdefault(host, []).append(cell)
    return groups
