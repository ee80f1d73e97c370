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
        return [cell.strip('"') for cell in line.strip().split(maxsplit=3)]
    reader = csv.reader([line], delimiter=separator, skipinitialspace=True)
    return [cell.strip() for cell in next(reader, [])]


def _numbers_in(cells: list[str]) -> int:
    return sum(bool(_NUMBER.fullmatch(cell)) for cell in cells)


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
    """Commas, semicolons, tabs or spaces separate. A header may give the columns another order."""
    with parsing(path, "text in UTF-8"):
        lines = path.read_text(encoding="utf-8-sig").split("\n")
        if sum(map(bool, lines)) > MOST_CLICKS + 10:
            raise InputError(f"{path}: over {MOST_CLICKS:,} clicks; give the scan a label field")
        separator = max(
            ";\t, ", key=lambda s: sum(_numbers_in(_cells(line, s)) >= 3 for line in lines[:200])
        )
        table = [_cells(line, separator) for line in lines]
    columns, points, names, rows = [0, 1, 2, 3], list[list[float]](), [], []
    for row, cells in enumerate(table, 1):
        if header := _header(cells):
            columns = header
        is_title = not points and _numbers_in(cells) < 2
        if header or is_title or not any(cells) or COMMENT.match(cells[0]):
            continue
        *xyz, name = (cells[column] if column < len(cells) else "" for column in columns)
        point = [float(cell.replace(",", ".")) for cell in xyz if _NUMBER.fullmatch(cell)]
        if len(point) < 3 or not np.isfinite(point).all() or not name:
            found = lines[row - 1][:80]
            raise InputError(
                f"{path}, row {row}: expected x, y, z and a class, but found {found!r}"
            )
        if columns == [0, 1, 2, 3] and _NUMBER.fullmatch(name) and any(cells[4:]):
            raise InputError(f"{path}, row {row}: too many columns; add a header: x,y,z,class")
        points.append(point)
        names.append(re.sub(r"^'(?=[=+\-@])", "", " ".join(name.replace("\0", "").split())))
        rows.append(row)
    if not points:
        raise InputError(f"{path}: it has no rows of x, y, z and a class")
    return Clicks(path, np.array(points), names, rows)
