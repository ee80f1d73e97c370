"""The coloured faces of a mesh, and points sampled on them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree


class Samples(NamedTuple):
    points: np.ndarray  # (N, 3) float64
    colors: np.ndarray  # (N, 3) uint8
    rows: np.ndarray | None  # (N,): the vertex at the nearest corner, if the patch has `rows`


class Patch(NamedTuple):
    """Triangles that share a way of being coloured."""

    corners: np.ndarray  # (F, 3, 3) float64, in the file's units
    paint: np.ndarray | None  # at the corners: (F, 3, 3) colours, or (F, 3, 2) texture coordinates
    texture: np.ndarray | None = None  # (H, W, 3) uint8, with the top row first
    rows: np.ndarray | None = None  # (F, 3): the corners' vertices, if those can have fields

    @property
    def has_color(self) -> bool:
        """More than one."""
        values = self.paint if self.texture is None else self.texture
        return values is not None and bool((values != values[:1, :1]).any())

    def areas(self) -> np.ndarray:
        """(F,), and 0 for a triangle that is not finite."""
        sides = self.corners[:, 1:] - self.corners[:, :1]
        areas = np.linalg.norm(np.cross(sides[:, 0], sides[:, 1]), axis=1) / 2
        return np.nan_to_num(areas, posinf=0)

    def colors(self, faces: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """(N, 3) uint8, on the `faces` (N,) at the barycentric `weights` (N, 3)."""
        if self.paint is None:
            return np.zeros((len(faces), 3), np.uint8)
        mixed = np.einsum("nc,ncv->nv", weights, self.paint[faces])
        if self.texture is None:
            return mixed.round().astype(np.uint8)
        # Beyond 0..1 a texture repeats.
        u, v = np.nan_to_num(np.where((mixed < 0) | (mixed > 1), mixed % 1, mixed)).T
        height, width = self.texture.shape[:2]
        rows, columns = ((1 - v) * height).astype(int), (u * width).astype(int)
        return self.texture[rows.clip(0, height - 1), columns.clip(0, width - 1)]

    def only(self, faces: np.ndarray) -> "Patch":
        paint, rows = (None if v is None else v[faces] for v in (self.paint, self.rows))
        return Patch(self.corners[faces], paint, self.texture, rows)

    def sample(self, count: int, rng: np.random.Generator) -> Samples:
        """Points that are spread over the faces by area."""
        ends = self.areas().cumsum()
        faces = ends.searchsorted((np.arange(count) + rng.random()) / count * ends[-1], "right")
        weights = rng.dirichlet(np.ones(3), count)
        return Samples(
            np.einsum("nc,ncv->nv", weights, self.corners[faces]),
            self.colors(faces, weights),
            None if self.rows is None else self.rows[faces, weights.argmax(axis=1)],
        )


def sample_patches(patches: Sequence[Patch], count: float) -> list[Samples]:
    """About `count` points in all, shared out by area. They are the same each time."""
    areas, rng = [patch.areas().sum() for patch in patches], np.random.default_rng(0)
    return [
        patch.sample(math.ceil(count * area / sum(areas)), rng)
        for patch, area in zip(patches, areas, strict=True)
        if area
    ]


def colors_near(points: np.ndarray, patches: Sequence[Patch]) -> np.ndarray:
    """(N, 3) uint8: for each of the `points` (N, 3), the colour at the nearest corner of a face."""
    colors = []
    for patch in patches:
        faces, corner = np.divmod(np.arange(3 * len(patch.corners)), 3)
        colors.append(patch.colors(faces, np.eye(3)[corner]))
    corners = np.concatenate([patch.corners.reshape(-1, 3) for patch in patches])
    return np.concatenate(colors)[nearest_rows(points, corners)]


def nearest_rows(points: np.ndarray, supports: np.ndarray) -> np.ndarray:
    """(N,): for each of the `points` (N, 3), the row of the nearest of the `supports` (M, 3)."""
    tree = KDTree(np.nan_to_num(supports, posinf=0, neginf=0), balanced_tree=False)
    return tree.query(np.nan_to_num(points, posinf=0, neginf=0))[1]
