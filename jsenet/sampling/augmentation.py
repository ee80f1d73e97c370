"""Random changes to a crop: the paper's, and those that make it look like another scanner's."""

from typing import NamedTuple

import numpy as np

from jsenet.settings.config import LATER_RETURN, Config
from jsenet.utils.arrays import Fields, select
from jsenet.utils.noise import smooth_noise


def turned(points: np.ndarray, angle: float) -> np.ndarray:
    """`points` (N, 3), turned by radians about z."""
    (x, y, z), cos, sin = points.T, np.cos(angle), np.sin(angle)
    return np.column_stack([cos * x - sin * y, sin * x + cos * y, z])


def augment(
    points: np.ndarray, config: Config, rng: np.random.Generator, scale_z: bool = True
) -> np.ndarray:
    """Turns centred `points` (N, 3) about z, then scales, flips and jitters them."""
    points = turned(points, rng.uniform(0, 2 * np.pi))
    scale = rng.uniform(1 - config.scale_range, 1 + config.scale_range, 3)
    scale[0] *= rng.choice([-1, 1])
    scale[2] = scale[2] if scale_z else 1
    return (points * scale + rng.normal(0, config.noise, points.shape)).astype(np.float32)


class Variation(NamedTuple):
    """How scans of one kind differ. But for the last two, each is the chance that a crop has it."""

    holes: float
    no_ceiling: float
    warp: float  # bent surfaces, as a hand-held scanner's drift leaves them
    noise: float
    thinning: float
    least_density: float  # after thinning, as a share of the grid's
    slope: float  # the standard deviation of the rise for each metre


# Bends and noise would hide the few centimetres between grass and the ground.
_ROOMS = Variation(
    holes=0.4, no_ceiling=0.3, warp=0.5, noise=0.3, thinning=0.3, least_density=0.5, slope=0.025
)
_LANDSCAPES = Variation(
    holes=0.1, no_ceiling=0, warp=0, noise=0, thinning=0.5, least_density=0.1, slope=0.2
)

# Chances. Other hues are not among them: they tell boards and windows from walls.
_SLOPED, _OTHER_EXPOSURE, _NO_RETURNS = 0.5, 0.15, 0.15
_LEAST_KEPT = 0.05
_HEIGHT_ERROR = 0.02  # metres


def _seen(fields: Fields, voxel: float, how: Variation, rng: np.random.Generator) -> np.ndarray:
    """(N,) bool: the points that the other scanner sees."""
    points, seen = fields["points"], np.ones(len(fields["points"]), bool)
    if rng.random() < how.holes:
        seen &= smooth_noise(points, 6 * voxel, 1, rng)[:, 0] < rng.uniform(0.5, 2)
    if rng.random() < how.no_ceiling:
        rim = rng.uniform(1.3, 2.6) + 0.15 * smooth_noise(points, 10 * voxel, 1, rng)[:, 0]
        seen &= fields["heights"] < rim
    if rng.random() < how.thinning:
        seen &= rng.random(len(points)) < how.least_density ** rng.random()
    return seen | (seen.sum() <= _LEAST_KEPT * len(seen))


def _moved(
    points: np.ndarray, voxel: float, how: Variation, rng: np.random.Generator
) -> np.ndarray:
    if rng.random() < how.warp:
        points = points + smooth_noise(points, 8 * voxel, 3, rng) * rng.uniform(0, 0.75 * voxel)
        points += smooth_noise(points, 2 * voxel, 3, rng) * rng.uniform(0, 0.25 * voxel)
    if rng.random() < _SLOPED:
        points = points + np.outer(points[:, :2] @ rng.normal(0, how.slope, 2), (0, 0, 1))
    if rng.random() < how.noise:
        points = points + rng.normal(0, rng.uniform(0, 0.25 * voxel), points.shape)
    return points


def as_another_scanner(fields: Fields, config: Config, rng: np.random.Generator) -> Fields:
    """A crop with centred `points`, as another scanner might have seen it in another place.

    It is scaled in z, together with its `heights`.
    """
    how, voxel = _LANDSCAPES if config.height == "ground" else _ROOMS, config.grid_size
    fields = select(fields, _seen(fields, voxel, how, rng))
    if rng.random() < _OTHER_EXPOSURE:
        fields["colors"] = (fields["colors"] * rng.lognormal(-0.25, 0.35)).clip(0, 255)
    if LATER_RETURN in config.extra_features and rng.random() < _NO_RETURNS:
        fields["extras"][:, config.extra_features.index(LATER_RETURN)] = np.nan
    fields["points"] = _moved(fields["points"], voxel, how, rng)
    # Furniture and rooms of other heights.
    stretch = 1 + rng.uniform(-config.scale_range, config.scale_range)
    fields["points"] = fields["points"] * (1, 1, stretch)
    fields["heights"] = fields["heights"] * stretch + rng.normal(0, _HEIGHT_ERROR)
    return fields


def distorted(crop: Fields, config: Config, rng: np.random.Generator) -> Fields:
    """A finished crop, bent and in other colours, by so much that its labels may no longer hold."""
    points, features, voxel = crop["points"], crop["features"].copy(), config.grid_size
    if config.use_color:
        first = config.feature_names.index("red")
        colors = features[:, first : first + 3]
        if colors.any():
            mixture = np.eye(3) * rng.lognormal(0, 0.2) + rng.normal(0, 0.05, (3, 3))
            pattern = smooth_noise(points, rng.uniform(0.75, 7.5) * voxel, 1, rng)
            colors[:] = (colors @ mixture * np.exp(rng.uniform(0, 0.25) * pattern)).clip(0.01, 1)
    bends = smooth_noise(points, rng.uniform(2, 8) * voxel, 3, rng) * rng.uniform(0, 0.6) * voxel
    return crop | {"points": (points + bends).astype(np.float32), "features": features}
