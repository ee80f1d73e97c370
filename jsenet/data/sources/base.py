"""What a dataset has to supply. Its oddities stay on this side."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from jsenet.data.classes import Classes
from jsenet.settings.config import Config
from jsenet.utils.errors import InputError, did_you_mean

if TYPE_CHECKING:
    from jsenet.data.normal_form.up import Judge

SPLITS = ("train", "val", "test")

# From points (N, 3) in metres and their colours, to a judge of the rotations that may put z up.
RoomJudge = Callable[[np.ndarray, np.ndarray], "Judge | None"]


def require_split(name: str) -> None:
    if name not in SPLITS:
        raise InputError(f"unknown split '{name}'; {did_you_mean(name, SPLITS)}")


class Cloud(NamedTuple):
    points: np.ndarray  # (N, 3) float64, metres, z up
    colors: np.ndarray | None  # (N, 3) uint8
    labels: np.ndarray | None  # (N,) integers: indices into the classes, UNLABELLED or UNCONSIDERED
    triangles: np.ndarray | None = None  # (F, 3) int32: a mesh is learnt from its surface
    fields: Mapping[str, np.ndarray] = MappingProxyType({})  # any other `FIELDS`, by name


class PlacedClicks(NamedTuple):
    """A scan's clicks, in the frame of its `Cloud`."""

    points: np.ndarray  # (C, 3) float64, metres
    labels: np.ndarray  # (C,) integers, as in a `Cloud`
    path: Path  # of their file
    rows: Sequence[int]  # in that file, from 1


@dataclass(frozen=True)
class Scan:
    """The raw form of a scene."""

    name: str
    parts: Sequence[Callable[[], Cloud]]  # each reads one room or file; two are in memory at a time
    sources: Sequence[Path]  # the tiles are rebuilt when one of these files changes
    recipe: Any = None  # or when this JSON value does: whatever else decides what the parts read
    floor: float | None = None  # z of the floor, in metres; by default it is found from the points
    has_labels: bool = True  # Otherwise its scene gets no edge labels.
    is_mesh: bool = False  # Its one part has `triangles`.
    anchored: bool = False  # Its grid moves with its points, and is not fixed in their coordinates.
    unlabelled_points_vote: bool = True  # They can win a voxel's label, as in the original.
    frame: np.ndarray | None = None  # (3, 3): its points are its file's times this, if they differ
    clicks: PlacedClicks | None = None  # They overrule the labels of its one part.

    @property
    def files(self) -> list[Path]:
        """All that it is read from."""
        return [*self.sources, self.clicks.path] if self.clicks else list(self.sources)

    @property
    def title(self) -> str:
        """What messages call it."""
        return (
            str(self.sources[0])
            if self.sources and self.sources[0].stem == self.name
            else self.name
        )


class Dataset(ABC):
    name: str  # what `--dataset` calls it
    classes: Classes
    data_dir: Path | None = None
    preset = "quick"
    has_own_ids = True  # Otherwise only clicks name its classes.
    clicks_take_las_codes = False  # as on a landscape, unless it adopts a model's classes
    starts_from_shipped = True  # under `quick`, unless the user names other first weights
    scored_splits: Sequence[str] = ("test", "val")  # `jsenet test` takes the first that has scans

    def __init__(self, cache_dir: Path) -> None:
        self.cache_dir = cache_dir  # where its tiles go
        self.judge: RoomJudge | None = None  # A model may settle which way is up in a close call.

    @property
    def settings(self) -> dict[str, Any]:
        """The settings that this data needs, whatever the preset."""
        return {}

    def preset_changes(self, preset: str, config: Config) -> dict[str, Any]:
        """Where a preset differs on this data. The `config` is what it is on any other."""
        return {}

    def check(self, config: Config) -> None:
        """Refuses settings that cannot suit this data, before any time goes into them."""
        self.check_fields(config)

    def check_fields(self, config: Config) -> None:
        if config.extra_features:
            raise InputError(f"{self.name}: it has no field '{config.extra_features[0]}'")

    def label_fields(self, split: str) -> Counter[str | None]:
        """How many of a user's files have their labels in each field, and under None have none."""
        return Counter()

    def click_counts(self, split: str) -> Counter[str]:
        """By the name of the class."""
        return Counter()

    def adopt_classes(self, classes: Classes, are_las_codes: bool) -> None:
        """Without ids of its own it takes a model's classes, and adds any others that it has."""

    def reading_notes(self, split: str) -> list[str]:
        """What was worked out about its files."""
        return []

    def ignored_names(self) -> list[str]:
        """The names of the classes that are neither to be learnt nor scored."""
        return []

    def merged_ids(self) -> list[list[int]]:
        """The ids of each class that has several. The first is the one in `classes`."""
        return []

    def reference(self) -> dict[str, Any]:
        """What a run stores to find this dataset again."""
        return {"dataset": self.name, "data_dir": self.data_dir and str(self.data_dir.resolve())}

    def missing(self, split: str, config: Config) -> list[str]:
        """The scenes that belong to the split but are not on disk."""
        return []

    def submit(self, split: str, labelled: Sequence[Path], folder: Path) -> Path | None:
        """Turns the labelled scenes into what a benchmark's server takes, if there is one."""
        return None

    @abstractmethod
    def scans(self, split: str, config: Config) -> list[Scan]:
        """The scans of "train", "val" or "test", which may be none."""
