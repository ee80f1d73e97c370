"""Stops an extra feature that is on another scale, such as intensity in 0..1 against 16 bits."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from jsenet.settings.config import LATER_RETURN
from jsenet.tiles.scene import Scene
from jsenet.utils.errors import InputError

_SAMPLED_TILES = 200
# How much scans may differ in a feature's size. One that is mostly near zero, as a flag or a
# height is, differs far more by what a scan holds than an intensity does.
_STEADY_RATIO, _OTHER_RATIO = 6, 100


class Scale(NamedTuple):
    mean: float
    deviation: float
    largest: float = np.inf  # of the absolute values

    @classmethod
    def of(cls, values: np.ndarray) -> "Scale | None":
        """Without the most extreme hundredth, which may be strays. None if no value is known."""
        if not (values := values[np.isfinite(values)].astype(np.float64)).size:
            return None
        usual = values.clip(*np.percentile(values, [0.5, 99.5], method="nearest"))
        return cls(usual.mean(), usual.std(), np.percentile(np.abs(values), 99.9))

    @property
    def size(self) -> float:
        return float(np.hypot(self.mean, self.deviation))

    @property
    def is_steady(self) -> bool:
        return abs(self.mean) >= 0.8 * self.deviation

    def differs_from(self, expected: "Scale") -> bool:
        if not self.largest:  # A flag may never be set, but an intensity of 0 was never filled.
            return expected.is_steady and expected.size > 0
        ratio = _STEADY_RATIO if self.is_steady and expected.is_steady else _OTHER_RATIO
        too_large = self.size > ratio * expected.size and self.largest > 1
        return too_large or ratio * self.largest < expected.size


def _scales(scene: Scene, names: Sequence[str]) -> dict[str, Scale]:
    if not names:
        return {}
    count = len(scene.grid.tiles)
    extras = scene.grid.read(["extras"], np.arange(0, count, count // _SAMPLED_TILES + 1))["extras"]
    return {
        n: scale
        for n, v in zip(names, extras.T, strict=True)
        if n != LATER_RETURN and (scale := Scale.of(v))
    }


def _compare(scene: Scene, name: str, found: Scale, expected: Scale, reference: str) -> None:
    if found.differs_from(expected):
        raise InputError(
            f"{scene.title}: its '{name}' is about {found.size:.3g}, but about {expected.size:.3g} "
            f"in {reference}. Put the feature on that scale, or train without it"
        )


def require_as_trained(
    scenes: Sequence[Scene], names: Sequence[str], trained: Mapping[str, Scale]
) -> None:
    """`names` are the scenes' extra features, and `trained` a model's scales by lower-case name."""
    for scene in scenes:
        for name, found in _scales(scene, names).items():
            if name.lower() in trained:
                _compare(scene, name, found, trained[name.lower()], "the model's training")


def require_alike(scenes: Sequence[Scene], names: Sequence[str]) -> None:
    """Compares each scene with the middle one."""
    every = [(scene, _scales(scene, names)) for scene in scenes]
    for name in names:
        known = [(scene, scales[name]) for scene, scales in every if name in scales]
        filled = sorted((pair for pair in known if pair[1].size), key=lambda pair: pair[1].size)
        if not filled:
            continue
        middle, expected = filled[len(filled) // 2]
        for scene, found in known:
            _compare(scene, name, found, expected, middle.title)
