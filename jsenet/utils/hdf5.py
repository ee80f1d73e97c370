"""HDF5 files that are written once and never change."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py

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
