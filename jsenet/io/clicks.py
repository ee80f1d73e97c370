"""`NAME.clicks.csv`: rows of x, y, z and a class name, which label the nearest points of a scan."""

import csv
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jsenet.io.text import COMMENT
from jsenet.utils.errors import InputError, parsing

SUFFIX = ".clicks.csv"
MOST_CLICKS = 100_000

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
_CLASS_COLUMNS = ("class", "classname", "labelname", "label", "name")
# The columns of x, y, z and the class in a file without a header.
_CLASS_LAST = [0, 1, 2, 3]
_CLASS_FIRST = [1, 2, 3, 0]  # as CloudCompare saves picked points
_UNNAMED_POINT = re.compile(r"Point #\d+")  # what CloudCompare calls them at first


class Clicks(NamedTuple):
    path: Path
    points: np.ndarray  # (N, 3) float64, in the scan's own coordinates
    names: list[str]
    rows: list[int]  # in the file, from 1


def is_clicks(path: Path) -> bool:
    return path.name.lower().endswith(SUFFIX)


def find_clicks(scans: Sequence[Path]) -> dict[Path, Path]:
    """Those of office.laz are office.clicks.csv or office.laz.clicks.csv, in any letter case."""
    by_name = {
        scan.with_name(name.lower()): scan for scan in scans for name in (scan.stem, scan.name)
    }
    found: dict[Path, Path] = {}
    for folder in sorted({scan.parent for scan in scans}):
        for path in sorted(filter(is_clicks, folder.iterdir())):
            scan = by_name.get(folder / path.name.lower().removesuffix(SUFFIX))
            if scan and found.setdefault(scan, path) != path:
                raise InputError(f"{scan}: {found[scan].name} and {path.name} are both its clicks")
    return dict(sorted(found.items()))


def _cells(line: str, separator: str) -> list[str]:
    if separator == " ":
        words = line.strip().split(maxsplit=3)
        from_right = line.strip().rsplit(maxsplit=3)  # The class may have spaces in its name.
        return [
            cell.strip('"') for cell in (from_right if _starts_with_name(from_right) else words)
        ]
    reader = csv.reader([line], delimiter=separator, skipinitialspace=True)
    return [cell.strip() for cell in next(reader, [])]


def _numbers_in(cells: list[str]) -> int:
    return sum(bool(_NUMBER.fullmatch(cell)) for cell in cells)


def _starts_with_name(cells: list[str]) -> bool:
    return _numbers_in(cells[:1]) == 0 and _numbers_in(cells[1:4]) == 3


def _usual_columns(table: list[list[str]]) -> list[int]:
    """The columns of x, y, z and the class, as most rows have them."""
    rows = [cells for cells in table if cells and not COMMENT.match(cells[0])]
    name_first = sum(map(_starts_with_name, rows))
    name_last = sum(_starts_with_name([*cells[3:4], *cells[:3]]) for cells in rows)
    return _CLASS_FIRST if name_first > name_last else _CLASS_LAST


def _click(cells: list[str], columns: list[int]) -> tuple[list[float], str]:
    """The point and the class in a row. A `ValueError` says what is wrong with it."""
    *xyz, name = (cells[column] if column < len(cells) else "" for column in columns)
    point = [float(cell.replace(",", ".")) for cell in xyz if _NUMBER.fullmatch(cell)]
    name = " ".join(name.replace("\0", "").split())
    if len(point) < 3 or not np.isfinite(point).all() or not name:
        wanted = "a class, x, y and z" if columns == _CLASS_FIRST else "x, y, z and a class"
        raise ValueError(f"expected {wanted}, but found {' '.join(cells)[:80]!r}")
    if _UNNAMED_POINT.fullmatch(name):
        raise ValueError(f"'{name}' is no class; rename each picked point after its class")
    return point, re.sub(r"^'(?=[=+\-@])", "", name)


def _require_unambiguous(cells: list[str], columns: list[int], has_header: bool) -> None:
    """A row whose fourth cell is a number may mean something else than it seems to."""
    if (has_header and columns != _CLASS_LAST) or not _NUMBER.fullmatch(cells[3]):
        return
    if any(cells[4:]):  # These may be decimal commas.
        raise ValueError("too many columns; add a header, such as x,y,z,class")
    is_fraction = float(cells[3].replace(",", ".")) % 1 != 0
    if is_fraction and columns == _CLASS_LAST and not has_header:  # It may be an index, x, y, z.
        raise ValueError(
            f"'{cells[3]}' is no class. Save the points with their names, "
            "or add a header, such as class,x,y,z"
        )


def _header(cells: list[str]) -> list[int] | None:
    """The columns of x, y, z and the class, if the cells name the axes."""
    names = [re.sub(r"[(\[].*|[^a-z]", "", cell.lower()) for cell in cells]
    if not set("xyz") <= set(names):
        return None
    axes = [names.index(axis) for axis in "xyz"]
    named = [names.index(name) for name in _CLASS_COLUMNS if name in names]
    others = [column for column in range(len(names) + 1) if column not in axes]
    return [*axes, (named or others)[0]]


def read_clicks(path: Path) -> Clicks:
    """The clicks in a file.

    Commas, semicolons, tabs or spaces separate. The class comes last or first, unless a header
    gives the columns another order.
    """
    with parsing(path, "text in UTF-8"):
        lines = path.read_text(encoding="utf-8-sig").split("\n")
        if sum(map(bool, lines)) > MOST_CLICKS + 10:
            raise InputError(f"{path}: over {MOST_CLICKS:,} clicks; give the scan a label field")
        separator = max(
            ";\t, ", key=lambda s: sum(_numbers_in(_cells(line, s)) >= 3 for line in lines[:200])
        )
        table = [_cells(line, separator) for line in lines]
    columns, has_header = _usual_columns(table), False
    points: list[list[float]] = []
    names, rows = [], []
    for row, cells in enumerate(table, 1):
        if lines[row - 1].startswith('"') and lines[row - 1].count('"') == 1:
            raise InputError(f"{path}, row {row}: a cell in quotes goes on in the next line")
        if header := _header(cells):
            columns, has_header = header, True
        is_title = not points and _numbers_in(cells) < 2
        if header or is_title or not any(cells) or COMMENT.match(cells[0]):
            continue
        try:
            point, name = _click(cells, columns)
            _require_unambiguous(cells, columns, has_header)
        except ValueError as error:
            raise InputError(f"{path}, row {row}: {error}") from None
        points.append(point)
        names.append(name)
        rows.append(row)
    if not points:
        raise InputError(f"{path}: it has no rows of x, y, z and a class")
    return Clicks(path, np.array(points), names, rows)
