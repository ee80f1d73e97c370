"""Figures by step, as CSV and for TensorBoard."""

import csv
import io
from collections.abc import Mapping
from pathlib import Path

import tensorflow as tf

from jsenet import files


class Log:
    """Gathers rows for `flush` to write. Old rows after `step` were never saved, and go."""

    def __init__(self, folder: Path, name: str, step: int) -> None:
        self.path = folder / f"{name}.csv"
        self.rows: list[Mapping[str, object]] = []
        if self.path.exists():
            with self.path.open(newline="", encoding="utf-8") as stream:
                self.rows = [row for row in csv.DictReader(stream) if int(row["step"]) <= step]
        self.board = tf.summary.create_file_writer(str(folder / name), flush_millis=10_000)

    def add(self, step: int, stage: str, values: Mapping[str, float | None]) -> None:
        known = {name: value for name, value in values.items() if value is not None}
        self.rows.append({"step": step, "stage": stage} | {k: f"{v:.6g}" for k, v in known.items()})
        with self.board.as_default(step):
            for name, value in known.items():
                tf.summary.scalar(name, value)

    def flush(self) -> None:
        self.board.flush()
        if self.rows:
            text = io.StringIO()
            writer = csv.DictWriter(text, {key: None for row in self.rows for key in row})
            writer.writeheader()
            writer.writerows(self.rows)
            files.write_text(self.path, text.getvalue())
