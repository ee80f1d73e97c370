"""Where rays meet a scenery, and the points that they leave."""

import numpy as np

from jsenet.simulation.scenery import Scenery
from jsenet.utils.errors import InputError


class Caster:
    def __init__(self, scenery: Scenery) -> None:
        try:
            from embreex import mesh_construction, rtcore_scene
        except ImportError:
            raise InputError(
                "simulating scans needs the package embreex, which is missing. "
                "To train on few labels without it, add --set rehearsal=0"
            ) from None
        triangles = np.concatenate(scenery.solids)
        self.solid_of = np.repeat(np.arange(len(scenery.solids)), list(map(len, scenery.solids)))
        self.normals = unit(np.cross(*(triangles[:, k] - triangles[:, 0] for k in (1, 2))))
        self._scene = rtcore_scene.EmbreeScene()
        mesh_construction.TriangleMesh(self._scene, triangles.astype(np.float32))

    def cast(self, origins: np.ndarray, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each (N,): the triangle that a ray meets or else -1, and how far away that is."""
        hits = self._scene.run(origins.astype("f4"), directions.astype("f4"), output=True)
        return hits["primID"], np.where(hits["primID"] >= 0, hits["tfar"], np.inf)


def unit(vectors: np.ndarray) -> np.ndarray:
    """(N, 3) of length 1."""
    return vectors / np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None].clip(1e-12)


def voxel_keys(points: np.ndarray, size: float) -> np.ndarray:
    """(N,) int64: the same for those `points` (N, 3) that share a voxel."""
    return np.floor(points / size).astype(np.int64) @ (2**40, 2**20, 1)


def voxel_means(values: np.ndarray, points: np.ndarray, size: float) -> np.ndarray:
    """(N, C): for each point, the mean of the `values` (N, C) in its voxel."""
    _, voxel = np.unique(voxel_keys(points, size), return_inverse=True)
    sums = np.transpose([np.bincount(voxel, column) for column in values.T])
    return (sums / np.bincount(voxel)[:, None])[voxel]


def blurred(
    values: np.ndarray, points: np.ndarray, size: float, rng: np.random.Generator
) -> np.ndarray:
    """Mixes `values` (N, C) with those nearby, as the surface and texture of a fused scan are."""
    shifts = rng.uniform(0, size, (2, 3))
    return (values + sum(voxel_means(values, points + shift, size) for shift in shifts)) / 3
