"""PS2-Net as training, testing and labelling know it."""

from collections.abc import Sequence
from typing import ClassVar

from jsenet.models.family import Family
from jsenet.models.ps2net.blocks.free import FreeBlocks
from jsenet.models.ps2net.blocks.protocols import P1, P2, P3
from jsenet.models.ps2net.network import PS2Net
from jsenet.models.ps2net.scoring import PublishedScoring
from jsenet.models.ps2net.settings import PRESETS, PS2NetConfig
from jsenet.models.ps2net.variants import VARIANTS
from jsenet.settings.config import Settings


class PS2NetFamily(Family):
    names = tuple(VARIANTS)
    config = PS2NetConfig
    presets = PRESETS
    croppers: ClassVar = {"blocks": FreeBlocks, "p1": P1, "p2": P2, "p3": P3}
    scorings: ClassVar = {"published": PublishedScoring}

    def network(
        self, config: PS2NetConfig, num_classes: int, neighbor_limits: Sequence[int]
    ) -> PS2Net:
        return PS2Net(
            num_classes,
            width=config.width,
            variant=config.model,
            learn_unlabelled=config.learn_unlabelled,
            standardize=config.standardizes,
        )

    def preset(self, name: str, dataset: str) -> Settings | None:
        if dataset == "ScanNet" and name == "p2":
            return PRESETS["p2"] | {"use_color": False}
        protocol = "p3" if dataset == "ScanNet" else "p1"
        return PRESETS.get(protocol if name == "paper" else name)
