"""A folder with `train/`, `val/` or `test/` point cloud files, and an optional `dataset.toml`."""

import functools
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import tensorflow as tf
from pydantic import PositiveFloat, field_validator

from jsenet.data import tiles
from jsenet.data.classes import MOST_CLASSES, UNLABELLED, Classes
from jsenet.data.normal_form import up
from jsenet.data.normal_form.rooms import Directions
from jsenet.data.sources.base import SPLITS, Cloud, Dataset, Scan
from jsenet.data.sources.examining import examine, sample_of
from jsenet.data.sources.file import UNITS, FileSource, extra_fields
from jsenet.data.sources.labels import LABEL_FIELDS, Labels, find_labels
from jsenet.data.survey import Density
from jsenet.io import crs, open_points, point_files_in
from jsenet.settings.config import LATER_RETURN, Config
from jsenet.utils import files
from jsenet.utils.errors import InputError
from jsenet.utils.progress import delayed_progress
from jsenet.utils.schema import Record, read_table

_GIVE_UNITS = 'Say what it is measured in with units = "m", "cm", "mm" or "ft" in dataset.toml'
# Grass is lower than a voxel, and layers keep it apart from the ground.
_LANDSCAPES = {"height": "ground", "voxel_layers": 4}
_ENOUGH_FILES = 1 / 3  # `quick` takes colour or returns if this share of the files has them.


class _Description(Record):
    """The contents of `dataset.toml`."""

    label_field: str | None = None
    features: tuple[str, ...] = ()
    units: str | None = None
    up: Literal["z", "y"] | None = None
    grid_size: PositiveFloat | None = None
    sphere_radius: PositiveFloat | None = None
    block_size: PositiveFloat | None = None
    edge_radius: PositiveFloat | None = None
    classes: dict[int, str] = {}  # noqa: RUF012 (pydantic copies it)
    ignore: tuple[int, ...] = ()

    @field_validator("up", mode="before")
    @classmethod
    def _in_any_case(cls, axis: Any) -> Any:
        return axis.lower() if isinstance(axis, str) else axis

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
    has_returns: bool
    label_field: str | None
    ids: tuple[int, ...]
    frame: list[list[float]]  # (3, 3): what the file and dataset.toml state
    rotations: list[list[list[float]]]  # (D, 3, 3): the candidates for up after that
    scores: list[float]  # (D,)

    @property
    def directions(self) -> Directions:
        return Directions(tf.constant(self.rotations), tf.constant(self.scores))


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
        self._rotations = functools.cache(self._choose_rotations)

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
        features = self.description.features
        return settings | ({"extra_features": features} if features else {})

    def preset_changes(self, preset: str, config: Config) -> dict[str, Any]:
        if not self.files["train"]:
            return {}
        surveys, density = self._surveys("train"), self._density()
        colored = np.mean([survey.has_color for survey in surveys])
        is_enough = colored >= _ENOUGH_FILES if preset == "quick" else colored > 0
        changes: dict[str, Any] = {} if is_enough else {"use_color": False}
        if preset != "quick":
            return changes
        if has_returns := np.mean([survey.has_returns for survey in surveys]) >= _ENOUGH_FILES:
            changes["extra_features"] = (LATER_RETURN,)
        if density.is_landscape(bool(has_returns)):
            return changes | density.landscape_sizes(config) | _LANDSCAPES
        if density.is_too_sparse_for(config):
            return changes | density.sizes(config)
        return changes | {"edge_radius": max(density.edge_radius, config.edge_radius)}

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

    def reading_notes(self, split: str) -> list[str]:
        pairs = zip(self._surveys(split), self._rotations(split), strict=True)
        ups = [np.array(survey.frame) @ rotation[:, 2] for survey, rotation in pairs]
        turned = [
            f"{path.name} has {up.describe(direction / np.linalg.norm(direction))}"
            for path, direction in zip(self.files[split], ups, strict=True)
            if direction[:2].any() or direction[2] < 0
        ]
        more = f"; and {len(turned) - 3} more" * (len(turned) > 3)
        return [f"Turned upright in {split}: {'; '.join(turned[:3])}{more}."] * bool(turned)

    def scans(self, split: str, config: Config) -> list[Scan]:
        features = config.extra_features
        recipe = [self._reading(split), self.description.ignore, self._groups, *features]
        return [
            Scan(
                path.stem,
                [functools.partial(self._read, path, split, features, rotation)],
                _sources(path),
                [recipe, rotation.tolist()],
                unlabelled_points_vote=False,
                frame=survey.frame @ rotation,
            )
            for path, survey, rotation in zip(
                self.files[split], self._surveys(split), self._rotations(split), strict=True
            )
        ]

    def _reading(self, split: str) -> list[Any]:
        """All that `_source` and `_labels` depend on, besides the file."""
        stated = self.description
        return [stated.label_field, stated.units, stated.up, sorted(stated.classes), split]

    def _source(self, path: Path, features: Sequence[str] = ()) -> FileSource:
        source = FileSource(
            open_points(path), features, self.description.units, self.description.up
        )
        source.refuse_degrees()
        return source

    def _open(self, source: FileSource, split: str) -> tuple[Cloud, Labels | None]:
        description, file = self.description, source.file
        records = file.read(0, file.count)
        labels = find_labels(
            file, records, description.label_field, description.classes, required=split != "test"
        )
        return source.cloud(records), labels

    def _survey(self, path: Path, split: str) -> dict[str, Any]:
        source = self._source(path, [LATER_RETURN])
        cloud, labels = self._open(source, split)
        density, has_returns = Density.of(cloud.points), np.isfinite(cloud.fields["extras"]).any()
        directions = examine(source, density.is_landscape(has_returns), _GIVE_UNITS).directions
        ids = np.unique(labels.ids[labels.ids >= 0]).tolist() if labels else []
        return {
            "density": density,
            "has_color": cloud.colors is not None,
            "has_returns": bool(has_returns),
            "label_field": labels and labels.field,
            "ids": ids[: MOST_CLASSES + 1],
            "frame": source.frame.tolist(),
            **{name: values.numpy().tolist() for name, values in directions._asdict().items()},
        }

    def _survey_split(self, split: str) -> list[_Survey]:
        def remembered(path: Path) -> _Survey:
            key = files.fingerprint(["survey", tiles.VERSION, self._reading(split)], _sources(path))
            return _Survey(**files.remember(self.cache_dir, key, lambda: self._survey(path, split)))

        return [remembered(path) for path in delayed_progress(self.files[split], "Surveying")]

    def _choose_rotations(self, split: str) -> list[np.ndarray]:
        """In a close call the other files have a say, and so has any model."""
        every = [survey.directions for survey in self._surveys(split)]
        majority, rotations = up.by_majority(every) if len(every) > 1 else None, []
        for path, close in zip(self.files[split], every, strict=True):
            close, judge = up.judged(close, majority), None
            if self.judge and len(close.scores) > 1:
                judge = self.judge(*sample_of(self._source(path))[:2])
            rotations.append(up.best(up.judged(close, judge)).numpy().astype(np.float64))
        return rotations

    def _density(self) -> Density:
        return Density.typical([survey.density for survey in self._surveys("train")])

    def _used_ids(self) -> list[int]:
        return sorted(
            {i for split in SPLITS for survey in self._surveys(split) for i in survey.ids}
        )

    def _read(self, path: Path, split: str, features: Sequence[str], rotation: np.ndarray) -> Cloud:
        cloud, labels = self._open(self._source(path, features).turned(rotation), split)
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
