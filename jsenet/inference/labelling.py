"""Writes a user's file again, with what a model says of its points."""

import logging
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jsenet.inference.class_names import class_slugs
from jsenet.inference.options import OutputOptions, classification_field
from jsenet.inference.projection import RESULT_FIELDS, results_at, summarise
from jsenet.inference.results import Results
from jsenet.io import las, ply, write_points
from jsenet.io.records import records_of
from jsenet.report.palette import class_colors
from jsenet.scans.classes import Classes
from jsenet.scans.file import FileSource
from jsenet.utils import cache
from jsenet.utils.arrays import Fields, select
from jsenet.utils.progress import delayed_progress
from jsenet.utils.spool import Spool
from jsenet.utils.threads import mapped

_log = logging.getLogger(__name__)

_ROWS_AT_ONCE = 250_000
_RGB = ("red", "green", "blue")
_SCORE_FIELDS = {
    "class_probabilities": ("probability", "Probability of"),
    "edge_scores": ("edge", "Edge score of"),
}


class _ScoreField(NamedTuple):
    output: str  # of the network
    column: int
    description: str


def _score_fields(classes: Classes, outputs: Container[str]) -> dict[str, _ScoreField]:
    """The fields that `--scores` adds, by their names."""
    fields, slugs = {}, class_slugs(classes)
    for output, (prefix, description) in _SCORE_FIELDS.items():
        if output in outputs:
            for k, name in enumerate(classes.names):
                fields[f"{prefix}_{slugs[k]}"] = _ScoreField(output, k, f"{description} {name}")
    return fields


class LabelledFile:
    """A file, and the results of its scene."""

    def __init__(self, source: FileSource, results: Results, options: OutputOptions) -> None:
        self.source, self.file, self.options = source, source.file, options
        self.record, self.nearest, self.on_grid = results.record, results.nearest, results.on_grid
        classes = results.record.classes
        self.ids = np.array(classes.ids)
        self._wanted = options.wanted_classes(classes)
        self._score_fields: dict[str, _ScoreField] = {}
        if options.scores:
            self._score_fields = _score_fields(classes, self.on_grid.names)
        self._descriptions = self._describe_results()
        self._renamed = self._make_room()

    def write(self, paths: Mapping[int, Path], job: str) -> list[Path]:
        """Writes some of the options' `paths`, by their number, and returns those that have points.

        The file is read once. For several outputs, their points wait in scratch files.
        """
        if not self.options.selects_points:
            (path,) = paths.values()
            self._write(path, self.file.count, (records for records, _ in self._pieces(path)), job)
            return [path]
        with cache.scratch_folder() as folder:
            points = {number: Spool(folder / f"{number}.points") for number in paths}
            masks = {number: Spool(folder / f"{number}.mask") for number in paths}
            for records, chosen in self._pieces(next(iter(paths.values()))):
                for number in paths:
                    points[number].add(records[chosen[:, number]])
                    if self.file.is_mesh:
                        masks[number].add(chosen[:, number])
            written = []
            for number, path in paths.items():
                if not points[number].count:
                    if self.options.per_class:
                        continue
                    _log.warning("%s is empty, as no point is of the kind asked for", path)
                kept = np.concatenate(list(masks[number].chunks())) if self.file.is_mesh else None
                self._write(path, points[number].count, points[number].chunks(), job, kept)
                written.append(path)
        return written

    def _write(
        self,
        path: Path,
        count: int,
        chunks: Iterable[np.ndarray],
        job: str,
        kept: np.ndarray | None = None,
    ) -> None:
        no_data = self.source.metadata.no_data
        x, y, z = self.source.frame[:, 2]  # up, in the file
        codes = self.record.las_codes
        metadata = replace(
            self.source.metadata,
            no_data={self._renamed.get(name, name): value for name, value in no_data.items()},
            classes=codes if self.options.only_classification else self.record.classes.by_id(),
            job=job,
            scan=self.file.path.name,
            up="y" if y > max(abs(x), abs(z)) else self.source.metadata.up,
        )
        write_points(path, count, chunks, self.file, metadata, self._descriptions, codes, kept)

    def _describe_results(self) -> dict[str, str]:
        descriptions: dict[str, str] = {}
        if not self.options.only_classification:
            for output in self.on_grid.names:
                descriptions |= RESULT_FIELDS[output]
        if self.options.classification:
            descriptions["classification"] = "The predicted class"
        return descriptions | {
            name: field.description for name, field in self._score_fields.items()
        }

    def _make_room(self) -> dict[str, str]:
        """New names for the input's fields that ours would replace."""
        ours = list(self._descriptions)
        if self.options.paint:
            ours += self.file.color_encoding.fields if self.file.color_encoding else _RGB
        taken = {f"{prefix}{name.lower()}" for name in ours for prefix in ("", "scalar_")}
        if "label" in ours:
            taken.add("label_name")
        used = taken | {name.lower() for name in self.file.dtype.names or ()}
        renamed = {}
        for name in (name for name in self.file.dtype.names or () if name.lower() in taken):
            renamed[name] = name
            while renamed[name].lower() in used:
                renamed[name] = f"input_{renamed[name]}"
            used.add(renamed[name].lower())
        return renamed

    def _pieces(self, output: Path) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The new records for files like `output`, each with a mask of those that it goes into."""

        def read() -> Iterator[tuple[np.ndarray, np.ndarray]]:
            done = 0
            with delayed_progress(None, "Writing", total=self.file.count) as bar:
                for records in self.file.chunks_for(output):
                    for begin in range(0, len(records), _ROWS_AT_ONCE):
                        piece = records[begin : begin + _ROWS_AT_ONCE]
                        yield piece, self.nearest.rows[done : done + len(piece)]
                        done += len(piece)
                        bar.update(len(piece))

        def label(piece: tuple[np.ndarray, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
            # Many points share a grid point, whose results are worked out once.
            records, (on_grid, rows) = piece[0], np.unique(piece[1], return_inverse=True)
            results = results_at(self.on_grid, on_grid)
            ours = summarise(results, self.ids)
            ours |= {n: results[output][:, k] for n, (output, k, _) in self._score_fields.items()}
            labelled = self._records(records, select(ours, rows), output)
            return labelled, self._chosen(results, ours)[rows]

        return mapped(label, read(), threads=1)

    def _chosen(self, results: Fields, ours: Fields) -> np.ndarray:
        """(N, outputs) bool: which of the outputs each point goes into."""
        if not self.options.selects_points:
            return np.ones((len(next(iter(ours.values()))), 1), bool)
        if self.options.edges_only:
            thresholds = np.array(self.record.usable_edge_thresholds, float)
            by_class = (results["edge_scores"] >= thresholds)[:, self._wanted]
        else:
            by_class = ours["label"][:, None] == self.ids[self._wanted]
        if self.options.per_class:
            return by_class
        chosen = by_class.sum(axis=1) > 0
        if not (self.options.only or self.options.edges_only):
            chosen |= ours["label"] < 0  # A point without a label is of no class to leave out.
        return chosen[:, None]

    def _records(self, records: np.ndarray, ours: Fields, output: Path) -> np.ndarray:
        if self.options.classification:
            ours["classification"] = self._classification(records, ours["label"])
        # Paint goes before the old colours: CloudCompare shows the first field with "red" in it.
        painted = self._paint(ours["label"], output) if self.options.paint else {}
        columns: Fields = {}
        for name in records.dtype.names or ():
            if name in painted:
                columns |= painted
            if not (self.options.only_classification and name == classification_field(self.file)):
                columns[self._renamed.get(name, name)] = records[name]
        return records_of(columns | painted | {name: ours[name] for name in self._descriptions})

    def _classification(self, records: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """(N,) uint8. A point without a label, such as noise, keeps the class that it had."""
        field = classification_field(self.file)
        given = records[field] if field else np.zeros(len(records))
        kept = np.isin(given, self.options.keep_classes) | (labels < 0)
        codes = labels + self.record.code_offset
        return np.where(kept, np.where((given >= 0) & (given < 256), given, 0), codes).astype("u1")

    def _paint(self, labels: np.ndarray, output: Path) -> Fields:
        """In the names, type and range of the file's own colours, or else as a new PLY has them."""
        order = self.ids.argsort()
        colors = class_colors(len(order))[order[np.searchsorted(self.ids[order], labels)]]
        colors[labels < 0] = 0
        if output.suffix.lower() == ".ply" and not isinstance(self.file, ply.Reader):
            return dict(zip(_RGB, colors.T, strict=True))
        if encoding := self.file.color_encoding:
            return encoding.encode(colors, self.file.dtype)
        channels = colors.astype(np.uint16) * 257 if isinstance(self.file, las.Reader) else colors
        return dict(zip(_RGB, channels.T, strict=True))
