"""Fits the batch size and the neighbour tables to a dataset, in a fixed amount of work."""

import bisect
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jsenet.config import Config
from jsenet.data.crops import Cropper
from jsenet.data.randomness import Purpose, generator
from jsenet.data.sampler import Sampler
from jsenet.data.scene import Scene
from jsenet.layers.pyramid import LEVELS, BuildPyramid

_PLANNED_BATCHES = 200
_READ_SPHERES = 60
_MOST_NEIGHBORS = 128  # A ball of 2.5 voxels that is solid with points holds about 65.


class Calibration(NamedTuple):
    neighbor_limits: tuple[int, ...]  # for each level, the 80th percentile of the neighbour counts
    point_budget: int  # of a training batch


def calibrate(scenes: Sequence[Scene], config: Config) -> Calibration:
    sampler = Sampler(scenes, config.sphere_radius, config.seed)
    spheres = [sampler.next_batch(0)[0] for _ in range(_PLANNED_BATCHES * config.batch_spheres)]
    budget = point_budget([sphere.size for sphere in spheres], config.batch_spheres)

    cropper = Cropper(scenes, config, budget)
    build_pyramid = BuildPyramid(config.grid_size, [_MOST_NEIGHBORS] * LEVELS)
    counts = []
    for number, sphere in enumerate(spheres[:: len(spheres) // _READ_SPHERES][:_READ_SPHERES]):
        crop = cropper.batch([sphere], generator(config.seed, Purpose.CALIBRATION, number))
        tables = build_pyramid(crop["points"], crop["lengths"]).neighbors
        counts.append([(table.numpy() < len(table)).sum(axis=1) for table in tables])
    limits = [
        int(np.percentile(np.concatenate(level), 80, method="higher"))
        for level in zip(*counts, strict=True)
    ]
    return Calibration(neighbor_limits=tuple(limits), point_budget=budget)


def point_budget(sizes: Sequence[int], spheres_per_batch: int) -> int:
    """The least budget at which spheres of these sizes, in this order, fill the mean batch.

    It is never so low that more than a tenth of the spheres would be thinned.
    """

    def is_enough(budget: int) -> bool:
        batches, room = 0, 0
        for size in sizes:
            if size > room:
                batches, room = batches + 1, budget
            room -= size
        return batches * spheres_per_batch <= len(sizes)

    least = bisect.bisect_left(range(spheres_per_batch * max(sizes) + 1), True, key=is_enough)
    return max(least, int(np.percentile(sizes, 90)))
