"""Writes a user's file again, with what a model says of its points."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from jsenet.data.classes import Classes
from jsenet.data.sources.file import FileSource
from jsenet.data.tiles import Fields, select
from jsenet.inference.model import Model
from jsenet.inference.projection import RESULT_FIELDS, Nearest, results_at, summarise
from jsenet.inference.voting import Votes
from jsenet.io import PointFile, las, write_points
from jsenet.io.lines import is_for_lines
from jsenet.io.records import numeric_fields, plain_name, records_of
from jsenet.report.palette import class_colors
from jsenet.utils import files
from jsenet.utils.errors import InputError
from jsenet.utils.progress import delayed_progress
from jsenet.utils.spool import Spool
from jsenet.utils.threads import mapped

_ROWS_AT_ONCE = 250_000
_SCORE_FIELDS = {
    "class_probabilities": ("probability", "Probability of"),
    "edge_scores": ("edge", "Edge score of"),
}


@dataclass
class OutputOptions:
    """What a labelled file holds. `jsenet predict --help` describes each."""

    scores: bool = False
    paint: bool = False
    classification: bool = False
    only_classification: bool = False
    keep_classes: tuple[int, ...] = ()
    per_class: bool = False
    edges_only: bool = False

    def __post_init__(self) -> None:
        if self.only_classification or self.keep_classes:
            self.classification = True

    def check_paths(self, paths: Iterable[Path]) -> None:
        for path in paths:
            if self.classification and path.suffix.lower() not in (".las", ".laz"):
                raise InputError(f"{path}: --classification is for LAS and LAZ files")
            if is_for_lines(path) and (given := [n for n, value in vars(self).items() if value]):
                raise InputError(f"{path}: --{given[0]} is for points, and this format holds lines")

    def check(self, model: Model) -> None:
        for name in ("paint", "classification", "per_class"):
            if getattr(self, name) and "class_probabilities" not in model.network.results:
                raise InputError(f"--{name} needs classes, and this model finds only edges")
        if self.edges_only and "edge_scores" not in model.network.results:
            raise InputError("--edges_only needs edges, and this model finds only classes")
        if self.edges_only and not model.record.edge_thresholds:
            raise InputError(
                "--edges_only needs thresholds, which this model lacks: run jsenet test"
            )
        if self.classification and max(model.record.las_codes) > 255:
            raise InputError("--classification holds ids up to 255, and this model has higher ones")

    def check_file(self, file: PointFile, model: Model) -> None:
        narrow = isinstance(file, las.Reader) and file.header.point_format.id < 6
        if self.classification and narrow and (code := max(model.record.las_codes)) > 31:
            raise InputError(
                f"{file.path}: its classification holds ids up to 31, and this model's go up to "
                f"{code}; make it LAS 1.4, or leave out --classification"
            )
        if self.keep_classes and not _classification_field(file):
            raise InputError(f"{file.path}: --keep_classes needs a classification, and it has none")

    def paths(self, output: Path, classes: Classes) -> list[Path]:
        """Every file that may be written for an output's name."""
        if not self.per_class:
            return [output]
        return [output.with_stem(f"{output.stem}_{slug}") for slug in _class_slugs(classes)]


def _classification_field(file: PointFile) -> str | None:
    return next((n for n in numeric_fields(file.dtype) if plain_name(n) == "classification"), None)


def _class_slugs(classes: Classes) -> list[str]:
    """Distinct forms of the class names that are safe as file and field names."""
    slugs = [re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_")[:20] for name in classes.names]
    if all(slugs) and len(set(slugs)) == len(slugs) and "label" not in slugs:
        return slugs
    return [f"{id_}_{slug}"[:20] for id_, slug in zip(classes.ids, slugs, strict=True)]


class LabelledFile:
    """A file that has been voted on."""

    def __init__(
        self,
        source: FileSource,
        model: Model,
        nearest: Nearest,
        votes: Votes,
        options: OutputOptions,
    ) -> None:
        self.source, self.file, self.model, self.options = source, source.file, model, options
        self.nearest, self.votes = nearest, votes
        self.ids = np.array(model.classes.ids)
        self._score_fields = {
            f"{prefix}_{slug}": (output, k, f"{description} {name}")
            for output, (prefix, description) in _SCORE_FIELDS.items()
            if options.scores and output in votes.names
            for k, (slug, name) in enumerate(
                zip(_class_slugs(model.classes), model.classes.names, strict=True)
            )
        }
        self._descriptions = self._describe_results()
        self._renamed = self._make_room()

    def write(self, paths: Mapping[int, Path], job: str) -> list[Path]:
        """Writes some of the options' `paths`, by their number, and returns those that have points.

        The file is read once. For several outputs, their points wait in scratch files.
        """
        if not (self.options.per_class or self.options.edges_only):
            (path,) = paths.values()
            self._write(path, self.file.count, (records for records, _ in self._pieces()), job)
            return [path]
        with files.scratch_folder() as folder:
            spools = {k: Spool(folder / str(k)) for k in paths}
            for records, chosen in self._pieces():
                for k, spool in spools.items():
                    spool.add(records[chosen[:, k]])
            filled = [k for k in paths if spools[k].count or not self.options.per_class]
            for k in filled:
                self._write(paths[k], spools[k].count, spools[k].chunks(), job)
        return [paths[k] for k in filled]

    def _write(self, path: Path, count: int, chunks: Iterable[np.ndarray], job: str) -> None:
        no_data = self.source.metadata.no_data
        x, y, z = self.source.frame[:, 2]  # up, in the file
        codes = self.model.record.las_codes
        metadata = replace(
            self.source.metadata,
            no_data={self._renamed.get(name, name): value for name, value in no_data.items()},
            classes=codes if self.options.only_classification else self.model.classes.by_id(),
            job=job,
            scan=self.file.path.name,
            up="y" if y > max(abs(x), abs(z)) else self.source.metadata.up,
        )
        write_points(path, count, chunks, self.file, metadata, self._descriptions, codes)

    def _describe_results(self) -> dict[str, str]:
        descriptions: dict[str, str] = {}
        for output in () if self.options.only_classification else self.votes.names:
            descriptions |= RESULT_FIELDS[output]
        if self.options.classification:
            descriptions["classification"] = "The predicted class"
        return descriptions | {name: details[-1] for name, details in self._score_fields.items()}

    def _make_room(self) -> dict[str, str]:
        """New names for the input's fields that ours would replace."""
        ours = [*self._descriptions, *(self._paint(np.zeros(0, int)) if self.options.paint else ())]
        taken = {f"{prefix}{name.lower()}" for name in ours for prefix in ("", "scalar_")}
        taken |= {"label_name"} if "label" in ours else set()
        used = taken | {name.lower() for name in self.file.dtype.names or ()}
        renamed = {}
        for name in (name for name in self.file.dtype.names or () if name.lower() in taken):
            renamed[name] = name
            while renamed[name].lower() in used:
                renamed[name] = f"input_{renamed[name]}"
            used.add(renamed[name].lower())
        return renamed

    def _pieces(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The new records, and for each a mask of the outputs that it goes into."""

        def read() -> Iterator[tuple[np.ndarray, np.ndarray]]:
            ranges = delayed_progress(self.file.ranges(), "Writing")
            for rows, on_grid in zip(ranges, self.nearest.by_part, strict=False):
                records = self.file.read(*rows)
                for begin in range(0, len(records), _ROWS_AT_ONCE):
                    span = slice(begin, begin + _ROWS_AT_ONCE)
                    yield records[span], on_grid[span]

        def label(piece: tuple[np.ndarray, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
            # Many points share a grid point, whose results are worked out once.
            records, (on_grid, rows) = piece[0], np.unique(piece[1], return_inverse=True)
            results = results_at(self.votes, on_grid)
            ours = summarise(results, self.ids)
            ours |= {n: results[output][:, k] for n, (output, k, _) in self._score_fields.items()}
            return self._records(records, select(ours, rows)), self._chosen(results, ours)[rows]

        return mapped(label, read(), threads=1)

    def _chosen(self, results: Fields, ours: Fields) -> np.ndarray:
        """(N, outputs) bool."""
        if self.options.edges_only:
            thresholds = np.array(self.model.record.edge_thresholds, float)  # None never passes.
            passed = results["edge_scores"] >= thresholds
            return passed if self.options.per_class else passed.sum(axis=1, keepdims=True) > 0
        if self.options.per_class:
            return ours["label"][:, None] == self.ids
        return np.ones((len(next(iter(ours.values()))), 1), bool)

    def _records(self, records: np.ndarray, ours: Fields) -> np.ndarray:
        if self.options.classification:
            ours["classification"] = self._classification(records, ours["label"])
        # Paint goes before the old colours: CloudCompare shows the first field with "red" in it.
        painted = self._paint(ours["label"]) if self.options.paint else {}
        columns: Fields = {}
        for name in records.dtype.names or ():
            columns |= painted if name in painted else {}
            if not (self.options.only_classification and name == _classification_field(self.file)):
                columns[self._renamed.get(name, name)] = records[name]
        return records_of(columns | painted | {name: ours[name] for name in self._descriptions})

    def _classification(self, records: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """(N,) uint8. A point without a label, such as noise, keeps the class that it had."""
        field = _classification_field(self.file)
        given = records[field] if field else np.zeros(len(records))
        kept = np.isin(given, self.options.keep_classes) | (labels < 0)
        codes = labels + self.model.record.code_offset
        return np.where(kept, np.where((given >= 0) & (given < 256), given, 0), codes).astype("u1")

    def _paint(self, labels: np.ndarray) -> Fields:
        """In the names, type and range of the file's own colours."""
        order = self.ids.argsort()
        colors = class_colors(len(order))[order[np.searchsorted(self.ids[order], labels)]]
        colors[labels < 0] = 0
        if encoding := self.file.color_encoding:
            return encoding.encode(colors, self.file.dtype)
        channels = colors.astype(np.uint16) * 257 if isinstance(self.file, las.Reader) else colors
        return dict(zip(("red", "green", "blue"), channels.T, strict=True))
