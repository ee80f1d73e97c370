"""A mesh as a file of points."""

from pathlib import Path

import numpy as np

from jsenet.io.base import PointFile
from jsenet.io.mesh import gltf, obj
from jsenet.io.records import records_of
from jsenet.io.surface import Patch, colors_near
from jsenet.utils.errors import InputError, parsing


class Reader(PointFile):
    """A textured mesh's vertices take their colours from the texture."""

    def __init__(self, path: Path) -> None:
        with parsing(path, "a mesh"):
            mesh = obj.read(path) if path.suffix.lower() == ".obj" else gltf.read(path)
        if ((mesh.triangles < 0) | (mesh.triangles >= len(mesh.vertices))).any():
            raise InputError(f"{path}: a face names a vertex that does not exist")
        self._triangles, self.is_mesh = mesh.triangles.astype(np.int32), bool(len(mesh.triangles))
        self.is_textured = any(p.texture is not None and p.has_color for p in mesh.patches)
        self._patches = mesh.patches
        colors = colors_near(mesh.vertices, mesh.patches) if self.is_textured else mesh.colors
        columns = dict(zip("xyz", mesh.vertices.T, strict=True))
        if colors is not None:
            columns |= zip(("red", "green", "blue"), colors.T, strict=True)
        super().__init__(path, records_of(columns), mesh.metadata)

    def triangles(self) -> np.ndarray:
        return self._triangles

    def patches(self) -> list[Patch]:
        return self._patches if self.is_textured else super().patches()
