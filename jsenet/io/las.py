"""LAS, LAZ and COPC files, through laspy."""

import copy
import functools
import math
import weakref
from collections.abc import Iterable
from pathlib import Path

import laspy
import numpy as np
import pyproj
from laspy.vlrs.vlrlist import VLRList

from jsenet import files
from jsenet.errors import InputError
from jsenet.io.base import (
    CHUNK_ROWS,
    PointFile,
    color_fields,
    find,
    flat_columns,
    parsing,
    records_of,
)

_KIND = "a LAS file"
# GeoTIFF's keys for the horizontal and the vertical unit, and EPSG's codes for units.
_UNIT_KEYS = (3076, 4099)
_METRES = {9001: 1.0, 9002: 0.3048, 9003: 1200 / 3937}
_MOST_EXTRA_FIELDS = 341  # Their descriptions must fit into one record of 65,535 bytes.


def _records(points: laspy.ScaleAwarePointRecord) -> np.ndarray:
    """x, y and z are in the file's units, and bit fields are unpacked."""
    names = [n.lower() if n in ("X", "Y", "Z") else n for n in points.point_format.dimension_names]
    return records_of({name: np.asarray(points[name]) for name in names})


class Reader(PointFile):
    def __init__(self, path: Path) -> None:
        with parsing(path, _KIND), laspy.open(path) as reader:
            self.header = header = reader.header
            empty = _records(laspy.ScaleAwarePointRecord.zeros(0, header=header))
        super().__init__(path, empty, header.point_count)
        if path.stat().st_size < header.offset_to_point_data:
            raise InputError(f"{path}: it is cut short within its header")
        end = header.start_of_first_evlr if header.evlrs else path.stat().st_size
        room = (end - header.offset_to_point_data) // header.point_format.size
        if not header.are_points_compressed and room < self.count:
            raise InputError(
                f"{path}: its header claims {self.count:,} points, but it has {room:,}"
            )
        self._reader: laspy.LasReader | None = None

    @functools.cached_property
    def _system(self) -> pyproj.CRS | None:
        try:
            return self.header.parse_crs()
        except pyproj.exceptions.CRSError:
            return None

    def _geo_keys(self) -> dict[int, int]:
        directories = self.header.vlrs.get("GeoKeyDirectoryVlr")
        return {key.id: key.value_offset for vlr in directories for key in vlr.geo_keys}

    @functools.cached_property
    def crs(self) -> str | None:  # type: ignore[override]
        return self._system.to_wkt() if self._system else None

    @functools.cached_property
    def units(self) -> tuple[float, float]:  # type: ignore[override]
        """Metres, unless the coordinate system says otherwise."""
        flat, upright = (_METRES.get(self._geo_keys().get(key, 0)) for key in _UNIT_KEYS)
        if self._system and not flat:
            if self._system.is_geographic:
                raise InputError(f"{self.path}: its coordinates are degrees; project it first")
            flat = self._system.axis_info[0].unit_conversion_factor
        for axis in self._system.axis_info if self._system else ():
            if axis.direction == "up":
                upright = axis.unit_conversion_factor
        return flat or 1.0, upright or flat or 1.0

    def read(self, begin: int, end: int) -> np.ndarray:
        """Fast only from front to back: after a seek, lazrs gives wrong points of a COPC file."""
        with parsing(self.path, _KIND):
            reader, self._reader = self._reader, None
            if reader is None or reader.points_read > begin:
                stream = self.path.open("rb")
                reader = laspy.open(stream)
                weakref.finalize(reader, stream.close)
            while reader.points_read < begin:
                reader.read_points(min(begin - reader.points_read, CHUNK_ROWS))
            records = _records(reader.read_points(end - begin))
            self._reader = reader if end < self.count else None
        if len(records) < end - begin:
            raise InputError(f"{self.path}: it has fewer points than its header claims")
        return records


def _kept_header(source: Reader, colored: bool) -> laspy.LasHeader:
    header = copy.deepcopy(source.header)
    # The index of a COPC file would not fit the longer points, so the copy is plain LAZ.
    for vlr in [vlr for vlr in header.vlrs if vlr.user_id == "copc"]:
        header.vlrs.remove(vlr)
    header.evlrs = VLRList([vlr for vlr in header.evlrs or () if vlr.user_id != "copc"])
    if colored and "red" not in header.point_format.dimension_names:
        wider = laspy.PointFormat({0: 2, 1: 3, 4: 5, 6: 7, 9: 10}[header.point_format.id])
        wider.dimensions.extend(header.point_format.extra_dimensions)
        version = max(header.version, laspy.header.Version(1, 2))
        header.set_version_and_point_format(version, wider)
    return header


def _new_header(source: PointFile, colored: bool) -> laspy.LasHeader:
    """With the finest decimal scale at which the points fit into LAS's integers."""
    corners = []
    for points in map(source.positions, source.chunks()):
        if (finite := points[np.isfinite(points).all(axis=1)]).size:
            corners += [finite.min(axis=0), finite.max(axis=0)]
    low, high = (f(corners or [np.zeros(3)], axis=0) for f in (np.min, np.max))
    header = laspy.LasHeader(version="1.4", point_format=7 if colored else 6)
    header.offsets = np.floor(low)
    header.scales = np.full(3, 10.0 ** math.ceil(math.log10(((high - low).max() + 1) / 2e9)))
    header.scales = header.scales.clip(1e-6)
    return header


def _converted(records: np.ndarray, source: PointFile, header: laspy.LasHeader) -> dict:
    """The fields of another format under LAS's names."""
    columns = {name: v for name, v in flat_columns(records).items() if v.dtype.kind in "iufb"}
    points = np.column_stack([columns.pop(name) for name in source.position_fields])
    # LAS has no NaN. Such a point keeps its row, at the corner and marked as withheld.
    lost = ~np.isfinite(points).all(axis=1)
    placed = np.where(lost[:, None], header.offsets, points)
    known = {**dict(zip("xyz", placed.T, strict=True)), "withheld": lost}
    for ours, theirs in zip(("red", "green", "blue"), color_fields(records.dtype), strict=False):
        values = np.nan_to_num(columns.pop(theirs) * (65535 / (source.white or 255)))
        known[ours] = values.clip(0, 65535).round().astype(np.uint16)
    standard = {d.name.lower(): d for d in header.point_format.standard_dimensions}
    for name, values in columns.items():
        values = values.astype(np.uint8 if values.dtype == bool else values.dtype.newbyteorder("="))
        if dimension := standard.get(name.lower()):
            fits = dimension.dtype is not None and np.can_cast(values.dtype, dimension.dtype)
            name = dimension.name if fits and dimension.name not in known else f"input_{name}"
        known[name] = values
    return known


def write(
    path: Path, dtype: np.dtype, count: int, chunks: Iterable[np.ndarray], source: PointFile | None
) -> None:
    assert source, "the scale of a LAS file comes from its source"
    colored, own = bool(color_fields(dtype)), isinstance(source, Reader)
    header = (_kept_header if own else _new_header)(source, colored)  # type: ignore[arg-type]

    def columns(records: np.ndarray) -> dict[str, np.ndarray]:
        if own:
            return {name: records[name] for name in dtype.names or ()}
        return _converted(records, source, header)

    sample = columns(np.zeros(1, dtype))
    # An input's field that is now one of ours, such as `label`, takes our type.
    moved = [n for n in header.point_format.extra_dimension_names if find(dtype, [f"input_{n}"])]
    header.remove_extra_dims(moved)
    present = {*"xyz", *header.point_format.dimension_names}
    added = {
        name: name.encode()[:32].decode(errors="ignore") for name in sample if name not in present
    }
    if len(set(added.values())) < len(added) or len(added) > _MOST_EXTRA_FIELDS:
        raise InputError(f"{source.path}: too many fields, or too long names, for LAS; write PLY")
    header.add_extra_dims(
        [
            laspy.ExtraBytesParams(short, np.dtype((sample[name].dtype, sample[name].shape[1:])))
            for name, short in added.items()
        ]
    )

    compress = path.suffix.lower() == ".laz"
    with files.DeferringFile(path) as stream:
        writer = laspy.LasWriter(stream, header, compress, closefd=False)
        for records in chunks:
            points = laspy.ScaleAwarePointRecord.zeros(len(records), header=header)
            for name, values in columns(records).items() if len(records) else ():
                points[added.get(name, name)] = values
            writer.write_points(points)
        if header.evlrs:
            writer.write_evlrs(header.evlrs)
        writer.close()
