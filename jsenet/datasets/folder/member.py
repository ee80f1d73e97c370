"""One point cloud file of a folder: how it is read, and what a first reading tells."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from jsenet.datasets.folder.description import Description
from jsenet.datasets.folder.labels import find_labels
from jsenet.io import crs, open_points
from jsenet.io.clicks import Clicks
from jsenet.scans.classes import MOST_CLASSES
from jsenet.scans.density import Density
from jsenet.scans.examining import examine
from jsenet.scans.faces import with_faces_filled
from jsenet.scans.file import FileSource
from jsenet.scans.orientation.rooms import Directions
from jsenet.scans.scan import Cloud
from jsenet.settings.config import LATER_RETURN
from jsenet.tiles import store
from jsenet.utils import cache, files
from jsenet.utils.schema import Record

_GIVE_UNITS = 'Say what it is measured in with units = "m", "cm", "mm" or "ft" in dataset.toml'


class FileFacts(Record):
    """What one reading of a file tells."""

    density: Density
    has_color: bool
    has_returns: bool
    label_field: str | None
    ids: dict[int, int]  # in that field, each with its number of points
    frame: list[list[float]]  # (3, 3): what the file and dataset.toml state
    rotations: list[list[list[float]]]  # (D, 3, 3): the candidates for up after that
    scores: list[float]  # (D,)

    @property
    def directions(self) -> Directions:
        return Directions(tf.constant(self.rotations), tf.constant(self.scores))


@dataclass(frozen=True)
class Member:
    """A file in one of a folder's splits, with its clicks if it has any."""

    path: Path
    split: str
    description: Description
    clicks: Clicks | None
    cache_dir: Path

    @property
    def sources(self) -> list[Path]:
        """The files that its points are read from."""
        prj = crs.prj_path(self.path)
        return [self.path, prj] if prj.is_file() else [self.path]

    @property
    def recipe(self) -> list[Any]:
        """All that its reading depends on, besides the `sources`."""
        stated = self.description
        class_ids = sorted(stated.classes) if self._has_label_field else []
        has_clicks = self.clicks is not None
        return [stated.label_field, stated.units, stated.up, class_ids, self.split, has_clicks]

    @property
    def _has_label_field(self) -> bool:
        """Beside clicks, any field may hold a prediction. So only a named one counts there."""
        return bool(self.description.label_field) or self.clicks is None

    def open(self, features: Sequence[str] = ()) -> FileSource:
        stated = self.description
        source = FileSource(open_points(self.path), features, stated.units, stated.up)
        source.refuse_degrees()
        return source

    def read(self, source: FileSource) -> tuple[Cloud, str | None]:
        """Its points, with the file's own ids as their `labels`, and the field that has those."""
        file, stated = source.file, self.description
        records = file.read(0, file.count)
        labels = None
        if self._has_label_field:
            is_required = self.split != "test" and self.clicks is None
            labels = find_labels(file, records, stated.label_field, stated.classes, is_required)
        cloud = source.cloud(records)
        if labels is None:
            return with_faces_filled(cloud, source), None
        return with_faces_filled(cloud._replace(labels=labels.ids), source), labels.field

    @functools.cached_property
    def facts(self) -> FileFacts:
        """They are kept in the cache."""
        recipe = [list(FileFacts.model_fields), store.VERSION, self.recipe]
        key = files.fingerprint(recipe, self.sources)
        return FileFacts(**cache.remember(self.cache_dir, key, self._find_facts))

    def _find_facts(self) -> dict[str, Any]:
        source = self.open([LATER_RETURN])
        cloud, label_field = self.read(source)
        density, has_returns = Density.of(cloud.points), np.isfinite(cloud.fields["extras"]).any()
        directions = examine(source, density.is_landscape(has_returns), _GIVE_UNITS).directions
        ids = np.zeros(0, int) if cloud.labels is None else cloud.labels[cloud.labels >= 0]
        used, counts = (values[: MOST_CLASSES + 1] for values in np.unique(ids, return_counts=True))
        return {
            "density": density,
            "has_color": cloud.colors is not None,
            "has_returns": bool(has_returns),
            "label_field": label_field,
            "ids": dict(zip(used.tolist(), counts.tolist(), strict=True)),
            "frame": source.frame.tolist(),
            "rotations": directions.rotations.numpy().tolist(),
            "scores": directions.scores.numpy().tolist(),
        }
