"""A folder with `train/`, `val/` or `test/` point cloud files, and an optional `dataset.toml`."""

import functools
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import PositiveFloat

from jsenet import files
from jsenet.classes import MOST_CLASSES, UNLABELLED, Classes
from jsenet.config import Config
from jsenet.data.sources.base import SPLITS, Cloud, Dataset, Scan
from jsenet.data.sources.file import FileSource, extra_fields
from jsenet.data.survey import Density
from jsenet.errors import InputError
from jsenet.io import open_points, point_files_in
from jsenet.io.records import find
from jsenet.progress import aside
from jsenet.schema import Record, read_table

_LABEL_FIELDS = [
    prefix + name
    for prefix in ("", "scalar_")  # as CloudCompare saves them
    for name in ("label", "labels", "class", "classification", "semantic", "category")
]


class _Description(Record):
    """The contents of `dataset.toml`."""

    label_field: str | None = None
    features: tuple[str, ...] = ()
    grid_size: PositiveFloat | None = None
    sphere_radius: PositiveFloat | None = None
    block_size: PositiveFloat | None = None
    edge_radius: PositiveFloat | None = None
    classes: dict[int, str] | None = None
    ignore: tuple[int, ...] = ()


class Folder(Dataset):
    def __init__(self, folder: Path, cache_dir: Path) -> None:
        self.name, self._cache_dir = str(folder.resolve()), cache_dir
        entries = {path.name.lower(): path for path in folder.iterdir()}
        self.files = {split: _cloud_files(entries.get(split)) for split in SPLITS}
        if not any(self.files.values()):
            raise InputError(f"{folder}: no point cloud files in train/, val/ or test/")
        toml = entries.get("dataset.toml")
        self.description = _Description.parse(read_table(toml), toml) if toml else _Description()
        names = self.description.classes or {i: f"class_{i}" for i in self._used_ids()}
        ids = sorted(set(names) - set(self.description.ignore))
        self.classes = Classes.parse({"ids": ids, "names": [names[i] for i in ids]}, toml or folder)

    @property
    def settings(self) -> dict[str, Any]:
        sizes = {"grid_size", "sphere_radius", "block_size", "edge_radius"}
        settings = self.description.model_dump(include=sizes, exclude_none=True)
        return settings | {"extra_features": self.description.features}

    def preset_changes(self, preset: str) -> dict[str, Any]:
        if not self.files["train"]:
            return {}
        density, has_color = self._survey
        changes: dict[str, Any] = {} if has_color else {"use_color": False}
        if preset == "quick":
            # Data that needs a still wider radius needs a coarser grid too, and `check` says so.
            paper = Config()
            changes["edge_radius"] = min(
                max(density.edge_radius, paper.edge_radius), 10 * paper.grid_size
            )
        return changes

    def check_fields(self, config: Config) -> None:
        labels = [self.description.label_field] if self.description.label_field else _LABEL_FIELDS
        for name in config.extra_features:
            if name.lower() in map(str.lower, labels):
                raise InputError(f"{self.name}: '{name}' holds the labels, and cannot be a feature")
        if config.extra_features:
            first = next(path for paths in self.files.values() for path in paths)
            extra_fields(open_points(first), config.extra_features)

    def check(self, config: Config) -> None:
        super().check(config)
        if self.files["train"] and (density := self._survey[0]).is_too_sparse_for(config):
            raise InputError(
                f"{self.name}: its points lie {density.spacing:.2g} m apart, too far for a grid of "
                f"{config.grid_size:g} m. If they are in metres, add {density.options(config)}"
            )

    def scans(self, split: str, config: Config) -> list[Scan]:
        labelled, features = split != "test", config.extra_features
        description = self.description
        recipe = [
            description.label_field,
            description.ignore,
            self.classes.ids,
            labelled,
            *features,
        ]
        return [
            Scan(
                path.stem, [functools.partial(self._read, path, labelled, features)], [path], recipe
            )
            for path in self.files[split]
        ]

    @functools.cached_property
    def _survey(self) -> tuple[Density, bool]:
        """The training files' density, and whether any of them has colour."""

        def look_at(path: Path) -> list[Any]:
            file = open_points(path)
            density = Density.of((source := FileSource(file)).in_metres(source.first_points))
            return [file.count, density.spacing, density.extent, file.has_color]

        def remembered(path: Path) -> list[Any]:
            key = files.fingerprint("survey 2", [path])
            return files.remember(self._cache_dir, key, lambda: look_at(path))

        facts = [remembered(path) for path in aside(self.files["train"], "Surveying")]
        return Density.typical([Density(*own[:3]) for own in facts]), any(own[3] for own in facts)

    def _used_ids(self) -> list[int]:
        def ids_in(path: Path) -> list[int]:
            file = open_points(path)
            ids = self._ids(file.read(0, file.count), path, path not in self.files["test"])
            return [] if ids is None else np.unique(ids[ids >= 0])[: MOST_CLASSES + 1].tolist()

        used: set[int] = set()
        for path in (path for paths in self.files.values() for path in paths):
            key = files.fingerprint(["ids", self.description.label_field], [path])
            used.update(files.remember(self._cache_dir, key, functools.partial(ids_in, path)))
        return sorted(used)

    def _ids(self, records: np.ndarray, path: Path, required: bool) -> np.ndarray | None:
        """(N,) int64: the file's class ids, negative for none."""
        wanted = self.description.label_field
        found = find(records.dtype, [wanted] if wanted else _LABEL_FIELDS)
        if not found and not required:
            return None
        # Every LAS file has a classification, so it gives way to a field that someone added.
        if len(found) > 1 and "classification" in found:
            found.remove("classification")
        if len(found) != 1:
            problem = f"no field '{wanted}'" if wanted else "no single label field"
            raise InputError(
                f"{path}: {problem} among {', '.join(records.dtype.names or ())}; "
                "name it with label_field in dataset.toml"
            )
        values = np.nan_to_num(records[found[0]], nan=-1, posinf=-1, neginf=-1)
        if values.dtype.kind not in "iuf" or (values % 1).any():
            raise InputError(f"{path}: the label field '{found[0]}' must hold whole numbers")
        return values.astype(np.int64)

    def _read(self, path: Path, labelled: bool, features: Sequence[str]) -> Cloud:
        file = open_points(path)
        records = file.read(0, file.count)
        ids = self._ids(records, path, labelled)
        return (
            FileSource(file, features)
            .cloud(records)
            ._replace(labels=None if ids is None else self._labels(ids, path))
        )

    def _labels(self, ids: np.ndarray, path: Path) -> np.ndarray:
        known = np.isin(ids, self.classes.ids)
        unknown = np.setdiff1d(ids[~known & (ids >= 0)], self.description.ignore)
        if unknown.size:
            raise InputError(
                f"{path}: class id {unknown[0]} is neither in [classes] nor in ignore "
                "of dataset.toml"
            )
        return np.where(known, np.searchsorted(self.classes.ids, ids), UNLABELLED)


def _cloud_files(folder: Path | None) -> list[Path]:
    paths = point_files_in(folder) if folder and folder.is_dir() else []
    for name, count in Counter(path.stem for path in paths).items():
        if count > 1:
            raise InputError(f"{folder}: {count} files are called {name}; rename all but one")
    return paths
