"""Chooses where the training spheres lie."""

import copy
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sklearn.neighbors import KDTree

from jsenet.data.randomness import Purpose, generator
from jsenet.data.scene import Scene


class Sphere(NamedTuple):
    scene: int  # an index into the scenes
    center: np.ndarray  # (3,) float64, metres from the scene's origin
    size: int  # about how many grid points it holds


def falloff(distances: np.ndarray, radius: float) -> np.ndarray:
    """1 at the centre of a sphere, and 0 at its rim."""
    return np.square(1 - np.square(distances / radius))


class Cells:
    """A scene's coarse cells, on which spheres are planned without reading their points."""

    def __init__(self, scene: Scene) -> None:
        fields = scene.cells()
        self.points, self.counts = fields["points"], fields["counts"]
        self._tree = KDTree(self.points)

    def within(self, center: np.ndarray, radius: float) -> tuple[np.ndarray, np.ndarray]:
        """The indices and distances of the cells in a sphere."""
        indices, distances = self._tree.query_radius(center[None], radius, return_distance=True)
        return indices[0], distances[0]


class Sampler:
    """Each sphere lies near the cell of least potential, and raises the potentials that it covers.

    The sequence is a function of the seed. `potentials` and `drawn` are all of the state.
    """

    def __init__(self, scenes: Sequence[Scene], radius: float, seed: int) -> None:
        self.radius = radius
        self.seed = seed
        self._cells = [Cells(scene) for scene in scenes]
        self._starts = np.cumsum([0, *(len(cells.points) for cells in self._cells)])
        self.restore(generator(seed, Purpose.POTENTIALS).uniform(0, 1e-3, self._starts[-1]), 0)

    def restore(self, potentials: np.ndarray, drawn: int) -> None:
        self.potentials = potentials.copy()
        self.drawn = drawn
        self._lowest = np.minimum.reduceat(self.potentials, self._starts[:-1])

    def fork(self) -> "Sampler":
        """A sampler that goes on from here without moving this one."""
        other = copy.copy(self)
        other.restore(self.potentials, self.drawn)
        return other

    def next_batch(self, budget: int) -> list[Sphere]:
        """The next spheres that fit into a budget of points together; always at least one."""
        spheres: list[Sphere] = []
        while True:
            scene = int(self._lowest.argmin())
            cells = self._cells[scene]
            potentials = self.potentials[self._starts[scene] : self._starts[scene + 1]]
            noise = generator(self.seed, Purpose.CENTER, self.drawn).normal(0, self.radius / 10, 3)
            center = cells.points[potentials.argmin()] + noise
            covered, distances = cells.within(center, self.radius)
            size = int(cells.counts[covered].sum())
            budget -= size
            if spheres and budget < 0:
                return spheres
            spheres.append(Sphere(scene, center, size))
            potentials[covered] += falloff(distances, self.radius)
            self._lowest[scene] = potentials.min()
            self.drawn += 1
