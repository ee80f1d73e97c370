"""A folder with `train/`, `val/` or `test/` point cloud files, and an optional `dataset.toml`.

A single file stands for a folder that has only it in `train/`, and any `dataset.toml` beside it.
"""

import functools
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from jsenet.datasets.base import SPLITS, Dataset
from jsenet.datasets.description import Description, clicked_id, grouped, with_clicked
from jsenet.datasets.labels import LABEL_FIELDS, find_labels
from jsenet.io import crs, open_points, point_files_in
from jsenet.io.clicks import Clicks, find_clicks, is_clicks, read_clicks
from jsenet.scans.classes import MOST_CLASSES, UNLABELLED, Classes, are_few_labels
from jsenet.scans.density import Density
from jsenet.scans.examining import examine, sample_of
from jsenet.scans.faces import with_faces_filled
from jsenet.scans.file import FileSource, extra_fields
from jsenet.scans.orientation import up
from jsenet.scans.orientation.rooms import Directions
from jsenet.scans.scan import Cloud, PlacedClicks, Scan
from jsenet.settings.config import LATER_RETURN, Config
from jsenet.tiles import store
from jsenet.utils import cache, files
from jsenet.utils.errors import InputError
from jsenet.utils.progress import delayed_progress
from jsenet.utils.schema import Record, read_table

_GIVE_UNITS = 'Say what it is measured in with units = "m", "cm", "mm" or "ft" in dataset.toml'
# Grass is lower than a voxel, and layers keep it apart from the ground.
_LANDSCAPES = {"height": "ground", "voxel_layers": 4}
# There is less to learn, and much to keep.
_FEW_LABELS = {"epochs": 27, "refine_epochs": 3, "rehearsal": 0.5}
_ENOUGH_FILES = 1 / 3  # `quick` takes colour or returns if this share of the files has them.


class _Survey(Record):
    """What one reading of a file tells. It is kept in the cache."""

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


class Folder(Dataset):
    def __init__(self, path: Path, cache_dir: Path) -> None:
        super().__init__(cache_dir)
        self.name, self._path = str(path.resolve()), path
        is_scan = path.is_file()
        entries = {e.name.lower(): e for e in (path.parent if is_scan else path).iterdir()}
        self.files = {s: [] if is_scan else _cloud_files(entries.get(s)) for s in SPLITS}
        self.files["train"] += [path] * is_scan
        if not any(self.files.values()):
            raise InputError(f"{path}: no point cloud files in train/, val/ or test/")
        toml = entries.get("dataset.toml")
        self.description = Description.parse(read_table(toml), toml) if toml else Description()
        self._origin = toml or path  # what messages about the classes name
        self._clicks = _clicks_of([scan for scans in self.files.values() for scan in scans])
        self._surveys = functools.cache(self._survey_split)
        self._rotations = functools.cache(self._choose_rotations)

        self._clicked_names = {name for clicks in self._clicks.values() for name in clicks.names}
        self._own_names = self.description.classes or {i: f"class_{i}" for i in self._used_ids()}
        self.has_own_ids = bool(self._own_names)
        self.clicks_take_las_codes = bool(self._clicks) and self._is_landscape()
        self._set_classes(self._own_names, self.clicks_take_las_codes)

    def adopt_classes(self, classes: Classes, are_las_codes: bool) -> None:
        if not self.has_own_ids:
            self._set_classes(classes.by_id(), are_las_codes)
            return
        # A class that only clicks have keeps the id that the model has for it.
        kept = {
            id_: name
            for id_, name in classes.by_id().items()
            if name in self._clicked_names
            and clicked_id(name, self._own_names) is None
            and id_ not in self._own_names
        }
        self._set_classes(self._own_names | kept, self.clicks_take_las_codes)

    def _set_classes(self, names: Mapping[int, str], are_las_codes: bool) -> None:
        ignored = self.description.ignore
        self._names = with_clicked(names, self._clicked_names, ignored, are_las_codes)
        self._groups = grouped(self._names, ignored)
        if not self._groups:
            remedy = "dataset.toml names none" if self._path.is_dir() else "it has no clicks"
            raise InputError(f"{self._path}: no point has a class, and {remedy}")
        self._indices: dict[int | None, int] = {
            id_: index for index, group in enumerate(self._groups) for id_ in group
        }
        ids = [group[0] for group in self._groups]
        names_in_order = [self._names[id_] for id_ in ids]
        self.classes = Classes.parse({"ids": ids, "names": names_in_order}, self._origin)

    def reference(self) -> dict[str, Any]:
        clicks = [(c.points.tolist(), c.names) for c in self._clicks.values()]
        clicked = [path for path in self.files["train"] if path in self._clicks]
        return super().reference() | {
            "clicks": files.fingerprint(clicks) if clicks else None,
            "clicked_scans": tuple(map(files.content_key, clicked)),
        }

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
        if self._has_few_labels():
            changes |= _FEW_LABELS
        if self._has_returns():
            changes["extra_features"] = (LATER_RETURN,)
        if self._is_landscape():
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

    def click_counts(self, split: str) -> Counter[str]:
        clicks = filter(None, map(self._clicks.get, self.files[split]))
        ids = (clicked_id(name, self._names) for own in clicks for name in own.names)
        return Counter(self._names[id_] for id_ in ids if id_ is not None)

    def ignored_names(self) -> list[str]:
        learnt = {name.strip().lower() for name in self.classes.names}
        ignored = [self._names[id_] for id_ in self.description.ignore if id_ in self._names]
        return [name for name in ignored if name.strip().lower() not in learnt]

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
        scans = []
        for path, survey, rotation in zip(
            self.files[split], self._surveys(split), self._rotations(split), strict=True
        ):
            # Only the file's own ids are in the recipe, so a newly clicked class leaves it alone.
            labels = [(self._label_of(id_), id_ in self.description.ignore) for id_ in survey.ids]
            frame = survey.frame @ rotation
            scan = Scan(
                path.stem,
                [functools.partial(self._read, path, split, features, rotation)],
                self._sources(path),
                [self._reading(path, split), labels, features, rotation.tolist()],
                unlabelled_points_vote=False,
                frame=frame,
                clicks=self._placed_clicks(path, frame),
            )
            scans.append(scan)
        return scans

    def _placed_clicks(self, path: Path, frame: np.ndarray) -> PlacedClicks | None:
        clicks = self._clicks.get(path)
        if not clicks:
            return None
        labels = {name: self._label_of(clicked_id(name, self._names)) for name in {*clicks.names}}
        by_click = np.array([labels[name] for name in clicks.names])
        return PlacedClicks(clicks.points @ frame, by_click, clicks.path, clicks.rows)

    def _label_of(self, id_: int | None) -> int:
        """The index of the class that has this id, or else UNLABELLED."""
        return self._indices.get(id_, UNLABELLED)

    def _reading(self, path: Path, split: str) -> list[Any]:
        """All that `_source` and `_open` depend on, besides the file."""
        stated, has_clicks = self.description, path in self._clicks
        class_ids = [] if has_clicks and not stated.label_field else sorted(stated.classes)
        return [stated.label_field, stated.units, stated.up, class_ids, split, has_clicks]

    def _source(self, path: Path, features: Sequence[str] = ()) -> FileSource:
        source = FileSource(
            open_points(path), features, self.description.units, self.description.up
        )
        source.refuse_degrees()
        return source

    def _open(self, source: FileSource, split: str) -> tuple[Cloud, str | None]:
        """Its points, with the file's own ids as their `labels`, and the field that has those."""
        description, file = self.description, source.file
        records = file.read(0, file.count)
        has_clicks = file.path in self._clicks
        labels, named = None, description.label_field
        if named or not has_clicks:  # Beside clicks, any field may hold a prediction.
            required = split != "test" and not has_clicks
            labels = find_labels(file, records, named, description.classes, required)
        cloud = source.cloud(records)._replace(labels=labels.ids if labels else None)
        return with_faces_filled(cloud, source), labels.field if labels else None

    def _survey(self, path: Path, split: str) -> dict[str, Any]:
        source = self._source(path, [LATER_RETURN])
        cloud, label_field = self._open(source, split)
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
            **{name: values.numpy().tolist() for name, values in directions._asdict().items()},
        }

    def _survey_split(self, split: str) -> list[_Survey]:
        def remembered(path: Path) -> _Survey:
            key = files.fingerprint(
                [list(_Survey.model_fields), store.VERSION, self._reading(path, split)],
                self._sources(path),
            )
            return _Survey(**cache.remember(self.cache_dir, key, lambda: self._survey(path, split)))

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

    def _has_few_labels(self) -> bool:
        counts: Counter[int] = Counter()
        for survey in self._surveys("train"):
            counts.update(survey.ids)
        ignored = sum(counts[id_] for id_ in set(self.description.ignore))
        return are_few_labels(counts.total() - ignored, self._density().points, ignored)

    def _has_returns(self) -> bool:
        share = np.mean([survey.has_returns for survey in self._surveys("train")])
        return bool(share >= _ENOUGH_FILES)

    def _is_landscape(self) -> bool:
        return bool(self.files["train"]) and self._density().is_landscape(self._has_returns())

    def _used_ids(self) -> list[int]:
        return sorted(
            {i for split in SPLITS for survey in self._surveys(split) for i in survey.ids}
        )

    def _read(self, path: Path, split: str, features: Sequence[str], rotation: np.ndarray) -> Cloud:
        source = self._source(path, features).turned(rotation)
        cloud = self._open(source, split)[0]
        if cloud.labels is None:
            return cloud
        used, inverse = np.unique(cloud.labels, return_inverse=True)
        for id_ in used[used >= 0]:
            if id_ not in self._indices and id_ not in self.description.ignore:
                raise InputError(
                    f"{path}: class id {id_} is neither in [classes] nor in ignore of dataset.toml"
                )
        labels, fields = np.array([self._label_of(id_) for id_ in used]), dict(cloud.fields)
        is_ignored = np.isin(used, self.description.ignore) & (used >= 0)
        if is_ignored.any():
            fields["is_ignored"] = is_ignored[inverse]
        return cloud._replace(labels=labels[inverse], fields=fields)

    def _sources(self, path: Path) -> list[Path]:
        return [path, *filter(Path.is_file, [crs.prj_path(path)])]


def _clicks_of(scans: Sequence[Path]) -> dict[Path, Clicks]:
    return {scan: read_clicks(path) for scan, path in find_clicks(scans).items()}


def _cloud_files(folder: Path | None) -> list[Path]:
    if not (folder and folder.is_dir()):
        return []
    paths = point_files_in(folder)
    for stray in set(filter(is_clicks, folder.glob("[!.]*"))) - {*find_clicks(paths).values()}:
        raise InputError(f"{stray}: there is no scan of that name beside it")
    for name, count in Counter(path.stem for path in paths).items():
        if count > 1:
            raise InputError(f"{folder}: {count} files are called {name}; rename all but one")
    return paths
