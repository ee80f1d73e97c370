"""Runs a model on spheres all over a scene, and averages what they say."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from tqdm import tqdm

from jsenet.config import Config
from jsenet.data.crops import INPUTS, Cropper
from jsenet.data.randomness import Purpose, generator
from jsenet.data.sampler import Cells, Sphere, falloff
from jsenet.data.scene import CELL_VOXELS, Scene
from jsenet.data.stream import stream
from jsenet.data.tiles import Fields
from jsenet.inference.model import Model

_POINTS_PER_PASS = 20_000


def cover(scene: Scene, config: Config, votes: int) -> list[Sphere]:
    """Spheres that together hold each grid point at least `votes` times."""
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
    return spheres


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


def vote(model: Model, scene: Scene, spheres: Sequence[Sphere], bar: tqdm) -> Fields:
    """The mean of each output over the augmented spheres, for each grid point.

    A point's vote weighs more near the centre of a sphere, where it has context on all sides.
    """
    config = model.config.updated({"color_dropout": 0})
    batches = stream(Cropper([scene], config), lambda: enumerate(_passes(spheres)), Purpose.VOTING)
    sums: Fields = {}
    total = np.zeros((len(scene.grid), 1), np.float32)
    for batch in batches.as_numpy_iterator():
        outputs = model.forward(*(batch[name] for name in INPUTS))
        if not sums:
            sums = {n: np.zeros((len(total), v.shape[1]), np.float32) for n, v in outputs.items()}
        weights = falloff(batch["distance"], config.sphere_radius)[:, None] + 1e-6
        ends = np.cumsum(batch["lengths"])
        for crop in map(slice, ends - batch["lengths"], ends):
            rows = batch["index"][crop]
            total[rows] += weights[crop]
            for name, values in outputs.items():
                sums[name][rows] += weights[crop] * values[crop]
        bar.update(len(ends))
    for values in sums.values():
        values /= total
    return sums
