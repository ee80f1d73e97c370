"""The meaning of a file's fields, whatever they are called."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from jsenet.errors import InputError

_COLOR_FIELDS = (
    ("red", "green", "blue"),
    ("r", "g", "b"),
    ("diffuse_red", "diffuse_green", "diffuse_blue"),
)


def find(records: np.ndarray, names: Sequence[str]) -> list[str]:
    """Those of the `names` that the records have, in any letter case, as they spell them."""
    spelled = {name.lower(): name for name in records.dtype.names or ()}
    return [spelled[name.lower()] for name in names if name.lower() in spelled]


def positions(records: np.ndarray, path: Path) -> np.ndarray:
    """(N, 3) float64."""
    names = find(records, "xyz")
    if len(names) < 3:
        present = ", ".join(records.dtype.names or ())
        raise InputError(f"{path}: needs the fields x, y and z, but has {present}")
    return np.stack([records[name] for name in names], axis=1, dtype=np.float64)


def colors(records: np.ndarray) -> np.ndarray | None:
    """(N, 3) uint8, or None if the records have no colour."""
    for candidates in _COLOR_FIELDS:
        if len(names := find(records, candidates)) == 3:
            return to_8_bits(np.stack([records[name] for name in names], axis=1))
    return None


def to_8_bits(values: np.ndarray) -> np.ndarray:
    """Colours as uint8, from 0..1, 0..255 or 0..65535. The brightest value tells which."""
    if values.dtype == np.uint8:
        return values
    scaled = np.nan_to_num(values.astype(np.float32), posinf=0, neginf=0)
    brightest = scaled.max(initial=0)
    if brightest > 256:
        scaled /= 257
    elif brightest < 1.5 and values.dtype.kind == "f":
        scaled *= 255
    return scaled.clip(0, 255).round().astype(np.uint8)
