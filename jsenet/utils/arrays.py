"""Named arrays that have the same number of rows."""

from collections.abc import Iterable, Mapping

import numpy as np

Fields = dict[str, np.ndarray]


def concatenate(pieces: Iterable[Mapping[str, np.ndarray]]) -> Fields:
    """The rows of all pieces, one piece after the other."""
    first, *others = pieces
    return {name: np.concatenate([first[name], *(p[name] for p in others)]) for name in first}


def select(fields: Mapping[str, np.ndarray], rows: np.ndarray) -> Fields:
    """The given rows of each field: indices, or a mask."""
    rows = np.flatnonzero(rows) if rows.dtype == bool else rows
    return {name: values.take(rows, axis=0) for name, values in fields.items()}
