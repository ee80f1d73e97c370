"""Points as structured arrays, with one field for each thing that a file says of them."""

import re
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

_CACHED_ROWS = 16_384


def plain_name(name: str) -> str:
    """A field's name without case, punctuation or the `scalar_` that CloudCompare adds."""
    return re.sub(r"^scalar_|[\W_]", "", name.lower())


def find(dtype: np.dtype, names: Sequence[str]) -> list[str]:
    """Those of the `names` that are fields, in any letter case, as the fields spell them."""
    fields = dtype.names or ()
    spelled = {name.lower(): name for name in reversed(fields)}
    return [n if n in fields else spelled[n.lower()] for n in names if n.lower() in spelled]


def numeric_fields(dtype: np.dtype) -> list[str]:
    """The fields that hold one number for each point."""
    return [name for name in dtype.names or () if dtype[name].kind in "biuf"]


def columns_of(records: np.ndarray) -> dict[str, np.ndarray]:
    return {name: records[name] for name in records.dtype.names or ()}


def cached_rows(count: int) -> Iterator[slice]:
    """Blocks of records that stay in the processor's cache while all their fields are copied."""
    return (slice(begin, begin + _CACHED_ROWS) for begin in range(0, count, _CACHED_ROWS))


def records_of(columns: Mapping[str, np.ndarray]) -> np.ndarray:
    """A structured array with these columns."""
    dtype = [(name, values.dtype, values.shape[1:]) for name, values in columns.items()]
    records = np.empty(len(next(iter(columns.values()))), dtype)
    for rows in cached_rows(len(records)):
        block = records[rows]
        for name, values in columns.items():
            block[name] = values[rows]
    return records


def flat_columns(records: np.ndarray) -> dict[str, np.ndarray]:
    """The fields, with one of several values spread over `name_0`, `name_1` and so on."""
    columns = {}
    for name, values in columns_of(records).items():
        if values.ndim == 1:
            columns[name] = values
        else:
            flat = values.reshape(len(values), np.prod(values.shape[1:]))
            columns |= {f"{name}_{i}": column for i, column in enumerate(flat.T)}
    return columns
