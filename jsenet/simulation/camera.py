"""The colours that a scanner's camera gives its points."""

import numpy as np
from scipy.spatial import KDTree

from jsenet.simulation.rays import Caster, blurred, unit, voxel_means
from jsenet.simulation.scenery import Scenery
from jsenet.utils.noise import smooth_noise

_SHADE_REACH, _SHADE_VOXEL = 0.8, 0.12  # metres
_COOLER = np.array([-1, 0, 1.4])  # the change in the logarithm of a colour


def _light(
    points: np.ndarray, normals: np.ndarray, caster: Caster, s: Scenery, by_hand: bool
) -> np.ndarray:
    """(N, 3): about 1 in the open, and less away from the lamps, in corners and under furniture."""
    direct, daylight = np.zeros(len(points)), np.zeros(len(points))
    for position, is_daylight in s.lamps:
        offsets = position - points
        squares = np.einsum("ij,ij->i", offsets, offsets)
        facing = np.einsum("ij,ij->i", offsets, normals) / np.sqrt(squares)
        light = (0.3 + 0.7 * facing.clip(0)) / (1 + squares / 3) * s.between(0.5, 1.5)
        direct += light
        daylight += light * is_daylight
    around = unit(normals + 0.999 * unit(s.rng.normal(size=points.shape)))
    is_open = caster.cast(points + 0.005 * normals, around)[1] > _SHADE_REACH
    openness = blurred(voxel_means(is_open[:, None], points, _SHADE_VOXEL), points, 0.1, s.rng)
    light = (direct / direct.mean())[:, None] ** s.between(0.05, 0.8 if by_hand else 0.4)
    light *= (openness + 0.2) ** s.between(0.1, 0.5)
    light *= 1 - s.between(0, 0.4) * (-normals[:, 2:]).clip(0)  # Most lamps shine downwards.
    return light * np.exp((daylight / direct)[:, None] * _COOLER * s.between(0, 0.45) ** 2)


def _exposed(colors: np.ndarray, s: Scenery, by_hand: bool) -> np.ndarray:
    """A camera sets its exposure, and in part its white balance, by what it sees."""
    brightness = colors.mean(axis=1)
    bright = np.median(colors[brightness >= np.median(brightness)], axis=0)
    white = bright.mean() * (bright / bright.mean()) ** s.between(0.1, 0.8)
    white *= np.exp(_COOLER * (s.rng.normal(0.06, 0.08) if by_hand else s.rng.normal(0.025, 0.02)))
    contrast = s.between(0.85, 1.7 if by_hand else 1.15)
    level = s.between(85, 225) if by_hand else s.between(150, 205)
    return level * (colors / white) ** contrast


def photographed(
    points: np.ndarray,
    normals: np.ndarray,
    colors: np.ndarray,
    glows: np.ndarray,
    caster: Caster,
    s: Scenery,
    by_hand: bool,
) -> np.ndarray:
    """(N, 3) uint8, for surfaces of these `colors` (N, 3), of which some `glows` (N,)."""
    rng = s.rng
    colors = colors * np.where(glows[:, None], 1.15, _light(points, normals, caster, s, by_hand))
    colors *= np.exp(smooth_noise(points, 0.5, 1, rng) * s.between(0.01, 0.3 if by_hand else 0.05))
    colors *= np.exp(
        smooth_noise(points, 0.7, 1, rng) * _COOLER * s.between(0, 0.05 if by_hand else 0.012)
    )
    # The pictures do not lie exactly on the surface.
    slipped = points + smooth_noise(points, 0.4, 3, rng) * s.between(0, 0.025)
    colors = colors[KDTree(points, balanced_tree=False).query(slipped, eps=1)[1]]
    colors = blurred(_exposed(colors, s, by_hand), points, s.between(0.02, 0.06), rng)
    return (colors + rng.normal(0, s.between(1, 4), colors.shape)).clip(0, 255).astype(np.uint8)
