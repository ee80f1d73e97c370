"""Fits records into PLY's properties."""

from collections.abc import Container

import numpy as np

from jsenet.io.base import Contents, PointFile
from jsenet.io.colors import ColorEncoding
from jsenet.io.losses import Losses
from jsenet.io.ply.header import storable_name
from jsenet.io.records import flat_columns, records_of

_RGB = ("red", "green", "blue")
_LARGEST_EXACT = 2**53  # Beyond it, a double skips whole numbers.


def _are_bytes(source: PointFile, encoding: ColorEncoding) -> bool:
    """Whether `uchar` is sure to hold the source's colours as they are."""
    if encoding.maximum != 255 or not source.is_read_whole:
        return False
    return all(
        np.array_equal(records[name], channel)
        for records in source.chunks()
        for name, channel in zip(encoding.fields, encoding.decode(records).T, strict=True)
    )


class Columns:
    """Turns the records of some contents into those of a PLY file.

    Args:
        contents: what is written.
        lists: the fields that are lists in the input, if that is a PLY file.
        colors: the input's, if they are to become `uchar`. Viewers show no other type right.
    """

    def __init__(
        self, contents: Contents, lists: Container[str], colors: ColorEncoding | None
    ) -> None:
        self._results, self._losses = contents.results, Losses("PLY", contents)
        self._colors, self._are_colors_exact = None, False
        types = {name: contents.dtype[name] for name in contents.dtype.names or ()}
        has_bytes = all(name in types and types[name] == np.uint8 for name in _RGB)
        if contents.source and colors and not colors.is_packed and not has_bytes:
            self._colors, self._are_colors_exact = colors, _are_bytes(contents.source, colors)

        self._names: dict[str, str] = {}
        left_out = []
        for name, values in self._columns(np.zeros(0, contents.dtype)).items():
            if values.dtype.kind not in "biuf" and name not in lists:
                left_out.append(name)
                continue
            stored = storable_name(name)
            while stored in self._names.values():
                stored += "_"
            self._names[name] = stored
        self._losses.left_out(left_out, "text")
        self._losses.renamed(self._names)
        self._losses.spelling()

    def records(self, records: np.ndarray) -> np.ndarray:
        """The records as the file holds them.

        CloudCompare takes a property for a scalar field only if its name says so. So the results
        are there twice: under their own names, and again with `scalar_` before them.
        """
        given = self._columns(records)
        columns = {new: self._in_ply_type(old, given[old]) for old, new in self._names.items()}
        for name in self._results:
            columns[f"scalar_{self._names[name]}"] = columns[self._names[name]]
        return records_of(columns)

    def _columns(self, records: np.ndarray) -> dict[str, np.ndarray]:
        """With `red`, `green` and `blue` as bytes, before the fields that they are made from."""
        given = flat_columns(records)
        if not self._colors:
            return given
        columns: dict[str, np.ndarray] = {}
        for name, values in given.items():
            if name == self._colors.fields[0]:
                columns.update(zip(_RGB, self._colors.decode(records).T, strict=True))
            if name.lower() in _RGB:
                if self._are_colors_exact and name in self._colors.fields:
                    continue
                while name in given:
                    name = f"input_{name}"
            columns[name] = values
        return columns

    def _in_ply_type(self, name: str, values: np.ndarray) -> np.ndarray:
        """PLY has no booleans, half floats or 64-bit integers."""
        kind = values.dtype.str[1:]
        if kind == "b1":
            return values.astype(np.uint8)
        if kind in ("i8", "u8") and ((values > _LARGEST_EXACT) | (values < -_LARGEST_EXACT)).any():
            self._losses.warn(f"the long integers in '{name}', which are rounded. LAZ keeps them")
        return values.astype(np.float64) if kind in ("i8", "u8", "f2") else values
