"""Scans a building as a tripod or a hand-held scanner does."""

from typing import NamedTuple

import numpy as np

from jsenet.simulation.building import Building, Space, generate_building
from jsenet.simulation.materials import colors_at
from jsenet.simulation.scenery import Scenery
from jsenet.utils.errors import InputError
from jsenet.utils.noise import smooth_noise

_RAYS_PER_SQUARE_METRE = 20_000  # of floor
_FINEST = 0.022  # A scan keeps one point in each voxel of this size.
_SHADE_REACH, _SHADE_VOXEL = 0.8, 0.12


class Scanned(NamedTuple):
    points: np.ndarray  # (N, 3) float64, metres, z up
    colors: np.ndarray  # (N, 3) uint8
    labels: np.ndarray  # (N,) int64: indices into `CLASS_NAMES`


class _Caster:
    """Finds where rays meet a scenery."""

    def __init__(self, scenery: Scenery) -> None:
        try:
            from embreex import mesh_construction, rtcore_scene
        except ImportError:
            raise InputError('simulating needs Embree: pip install "jsenet[simulation]"') from None
        triangles = np.concatenate(scenery.solids)
        self.solid_of = np.repeat(np.arange(len(scenery.solids)), list(map(len, scenery.solids)))
        self.normals = _unit(np.cross(*(triangles[:, k] - triangles[:, 0] for k in (1, 2))))
        self._scene = rtcore_scene.EmbreeScene()
        mesh_construction.TriangleMesh(self._scene, triangles.astype(np.float32))

    def cast(self, origins: np.ndarray, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each (N,): the triangle that a ray meets or else -1, and how far away that is."""
        hits = self._scene.run(origins.astype("f4"), directions.astype("f4"), output=True)
        return hits["primID"], np.where(hits["primID"] >= 0, hits["tfar"], np.inf)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-12)


def _voxels(points: np.ndarray, size: float) -> np.ndarray:
    return np.floor(points / size).astype(np.int64) @ (2**40, 2**20, 1)


def _rays(space: Space, by_hand: bool, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Origins and directions. A tripod looks all around; a hand points a camera, mostly down."""
    area = np.prod(np.ptp(space.box, axis=0)[:2])
    count = round(_RAYS_PER_SQUARE_METRE * area)
    stations = (
        len(space.spots)
        if by_hand
        else min(round(2 + area / rng.uniform(2.5, 8)), len(space.spots))
    )
    station = rng.integers(stations, size=count)
    if not by_hand:
        return space.spots[station], _unit(rng.normal(size=(count, 3)))
    turn = rng.uniform(0, 2 * np.pi, stations)[station] + rng.uniform(-0.7, 0.7, count)
    pitch = rng.normal(rng.uniform(-0.5, -0.1), 0.3, stations)[station] + rng.uniform(
        -0.45, 0.45, count
    )
    directions = np.c_[np.cos(turn) * np.cos(pitch), np.sin(turn) * np.cos(pitch), np.sin(pitch)]
    return space.spots[station], directions


def _light(points: np.ndarray, normals: np.ndarray, caster: _Caster, s: Scenery) -> np.ndarray:
    """(N,): about 1 in the open, and less away from the lamps, in corners and under furniture."""
    direct = np.zeros(len(points))
    for lamp in s.lamps:
        distances = np.linalg.norm(lamp - points, axis=1)
        facing = np.einsum("ij,ij->i", lamp - points, normals) / distances
        direct += (0.3 + 0.7 * facing.clip(0)) / (1 + (distances / 2) ** 2)
    around = _unit(normals + 0.999 * _unit(s.rng.normal(size=points.shape)))
    is_open = caster.cast(points + 0.005 * normals, around)[1] > _SHADE_REACH
    _, voxel = np.unique(_voxels(points, _SHADE_VOXEL), return_inverse=True)
    openness = ((np.bincount(voxel, is_open) + 1) / (np.bincount(voxel) + 2))[voxel]
    return (direct / direct.mean()) ** s.between(0.1, 0.5) * (openness + 0.15) ** s.between(
        0.15, 0.6
    )


def _blurred(
    values: np.ndarray, points: np.ndarray, size: float, rng: np.random.Generator
) -> np.ndarray:
    """Mixes `values` (N, 3) with those nearby, as the surface and texture of a fused scan are."""
    total = np.zeros_like(values)
    for shift in rng.uniform(0, size, (2, 3)):
        _, voxel = np.unique(_voxels(points + shift, size), return_inverse=True)
        total += (
            np.transpose([np.bincount(voxel, v) for v in values.T]) / np.bincount(voxel)[:, None]
        )[voxel]
    return (values + total) / 3


def scan(building: Building, spaces: list[Space], by_hand: bool) -> Scanned:
    """Of some of a building's `spaces`, from within each."""
    s, caster, rng = building.scenery, _Caster(building.scenery), building.scenery.rng
    origins, directions = map(
        np.concatenate, zip(*(_rays(space, by_hand, rng) for space in spaces), strict=True)
    )
    triangles, distances = caster.cast(origins, directions)
    rows = np.flatnonzero(distances < (s.between(3, 5) if by_hand else 30))
    points = origins[rows] + directions[rows] * distances[rows, None]
    solids = caster.solid_of[triangles[rows]]
    labels, _, _, _, glows, returns = (np.array(v) for v in zip(*s.materials, strict=True))
    is_kept = np.any(
        [((sp.box[0] < points) & (points < sp.box[1])).all(axis=1) for sp in spaces], 0
    )
    is_kept &= np.abs(np.tanh(smooth_noise(points, 0.3, 1, rng)[:, 0])) <= returns[solids]
    kept = np.flatnonzero(is_kept)
    kept = kept[np.unique(_voxels(points[kept], _FINEST), return_index=True)[1]]
    points, solids, rows = points[kept], solids[kept], rows[kept]

    normals = caster.normals[triangles[rows]]
    normals *= -np.sign(np.einsum("ij,ij->i", normals, directions[rows]))[:, None]
    light = np.where(glows[solids], 1.15, _light(points, normals, caster, s))
    exposure = rng.lognormal(-0.18, 0.2 if by_hand else 0.12) * rng.lognormal(
        (0.02, 0, -0.05), 0.035
    )
    colors = colors_at(points, s.materials, solids) * light[:, None] * exposure
    colors *= np.exp(smooth_noise(points, 0.6, 1, rng) * s.between(0.02, 0.2 if by_hand else 0.08))
    colors = _blurred(colors, points, s.between(0.02, 0.06), rng) + rng.normal(
        0, s.between(1, 4), colors.shape
    )

    points = _blurred(points, points, s.between(0.02, 0.07 if by_hand else 0.05), rng)
    points += smooth_noise(points, 0.08, 3, rng) * s.between(0.001, 0.008 if by_hand else 0.004)
    points += smooth_noise(points, 1.0, 3, rng) * s.between(0, 0.05 if by_hand else 0.01)
    points += rng.normal(0, s.between(0.001, 0.004), points.shape)
    kept = np.flatnonzero(rng.random(len(points)) < s.between(0.2, 1.3))  # People thin their scans.
    return Scanned(points[kept], colors[kept].clip(0, 255).astype(np.uint8), labels[solids[kept]])


def simulate(seed: int) -> Scanned:
    """A scan of a new building: of one of its rooms, as datasets have them, or of them all."""
    building = generate_building(np.random.default_rng(seed))
    s = building.scenery
    one = building.spaces[-1:] if s.chance(0.1) else building.spaces[:1]
    by_hand = s.chance(0.75 if building.is_home else 0.2)
    return scan(building, building.spaces if s.chance(0.2) else one, by_hand)
