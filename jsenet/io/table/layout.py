"""What the first lines of a table say: where its points begin, and its columns and units."""

import csv
import itertools
import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from jsenet.io import units as lengths
from jsenet.io.base import in_degrees
from jsenet.io.metadata import Metadata
from jsenet.io.text import COMMENT
from jsenet.io.units import Units
from jsenet.utils.errors import InputError

NUMBER = re.compile(r"[-+]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|nan|inf)", re.IGNORECASE)

_HEAD_LINES = 200
# The first of its names that a header has is the axis.
_AXES = {
    "x": ("x", "easting", "east"),
    "y": ("y", "northing", "north"),
    "z": ("z", "elevation", "elev", "height", "altitude", "alt"),
}
_NAME_AND_UNIT = re.compile(r"([a-z]+)(?:\s*[(\[](.*)[)\]]|(?: in |[ _/])(.+))?", re.IGNORECASE)
_LONGITUDE = re.compile(r"(lon|long|lng|longitude)(?![a-z])", re.IGNORECASE)
_LATITUDE = re.compile(r"(lat|latitude)(?![a-z])", re.IGNORECASE)


class Layout(NamedTuple):
    first_line: int  # from 0: where the points begin
    separator: str
    decimal: str
    names: list[str] | None
    claimed: int | None  # a line with only the number of points, as PTS has
    metadata: Metadata


def _split(line: str, separator: str) -> list[str]:
    if separator == " ":  # A unit in brackets stays with its name.
        return [cell.strip('"') for cell in re.findall(r"[^\s(\[]+\s*[(\[].*?[)\]]|\S+", line)]
    return [
        cell.strip()
        for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    ]


def _is_remark(line: str) -> bool:
    return line.isdecimal() or bool(COMMENT.match(line))


def _metres(path: Path, unit: str) -> float | None:
    """For a unit, which may stand among other words, as in "ft NAVD88"."""
    if lengths.DEGREES.fullmatch(unit := unit.strip("()[] ")):
        raise in_degrees(path)
    return lengths.parse(unit) or next(filter(None, map(lengths.parse, unit.split()[::-1])), None)


def _header(path: Path, cells: list[str]) -> tuple[list[str], list[float | None]] | None:
    """If the cells name the axes: the fields' names, and the units of x, y and z."""
    while cells and not cells[-1]:
        cells = cells[:-1]
    names = [cell or f"field_{column + 1}" for column, cell in enumerate(cells)]
    found: dict[str, tuple[int, re.Match[str]]] = {}
    for column, cell in enumerate(cells):
        match = _NAME_AND_UNIT.fullmatch(cell)
        unit = match and match[3]
        if match and (not unit or lengths.parse(unit) or lengths.DEGREES.fullmatch(unit)):
            found.setdefault(match[1].lower(), (column, match))
    axes = [next((found[n] for n in spellings if n in found), None) for spellings in _AXES.values()]
    if not all(axes):
        return None
    units = []
    for axis, (column, match) in zip("xyz", filter(None, axes), strict=True):
        names[column] = match[1] if match[1].lower() == axis else axis
        units.append(_metres(path, match[2] or match[3] or ""))
    return names, units


def _units(path: Path, by_axis: list[float | None]) -> Units | None:
    x, y, z = by_axis
    if x and y and x != y:
        raise InputError(f"{path}: its x is in {lengths.name_of(x)} and y in {lengths.name_of(y)}")
    flat = x or y or z
    return (flat, z or flat) if flat else None


def _is_damaged_row(cells: list[str], row: list[str]) -> bool:
    """Whether a line above the first whole `row` of numbers is a point too, and not a title."""
    numbers = [cell for cell in cells if NUMBER.fullmatch(cell)]
    have_fractions = [any(re.search("[.,]", cell) for cell in line) for line in (numbers, row)]
    return 2 * len(numbers) > len(cells) > 1 and have_fractions[0] >= have_fractions[1]


def find_layout(path: Path) -> Layout:
    """The points begin below a header, or else at the first line that is all numbers."""
    with path.open(encoding="utf-8-sig") as stream:
        lines = [line.strip("\r\n ") for line in itertools.islice(stream, _HEAD_LINES)]
    filled = [number for number, line in enumerate(lines) if line.strip(" ,;\t")]
    for number, separator in itertools.product(filled, ";\t ,"):
        if separator == " " and re.search(r"[)\]],", lines[number]):
            continue  # as in "x (ft), y (ft), z (ft)"
        cells = [cell for cell in _split(lines[number], separator) if cell]
        header = _header(path, _split(lines[number].lstrip("/# "), separator))
        if header or (len(cells) >= 3 and all(NUMBER.fullmatch(c) and c[-1] != "," for c in cells)):
            break
    else:
        raise InputError(
            f"{path}: found no rows of numbers, nor a header line that names x, y and z"
        )

    names, by_axis = header or (None, [None] * 3)
    plain = [n for n in filled if not _is_remark(lines[n].strip())]
    if names:
        # CloudCompare puts the count below its header, and a spreadsheet may have units there.
        first, second, *_ = [n for n in plain if n > number] + [len(lines)] * 2
        below = _split(lines[first], separator) if first < len(lines) else []
        row = {name.lower(): cell for name, cell in zip(names, below, strict=False)}
        if all(stated := [_metres(path, row.get(axis, "")) for axis in "xyz"]):
            first, by_axis = second, stated
        if first == len(lines) < _HEAD_LINES:
            raise InputError(f"{path}: it has a header line, but no points")
    else:
        first = number
        for earlier in (n for n in plain[::-1] if n < number):
            if not _is_damaged_row(_split(lines[earlier], separator), cells):
                break
            first = earlier
    above = [lines[n].strip() for n in filled if n < first]
    if above and not names:
        title = list(filter(None, _split(above[-1].lstrip("/# "), separator)))
        if any(map(_LONGITUDE.match, title)) and any(map(_LATITUDE.match, title)):
            raise in_degrees(path)
        if separator != " " and not _is_remark(above[-1]) and len(title) == len(cells) > 3:
            raise InputError(f"{path}: its header line must name x, y and z")

    commas = separator != "," and any(
        "," in cell and NUMBER.fullmatch(cell)
        for line in lines[first:]
        for cell in _split(line, separator)
    )
    claimed = int(above[-1]) if above and above[-1].isdecimal() else None
    metadata = Metadata.from_comments(line.lstrip("/#").rstrip(",;") for line in above)
    metadata = replace(metadata, units=_units(path, by_axis) or metadata.units)
    return Layout(first, separator, "," if commas else ".", names, claimed, metadata)
