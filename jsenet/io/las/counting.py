"""How many points a LAS file really holds. An interrupted writer leaves too low a count."""

import bisect
import logging
from pathlib import Path

import laspy
import lazrs  # type: ignore[import-untyped]

from jsenet.utils.errors import InputError

_log = logging.getLogger(__name__)

_FIRST_LAYERED_FORMAT = 6  # From this point format on, each chunk of a LAZ file states its count.


def count_points(path: Path, header: laspy.LasHeader) -> int:
    """The header's count, or else the larger true one, with a warning."""
    if path.stat().st_size < header.offset_to_point_data:
        raise InputError(f"{path}: it is cut short within its header")
    count_in = _count_in_laz if header.are_points_compressed else _count_in_las
    count = count_in(path, header)
    if count <= header.point_count:
        return int(header.point_count)
    claimed = f"{header.point_count:,}"
    _log.warning(
        "%s: its header counts %s points, but all its %s are read", path, claimed, f"{count:,}"
    )
    return count


def _count_in_las(path: Path, header: laspy.LasHeader) -> int:
    """From the room between the header and whatever follows the points."""
    start, size = header.offset_to_point_data, header.point_format.size
    ends = [path.stat().st_size]
    if header.evlrs:
        ends.append(header.start_of_first_evlr)
    if header.start_of_waveform_data_packet_record >= start + header.point_count * size:
        ends.append(header.start_of_waveform_data_packet_record)
    room, rest = divmod(min(ends) - start, size)
    if room < header.point_count:
        raise InputError(
            f"{path}: its header claims {header.point_count:,} points, but it has {room:,}"
        )
    if room == header.point_count:
        return int(room)
    with path.open("rb") as stream:
        stream.seek(start + header.point_count * size)
        first = stream.read(size)
        stream.seek(start + (room - 1) * size)
        last = stream.read(size)
    if not any(first + last):  # Zeros are padding.
        return int(header.point_count)
    if rest and header.point_count:
        spare = (room - header.point_count) * size + rest
        _log.warning(
            "%s: the %s bytes after the %s points that its header counts are not read, "
            "as they are no whole number of points",
            path,
            f"{spare:,}",
            f"{header.point_count:,}",
        )
        return int(header.point_count)
    return int(room)


def _count_in_laz(path: Path, header: laspy.LasHeader) -> int:
    """From the table of its compressed chunks, all of which but the last are full."""
    description = header.vlrs.get("LasZipVlr")[0].record_data
    layout = lazrs.LazVlr(description)
    with path.open("rb") as stream:
        stream.seek(header.offset_to_point_data)
        try:
            table = lazrs.read_chunk_table(stream, layout)  # the points and bytes of each chunk
        except lazrs.LazrsError:  # The oldest files have none.
            return int(header.point_count)
        if not table or layout.uses_variable_size_chunks():
            return sum(points for points, _ in table)
        stream.seek(sum(size for _, size in table[:-1]), 1)
        last_chunk = stream.read(table[-1][1])
    before = (len(table) - 1) * layout.chunk_size()
    if len(last_chunk) <= layout.item_size():
        return int(before)
    if header.point_format.id >= _FIRST_LAYERED_FORMAT:  # The count follows the first point.
        return int(before + int.from_bytes(last_chunk[layout.item_size() :][:4], "little"))
    return int(before + _count_in_chunk(last_chunk, description, header.point_count - before))


def _count_in_chunk(chunk: bytes, description: bytes, claimed: int) -> int:
    """A chunk that states no count ends with the first point that needs its last byte."""
    layout, shortened = lazrs.LazVlr(description), chunk[:-1]

    def needs_last_byte(count: int) -> bool:
        points = bytearray(count * layout.item_size())
        table = [(count, len(shortened))]
        try:
            lazrs.decompress_points_with_chunk_table(shortened, description, points, table)
        except lazrs.LazrsError:
            return True
        return False

    if claimed >= layout.chunk_size() or (claimed > 0 and needs_last_byte(claimed)):
        return claimed
    counts = range(layout.chunk_size())
    return bisect.bisect_left(counts, True, lo=max(claimed, 1), key=needs_last_byte)
