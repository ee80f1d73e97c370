"""The recipe for short runs, which each family's preset `quick` starts from."""

from jsenet.settings.config import Settings

DEFAULT_VOTES = 3  # the fewest that come within half a point of mIoU of many; see docs/results.md

QUICK: Settings = {
    "height": "floor",
    "standardize": True,
    "spread_labels": True,
    "steps_per_epoch": 50,
    "optimizer": "muon",
    "schedule": "trapezoid",
    "learning_rate": 0.005,
    "momentum": 0.9,
    "weight_decay": 0.01,
    "checkpoint_steps": 500,
    "validation_batches": 10,
    "votes": DEFAULT_VOTES,
}
