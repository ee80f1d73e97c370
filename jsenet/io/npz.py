"""NumPy's `.npz` files, with one array for each field. The archive's comment has the metadata."""

import shutil
import tempfile
import zipfile
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from jsenet.io.base import Contents, PointFile
from jsenet.io.metadata import Metadata
from jsenet.io.records import records_of
from jsenet.utils.errors import parsing


class Reader(PointFile):
    def __init__(self, path: Path) -> None:
        with parsing(path, "an .npz file with one array for each field"), np.load(path) as file:
            records = records_of(dict(file))
            comments = file.zip.comment.decode(errors="replace").splitlines()
        super().__init__(path, records, Metadata.from_comments(comments))


def write(path: Path, contents: Contents) -> None:
    """Fields that only pickling could store, such as lists and text, are left out."""
    dtype = contents.dtype
    names = [name for name in dtype.names or () if not dtype[name].hasobject]
    with ExitStack() as stack:
        # The points arrive by rows and the archive goes by columns, so each column waits in a file.
        spools = [stack.enter_context(tempfile.TemporaryFile(dir=path.parent)) for _ in names]
        for records in contents.chunks:
            for name, spool in zip(names, spools, strict=True):
                spool.write(records[name].tobytes())
        archive = stack.enter_context(zipfile.ZipFile(path, "w"))
        archive.comment = "\n".join(contents.metadata.comments()).encode()
        for name, spool in zip(names, spools, strict=True):
            field = dtype[name]
            header = {
                "descr": field.base.str,
                "fortran_order": False,
                "shape": (contents.count, *field.shape),
            }
            with archive.open(f"{name.replace('/', '_')}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array_header_1_0(member, header)
                spool.seek(0)
                shutil.copyfileobj(spool, member)
