"""PLY files, through plyfile."""

import io
import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from plyfile import PlyData, PlyElement, PlyElementParseError, PlyListProperty

from jsenet.errors import InputError
from jsenet.io.base import PointFile, flat_columns, parsing, records_of

_TRIANGLES = {"face": {"vertex_indices": 3, "vertex_index": 3}}


class Reader(PointFile):
    def __init__(self, path: Path) -> None:
        with parsing(path, "a PLY file"):
            try:
                # Knowing that the faces are triangles makes a mesh a hundred times faster to read.
                self.ply = PlyData.read(path, known_list_len=_TRIANGLES)
            except PlyElementParseError as error:
                if error.element.name != "face":
                    raise
                self.ply = PlyData.read(path)
        if "vertex" not in self.ply:
            raise InputError(f"{path}: this PLY file has no vertex element")
        vertices = self.ply["vertex"].data
        self._offset = getattr(vertices, "offset", None)
        super().__init__(path, vertices)

    def read(self, begin: int, end: int) -> np.ndarray:
        if self._offset is None:
            return super().read(begin, end)
        # Unlike the pages of a memory map, a copy leaves memory when it is done with.
        offset = self._offset + begin * self.dtype.itemsize
        return np.fromfile(self.path, self.dtype, end - begin, offset=offset)

    def triangles(self) -> np.ndarray:
        """(F, 3) int32 rows of the vertices."""
        if "face" not in self.ply:
            raise InputError(f"{self.path}: this PLY file has no faces")
        faces = self.ply["face"].data
        with parsing(self.path, "a mesh of triangles"):
            corners = faces[faces.dtype.names[0]]
            triangles = np.array(corners.tolist() if corners.ndim == 1 else corners, np.int32)
            triangles = triangles.reshape(len(faces), 3)
        if ((triangles < 0) | (triangles >= self.count)).any():
            raise InputError(f"{self.path}: a face names a vertex that does not exist")
        return triangles


def _storable(records: np.ndarray, lists: Iterable[str]) -> np.ndarray:
    """PLY has no text, no 64-bit integers, and only ASCII names without spaces."""
    columns = {}
    for name, values in flat_columns(records).items():
        if values.dtype.kind in "iu" and values.dtype.itemsize == 8:
            values = values.astype(np.float64)
        elif values.dtype.kind == "b":
            values = values.astype(np.uint8)
        if values.dtype.kind in "iuf" or name in lists:
            name = re.sub(r"[^!-~]", "_", name)
            while name in columns:
                name += "_"
            columns[name] = values
    return records_of(columns)


def write(
    path: Path, dtype: np.dtype, count: int, chunks: Iterable[np.ndarray], source: PointFile | None
) -> None:
    like = source.ply if isinstance(source, Reader) else PlyData()
    vertex = next((element for element in like if element.name == "vertex"), None)
    properties = () if vertex is None else vertex.properties
    lists = [p for p in properties if isinstance(p, PlyListProperty)]
    lengths, values = {p.name: p.len_dtype for p in lists}, {p.name: p.val_dtype for p in lists}

    def element(records: np.ndarray) -> PlyElement:
        notes = [] if vertex is None else vertex.comments
        return PlyElement.describe(records, "vertex", lengths, values, notes)

    def body(of: PlyElement) -> memoryview:
        alone, stream = PlyData([of], like.text, like.byte_order), io.BytesIO()
        alone.write(stream)
        return stream.getbuffer()[len(alone.header) + 1 :]

    placeholder = element(np.broadcast_to(_storable(np.zeros(1, dtype), lengths), count))
    # Faces would point to the wrong rows if only some of the vertices are written.
    whole = vertex is not None and vertex.count == count
    elements = [placeholder if e is vertex else e for e in like] if whole else [placeholder]
    crs = [f"crs {' '.join(source.crs.split())}"] if source and source.crs else []
    comments = like.comments + [c.encode("ascii", "replace").decode() for c in crs]
    header = PlyData(elements, like.text, like.byte_order, comments, like.obj_info).header
    with path.open("wb") as stream:
        stream.write(f"{header}\n".encode("ascii"))
        for each in elements:
            parts = (
                (element(_storable(c, lengths)) for c in chunks) if each is placeholder else [each]
            )
            for part in parts:
                stream.write(body(part))
