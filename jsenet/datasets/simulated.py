"""Simulated scans of generated offices and homes."""

import functools
from typing import Any

from jsenet.datasets.base import SPLITS, Dataset
from jsenet.scans.classes import Classes
from jsenet.scans.scan import Cloud, Scan
from jsenet.settings.config import Config
from jsenet.simulation.materials import CLASS_NAMES

VERSION = 6  # of the simulation: raise it when the scans change
_SCANS = {"train": 520, "val": 8, "test": 0}


def _cloud(seed: int) -> Cloud:
    from jsenet.simulation.scanner import simulate  # It imports trimesh, which starts slowly.

    return Cloud(*simulate(seed))


class Simulated(Dataset):
    name = "simulated"
    classes = Classes.numbered(CLASS_NAMES)
    starts_from_shipped = False  # `indoor` has learnt from it.

    @property
    def settings(self) -> dict[str, Any]:
        return {"edge_radius": 0.05}

    def scans(self, split: str, config: Config) -> list[Scan]:
        first = 100_000 * SPLITS.index(split)
        return [
            Scan(f"scan_{seed}", [functools.partial(_cloud, seed)], [], [VERSION, seed])
            for seed in range(first, first + _SCANS[split])
        ]
