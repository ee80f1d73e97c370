"""Writes a user's file again, with what a model says of its points."""

import functools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from jsenet.data.classes import Classes
from jsenet.data.sources.file import FileSource
from jsenet.data.tiles import Fields
from jsenet.inference.model import Model
from jsenet.inference.projection import RESULT_FIELDS, Nearest, results_at, summarise
from jsenet.inference.voting import Votes
from jsenet.io import PointFile, las, write_points
from jsenet.io.records import numeric_fields, plain_name, records_of
from jsenet.report.palette import class_colors
from jsenet.utils.errors import InputError
from jsenet.utils.progress import delayed_progress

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

    def check(self, model: Model, paths: Iterable[Path]) -> None:
        for path in paths:
            if self.classification and path.suffix.lower() not in (".las", ".laz"):
                raise InputError(f"{path}: --classification is for LAS and LAZ files")
        outputs = model.network.results
        for name in ("paint", "classification", "per_class"):
            if getattr(self, name) and "class_probabilities" not in outputs:
                raise InputError(f"--{name} needs classes, and this model finds only edges")
        if self.edges_only and "edge_scores" not in outputs:
            raise InputError("--edges_only needs edges, and this model finds only classes")
        if self.edges_only and not model.record.edge_thresholds:
            raise InputError(
                "--edges_only needs thresholds, which this model lacks: run jsenet test"
            )
        if self.classification and max(model.classes.ids) > 255:
            raise InputError("--classification holds ids up to 255, and this model has higher ones")

    def check_file(self, file: PointFile, model: Model) -> None:
        narrow = isinstance(file, las.Reader) and file.header.point_format.id < 6
        if self.classification and narrow and max(model.classes.ids) > 31:
            raise InputError(f"{file.path}: its classification holds ids up to 31; make it LAS 1.4")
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

    def write(self, path: Path, k: int, job: str) -> bool:
        """Writes the k-th of the options' `paths`, unless it is that of a class without points."""
        choose, count = functools.partial(self._chosen, k), self.file.count
        if self.options.per_class or self.options.edges_only:
            count = sum(int(choose(results).sum()) for _, results in self._pieces(False))
        if self.options.per_class and not count:
            return False
        no_data = self.source.metadata.no_data
        metadata = replace(
            self.source.metadata,
            no_data={self._renamed.get(name, name): value for name, value in no_data.items()},
            classes=self.model.classes.by_id(),
            job=job,
        )
        chunks = (self._records(*piece)[choose(piece[1])] for piece in self._pieces(True))
        write_points(path, count, chunks, self.file, metadata, self._descriptions)
        return True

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

    def _pieces(self, with_records: bool) -> Iterator[tuple[np.ndarray, Fields]]:
        ranges = delayed_progress(self.file.ranges(), "Writing")
        for rows, on_grid in zip(ranges, self.nearest.by_part, strict=False):
            records = self.file.read(*rows) if with_records else on_grid
            for begin in range(0, len(on_grid), _ROWS_AT_ONCE):
                span = slice(begin, begin + _ROWS_AT_ONCE)
                yield records[span], results_at(self.votes, on_grid[span])

    def _chosen(self, k: int, results: Fields) -> np.ndarray:
        """A mask of the points for the k-th output file."""
        if self.options.edges_only:
            thresholds = np.array(self.model.record.edge_thresholds, float)  # None never passes.
            passed = results["edge_scores"] >= thresholds
            return passed[:, k] if self.options.per_class else passed.sum(axis=1) > 0
        if self.options.per_class:
            return summarise(results, self.ids)["label"] == self.ids[k]
        return np.ones(len(next(iter(results.values()))), bool)

    def _records(self, records: np.ndarray, results: Fields) -> np.ndarray:
        ours = summarise(results, self.ids)
        ours |= {name: results[output][:, k] for name, (output, k, _) in self._score_fields.items()}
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
        return np.where(kept, np.where((given >= 0) & (given < 256), given, 0), labels).astype("u1")

    def _paint(self, labels: np.ndarray) -> Fields:
        """In the names, type and range of the file's own colours."""
        order = self.ids.argsort()
        colors = class_colors(len(order))[order[np.searchsorted(self.ids[order], labels)]]
        colors[labels < 0] = 0
        if encoding := self.file.color_encoding:
            return encoding.encode(colors, self.file.dtype)
        channels = colors.astype(np.uint16) * 257 if isinstance(self.file, las.Reader) else colors
        return dict(zip(("red", "green", "blue"), channels.T, strict=True))
