"""PTS, XYZ, TXT and CSV files, through pandas."""

import csv
import itertools
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from jsenet.errors import InputError
from jsenet.io.base import PointFile, flat_columns, parsing, records_of

_HEAD_LINES = 200
_NUMBER = re.compile(r"[-+]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|nan|inf)", re.IGNORECASE)
_COMMENT = re.compile(r"//|#(?![A-Z/0]+[!?]|N/A)")  # but no spreadsheet error, such as #DIV/0!
_ALIASES = {"easting": "x", "northing": "y", "elevation": "z"}
_AXIS = re.compile(r"([xyz])\s*(\(m\)|\[m\])?", re.IGNORECASE)


class _Layout(NamedTuple):
    first_line: int  # from 0: where the points begin
    separator: str
    decimal: str
    names: list[str] | None
    claimed: int | None  # a line with only the number of points, as PTS has


def _split(line: str, separator: str) -> list[str]:
    if separator == " ":
        return [cell.strip('"') for cell in line.split()]
    return [
        cell.strip()
        for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    ]


def _names(cells: list[str]) -> list[str] | None:
    """The cells as field names, if they are a header."""
    while cells and not cells[-1]:
        cells = cells[:-1]
    names = [_ALIASES.get(cell.lower(), cell) or f"field_{i + 1}" for i, cell in enumerate(cells)]
    names = [match[1] if (match := _AXIS.fullmatch(name)) else name for name in names]
    return names if set("xyz") <= {name.lower() for name in names} else None


def _find_layout(path: Path) -> _Layout:
    """The points begin below a header, or else at the first line that is all numbers."""
    with path.open(encoding="utf-8-sig") as stream:
        lines = [line.strip() for line in itertools.islice(stream, _HEAD_LINES)]
    filled = [number for number, line in enumerate(lines) if line.strip(" ,;\t")]
    for number, separator in itertools.product(filled, ";\t ,"):
        cells = [cell for cell in _split(lines[number], separator) if cell]
        names = _names(_split(lines[number].lstrip("/# "), separator))
        numeric = len(cells) >= 3 and all(_NUMBER.fullmatch(c) and c[-1] != "," for c in cells)
        if not names and not numeric:
            continue
        first = number
        if names:
            # CloudCompare puts the count below its header.
            rows = (n for n in filled if n > number and not _is_remark(lines[n]))
            first = next(rows, len(lines))
        above = [lines[n] for n in filled if n < first]
        titled = above and not names and separator != " " and not _is_remark(above[-1])
        if titled and len(list(filter(None, _split(above[-1], separator)))) == len(cells) > 3:
            raise InputError(f"{path}: its header line must name x, y and z")
        commas = separator != "," and any(
            "," in cell and _NUMBER.fullmatch(cell)
            for line in lines[first:]
            for cell in _split(line, separator)
        )
        claimed = int(above[-1]) if above and above[-1].isdecimal() else None
        return _Layout(first, separator, "," if commas else ".", names, claimed)
    raise InputError(f"{path}: found no rows of numbers, nor a header line that names x, y and z")


def _is_remark(line: str) -> bool:
    return line.isdecimal() or bool(_COMMENT.match(line))


def _could_be_color(columns: pd.DataFrame) -> bool:
    if not all(dtype.kind in "iuf" for dtype in columns.dtypes):
        return False
    values = columns.dropna().to_numpy(float)
    if not values.size or values.min() < 0:
        return False
    if values.max() <= 1:  # Normals have length 1.
        return not np.allclose(np.linalg.norm(values, axis=1), 1, atol=0.01)
    return bool(values.max() <= 65535 and (values % 1 == 0).all())


def _guess_names(path: Path, frame: pd.DataFrame) -> list[str]:
    names = [*"xyz", *(f"field_{column + 1}" for column in range(3, frame.shape[1]))]
    if path.suffix.lower() == ".pts" and len(names) in (4, 7):
        return [*"xyz", "intensity", "red", "green", "blue"][: len(names)]
    starts = [i for i in range(3, len(names) - 2) if _could_be_color(frame.iloc[:, i : i + 3])]
    if len(starts) > 1:
        raise InputError(
            f"{path}: colour could start at column {starts[0] + 1} or {starts[1] + 1}; add a "
            "header line that names the columns, such as: x y z red green blue label"
        )
    for start in starts:
        names[start : start + 3] = "red", "green", "blue"
    return names


def _parse(path: Path, layout: _Layout) -> pd.DataFrame:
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
            layout = _find_layout(path)
            cells, claimed = _without_other_lines(_parse(path, layout), layout)
        if claimed is not None and claimed > len(cells):
            raise InputError(f"{path}: it claims {claimed:,} points, but has {len(cells):,}")
        frame = cells.apply(_as_numbers, decimal=layout.decimal)
        names = layout.names or _guess_names(path, frame)
        if not len(names) == len(set(names)) == frame.shape[1]:
            raise InputError(f"{path}: its {frame.shape[1]} columns need a header name each")
        blank = _blank(cells)
        for column, name in zip(frame.columns, names, strict=True):
            # Only a named column between visible separators may hold text or gaps.
            if name.lower() in ("x", "y", "z") or not layout.names or layout.separator == " ":
                bad = blank[column]
                if frame[column].dtype.kind not in "iuf" and name.lower() in ("x", "y", "z"):
                    bad = ~frame[column].fillna("nan").astype(str).str.fullmatch(_NUMBER)
                if bad.any():
                    point = bad.to_numpy().argmax() + 1
                    raise InputError(f"{path}: point {point} has no number for {name}")
        values = (frame[column].to_numpy() for column in frame.columns)
        super().__init__(path, records_of(dict(zip(names, values, strict=True))))


def _blank(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.eq("")


def _without_other_lines(frame: pd.DataFrame, layout: _Layout) -> tuple[pd.DataFrame, int | None]:
    """Drops empty rows, comments, and the counts that start each further scan of a PTS file."""
    blank, first, claimed = _blank(frame), frame.iloc[:, 0], layout.claimed
    other = blank.all(axis=1)
    if first.dtype.kind not in "iuf":
        other |= first.astype(str).str.match(_COMMENT)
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


def write(
    path: Path, dtype: np.dtype, count: int, chunks: Iterable[np.ndarray], source: PointFile | None
) -> None:
    with path.open("w", encoding="utf-8", newline="") as stream:
        for number, records in enumerate(chunks):
            columns = {
                n: v.astype(v.dtype.newbyteorder("=")) for n, v in flat_columns(records).items()
            }
            pd.DataFrame(columns).to_csv(stream, header=not number, index=False, na_rep="nan")
