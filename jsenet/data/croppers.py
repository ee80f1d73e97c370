"""The ways to crop that the setting `crops` names."""

from collections.abc import Sequence
from typing import Any

from jsenet.data.blocks.free import FreeBlocks
from jsenet.data.blocks.protocols import P1, P2, P3
from jsenet.data.crops import Cropper
from jsenet.data.scene import Scene
from jsenet.data.spheres.cropper import SphereCropper
from jsenet.settings.config import Config

_CROPPERS: dict[str, type[Cropper]] = {
    "spheres": SphereCropper,
    "blocks": FreeBlocks,
    "p1": P1,
    "p2": P2,
    "p3": P3,
}


def cropper_of(scenes: Sequence[Scene], config: Config, **options: Any) -> Cropper:
    return _CROPPERS[config.crops](scenes, config, **options)
