"""PS2-Net's own settings and its presets."""

from typing import ClassVar

from pydantic import Field, PositiveFloat

from jsenet.models import quick
from jsenet.settings.config import Config, Settings


class PS2NetConfig(Config):
    size_setting: ClassVar = "block_size"
    memory_advice: ClassVar = "lower batch_blocks, block_points or width"

    model: str = "ps2net"
    crops: str = "blocks"
    learn_unlabelled: bool = False
    block_size: PositiveFloat = 1.0
    block_points: int = Field(default=4096, ge=20)
    batch_blocks: int = Field(default=6, ge=2)  # One of its normalisations sees a row for each.

    @property
    def full_resolution(self) -> bool:
        return self.crops != "blocks"

    @property
    def crop_feature_names(self) -> list[str]:
        names = []
        if self.use_color:
            names += ["red", "green", "blue"]
        if self.crops == "p1":
            names += ["x / room", "y / room", "z / room"]
        return names


_P1: Settings = {
    "crops": "p1",
    "scale_range": 0.0,
    "color_dropout": 0.0,
    "noise": 0.0,
    "steps_per_epoch": 0,
    "epochs": 200,
    "optimizer": "adam",
    "schedule": "halving",
    "learning_rate": 1e-3,
    "momentum": 0.9,
    "weight_decay": 1e-5,
    "clip_norm": 0.0,
    "checkpoint_steps": 1000,
    "validation_batches": 100,
    "votes": 1,
}
PRESETS: dict[str, Settings] = {
    "p1": _P1,
    "p2": {
        **_P1,
        "crops": "p2",
        "block_size": 1.5,
        "block_points": 2048,
        "batch_blocks": 10,
        "epochs": 400,
        "votes": 2,
    },
    "p3": {**_P1, "crops": "p3", "block_size": 1.5, "use_color": False},
    quick.NAME: quick.FOR_PS2NET,
}
