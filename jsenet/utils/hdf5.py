"""HDF5 files that are written once and never change."""

import bisect
import errno
import io
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from jsenet.utils import files


@contextmanager
def writing(path: Path, version: int) -> Iterator[h5py.File]:
    """The file appears whole or not at all."""
    with (
        files.atomic(path) as partial,
        files.DeferringFile(partial) as raw,
        h5py.File(raw, "w") as file,
    ):
        file.attrs["version"] = version
        yield file


def reading(path: Path) -> h5py.File:
    # No lock is needed, and many shared disks have none.
    return h5py.File(path, "r", locking=False)


class Rows:
    """Reads a dataset straight from its file. h5py lets only one thread read at a time.

    The dataset has no filters, and is stored in one piece or in chunks of whole rows.
    """

    def __init__(self, dataset: h5py.Dataset) -> None:
        self._dtype, self._shape = dataset.dtype, dataset.shape[1:]
        self._row_bytes = self._dtype.itemsize * math.prod(self._shape)
        chunks: list[Any] = []
        if dataset.chunks:
            dataset.id.chunk_iter(chunks.append)
        places = sorted((chunk.chunk_offset[0], chunk.byte_offset) for chunk in chunks)
        # Chunks that follow each other in the file are one stretch.
        self._starts: list[int] = []  # the first row of each
        self._origins: list[int] = []  # the byte at which row 0 would lie in it
        for row, byte in places or [(0, dataset.id.get_offset() or 0)]:
            if [origin := byte - row * self._row_bytes] != self._origins[-1:]:
                self._starts.append(row)
                self._origins.append(origin)
        self._starts.append(len(dataset))

    def read(self, file: io.FileIO, runs: Sequence[tuple[int, int]]) -> np.ndarray:
        """The rows from each run's begin up to its end, one run after the other.

        It moves the position of the `file`, so each thread needs its own.
        """
        rows = np.empty((sum(end - begin for begin, end in runs), *self._shape), self._dtype)
        unread = rows.reshape(-1).view(np.uint8).data
        for begin, end in runs:
            while begin < end:
                stretch = bisect.bisect_right(self._starts, begin) - 1
                stop = min(end, self._starts[stretch + 1])
                size = (stop - begin) * self._row_bytes
                file.seek(self._origins[stretch] + begin * self._row_bytes)
                if file.readinto(unread[:size]) != size:
                    raise OSError(errno.EIO, "it has been cut short", file.name)
                begin, unread = stop, unread[size:]
        return rows
