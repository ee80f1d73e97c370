"""Reads a table whole."""

import functools
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jsenet.io.base import PointFile
from jsenet.io.colors import color_fields
from jsenet.io.records import numeric_fields, records_of
from jsenet.io.table.columns import guess_names
from jsenet.io.table.layout import NUMBER, Layout, find_layout
from jsenet.io.table.writer import NAME_COLUMN
from jsenet.io.text import COMMENT
from jsenet.utils.errors import InputError, parsing

_KIND = "a table of points in UTF-8"
_TEXT_ROWS = 100_000  # that are in memory at a time, as text
_SAMPLED_ROWS = 10_000
_LARGEST_EXACT = 2**53  # Beyond it, a double skips whole numbers.
_NO_VALUE = ["", "NA", "N/A", "#N/A", "n/a", "NULL", "null", "None"]  # as R and spreadsheets write
_LONG_INTEGER = r"[-+]?\d{16,}"
_CODE = r"[-+]?0\d+|\d+[eE]\d+"


def _csv_options(layout: Layout) -> dict[str, Any]:
    """Missing cells are empty strings, so that they differ from a point that says `nan`."""
    return {
        "sep": r"\s+" if layout.separator == " " else layout.separator,
        "skiprows": layout.first_line,
        "header": None,
        "encoding": "utf-8-sig",
        "skipinitialspace": True,
        "keep_default_na": False,
        "low_memory": False,
    }


def _parse(path: Path, layout: Layout) -> pd.DataFrame:
    nans = ["nan", "NaN", "NAN", "-nan"]
    return pd.read_csv(path, decimal=layout.decimal, na_values=nans, **_csv_options(layout))


def _without_empty_columns(frame: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """A separator at the end of each line makes one."""
    named = len(layout.names or "xyz")
    return frame.drop(columns=[c for c in frame.columns[named:] if frame[c].eq("").all()])


class Reader(PointFile):
    def __init__(self, path: Path) -> None:
        with parsing(path, _KIND):
            layout = find_layout(path)
            table = _parse(path, layout)
            cells, claimed = _without_other_lines(_without_empty_columns(table, layout), layout)
        if claimed is not None and claimed > len(cells):
            raise InputError(f"{path}: it claims {claimed:,} points, but has {len(cells):,}")
        frame = cells.apply(_as_numbers, decimal=layout.decimal)
        names = layout.names or guess_names(path, frame)
        if not len(names) == len(set(names)) == frame.shape[1]:
            raise InputError(f"{path}: its {frame.shape[1]} columns need a header name each")
        for column, name in zip(frame.columns, names, strict=True):
            is_axis = name.lower() in ("x", "y", "z")
            # Between spaces, a gap shifts the cells after it. Unnamed columns may not have one.
            may_have_gaps = layout.separator != " " and (layout.names or is_axis)
            bad = cells[column].eq("") & (not may_have_gaps)
            if is_axis and cells[column].dtype.kind not in "iuf":
                is_doubtful = frame[column].isna() | (frame[column].dtype.kind not in "iuf")
                text = cells[column][is_doubtful].fillna("nan").astype(str).str.strip()
                bad[is_doubtful] |= ~(text.str.fullmatch(NUMBER) | text.eq(""))
            if bad.any():
                point = bad.to_numpy().argmax() + 1
                cell = str(cells[column].iloc[point - 1])[:40]
                raise InputError(f"{path}: point {point} has no number for {name}, but {cell!r}")
        self._layout, self._width = layout, table.shape[1]
        self._is_point = table.index.isin(cells.index)
        self._columns = dict(zip(names, frame.columns, strict=True))
        frame.columns = names
        records = records_of({name: frame[name].to_numpy() for name in names})
        super().__init__(path, records, replace(layout.metadata, classes=_class_names(frame)))

    def chunks_for(self, output: Path) -> Iterator[np.ndarray]:
        """For a CSV file, the records hold each cell's own text."""
        if output.suffix.lower() != ".csv" or not self.count:
            yield from self.chunks()
            return
        begin = 0
        for cells in self._text_pieces(_TEXT_ROWS):
            values = self.read(begin, begin + len(cells))
            begin += len(cells)
            yield records_of({name: self._text(name, cells, values) for name in self._columns})

    @functools.cached_property
    def code_like_cells(self) -> dict[str, str]:
        cells, found = next(self._text_pieces(_SAMPLED_ROWS)), {}
        known = [*self.position_fields, *color_fields(self.dtype)]
        for name in numeric_fields(self.dtype):
            is_rounded = self.dtype[name].kind == "f"
            pattern = f"{_CODE}|{_LONG_INTEGER}" if is_rounded else _CODE
            text = cells[self._columns[name]]
            codes = text[text.str.fullmatch(pattern, na=False)]
            if len(codes) and name not in known:
                found[name] = codes.iloc[0]
        return found

    def _text_pieces(self, rows: int) -> Iterator[pd.DataFrame]:
        """The points' cells as text, from a second reading of the file."""
        names, options = range(self._width), _csv_options(self._layout)
        with pd.read_csv(self.path, names=names, dtype=object, chunksize=rows, **options) as pieces:
            while True:
                with parsing(self.path, _KIND):
                    piece = next(pieces, None)
                if piece is None:
                    return
                yield piece[self._is_point[piece.index]]

    def _text(self, name: str, cells: pd.DataFrame, values: np.ndarray) -> np.ndarray:
        """A field's cells for a CSV file, which has decimal points and declares no `no_data`."""
        if name in self.metadata.no_data:
            return values[name]
        text = cells[self._columns[name]].to_numpy()
        if self.dtype[name].hasobject or not len(text):
            return text
        text = text.astype(str)  # Unlike Python's objects, these can wait on disk.
        return text if self._layout.decimal == "." else np.strings.replace(text, ",", ".")


def _without_other_lines(frame: pd.DataFrame, layout: Layout) -> tuple[pd.DataFrame, int | None]:
    """Drops empty rows, comments, and the counts that start each further scan of a PTS file."""
    blank, first, claimed = frame.eq(""), frame.iloc[:, 0], layout.claimed
    other = blank.all(axis=1)
    if first.dtype.kind not in "iuf":
        other |= first.astype(str).str.match(COMMENT)
    if claimed is not None:
        counts = blank.iloc[:, 1:].all(axis=1) & ~other
        claimed += int(pd.to_numeric(first[counts], errors="coerce").sum())
        other |= counts
    return frame[~other], claimed


def _as_numbers(cells: pd.Series, decimal: str) -> pd.Series:
    """The column as numbers, unless it is text, or numbers would round its long integers."""
    if cells.dtype.kind in "iufb":
        return cells
    text = cells.astype(str).str.strip().str.replace(decimal, ".")
    text = text.mask(text.isin(_NO_VALUE)).fillna("nan")
    for dtype in (np.int64, np.float64):
        try:
            numbers = text.astype(dtype)
        except (ValueError, OverflowError):
            continue
        is_rounded = dtype == np.float64 and (
            text[numbers.abs() >= _LARGEST_EXACT].str.fullmatch(_LONG_INTEGER).any()
        )
        has_underscores = "_" in "".join(text.to_numpy())  # Python would read 1_2 as 12.
        return cells if is_rounded or has_underscores else numbers
    return cells


def _class_names(frame: pd.DataFrame) -> dict[int, str]:
    """As the writer leaves them."""
    if not {"label", NAME_COLUMN} <= set(frame) or frame["label"].dtype.kind != "i":
        return {}
    pairs = frame.drop_duplicates("label")[["label", NAME_COLUMN]].to_numpy()
    return {int(id_): str(name).removeprefix("'") for id_, name in pairs if id_ >= 0}
