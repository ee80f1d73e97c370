"""JSENet's own settings, its stages and its presets."""

from typing import ClassVar

from jsenet.models.jsenet.variants import VARIANTS
from jsenet.settings.config import Config, Settings
from jsenet.settings.presets import QUICK


class JSENetConfig(Config):
    inherited_settings: ClassVar = (*Config.inherited_settings, "residual_refinement")

    residual_refinement: bool = False
    dice_loss: bool = False
    joint: bool = False

    @property
    def stage_names(self) -> tuple[str, ...]:
        if self.joint:
            return ("joint",)
        return ("coarse", "refine") if VARIANTS[self.model].refinement else ("coarse",)


PRESETS: dict[str, Settings] = {
    "paper": {},
    "quick": {
        **QUICK,
        "width": 32,
        "residual_refinement": True,
        "dice_loss": True,
        "sphere_radius": 1.1,
        "batch_spheres": 4,
        "epochs": 135,
        "refine_epochs": 15,
        "windows": True,
        "vary_scanner": True,
        "balance": 0.5,
    },
}
PAPER_ON_SCANNET: Settings = {
    "use_height": False,
    "batch_spheres": 6,
    "steps_per_epoch": 600,
    "checkpoint_steps": 600,
    "scale_range": 0.1,
    "color_dropout": 0.0,
}
