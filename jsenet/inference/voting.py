"""Runs a model on spheres all over a scene, and averages what they say."""

import math
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
from tqdm import tqdm

from jsenet.config import Config
from jsenet.data.crops import INPUTS, Cropper
from jsenet.data.randomness import Purpose, generator
from jsenet.data.sampler import Cells, Sphere, falloff
from jsenet.data.scene import CELL_VOXELS, Scene
from jsenet.data.stream import stream
from jsenet.data.tiles import Fields

_POINTS_PER_PASS = 20_000
_BLOCK_ROWS = 16_384

Forward = Callable[[np.ndarray, np.ndarray, np.ndarray], Mapping[str, np.ndarray]]


def cover(scene: Scene, config: Config, votes: int) -> list[Sphere]:
    """Spheres that together hold each grid point at least `votes` times, by rising x."""
    cells, radius = Cells(scene), config.sphere_radius
    # A cell this near to the centre lies in the sphere with all its points.
    safe = radius - math.sqrt(3) * CELL_VOXELS * config.grid_size
    rng = generator(config.seed, Purpose.COVER)
    seen = np.zeros(len(cells.points), np.int32)
    spheres = []
    for wanted in range(1, votes + 1):
        for cell in rng.permutation(np.flatnonzero(seen < wanted)):
            if seen[cell] < wanted:
                center = cells.points[cell].astype(np.float64)
                covered, distances = cells.within(center, radius)
                seen[covered[distances < safe]] += 1
                spheres.append(Sphere(0, center, int(cells.counts[covered].sum())))
    return sorted(spheres, key=lambda sphere: sphere.center[0])


def _passes(spheres: Sequence[Sphere]) -> Iterator[list[Sphere]]:
    batch: list[Sphere] = []
    room = _POINTS_PER_PASS
    for sphere in spheres:
        if batch and sphere.size > room:
            yield batch
            batch, room = [], _POINTS_PER_PASS
        batch.append(sphere)
        room -= sphere.size
    yield batch


class Votes:
    """The mean of each output for each grid point, in a temporary file.

    Spheres arrive by rising x, and the grid is stored in that order. So only a window of sums,
    a few tiles deep, is in memory.
    """

    def __init__(self, file: BinaryIO, names: Sequence[str], num_classes: int) -> None:
        self._file = file
        self.names = names
        self._width = len(names) * num_classes
        self._first = 0  # the grid row at which the window starts
        self._window = np.zeros((0, self._width + 1), np.float32)  # sums, then their weight

    def slide(self, begin: int, end: int) -> None:
        """Makes the window hold these rows. Those before them are final."""
        end = max(end, self._first + len(self._window))
        if (begin, end) != (self._first, self._first + len(self._window)):
            done, kept = np.split(self._window, [begin - self._first])
            self._file.write((done[:, :-1] / done[:, -1:]).data)
            self._first = begin
            self._window = np.pad(kept, ((0, end - begin - len(kept)), (0, 0)))

    def add(self, rows: np.ndarray, values: np.ndarray, weights: np.ndarray) -> None:
        """`rows` (N,) are distinct and in the window; `values` are (N, outputs * K)."""
        self._window[rows - self._first] += np.column_stack([values * weights[:, None], weights])

    def take(self, rows: np.ndarray) -> Fields:
        """Each output for these rows of the grid: (N, K) float32."""
        values = np.empty((len(rows), self._width), np.float32)
        order = rows.argsort()
        blocks = rows[order] // _BLOCK_ROWS
        for own in np.split(order, np.flatnonzero(np.diff(blocks)) + 1) if len(rows) else ():
            first, last = int(rows[own[0]]), int(rows[own[-1]])
            self._file.seek(4 * self._width * first)
            block = np.frombuffer(self._file.read(4 * self._width * (last + 1 - first)), np.float32)
            values[own] = block.reshape(-1, self._width).take(rows[own] - first, axis=0)
        return dict(zip(self.names, np.hsplit(values, len(self.names)), strict=True))


@contextmanager
def vote(
    forward: Forward,
    config: Config,
    scene: Scene,
    spheres: Sequence[Sphere],
    bar: tqdm,
    folder: Path,
) -> Iterator[Votes]:
    """Averages what `forward` says of the augmented spheres of a `cover`, using room in `folder`.

    A point's vote weighs more near the centre of a sphere, where it has context on all sides.
    """
    cropper = Cropper([scene], config.updated({"color_dropout": 0}))
    passes, radius, grid = list(_passes(spheres)), config.sphere_radius, scene.grid
    batches = stream(cropper, lambda: enumerate(passes), Purpose.VOTING)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=folder) as file:
        votes = None
        for own, batch in zip(passes, batches.as_numpy_iterator(), strict=True):
            outputs = forward(*(batch[name] for name in INPUTS))
            values = np.hstack(list(outputs.values()))
            votes = votes or Votes(file, list(outputs), values.shape[1] // len(outputs))
            votes.slide(*grid.rows_between(own[0].center[0] - radius, own[-1].center[0] + radius))
            weights = falloff(batch["distance"], radius) + 1e-6
            ends = np.cumsum(batch["lengths"])
            for crop in map(slice, ends - batch["lengths"], ends):
                votes.add(batch["index"][crop], values[crop], weights[crop])
            bar.update(len(own))
        assert votes
        votes.slide(len(grid), len(grid))
        yield votes
