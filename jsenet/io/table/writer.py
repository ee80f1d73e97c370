"""Writes CSV with one header line and no comments, so that any program reads it."""

from pathlib import Path

import numpy as np
import pandas as pd

from jsenet.io import units
from jsenet.io.base import Contents
from jsenet.io.losses import Losses
from jsenet.io.records import find, flat_columns
from jsenet.utils.text import as_text

NAME_COLUMN = "label_name"


def _column(values: np.ndarray, no_data: float | None) -> pd.Series:
    """With nothing in the cells that have `no_data`. Long integers stay exact."""
    values = values.astype(values.dtype.newbyteorder("="))
    if values.dtype.kind in "OU":
        return pd.Series(values, dtype=object)
    if no_data is None:
        return pd.Series(values)
    if values.dtype.kind in "iu":
        return pd.Series(pd.arrays.IntegerArray(values, values == no_data))
    return pd.Series(np.where(values == no_data, np.nan, values))


def write(path: Path, contents: Contents) -> None:
    """A last column names each label. A stated unit that no `.prj` will hold goes in the header."""
    Losses("CSV", contents).faces()
    metadata = contents.metadata
    is_stated = contents.source and contents.source.metadata.units and not metadata.crs
    flat, upright = metadata.units if is_stated and metadata.units else (1, 1)
    axes = zip(find(contents.dtype, "xyz"), (flat, flat, upright), strict=True)
    titles = {n: f"{n} ({units.name_of(u)})" for n, u in axes if (flat, upright) != (1, 1)}
    names = {id_: as_text(name) for id_, name in metadata.classes.items()}
    with path.open("w", encoding="utf-8", newline="") as stream:
        for number, records in enumerate(contents.chunks):
            columns = {}
            for name, values in flat_columns(records).items():
                columns[titles.get(name, name)] = _column(values, metadata.no_data.get(name))
            frame = pd.DataFrame(columns)
            if names and "label" in contents.results:
                frame[NAME_COLUMN] = frame["label"].map(names).fillna("")
            frame.to_csv(stream, header=not number, index=False, na_rep="nan")
