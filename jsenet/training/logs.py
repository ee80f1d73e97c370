"""Figures by step, as CSV and for TensorBoard."""

import csv
import itertools
from collections.abc import Iterator, Mapping
from pathlib import Path

import tensorflow as tf

from jsenet.utils import files


class Log:
    """Gathers rows for `flush` to write. Old rows after `step` were never saved, and go."""

    def __init__(self, folder: Path, name: str, step: int) -> None:
        self.path = folder / f"{name}.csv"
        self._rows: list[Mapping[str, object]] = []
        self._last_kept = step
        self.board = tf.summary.create_file_writer(str(folder / name), flush_millis=10_000)

    def add(self, step: int, stage: str, values: Mapping[str, float]) -> None:
        self._rows.append(
            {"step": step, "stage": stage} | {k: f"{v:.6g}" for k, v in values.items()}
        )
        with self.board.as_default(step):
            for name, value in values.items():
                tf.summary.scalar(name, value)

    def flush(self) -> None:
        self.board.flush()
        if not self._rows:
            return
        columns = dict.fromkeys(
            itertools.chain(*itertools.islice(self._old_rows(), 1), *self._rows)
        )
        with (
            files.atomic(self.path) as partial,
            partial.open("w", newline="", encoding="utf-8") as out,
        ):
            writer = csv.DictWriter(out, columns)
            writer.writeheader()
            writer.writerows(itertools.chain(self._old_rows(), self._rows))
        self._last_kept, self._rows = int(str(self._rows[-1]["step"])), []

    def _old_rows(self) -> Iterator[Mapping[str, object]]:
        if self.path.exists():
            with self.path.open(newline="", encoding="utf-8") as stream:
                yield from (r for r in csv.DictReader(stream) if int(r["step"]) <= self._last_kept)
