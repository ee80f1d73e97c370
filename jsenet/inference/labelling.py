"""Writes a user's file again, with what a model says of its points."""

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from jsenet.data.tiles import Fields
from jsenet.errors import InputError
from jsenet.inference.model import Model
from jsenet.inference.projection import Nearest, results_at, summarise
from jsenet.inference.voting import Votes
from jsenet.io import PointFile, las, write_points
from jsenet.io.records import find, records_of
from jsenet.progress import aside
from jsenet.report.palette import class_colors

_ROWS_AT_ONCE = 250_000


@dataclass(frozen=True)
class Extras:
    """What to write besides the four fields. `jsenet predict --help` describes each."""

    scores: bool = False
    paint: bool = False
    classification: bool = False
    per_class: bool = False
    edges_only: bool = False

    def check(self, model: Model) -> None:
        outputs = model.network.results
        for name in ("paint", "classification", "per_class"):
            if getattr(self, name) and "class_probabilities" not in outputs:
                raise InputError(f"--{name} needs classes, and this model finds only edges")
        if self.edges_only and "edge_scores" not in outputs:
            raise InputError("--edges_only needs edges, and this model finds only classes")
        if self.edges_only and not model.trained.edge_thresholds:
            raise InputError(
                "--edges_only needs thresholds: run jsenet test on labelled data first"
            )
        if self.classification and max(model.classes.ids) > 255:
            raise InputError("--classification holds ids up to 255, and this model has higher ones")

    def check_file(self, file: PointFile, model: Model) -> None:
        narrow = isinstance(file, las.Reader) and file.header.point_format.id < 6
        if self.classification and narrow and max(model.classes.ids) > 31:
            raise InputError(f"{file.path}: its classification holds ids up to 31; make it LAS 1.4")


def class_slugs(model: Model) -> list[str]:
    """Distinct forms of the class names that are safe as file and field names."""
    slugs = [
        re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_")[:20] for name in model.classes.names
    ]
    if all(slugs) and len(set(slugs)) == len(slugs) and "label" not in slugs:
        return slugs
    return [f"{id_}_{slug}"[:20] for id_, slug in zip(model.classes.ids, slugs, strict=True)]


def output_paths(output: Path, model: Model, extras: Extras) -> list[Path]:
    """Every file that `LabelledFile.write` may write."""
    slugs = class_slugs(model)
    return [output.with_stem(f"{output.stem}_{s}") for s in slugs] if extras.per_class else [output]


class LabelledFile:
    def __init__(
        self, file: PointFile, model: Model, nearest: Nearest, votes: Votes, extras: Extras
    ) -> None:
        self.file, self.model, self.extras = file, model, extras
        self.nearest, self.votes = nearest, votes
        self.ids = np.array(model.classes.ids)

    def write(self, output: Path) -> list[Path]:
        """Returns the files that it wrote. A class without points gets none."""
        written = []
        for k, path in enumerate(output_paths(output, self.model, self.extras)):
            choose = functools.partial(self._chosen, k)
            count = self.file.count
            if self.extras.per_class or self.extras.edges_only:
                count = sum(int(choose(results).sum()) for _, results in self._pieces(False))
            if count or not self.extras.per_class:
                chunks = (self._records(*piece)[choose(piece[1])] for piece in self._pieces(True))
                write_points(path, count, chunks, self.file)
                written.append(path)
        return written

    def _pieces(self, with_records: bool) -> Iterator[tuple[np.ndarray, Fields]]:
        for rows, on_grid in zip(
            aside(self.file.ranges(), "Writing"), self.nearest.by_part, strict=False
        ):
            records = self.file.read(*rows) if with_records else on_grid
            for begin in range(0, len(on_grid), _ROWS_AT_ONCE):
                own = slice(begin, begin + _ROWS_AT_ONCE)
                yield records[own], results_at(self.votes, on_grid[own])

    def _chosen(self, k: int, results: Fields) -> np.ndarray:
        """A mask of the points for the k-th output file."""
        if self.extras.edges_only:
            thresholds = np.array(self.model.trained.edge_thresholds, float)  # None never passes.
            passed = results["edge_scores"] >= thresholds
            return passed[:, k] if self.extras.per_class else passed.sum(axis=1) > 0
        if self.extras.per_class:
            return summarise(results, self.ids)["label"] == self.ids[k]
        return np.ones(len(next(iter(results.values()))), bool)

    def _records(self, records: np.ndarray, results: Fields) -> np.ndarray:
        added = summarise(results, self.ids)
        if self.extras.paint:
            added |= self._paint(added["label"])
        if self.extras.classification:
            added["classification"] = added["label"].clip(0).astype(np.uint8)
        if self.extras.scores:
            for name, values in results.items():
                prefix = "edge" if name == "edge_scores" else "probability"
                added |= {
                    f"{prefix}_{s}": v
                    for s, v in zip(class_slugs(self.model), values.T, strict=True)
                }
        taken, columns = {name.lower() for name in added}, {}
        for name in records.dtype.names or ():
            kept = name
            while kept.lower() in taken or (kept != name and find(records.dtype, [kept])):
                kept = f"input_{kept}"
            columns[kept] = records[name]
        return records_of(columns | added)

    def _paint(self, labels: np.ndarray) -> Fields:
        """In the names, type and range of the file's own colours."""
        order = self.ids.argsort()
        colors = class_colors(len(order))[order[np.searchsorted(self.ids[order], labels)]]
        colors[labels < 0] = 0
        if encoding := self.file.color_encoding:
            return encoding.encode(colors, self.file.dtype)
        is_las = isinstance(self.file, las.Reader)
        channels = colors.astype(np.uint16) * 257 if is_las else colors
        return dict(zip(("red", "green", "blue"), channels.T, strict=True))
