"""Reads a table whole."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from jsenet.io.base import PointFile
from jsenet.io.records import records_of
from jsenet.io.table.columns import guess_names
from jsenet.io.table.layout import NUMBER, Layout, find_layout
from jsenet.io.table.writer import NAME_COLUMN
from jsenet.io.text import COMMENT
from jsenet.utils.errors import InputError, parsing


def _parse(path: Path, layout: Layout) -> pd.DataFrame:
    """Missing cells are empty strings, so that they differ from a point that says `nan`."""
    frame = pd.read_csv(
        path,
        sep=r"\s+" if layout.separator == " " else layout.separator,
        decimal=layout.decimal,
        skiprows=layout.first_line,
        header=None,
        encoding="utf-8-sig",
        skipinitialspace=True,
        keep_default_na=False,
        na_values=["nan", "NaN", "NAN", "-nan"],
        low_memory=False,
    )
    # A separator at the end of each line makes an empty column.
    named = len(layout.names or "xyz")
    return frame.drop(columns=[c for c in frame.columns[named:] if frame[c].eq("").all()])


class Reader(PointFile):
    def __init__(self, path: Path) -> None:
        with parsing(path, "a table of points in UTF-8"):
            layout = find_layout(path)
            cells, claimed = _without_other_lines(_parse(path, layout), layout)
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
            if is_axis and frame[column].dtype.kind not in "iuf":
                text = cells[column].fillna("nan").astype(str).str.strip()
                bad |= ~(text.str.fullmatch(NUMBER) | text.eq(""))
            if bad.any():
                point = bad.to_numpy().argmax() + 1
                raise InputError(f"{path}: point {point} has no number for {name}")
        frame.columns = names
        records = records_of({name: frame[name].to_numpy() for name in names})
        super().__init__(path, records, replace(layout.metadata, classes=_class_names(frame)))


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
    """The column as numbers, unless it is text."""
    if cells.dtype.kind in "iufb":
        return cells
    text = cells.astype(str).str.strip().str.replace(decimal, ".").replace("", "nan").fillna("nan")
    for dtype in (np.int64, np.float64):
        try:
            return text.astype(dtype)
        except (ValueError, OverflowError):
            continue
    return cells


def _class_names(frame: pd.DataFrame) -> dict[int, str]:
    """As the writer leaves them."""
    if not {"label", NAME_COLUMN} <= set(frame) or frame["label"].dtype.kind != "i":
        return {}
    pairs = frame.drop_duplicates("label")[["label", NAME_COLUMN]].to_numpy()
    return {int(id_): str(name).removeprefix("'") for id_, name in pairs if id_ >= 0}
