"""A folder with `train/`, `val/` or `test/` point cloud files, and an optional `dataset.toml`."""

import functools
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import PositiveFloat, field_validator

from jsenet.data import tiles
from jsenet.data.classes import MOST_CLASSES, UNLABELLED, Classes
from jsenet.data.sources.base import SPLITS, Cloud, Dataset, Scan
from jsenet.data.sources.file import UNITS, FileSource, extra_fields
from jsenet.data.sources.labels import LABEL_FIELDS, Labels, find_labels
from jsenet.data.survey import Density
from jsenet.io import crs, open_points, point_files_in
from jsenet.settings.config import Config
from jsenet.utils import files
from jsenet.utils.errors import InputError
from jsenet.utils.progress import delayed_progress
from jsenet.utils.schema import Record, read_table


class _Description(Record):
    """The contents of `dataset.toml`."""

    label_field: str | None = None
    features: tuple[str, ...] = ()
    units: str | None = None
    grid_size: PositiveFloat | None = None
    sphere_radius: PositiveFloat | None = None
    block_size: PositiveFloat | None = None
    edge_radius: PositiveFloat | None = None
    classes: dict[int, str] = {}  # noqa: RUF012 (pydantic copies it)
    ignore: tuple[int, ...] = ()

    @field_validator("units")
    @classmethod
    def _known_unit(cls, unit: str) -> str:
        if unit.lower() not in UNITS:
            raise ValueError(f"choose from {', '.join(UNITS)}")
        return unit.lower()


class _Survey(Record):
    """What one reading of a file tells. It is kept in the cache."""

    density: Density
    has_color: bool
    label_field: str | None
    ids: tuple[int, ...]


class Folder(Dataset):
    def __init__(self, folder: Path, cache_dir: Path) -> None:
        super().__init__(cache_dir)
        self.name = str(folder.resolve())
        entries = {path.name.lower(): path for path in folder.iterdir()}
        self.files = {split: _cloud_files(entries.get(split)) for split in SPLITS}
        if not any(self.files.values()):
            raise InputError(f"{folder}: no point cloud files in train/, val/ or test/")
        toml = entries.get("dataset.toml")
        self.description = _Description.parse(read_table(toml), toml) if toml else _Description()
        self._surveys = functools.cache(self._survey_split)

        names = self.description.classes or {i: f"class_{i}" for i in self._used_ids()}
        # Ids that share a name are one class, under the first of them.
        groups: dict[str, list[int]] = {}
        for id_ in (id_ for id_ in names if id_ not in self.description.ignore):
            groups.setdefault(names[id_].strip().lower(), []).append(id_)
        self._groups = sorted(groups.values())
        if not self._groups:
            raise InputError(f"{folder}: no point has a class, and dataset.toml names none")
        ids = [group[0] for group in self._groups]
        self.classes = Classes.parse({"ids": ids, "names": [names[i] for i in ids]}, toml or folder)

    @property
    def settings(self) -> dict[str, Any]:
        sizes = {"grid_size", "sphere_radius", "block_size", "edge_radius"}
        settings = self.description.model_dump(include=sizes, exclude_none=True)
        return settings | {"extra_features": self.description.features}

    def preset_changes(self, preset: str) -> dict[str, Any]:
        if not self.files["train"]:
            return {}
        density, has_color = self._density(), any(s.has_color for s in self._surveys("train"))
        changes: dict[str, Any] = {} if has_color else {"use_color": False}
        if preset == "quick":
            # Data that needs a still wider radius needs a coarser grid too, and `check` says so.
            paper = Config()
            changes["edge_radius"] = min(
                max(density.edge_radius, paper.edge_radius), 10 * paper.grid_size
            )
        return changes

    def check_fields(self, config: Config) -> None:
        labels = [self.description.label_field] if self.description.label_field else LABEL_FIELDS
        for name in config.extra_features:
            if name.lower() in map(str.lower, labels):
                raise InputError(f"{self.name}: '{name}' holds the labels, and cannot be a feature")
        if config.extra_features:
            first = next(path for paths in self.files.values() for path in paths)
            extra_fields(open_points(first), config.extra_features)

    def check(self, config: Config) -> None:
        super().check(config)
        if self.files["train"] and (density := self._density()).is_too_sparse_for(config):
            raise InputError(
                f"{self.name}: its points lie {density.spacing:.2g} m apart, too far for a grid of "
                f"{config.grid_size:g} m. If they are in metres, add {density.options(config)}"
            )

    def label_fields(self, split: str) -> Counter[str | None]:
        return Counter(survey.label_field for survey in self._surveys(split))

    def merged_ids(self) -> list[list[int]]:
        return [group for group in self._groups if len(group) > 1]

    def scans(self, split: str, config: Config) -> list[Scan]:
        features = config.extra_features
        recipe = [self._reading(split), self.description.ignore, self._groups, *features]
        return [
            Scan(
                path.stem,
                [functools.partial(self._read, path, split, features)],
                _sources(path),
                recipe,
                unlabelled_points_vote=False,
            )
            for path in self.files[split]
        ]

    def _reading(self, split: str) -> list[Any]:
        """All that `_open` depends on, besides the file."""
        description = self.description
        return [description.label_field, description.units, sorted(description.classes), split]

    def _open(
        self, path: Path, split: str, features: Sequence[str] = ()
    ) -> tuple[Cloud, Labels | None]:
        description, file = self.description, open_points(path)
        source, records = FileSource(file, features, description.units), file.read(0, file.count)
        source.refuse_degrees()
        labels = find_labels(
            file, records, description.label_field, description.classes, required=split != "test"
        )
        return source.cloud(records), labels

    def _survey_split(self, split: str) -> list[_Survey]:
        def survey(path: Path) -> dict[str, Any]:
            cloud, labels = self._open(path, split)
            ids = np.unique(labels.ids[labels.ids >= 0]).tolist() if labels else []
            return {
                "density": Density.of(cloud.points),
                "has_color": cloud.colors is not None,
                "label_field": labels and labels.field,
                "ids": ids[: MOST_CLASSES + 1],
            }

        def remembered(path: Path) -> _Survey:
            key = files.fingerprint(["survey", tiles.VERSION, self._reading(split)], _sources(path))
            return _Survey(**files.remember(self.cache_dir, key, lambda: survey(path)))

        return [remembered(path) for path in delayed_progress(self.files[split], "Surveying")]

    def _density(self) -> Density:
        return Density.typical([survey.density for survey in self._surveys("train")])

    def _used_ids(self) -> list[int]:
        return sorted(
            {i for split in SPLITS for survey in self._surveys(split) for i in survey.ids}
        )

    def _read(self, path: Path, split: str, features: Sequence[str]) -> Cloud:
        cloud, labels = self._open(path, split, features)
        if labels is None:
            return cloud
        indices = {id_: index for index, group in enumerate(self._groups) for id_ in group}
        used, inverse = np.unique(labels.ids, return_inverse=True)
        for id_ in used[used >= 0]:
            if id_ not in indices and id_ not in self.description.ignore:
                raise InputError(
                    f"{path}: class id {id_} is neither in [classes] nor in ignore of dataset.toml"
                )
        return cloud._replace(labels=np.array([indices.get(i, UNLABELLED) for i in used])[inverse])


def _sources(path: Path) -> list[Path]:
    return [path, *filter(Path.is_file, [crs.prj_path(path)])]


def _cloud_files(folder: Path | None) -> list[Path]:
    paths = point_files_in(folder) if folder and folder.is_dir() else []
    for name, count in Counter(path.stem for path in paths).items():
        if count > 1:
            raise InputError(f"{folder}: {count} files are called {name}; rename all but one")
    return paths
