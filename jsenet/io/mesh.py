"""OBJ and glTF meshes, through trimesh. Their points are the vertices."""

import io
import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import trimesh

from jsenet.io.base import PointFile
from jsenet.io.metadata import Metadata
from jsenet.io.records import records_of
from jsenet.io.surface import Patch, colors_near
from jsenet.utils.errors import InputError, parsing

_NO_TRIANGLES = np.zeros((0, 3), np.int32)


class _Mesh(NamedTuple):
    vertices: np.ndarray  # (N, 3) float64
    colors: np.ndarray | None  # (N, 3), of the vertices
    triangles: np.ndarray  # (F, 3)
    parts: list[Any]  # trimesh's meshes, one for each material
    metadata: Metadata


def _parts(path: Path) -> list[Any]:
    """The meshes and clouds of a scene, each in its place."""
    parts = trimesh.load_scene(path, process=False).dump()
    return [part for part in parts if isinstance(part, trimesh.Trimesh | trimesh.PointCloud)]


def _read_obj(path: Path) -> _Mesh:
    """trimesh splits and sorts vertices by their materials, so it gets the faces without those."""
    text = path.read_text(encoding="utf-8-sig", errors="replace").replace("\\\n", "")
    lines = re.findall(r"^[ \t]*([vf])[ \t]+([^#\n]+)", text, re.MULTILINE)
    if not (vertices := [numbers for kind, numbers in lines if kind == "v"]):
        raise InputError(f"{path}: there are no vertices in it")
    rows = np.loadtxt(vertices, ndmin=2)
    if rows.shape[1] < 3:
        raise InputError(f"{path}: its vertices need x, y and z")
    faces = re.sub(r"/\S*", "", "".join(f"f {rest}\n" for kind, rest in lines if kind == "f"))
    if "-" in faces and any(kind == "f" for kind, _ in lines[: len(vertices)]):
        raise InputError(f"{path}: its faces count vertices backwards; save it again as OBJ or PLY")
    triangles = _NO_TRIANGLES
    if faces:
        bare = io.StringIO("v 0 0 0\n" * len(rows) + faces)
        triangles = trimesh.load_mesh(bare, "obj", process=False, maintain_order=True).faces
    parts = _parts(path) if faces and re.search(r"^mtllib", text, re.MULTILINE) else []
    metadata = Metadata.from_comments(re.findall(r"^#(.*)", text, re.MULTILINE))
    colors = rows[:, 3:6] if rows.shape[1] >= 6 else None
    return _Mesh(rows[:, :3], colors, triangles % len(rows), parts, metadata)


def _vertex_colors(part: Any) -> np.ndarray | None:
    if part.visual.kind == "vertex" and len(part.visual.vertex_colors):
        return part.visual.vertex_colors[:, :3]
    # Beside a material, trimesh keeps them as an attribute.
    colors = getattr(part.visual, "vertex_attributes", {}).get("color")
    if colors is None:
        return None
    maximum = 1 if colors.dtype.kind == "f" else np.iinfo(colors.dtype).max
    return (colors[:, :3] / maximum * 255).round().astype(np.uint8)


def _read_gltf(path: Path) -> _Mesh:
    if not (parts := _parts(path)):
        raise InputError(f"{path}: there are no vertices in it")
    vertices = np.concatenate([part.vertices for part in parts])
    if not vertices.any():
        raise InputError(f"{path}: its vertices are compressed; export it without Draco")
    starts = np.cumsum([0, *(len(part.vertices) for part in parts)])
    triangles = [
        getattr(p, "faces", _NO_TRIANGLES) + s for p, s in zip(parts, starts, strict=False)
    ]
    colors = [found for part in parts if (found := _vertex_colors(part)) is not None]
    return _Mesh(
        vertices,
        np.concatenate(colors) if len(colors) == len(parts) else None,
        np.concatenate(triangles),
        [part for part in parts if isinstance(part, trimesh.Trimesh)],
        Metadata(units=(1.0, 1.0), up="y"),  # The standard fixes both.
    )


def _patch(part: trimesh.Trimesh) -> Patch:
    """With its texture, or else its vertices' colours, or else its material's one colour."""
    material, coordinates = getattr(part.visual, "material", None), getattr(part.visual, "uv", None)
    image = getattr(material, "baseColorTexture", None) or getattr(material, "image", None)
    if image is not None and coordinates is not None:
        return Patch(part.triangles, coordinates[part.faces], np.asarray(image.convert("RGB")))
    if (colors := _vertex_colors(part)) is not None:
        return Patch(part.triangles, colors[part.faces])
    if material is None:
        return Patch(part.triangles, None)
    return Patch(part.triangles, np.broadcast_to(material.main_color[:3], part.triangles.shape))


class Reader(PointFile):
    def __init__(self, path: Path) -> None:
        with parsing(path, "a mesh"):
            mesh = _read_obj(path) if path.suffix.lower() == ".obj" else _read_gltf(path)
            patches = [_patch(part) for part in mesh.parts if len(part.faces)]
        if ((mesh.triangles < 0) | (mesh.triangles >= len(mesh.vertices))).any():
            raise InputError(f"{path}: a face names a vertex that does not exist")
        self._triangles, self.is_mesh = mesh.triangles.astype(np.int32), bool(len(mesh.triangles))
        # Materials of one colour each are a modeller's or a missing texture's, and no scan's.
        is_textured = any(patch.texture is not None and patch.has_color for patch in patches)
        self._patches = patches if is_textured else []
        colors = colors_near(mesh.vertices, patches) if is_textured else mesh.colors
        columns = dict(zip("xyz", mesh.vertices.T, strict=True))
        if colors is not None:
            columns |= zip(("red", "green", "blue"), colors.T, strict=True)
        super().__init__(path, records_of(columns), mesh.metadata)

    def triangles(self) -> np.ndarray:
        return self._triangles

    def patches(self) -> list[Patch]:
        return self._patches or super().patches()
