"""PCD files, through pypcd4."""

import io
import warnings
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pypcd4

from jsenet.io.base import PointFile
from jsenet.io.colors import unpack
from jsenet.io.metadata import Metadata
from jsenet.io.records import columns_of, find, records_of
from jsenet.utils.errors import InputError, parsing

_PACKED = ("rgb", "rgba")
_PADDING = "#$%&~~"  # pypcd4 starts its names for the unnamed fields with this.


def _read_header(stream: BinaryIO) -> tuple[pypcd4.MetaData, list[str]]:
    """As version 0.7 would have it, which pypcd4 alone takes; and the comments."""
    entries, comments = {}, []
    while "DATA" not in entries:
        if not (line := stream.readline(100_000).decode("utf-8-sig", errors="replace")):
            raise ValueError("its header has no DATA line")
        if line.startswith("#"):
            comments.append(line[1:])
        elif words := line.split():
            entries[words[0].upper().replace("COLUMNS", "FIELDS")] = words[1:]
    fields = entries.get("FIELDS", [])
    defaults = {"SIZE": ["4"], "TYPE": ["F"], "COUNT": ["1"]}
    entries = {key: value * len(fields) for key, value in defaults.items()} | entries
    if "POINTS" not in entries:
        entries["POINTS"] = [str(int(entries["WIDTH"][0]) * int(entries.get("HEIGHT", "1")[0]))]
    entries |= {"VERSION": ["0.7"], "WIDTH": entries["POINTS"], "HEIGHT": ["1"]}
    entries["DATA"] = [word.lower() for word in entries["DATA"]]
    lines = [" ".join([key, *values]) for key, values in entries.items()]
    return pypcd4.MetaData.parse_header(lines), comments


def _read_records(stream: BinaryIO, header: pypcd4.MetaData) -> np.ndarray:
    if header.data != pypcd4.Encoding.ASCII:
        whole = io.BytesIO(header.compose_header().encode() + stream.read())
        return pypcd4.PointCloud.from_fileobj(whole).pc_data
    # PCL spells a packed colour as the integer of its bits, which a float32 would round.
    dtype = header.build_dtype()
    exact = [(name, "f8" if name.lower() in _PACKED else dtype[name]) for name in dtype.names]
    return np.loadtxt(stream, exact, ndmin=1)


class Reader(PointFile):
    def __init__(self, path: Path) -> None:
        with (
            path.open("rb") as stream,
            parsing(path, "a PCD file"),
            warnings.catch_warnings(action="ignore"),
        ):
            header, comments = _read_header(stream)
            raw = _read_records(stream, header)
        if len(raw) != header.points:
            claimed = f"{header.points:,} points, but it has {len(raw):,}"
            raise InputError(f"{path}: its header claims {claimed}")
        columns = {n: v for n, v in columns_of(raw).items() if not n.startswith(_PADDING)}
        for name in find(raw.dtype, _PACKED)[:1]:
            channels = ("red", "green", "blue", "alpha")[: len(name)]
            columns |= zip(channels, unpack(columns.pop(name)).T, strict=False)
        super().__init__(path, records_of(columns), Metadata.from_comments(comments))
