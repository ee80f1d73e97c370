"""What things are made of: a class, a colour and a pattern."""

from typing import NamedTuple

import numpy as np

CLASS_NAMES = tuple(
    "ceiling floor wall beam column window door table chair sofa bookcase board clutter".split()
)

# Each finish's usual colour, how far its brightness and its hue vary, and its pattern's contrast.
_FINISHES = {
    "paint": ((205, 201, 186), 0.06, 0.018, 0.005),
    "bold paint": ((170, 163, 148), 0.22, 0.13, 0.005),
    "white": ((222, 222, 219), 0.05, 0.015, 0.01),
    "enamel": ((194, 199, 202), 0.06, 0.012, 0.03),
    "wood": ((176, 136, 88), 0.17, 0.04, 0.03),
    "dark wood": ((80, 55, 38), 0.3, 0.08, 0.06),
    "metal": ((140, 140, 138), 0.3, 0.02, 0.02),
    "black": ((42, 42, 44), 0.3, 0.05, 0.05),
    "cloth": ((88, 84, 84), 0.45, 0.25, 0.05),
    "carpet": ((115, 108, 95), 0.3, 0.08, 0.06),
    "card": ((175, 145, 105), 0.15, 0.04, 0.06),
    "print": ((150, 148, 142), 0.3, 0.15, 0.3),
    "view": ((170, 190, 215), 0.25, 0.06, 0.15),
}


class Material(NamedTuple):
    label: int  # an index into CLASS_NAMES
    color: np.ndarray  # (3,) in 0..255, under full light
    contrast: float  # of its pattern, as a share of the colour
    patch: np.ndarray  # (3,): the size of a patch of that pattern
    glows: bool = False  # A lamp, or the view through a window, takes no shade.
    returns: float = 1.0  # the share of it that a scanner sees

    def named(self, name: str) -> "Material":
        """The same for another class."""
        return self._replace(label=CLASS_NAMES.index(name))


def material(rng: np.random.Generator, name: str, *finishes: str) -> Material:
    """For the class of this `name`, with one of the `finishes` at random."""
    color, brightness, hue, contrast = _FINISHES[finishes[rng.integers(len(finishes))]]
    varied = np.multiply(color, rng.lognormal(0, brightness) * rng.lognormal(0, hue, 3))
    patch = rng.uniform(0.04, 0.35, 3)
    return Material(CLASS_NAMES.index(name), varied, contrast * rng.uniform(0.3, 1.7), patch)


def colors_at(points: np.ndarray, materials: list[Material], which: np.ndarray) -> np.ndarray:
    """(N, 3) under full light, for `points` (N, 3) of the materials with the indices `which`."""
    _, colors, contrasts, patches, *_ = (np.array(v)[which] for v in zip(*materials, strict=True))
    patch = np.floor(points / patches).astype(np.int64) @ (7919, 104_729, 1_299_709) + which
    rng = np.random.default_rng(0)
    shades = rng.normal(size=(4093, 1)) + rng.normal(0, 0.4, (4093, 3))
    return colors * np.exp(contrasts[:, None] * shades[patch % len(shades)])
