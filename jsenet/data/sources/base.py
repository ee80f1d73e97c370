"""What a dataset has to supply. Its oddities stay on this side."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jsenet.classes import Classes

SPLITS = ("train", "val", "test")


class Cloud(NamedTuple):
    points: np.ndarray  # (N, 3) float64, metres, z up
    colors: np.ndarray | None  # (N, 3) uint8
    labels: np.ndarray | None  # (N,) integers: places in the classes, UNLABELLED or UNCONSIDERED


@dataclass(frozen=True)
class Scan:
    """The raw form of a scene."""

    name: str
    parts: Sequence[Callable[[], Cloud]]  # each reads one room or file; one is in memory at a time
    sources: Sequence[Path]  # the tiles are rebuilt when one of these files changes
    recipe: Any = None  # or when this JSON value does: whatever else decides what the parts read
    floor: float | None = None  # z of the floor, in metres; by default it is found from the points

    @property
    def title(self) -> str:
        """What messages call it."""
        return str(self.sources[0]) if len(self.sources) == 1 else self.name


class Dataset(ABC):
    name: str  # what `--dataset` calls it
    classes: Classes
    data_dir: Path | None = None
    preset = "quick"

    @property
    def settings(self) -> dict[str, Any]:
        """The settings that this data needs, whatever the preset."""
        return {}

    def reference(self) -> dict[str, Any]:
        """What a run stores to find this dataset again."""
        return {"dataset": self.name, "data_dir": self.data_dir and str(self.data_dir.resolve())}

    @abstractmethod
    def scans(self, split: str) -> list[Scan]:
        """The scans of "train", "val" or "test", which may be none."""
