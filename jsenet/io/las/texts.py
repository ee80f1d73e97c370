"""Carries the texts of a LAS header past laspy, which fails on letters beyond ASCII.

LAS allows only ASCII there, but programs write whatever their users type, in any encoding. So laspy
is shown a stand-in for each such text, and the output gets the input's own bytes back.
"""

import io
import struct
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

# Offsets and sizes in bytes, from the LAS 1.4 specification.
_HEADER_TEXTS = ((26, 32), (58, 32))  # the system and the software
_RECORD = struct.Struct("<2x16sHH32s")
_EXTENDED_RECORD = struct.Struct("<2x16sHQ32s")
_CLASS_LOOKUP, _LOOKUP_ENTRY_SIZE = (b"LASF_Spec", 0), 16
_EXTRA_BYTES, _EXTRA_FIELD_SIZE = (b"LASF_Spec", 4), 192


class _Text(NamedTuple):
    """The place of a text in a file."""

    offset: int
    size: int
    is_field_name: bool = False

    def read(self, stream: BinaryIO) -> bytes:
        stream.seek(self.offset)
        return stream.read(self.size)


def _texts_of_records(
    stream: BinaryIO, offset: int, count: int, layout: struct.Struct
) -> Iterator[_Text]:
    """Those of `count` variable length records, of which the first is at `offset`."""
    for _ in range(count):
        stream.seek(offset)
        user, number, length, _ = layout.unpack(stream.read(layout.size))
        start, end = offset + layout.size, offset + layout.size + length
        if end > stream.seek(0, io.SEEK_END):
            raise ValueError("a record runs past the end of the file")
        yield _Text(offset + 2, 16)  # the user id
        yield _Text(start - 32, 32)  # the description
        kind = user.partition(b"\0")[0], number
        if kind == _CLASS_LOOKUP:
            for entry in range(start, end, _LOOKUP_ENTRY_SIZE):
                yield _Text(entry + 1, 15)
        elif kind == _EXTRA_BYTES:
            for field in range(start, end, _EXTRA_FIELD_SIZE):
                yield _Text(field + 4, 32, is_field_name=True)
                yield _Text(field + 160, 32)
        offset = end


def _texts(stream: BinaryIO) -> list[_Text]:
    """Where a LAS file has texts of a fixed size."""
    stream.seek(0)
    header = stream.read(247)
    if not header.startswith(b"LASF"):
        raise ValueError("it does not start with LASF")
    size, _, count = struct.unpack_from("<HII", header, 94)
    texts = [_Text(*place) for place in _HEADER_TEXTS]
    texts += _texts_of_records(stream, size, count, _RECORD)
    minor_version = header[25]
    if minor_version >= 4:
        start, count = struct.unpack_from("<QI", header, 235)
        texts += _texts_of_records(stream, start, count, _EXTENDED_RECORD)
    return texts


class _PatchedFile(io.RawIOBase):
    """Reads a file as if it had other bytes at some offsets."""

    def __init__(self, path: Path, patches: Mapping[int, bytes]) -> None:
        self._file, self._patches = io.FileIO(path), patches

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._file.seek(offset, whence)

    def close(self) -> None:
        self._file.close()
        super().close()

    def readinto(self, buffer: Any) -> int:
        start = self._file.tell()
        count = self._file.readinto(buffer) or 0
        for offset, patch in self._patches.items():
            begin, end = max(offset, start), min(offset + len(patch), start + count)
            if begin < end:
                buffer[begin - start : end - start] = patch[begin - offset : end - offset]
        return count


class StandIns:
    """The stand-ins for the texts of one LAS file."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._patches: dict[int, bytes] = {}  # by their offset
        self._originals: dict[bytes, bytes] = {}  # by their stand-in
        with path.open("rb") as stream:
            for text in _texts(stream):
                self._replace(text, text.read(stream))

    def _replace(self, text: _Text, stored: bytes) -> None:
        if stored.isascii():
            return
        if text.is_field_name:  # Users see it, and laspy takes it in UTF-8.
            name = stored.partition(b"\0")[0].decode(errors="backslashreplace")
            stand_in = fitted(name, text.size).encode()
        else:
            stand_in = f"jsenetText{len(self._patches)}".encode()
        stand_in = stand_in.ljust(text.size, b"\0")
        self._patches[text.offset] = stand_in
        self._originals[stand_in] = stored

    def open(self) -> BinaryIO:
        """The file, as laspy is to read it."""
        if not self._patches:
            return self._path.open("rb")
        return io.BufferedReader(_PatchedFile(self._path, self._patches))

    def restore(self, copy: Path) -> None:
        """Puts the original texts into a file that laspy has written from this one's header."""
        with copy.open("rb+") as stream:
            for text in _texts(stream):
                if original := self._originals.get(text.read(stream)):
                    stream.seek(text.offset)
                    stream.write(original)


def fitted(text: str, size: int) -> str:
    """As many of its letters as fit into `size` bytes of UTF-8."""
    return text.encode()[:size].decode(errors="ignore")
