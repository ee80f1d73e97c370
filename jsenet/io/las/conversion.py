"""Fits the points of another format into LAS 1.4: its integers and its standard fields."""

import math
from collections.abc import Callable
from typing import NamedTuple

import laspy
import numpy as np

from jsenet.io import crs
from jsenet.io.base import Contents, PointFile
from jsenet.io.colors import ColorEncoding, color_fields
from jsenet.io.las import georeference
from jsenet.io.records import find, flat_columns, numeric_fields, plain_name

_RGB = ("red", "green", "blue")
_STANDARD = {
    dimension.name: dimension
    for dimension in laspy.PointFormat(8).standard_dimensions
    if dimension.name not in (*"XYZ", *_RGB)
}
# The standard field for a plain name: laspy's, and those of CloudCompare, PDAL and E57.
_PLACES = {plain_name(name): name for name in _STANDARD} | {
    "returnindex": "return_number",
    "returncount": "number_of_returns",
    "scananglerank": "scan_angle",
    "scanchannel": "scanner_channel",
    "infrared": "nir",
    "nearinfrared": "nir",
    **{
        f"{plain_name(flag)}flag": flag
        for flag in ("synthetic", "key_point", "withheld", "overlap")
    },
}
_RETURNS = ("return_number", "number_of_returns")
_SCAN_ANGLE_STEP = 0.006  # degrees
_SECONDS_IN_A_WEEK = 604_800
_MOST_STEPS = 2e9  # from the offset: LAS's coordinates are 32-bit integers
_COARSEST_STEP = 0.001  # metres


class _Range(NamedTuple):
    """Of the values of a field."""

    low: float = math.inf
    high: float = -math.inf
    whole: bool = True  # none is a fraction or missing

    def including(self, values: np.ndarray) -> "_Range":
        finite = values[np.isfinite(values)].astype(np.float64)
        return _Range(
            finite.min(initial=self.low),
            finite.max(initial=self.high),
            self.whole and len(finite) == len(values) and not (finite % 1).any(),
        )


def _filler(
    standard_name: str, name: str, dtype: np.dtype, seen: _Range
) -> Callable[[np.ndarray], np.ndarray] | None:
    """What turns a field into the standard field `standard_name`. None if it fits as it is."""
    low, high = (
        1 if standard_name in _RETURNS else _STANDARD[standard_name].min,
        _STANDARD[standard_name].max,
    )
    factor, shift = 1.0, 0.0
    if standard_name == "gps_time":
        return None
    if plain_name(name) == "returnindex":
        shift = 1
    elif standard_name == "scan_angle":
        in_steps = name == standard_name and (dtype == np.int16 or max(-seen.low, seen.high) > 180)
        factor = 1 if in_steps else 1 / _SCAN_ANGLE_STEP
    elif (
        standard_name == "intensity" and seen.low < seen.high and (seen.low < 0 or seen.high > high)
    ):
        factor, shift = high / (seen.high - seen.low), -seen.low
    elif standard_name == "intensity" and seen.high <= 1 and not seen.whole:
        factor = high
    if (factor, shift) == (1, 0) and seen.whole and low <= seen.low and seen.high <= high:
        return None

    def fill(values: np.ndarray) -> np.ndarray:
        values = ((values.astype(np.float64) + shift) * factor).round()
        return np.where((low <= values) & (values <= high), values, standard_name in _RETURNS)

    return fill


def _colors_before_ply(contents: Contents, source: PointFile) -> ColorEncoding | None:
    """The 16-bit fields that our PLY files keep beside their bytes, if the two still agree."""
    fields = tuple(f"input_{name}" for name in _RGB)
    names = contents.dtype.names or ()
    is_painted = "input_input_red" in names
    if is_painted or not {*fields, *_RGB} <= set(source.dtype.names or ()):
        return None
    if source.dtype["red"] != np.uint8 or source.dtype["input_red"] != np.uint16:
        return None
    for maximum in 65535, 255:
        finer = ColorEncoding(fields, maximum=maximum)
        if all((finer.decode(r) == ColorEncoding().decode(r)).all() for r in source.chunks()):
            return finer
    return None


class Conversion:
    """The `header` for some contents, and their records under LAS's names.

    A field that has to be changed to fit its standard place is also kept as it is, in extra bytes.
    """

    def __init__(self, contents: Contents, source: PointFile) -> None:
        self.source = source
        names = [name for name in numeric_fields(contents.dtype) if plain_name(name) in _PLACES]
        names.sort(key=lambda name: name in _STANDARD)  # Of two for one place, LAS's own name wins.
        self._fields = {_PLACES[plain_name(name)]: name for name in names}
        # What the source lacks or gave way to, such as a new classification, is made to fit.
        given = [name for name in self._fields.values() if name not in contents.results]
        ranges, offsets, reach = self._survey(given, contents)
        self._fillers = {
            standard_name: _filler(
                standard_name, name, contents.dtype[name], ranges.get(name, _Range())
            )
            for standard_name, name in self._fields.items()
        }
        self._finer_colors = _colors_before_ply(contents, source)
        self._colors = self._finer_colors or source.color_encoding
        if self._colors is None and color_fields(contents.dtype):  # They are paint.
            self._colors = ColorEncoding()

        point_format = 8 if "nir" in self._fields else 7 if self._colors else 6
        self.header = header = laspy.LasHeader(version="1.4", point_format=point_format)
        header.offsets = offsets
        header.scales = np.full(3, 10.0 ** max(math.ceil(math.log10(reach / _MOST_STEPS)), -6))
        header.global_encoding.synthetic_return_numbers = "return_number" not in self._fields
        times = ranges.get(self._fields.get("gps_time", ""), _Range())
        if times.low < 0 or times.high > _SECONDS_IN_A_WEEK:
            header.global_encoding.gps_time_type = laspy.header.GpsTimeType.STANDARD
        georeference.write_wkt(header, crs.stating(contents.metadata.crs, contents.metadata.units))

    def _survey(
        self, names: list[str], contents: Contents
    ) -> tuple[dict[str, _Range], np.ndarray, float]:
        """The fields' ranges, the middle of the points, and how far they lie from it."""
        unit = (contents.metadata.units or (1,))[0]
        limit = _MOST_STEPS * 10.0 ** math.floor(math.log10(_COARSEST_STEP / unit))
        ranges, middle, reach = dict.fromkeys(names, _Range()), None, 1.0
        for records in self.source.chunks():
            ranges = {n: r.including(self.source.values(records, n)) for n, r in ranges.items()}
            if (points := self.source.positions(records)[self.source.valid(records)]).size:
                middle = np.median(points, axis=0).round() if middle is None else middle
                distances = np.abs(points - middle).max(axis=1)
                reach = distances[distances < limit].max(initial=reach)
        return ranges, np.zeros(3) if middle is None else middle, reach

    def columns(self, records: np.ndarray) -> dict[str, np.ndarray]:
        header, source = self.header, self.source
        others = {n: v for n, v in flat_columns(records).items() if v.dtype.kind in "biuf"}
        # LAS has no NaN. A point that it cannot hold keeps its row, in the middle and withheld.
        points = source.positions(records)
        fits = (np.abs(points - header.offsets) <= _MOST_STEPS * header.scales).all(axis=1)
        standard = dict(zip("xyz", np.where(fits[:, None], points, header.offsets).T, strict=True))
        placed = list(source.position_fields)
        if self._colors:
            standard |= zip(_RGB, self._colors.decode(records, np.uint16).T, strict=True)
            placed += [] if self._colors.minimum or self._colors.is_packed else self._colors.fields
        if self._finer_colors:
            placed += _RGB
        for standard_name, name in self._fields.items():
            fill = self._fillers[standard_name]
            values = fill(source.values(records, name)) if fill else records[name]
            standard[standard_name] = values.astype(_STANDARD[standard_name].dtype or np.uint8)
            placed += [] if fill else [name]
        number = standard.setdefault("return_number", np.ones(len(records), np.uint8))
        standard["number_of_returns"] = np.maximum(standard.get("number_of_returns", 1), number)
        standard["withheld"] = ~fits | ~source.valid(records)

        taken = {name.lower() for name in (*"xyz", *header.point_format.standard_dimension_names)}
        for name, values in others.items():
            if name not in placed:
                while name.lower() in taken or (name not in others and find(records.dtype, [name])):
                    name = f"input_{name}"
                standard[name] = values
        return standard
