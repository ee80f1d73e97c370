"""Names for the columns of a table that has no header."""

from pathlib import Path

import numpy as np
import pandas as pd

from jsenet.utils.errors import InputError

_SAMPLED_ROWS = 20_000
_HIGHEST_RETURN = 15


def _could_be_color(columns: pd.DataFrame) -> bool:
    """Three channels are alike in range and variety, unlike intensity, return and class."""
    if not all(dtype.kind in "iuf" for dtype in columns.dtypes):
        return False
    values = columns.dropna().to_numpy(float)
    if not values.size or values.min() < 0:
        return False
    variety = np.array([len(np.unique(channel)) for channel in values.T])
    if variety.max() > 8 * variety.min() or (variety.min() == 1 and variety.max() > 2):
        return False
    tops = np.percentile(values, 99, axis=0, method="higher")
    if tops.max() <= 1:
        is_normal = np.allclose(np.linalg.norm(values, axis=1), 1, atol=0.01)
        return not is_normal and bool((values % 1).any())
    is_whole = values.max() <= 65535 and not (values % 1).any()
    return bool(is_whole and tops.min() > max(_HIGHEST_RETURN, tops.max() / 16))


def guess_names(path: Path, frame: pd.DataFrame) -> list[str]:
    names = [*"xyz", *(f"field_{column + 1}" for column in range(3, frame.shape[1]))]
    if path.suffix.lower() == ".pts" and len(names) in (4, 7):
        return [*"xyz", "intensity", "red", "green", "blue"][: len(names)]
    sample = frame.iloc[:: len(frame) // _SAMPLED_ROWS + 1]
    starts = [i for i in range(3, len(names) - 2) if _could_be_color(sample.iloc[:, i : i + 3])]
    if len(starts) > 1:
        raise InputError(
            f"{path}: colour could start at column {starts[0] + 1} or {starts[1] + 1}; add a "
            "header line that names the columns, such as: x y z red green blue label"
        )
    for start in starts:
        names[start : start + 3] = "red", "green", "blue"
    return names
