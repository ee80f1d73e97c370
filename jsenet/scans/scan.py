"""A scan: the points of one or more files, in metres and with z up."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np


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
