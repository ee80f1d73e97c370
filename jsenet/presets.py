"""Named sets of settings for each network. What they leave out is `Config`'s default."""

from typing import Any

from jsenet.utils.errors import InputError, did_you_mean
from jsenet.variants import PS2_VARIANTS

Settings = dict[str, Any]

_QUICK: Settings = {
    "standardize": True,
    "steps_per_epoch": 50,
    "optimizer": "muon",
    "schedule": "trapezoid",
    "learning_rate": 0.005,
    "momentum": 0.9,
    "weight_decay": 0.01,
    "checkpoint_steps": 500,
    "validation_batches": 10,
    "votes": 3,
}
JSENET: dict[str, Settings] = {
    "paper": {},
    "quick": {
        **_QUICK,
        "width": 32,
        "residual_refinement": True,
        "dice_loss": True,
        "sphere_radius": 1.1,
        "batch_spheres": 4,
        "epochs": 135,
        "refine_epochs": 15,
    },
}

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
PS2NET: dict[str, Settings] = {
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
    "quick": {
        **_QUICK,
        "crops": "blocks",
        "block_size": 1.5,
        "block_points": 1024,
        "batch_blocks": 8,
        "scale_range": 0.1,
        "epochs": 48,
    },
}


def find(model: str, name: str, protocol: str) -> tuple[str, Settings]:
    """A preset's own name and its settings. For PS2-Net, `paper` is the dataset's `protocol`."""
    known, name = PS2NET if model in PS2_VARIANTS else JSENET, name.lower()
    if name == "paper" and name not in known:
        name = protocol
    if name in known:
        return name, known[name]
    if name in PS2NET:
        raise InputError(f"the preset {name} is for --model ps2net")
    raise InputError(f"unknown preset '{name}'; {did_you_mean(name, {'paper': 0, **known})}")
