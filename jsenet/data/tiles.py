"""Points in an HDF5 file, sorted by the cubic tile that they lie in."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from jsenet import files

VERSION = 1
TILE_VOXELS = 64  # A tile is whole voxels wide, so that no voxel has points in two tiles.

Fields = dict[str, np.ndarray]


def tile_of(points: np.ndarray, grid_size: float) -> np.ndarray:
    """(..., 3) int64. It rounds as `ops.grid_subsample` does."""
    voxels = np.floor(np.asarray(points, np.float64) / float(np.float32(grid_size)))
    return voxels.astype(np.int64) // TILE_VOXELS


def tile_box(tile: np.ndarray, grid_size: float) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and the highest corner, in metres."""
    size = TILE_VOXELS * float(np.float32(grid_size))
    return tile * size, (tile + 1) * size


def concatenate(pieces: Iterable[Mapping[str, np.ndarray]]) -> Fields:
    first, *others = pieces
    return {name: np.concatenate([first[name], *(p[name] for p in others)]) for name in first}


def select(fields: Mapping[str, np.ndarray], rows: np.ndarray) -> Fields:
    """The given rows of each field: indices, or a mask."""
    rows = np.flatnonzero(rows) if rows.dtype == bool else rows
    return {name: values.take(rows, axis=0) for name, values in fields.items()}


def write_tiles(path: Path, fields: Fields, grid_size: float, **attributes: Any) -> None:
    """Writes `points` (N, 3) float32 and other fields with N rows."""
    tiles = tile_of(fields["points"], grid_size)
    order = np.lexsort(tiles.T[::-1])
    tiles = tiles[order]
    starts = np.flatnonzero(np.r_[True, (tiles[1:] != tiles[:-1]).any(axis=1)][: len(tiles)])
    # Through a Python file, a full disk is an ordinary OSError.
    with files.atomic(path) as partial, partial.open("w+b") as raw, h5py.File(raw, "w") as file:
        file.attrs.update(attributes, version=VERSION, grid_size=grid_size)
        file["tiles"] = tiles[starts]
        file["tile_starts"] = np.r_[starts, len(tiles)]
        for name, values in fields.items():
            file[name] = values.take(order, axis=0)


class Tiles:
    """Reads what `write_tiles` wrote. Only the index is in memory, and no file stays open."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._open() as file:
            self.attributes = dict(file.attrs)
            self.tiles: np.ndarray = file["tiles"][()]  # (T, 3) int64, in x, y, z order
            self.starts: np.ndarray = file["tile_starts"][()]
        self.grid_size = float(self.attributes["grid_size"])
        self._xs = np.ascontiguousarray(self.tiles[:, 0])

    def __len__(self) -> int:
        return int(self.starts[-1])

    def _open(self) -> h5py.File:
        # These files never change once they exist, and many shared disks have no locks.
        return h5py.File(self.path, "r", locking=False)

    def touching(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """The indices of the tiles that touch a box."""
        first, last = tile_of(np.stack([low, high]), self.grid_size)
        begin, end = np.searchsorted(self._xs, [first[0], last[0] + 1])
        slab = self.tiles[begin:end]
        return begin + np.flatnonzero(((slab >= first) & (slab <= last)).all(axis=1))

    def read(self, names: Sequence[str], tiles: np.ndarray | None = None) -> Fields:
        """Fields of the tiles with these rising indices, or of all. `index` is the row here."""
        runs = [(0, len(self) if tiles is None else 0)]
        for tile in () if tiles is None else tiles:
            begin, end = self.starts[tile : tile + 2]
            runs.append((runs.pop()[0] if runs[-1][1] == begin else begin, end))
        with self._open() as file:
            fields = {"index": np.concatenate([np.arange(*run) for run in runs])}
            for name in names:
                dataset = file[name]
                fields[name] = np.concatenate([dataset[begin:end] for begin, end in runs])
        return fields

    def read_box(self, names: Sequence[str], low: np.ndarray, high: np.ndarray) -> Fields:
        """`points` and other fields of the points in a box."""
        fields = self.read(["points", *names], self.touching(low, high))
        inside = np.ones(len(fields["points"]), bool)
        for axis, values in enumerate(fields["points"].T):
            inside &= (values >= low[axis]) & (values <= high[axis])
        return select(fields, inside)

    def read_sphere(self, names: Sequence[str], center: np.ndarray, radius: float) -> Fields:
        """`points` and other fields of the points in a sphere."""
        tiles = self.touching(center - radius, center + radius)
        nearest = np.clip(center, *tile_box(self.tiles[tiles], self.grid_size))
        tiles = tiles[np.linalg.norm(nearest - center, axis=1) <= radius]
        fields = self.read(["points", *names], tiles)
        offsets = fields["points"] - center.astype(np.float64)
        return select(fields, np.einsum("ij,ij->i", offsets, offsets) < radius**2)
