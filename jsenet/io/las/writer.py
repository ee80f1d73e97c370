"""Writes LAS files. One that comes from a LAS file keeps its header and its records."""

import copy
import ctypes
import logging
from collections.abc import Container, Mapping
from dataclasses import replace
from pathlib import Path

import laspy
import numpy as np
from laspy.vlrs.known import ClassificationLookupVlr, ExtraBytesStruct
from laspy.vlrs.vlrlist import VLRList

from jsenet.io import crs
from jsenet.io.base import Contents
from jsenet.io.las import georeference
from jsenet.io.las.conversion import Conversion
from jsenet.io.las.reader import (
    CLASSIFIED_RECORD,
    COMMENTS_RECORD,
    OUR_RECORDS,
    Reader,
    extra_bytes,
)
from jsenet.io.las.texts import fitted
from jsenet.io.losses import Losses
from jsenet.io.records import cached_rows, columns_of, find
from jsenet.utils import files
from jsenet.utils.errors import InputError

_log = logging.getLogger(__name__)

_MOST_RECORD_BYTES = 65_535
_MOST_EXTRA_FIELDS = _MOST_RECORD_BYTES // ExtraBytesStruct.size()
# Point formats, by the one that has less or more.
_WITH_COLOR = {0: 2, 1: 3, 6: 7}
_WITHOUT_WAVEFORMS = {4: 1, 5: 3, 9: 6, 10: 8}


def _is_outdated(vlr: laspy.VLR) -> bool:
    """COPC's index would not fit the longer points, waveforms stay behind, and ours is new."""
    is_waveform = vlr.user_id == "LASF_Spec" and vlr.record_id in (*range(100, 355), 65535)
    is_comments = (vlr.user_id, vlr.record_id) == (OUR_RECORDS, COMMENTS_RECORD)
    return vlr.user_id == "copc" or is_waveform or is_comments


class _Copy:
    """As a `Conversion`, for points that come from a LAS file."""

    def __init__(self, contents: Contents, source: Reader) -> None:
        self.header = header = copy.deepcopy(source.header)
        for vlr in list(filter(_is_outdated, header.vlrs)):
            header.vlrs.remove(vlr)
        header.evlrs = VLRList([vlr for vlr in header.evlrs or () if not _is_outdated(vlr)])
        header.global_encoding.waveform_data_packets_internal = False
        header.global_encoding.waveform_data_packets_external = False
        header.start_of_waveform_data_packet_record = 0

        old = header.point_format
        number = _WITHOUT_WAVEFORMS.get(old.id, old.id)
        if number != old.id:
            _log.warning("%s: its waveforms are not copied", source.path)
        new = laspy.PointFormat(
            _WITH_COLOR.get(number, number) if find(contents.dtype, ["red"]) else number
        )
        self._dropped = set(old.standard_dimension_names) - set(new.standard_dimension_names)
        # laspy does not read which value means "no data". A field that is now ours takes our type.
        no_data = {struct.format_name(): struct.no_data for struct in extra_bytes(header)}
        new.dimensions += [
            dimension._replace(no_data=no_data.get(dimension.name))
            for dimension in old.extra_dimensions
            if dimension.name in (contents.dtype.names or ())
            and dimension.name not in contents.results
        ]
        least = laspy.header.Version(1, 1 if new.id < 2 else 2)
        header.set_version_and_point_format(max(header.version, least), new)
        if new.id >= 6 and not header.global_encoding.wkt:
            georeference.write_wkt(header, crs.stating(source.metadata.crs, source.metadata.units))

    def columns(self, records: np.ndarray) -> dict[str, np.ndarray]:
        return {n: values for n, values in columns_of(records).items() if n not in self._dropped}


def _short_name(name: str, taken: Container[str]) -> str:
    """The name in the 32 bytes that LAS has for it, with a number if another starts alike."""
    short, number = fitted(name, 32), 1
    while short in taken:
        number += 1
        short = fitted(name, 32 - len(f"_{number}")) + f"_{number}"
    return short


def _add_extra_bytes(
    header: laspy.LasHeader, sample: Mapping[str, np.ndarray], contents: Contents
) -> dict[str, str]:
    """For the columns that the header lacks. Returns their names in the file."""
    present = {*"xyz", *header.point_format.dimension_names}
    names: dict[str, str] = {}
    for name in sample:
        if name not in present:
            names[name] = _short_name(name, {*present, *sample, *names.values()} - {name})
    if len(names) + len(list(header.point_format.extra_dimensions)) > _MOST_EXTRA_FIELDS:
        assert contents.source
        raise InputError(f"{contents.source.path}: too many fields for LAS; write PLY")
    added = []
    for name, short in names.items():
        dtype, no_data = sample[name].dtype, contents.metadata.no_data.get(name)
        dtype = np.dtype({"b1": "u1", "f2": "f4"}.get(dtype.str[1:], dtype.str[1:]))
        description = contents.results.get(name, f"The input's {name.removeprefix('input_')}")
        added.append(
            laspy.ExtraBytesParams(
                short,
                np.dtype((dtype, sample[name].shape[1:])),
                fitted(description, 31),
                no_data=None if no_data is None else [no_data],
            )
        )
    header.add_extra_dims(added)
    return names


def _add_metadata(header: laspy.LasHeader, contents: Contents) -> None:
    """Our records hold what LAS has no place for."""
    units = None if georeference.read(header)[1] else contents.metadata.units
    rest = replace(contents.metadata, crs=None, units=units, no_data={})
    text = "\n".join(rest.comments()).encode()
    for start in range(0, len(text), _MOST_RECORD_BYTES):
        piece = text[start : start + _MOST_RECORD_BYTES]
        header.vlrs.append(laspy.VLR(OUR_RECORDS, COMMENTS_RECORD, "Classes and units", piece))
    if "classification" not in contents.results:
        return
    names = np.zeros(256, [("code", "u1"), ("name", "S15")])
    names["code"] = np.arange(256)
    for vlr in header.vlrs.extract(ClassificationLookupVlr.__name__):
        for code, name in vlr.lookups.items():
            names["name"][code] = fitted(name, 15).encode()
    for code, name in contents.codes.items():
        names["name"][code] = fitted(name, 15).encode()
    header.vlrs.append(laspy.VLR("LASF_Spec", 0, "Classification", names.tobytes()))
    if not header.vlrs.get_by_id(OUR_RECORDS, [CLASSIFIED_RECORD]):
        header.vlrs.append(laspy.VLR(OUR_RECORDS, CLASSIFIED_RECORD, "Classified by jsenet"))


def _state_no_ranges(header: laspy.LasHeader) -> None:
    """laspy 2.7 would give each extra field the range of its first points, not of all."""
    for struct in extra_bytes(header):
        struct.options &= ~(struct.MIN_BIT_MASK | struct.MAX_BIT_MASK)
        for limits in struct._min, struct._max:
            ctypes.memset(limits, 0, ctypes.sizeof(limits))


def write(path: Path, contents: Contents) -> None:
    source = contents.source
    assert source, "the scale of a LAS file comes from its source"
    layout = _Copy(contents, source) if isinstance(source, Reader) else Conversion(contents, source)
    header = layout.header
    names = _add_extra_bytes(header, layout.columns(np.zeros(0, contents.dtype)), contents)
    _add_metadata(header, contents)
    losses, dtype = Losses("LAS", contents), contents.dtype
    not_numbers = [name for name in dtype.names or () if dtype[name].base.kind not in "biuf"]
    losses.left_out(not_numbers, "text or lists")
    losses.renamed(names)
    losses.spelling()
    losses.faces()

    with files.DeferringFile(path) as stream:
        writer = laspy.LasWriter(stream, header, path.suffix.lower() == ".laz", closefd=False)
        _state_no_ranges(writer.header)
        for records in filter(len, contents.chunks):
            points = laspy.ScaleAwarePointRecord.zeros(len(records), header=header)
            columns = layout.columns(records)
            for rows in cached_rows(len(records)):
                block = points[rows]
                for name, values in columns.items():
                    block[names.get(name, name)] = values[rows]
            writer.write_points(points)
        if header.evlrs:
            writer.write_evlrs(header.evlrs)
        writer.close()
    if isinstance(source, Reader):
        source.stand_ins.restore(path)
