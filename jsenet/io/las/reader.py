"""Reads LAS files piece by piece."""

import weakref
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import laspy
import numpy as np

from jsenet.io.base import CHUNK_ROWS, PointFile
from jsenet.io.las import georeference
from jsenet.io.las.counting import count_points
from jsenet.io.las.texts import StandIns
from jsenet.io.metadata import Metadata
from jsenet.io.records import cached_rows, records_of
from jsenet.utils.errors import InputError, parsing

OUR_RECORDS = "jsenet"  # the user id of our variable length records
COMMENTS_RECORD = 1  # the lines of `Metadata.comments`
CLASSIFIED_RECORD = 2  # It is empty, and says that `classification` holds our classes.

_KIND = "a LAS file"
_NOISE_CODES = {7, 18}


def _records(points: laspy.ScaleAwarePointRecord) -> np.ndarray:
    """x, y and z are in the file's units, and bit fields are unpacked."""
    names = [n.lower() if n in ("X", "Y", "Z") else n for n in points.point_format.dimension_names]
    return records_of({name: np.asarray(points[name]) for name in names})


def extra_bytes(header: laspy.LasHeader) -> list[laspy.vlrs.known.ExtraBytesStruct]:
    """The descriptions of the extra fields that have a type."""
    vlrs = header.vlrs.get("ExtraBytesVlr")
    return [struct for vlr in vlrs for struct in vlr.extra_bytes_structs if struct.data_type]


def _metadata(header: laspy.LasHeader) -> Metadata:
    records = header.vlrs.get_by_id(OUR_RECORDS, [COMMENTS_RECORD])
    lines = b"".join(vlr.record_data for vlr in records).decode(errors="replace").splitlines()
    ours, (crs, units) = Metadata.from_comments(lines), georeference.read(header)
    no_data = {
        struct.format_name(): float(struct.no_data[0]) * (struct.scale or [1])[0]
        + (struct.offset or [0])[0]
        for struct in extra_bytes(header)
        if struct.no_data is not None and np.isfinite(struct.no_data[0])
    }
    # Another program may have projected the file since, and copied our record as it was.
    return replace(ours, crs=crs, units=units or ours.units, no_data=no_data)


class Reader(PointFile):
    def __init__(self, path: Path) -> None:
        with parsing(path, _KIND):
            self.stand_ins = StandIns(path)
            with laspy.open(self.stand_ins.open()) as reader:
                self.header = header = reader.header
            empty = _records(laspy.ScaleAwarePointRecord.zeros(0, header=header))
            metadata = _metadata(header)
            count = count_points(path, header)
        super().__init__(path, empty, metadata, count)
        self._reader: laspy.LasReader | None = None
        self._last: tuple[tuple[int, int], np.ndarray] | None = None

    def read(self, begin: int, end: int) -> np.ndarray:
        """Fast only from front to back: after a seek, lazrs gives wrong points of a COPC file."""
        if self._last and self._last[0] == (begin, end):  # Checks read the first piece, and again.
            return self._last[1]
        self._last = None
        with parsing(self.path, _KIND):
            reader, self._reader = self._reader, None
            if reader is None or reader.points_read > begin:
                stream = self.stand_ins.open()
                reader = laspy.open(stream)
                reader.header.point_count = self.count
                weakref.finalize(reader, stream.close)
            while reader.points_read < begin:
                reader.read_points(min(begin - reader.points_read, CHUNK_ROWS))
            points = reader.read_points(end - begin)
            records = np.empty(len(points), self.dtype)
            for rows in cached_rows(len(points)):
                block, packed = records[rows], points[rows]
                for name in self.dtype.names or ():
                    block[name] = packed[name]
            self._reader = reader if end < self.count else None
        if len(records) < end - begin:
            raise InputError(f"{self.path}: it has fewer points than its header claims")
        self._last = (begin, end), records
        return records

    def bounds(self) -> np.ndarray:
        """As the header states them, unless it is out of date."""
        if self.count != self.header.point_count:
            return super().bounds()
        return np.array([self.header.mins, self.header.maxs])

    def noise(self, records: np.ndarray, class_codes: Iterable[int]) -> np.ndarray:
        is_ours = self.header.vlrs.get_by_id(OUR_RECORDS, [CLASSIFIED_RECORD])
        codes = _NOISE_CODES - set(self.metadata.classes if is_ours else class_codes)
        return np.isin(records["classification"], list(codes))
