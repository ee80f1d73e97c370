"""Reads PLY clouds and meshes."""

import functools
import re
from pathlib import Path

import numpy as np
from numpy.lib import recfunctions
from plyfile import PlyData, PlyElementParseError

from jsenet.io.base import PointFile
from jsenet.io.colors import ColorEncoding
from jsenet.io.metadata import Metadata
from jsenet.io.ply.header import TidyHeader, readable_name
from jsenet.io.records import find
from jsenet.io.surface import Patch
from jsenet.io.textures import read_texture
from jsenet.utils.errors import InputError, parsing

CORNER_LISTS = ("vertex_indices", "vertex_index")
_TRIANGLES = {"face": {**dict.fromkeys(CORNER_LISTS, 3), "texcoord": 6}}
_TEXTURE_COORDINATES = (("s", "t"), ("u", "v"), ("texture_u", "texture_v"))


def joined(lists: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A list property's values one after the other, and the length of each list."""
    if lists.ndim == 2:
        return lists.ravel(), np.full(len(lists), lists.shape[1])
    return np.concatenate(lists), np.array([len(values) for values in lists])


def _with_readable_names(records: np.ndarray) -> np.ndarray:
    """A view in which a field such as `T_u00FCr` is `Tür`. Lists keep their names."""
    names = records.dtype.names or ()
    new_names = {n: n if records.dtype[n].hasobject else readable_name(n) for n in names}
    if tuple(new_names.values()) == names or len(set(new_names.values())) < len(names):
        return records
    return recfunctions.rename_fields(records, new_names)


class Reader(PointFile):
    def __init__(self, path: Path) -> None:
        with parsing(path, "a PLY file"), TidyHeader(path) as stream:
            header = stream.header.decode(errors="replace")
            try:
                # Knowing that the faces are triangles makes a mesh a hundred times faster to read.
                self.ply = PlyData.read(stream, known_list_len=_TRIANGLES)
            except PlyElementParseError as error:
                if error.element.name != "face":
                    raise
                with TidyHeader(path) as again:
                    self.ply = PlyData.read(again)
        if "vertex" not in self.ply:
            raise InputError(f"{path}: this PLY file has no vertex element")
        vertices = self.ply["vertex"].data
        self._offset = getattr(vertices, "offset", None)
        self._faces = self.ply["face"].data if "face" in self.ply else np.zeros(0, [])
        self.is_mesh = bool(len(self._faces) and find(self._faces.dtype, CORNER_LISTS))
        self._comments = re.findall(r"[\r\n](?:comment|obj_info) +([^\r\n]*\S)", header)
        named = (re.match(r"texturefile +(.+)", c, re.IGNORECASE) for c in self._comments)
        self.texture_names = [match[1].strip('"') for match in named if match]
        super().__init__(
            path, _with_readable_names(vertices), Metadata.from_comments(self._comments)
        )

    def read(self, begin: int, end: int) -> np.ndarray:
        if self._offset is None:
            return super().read(begin, end)
        # Unlike the pages of a memory map, a copy leaves memory when it is done with.
        offset = self._offset + begin * self.dtype.itemsize
        return np.fromfile(self.path, self.dtype, end - begin, offset=offset)

    @functools.cached_property
    def _fans(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each polygon as a fan: the triangles' vertices, faces, and indices among all corners."""
        vertices, sizes = joined(self._faces[find(self._faces.dtype, CORNER_LISTS)[0]])
        if ((vertices < 0) | (vertices >= self.count)).any():
            raise InputError(f"{self.path}: a face names a vertex that does not exist")
        counts = (sizes - 2).clip(0)
        faces = np.arange(len(sizes)).repeat(counts)
        first = (sizes.cumsum() - sizes)[faces]
        second = first + 1 + np.arange(len(faces)) - (counts.cumsum() - counts)[faces]
        corners = np.column_stack([first, second, second + 1])
        return vertices[corners].astype(np.int32), faces, corners

    def triangles(self) -> np.ndarray:
        return self._fans[0] if self.is_mesh else super().triangles()

    def patches(self) -> list[Patch]:
        """Textures come before the colours of the vertices, and those before the faces'."""
        (plain,), (_, faces, _) = super().patches(), self._fans
        textures = [read_texture(self.path, name) for name in self.texture_names]
        coordinates = self._texture_coordinates()
        if coordinates is not None and any(texture is not None for texture in textures):
            has_numbers = find(self._faces.dtype, ["texnumber"])
            numbers = self._faces["texnumber"][faces] if has_numbers else np.zeros(len(faces))
            patches = []
            for number in np.unique(numbers):
                # MeshLab gives a face without a texture the number -1.
                texture = textures[min(int(number), len(textures) - 1)] if number >= 0 else None
                textured = plain._replace(paint=coordinates, texture=texture)
                patches.append((plain if texture is None else textured).only(numbers == number))
            return patches
        encoding = ColorEncoding.find(self._faces.dtype, [self._faces])
        if plain.paint is None and encoding and encoding.varies:
            return [plain._replace(paint=encoding.decode(self._faces)[faces, None].repeat(3, 1))]
        return [plain]

    def _texture_coordinates(self) -> np.ndarray | None:
        """(F, 3, 2), from the faces or else from the vertices."""
        triangles, _, corners = self._fans
        if find(self._faces.dtype, ["texcoord"]):
            with parsing(self.path, "a mesh with a texture"):
                return joined(self._faces["texcoord"])[0].reshape(-1, 2)[corners]
        for names in _TEXTURE_COORDINATES:
            if len(found := find(self.dtype, names)) == 2:
                return np.column_stack([self._records[name] for name in found])[triangles]
        return None
