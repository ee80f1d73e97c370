"""Tables of numbers in text files."""

import logging
import re
from pathlib import Path

import numpy as np

from jsenet.utils.errors import InputError

_log = logging.getLogger(__name__)

COMMENT = re.compile(r"//|#(?![A-Z/0]+[!?]|N/A)")  # but no spreadsheet error, such as #DIV/0!

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f\ufffd]")
_NUMBER_FIRST = re.compile(r"\s*[-+]?\.?\d[-+.\deE]*\s+[-+]?\.?\d")
_SEPARATORS = str.maketrans(',;"', "   ")


def read_rows(path: Path, columns: str, *, warn: bool = True) -> np.ndarray:
    """(N, C) float64 from a file whose rows hold the named `columns`, such as "x y z".

    Spaces, tabs, commas and semicolons separate. Titles, empty rows and `#` comments are passed
    over. A row with a control byte is left out, with a warning.
    """
    text = path.read_text(encoding="utf-8-sig", errors="replace").translate(_SEPARATORS)
    lines = text.split("\n")
    first = next((i for i, line in enumerate(lines) if _NUMBER_FIRST.match(line)), len(lines))
    if first == len(lines) > 2 and text.strip():
        raise InputError(f"{path}: it has no rows of {columns}, or is not UTF-8 text")
    if _CONTROL.search(text):
        for number, line in enumerate(lines):
            if _CONTROL.search(line):
                lines[number] = ""
                if warn:
                    _log.warning(
                        "%s, line %d: left out, as it has a control byte", path, number + 1
                    )

    count = len(columns.split())
    if not any(lines[first:]):
        return np.empty((0, count))
    try:
        rows = np.loadtxt(lines[first:], ndmin=2)
        if rows.shape[1] == count:
            return rows
    except ValueError:
        pass
    number = next(i for i in range(first, len(lines)) if not _is_row(lines[i], count))
    raise InputError(
        f"{path}, line {number + 1}: expected {count} numbers with decimal points ({columns}), "
        f"but found {lines[number][:80]!r}"
    )


def _is_row(line: str, count: int) -> bool:
    if not line.partition("#")[0].strip():
        return True
    try:
        return np.loadtxt([line]).size == count
    except ValueError:
        return False
