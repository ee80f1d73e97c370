"""Wavefront OBJ files, with the textures of their MTL files."""

import functools
import io
import logging
import re
from pathlib import Path

import numpy as np
import trimesh

from jsenet.io.mesh.parts import NO_TRIANGLES, Mesh, material_name, patch_of
from jsenet.io.metadata import Metadata
from jsenet.io.surface import Patch
from jsenet.io.textures import NOT_FOUND, find_beside, read_texture
from jsenet.utils.errors import InputError

_log = logging.getLogger(__name__)

# As in `map_Kd -s 1 1 1 -clamp on wall.png`.
_TEXTURE_OPTIONS = re.compile(r"(-\w+(\s+(on|off|[-+.\d]+))+\s+)*")


def _text_of(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace").replace("\\\n", "")


def _statements(text: str, keywords: str) -> list[tuple[str, str]]:
    """The keyword and the rest of each line that starts with one of `keywords`, as in "a|b"."""
    return re.findall(rf"^[ \t]*({keywords})[ \t]+(.*\S)", text, re.MULTILINE | re.IGNORECASE)


def _vertex_rows(path: Path, lines: list[str]) -> np.ndarray:
    """(N, 3), or (N, 6) with colours. A vertex that has none among such is black."""
    try:
        rows = np.loadtxt(lines, ndmin=2)
    except ValueError:  # The rows may differ in length.
        cells = [line.split() for line in lines]
        if min(map(len, cells)) < 3:
            raise InputError(f"{path}: its vertices need x, y and z") from None
        rows = np.array([row[:6] if len(row) >= 6 else [*row[:3], *"000"] for row in cells], float)
    if rows.shape[1] < 3:
        raise InputError(f"{path}: its vertices need x, y and z")
    return rows[:, :6] if rows.shape[1] >= 6 else rows[:, :3]


def _libraries(path: Path, text: str) -> list[Path]:
    """The MTL files. A line names one, which may have spaces in its name, or else several."""
    found = []
    for _, line in _statements(text, "mtllib"):
        names = [line] if find_beside(path, line) else re.split(r"(?i)(?<=\.mtl)\s+", line)
        for name in names:
            if library := find_beside(path, name):
                found.append(library)
            else:
                _log.warning("%s: its materials, '%s', are %s", path, name, NOT_FOUND)
    return found


def _texture_names(path: Path, text: str) -> dict[str, str]:
    """By material, the image of its colour, relative to the mesh's folder."""
    images, material = {}, ""
    for library in _libraries(path, text):
        folder = library.parent.relative_to(path.parent.resolve())
        for keyword, rest in _statements(_text_of(library), "newmtl|map_Kd"):
            if keyword.lower() == "newmtl":
                material = " ".join(rest.split())
            else:
                image = _TEXTURE_OPTIONS.sub("", rest, count=1).strip('"')
                images[material] = str(folder / image)
    return images


def _patches(path: Path, text: str) -> list[Patch]:
    """The faces by their material. There are none if no material has a texture."""
    if not (images := _texture_names(path, text)):
        return []
    bare_library = "".join(f"newmtl {material}\n" for material in images).encode()
    scene = trimesh.load_scene(
        io.StringIO(f"mtllib bare.mtl\n{text}"), "obj", {"bare.mtl": bare_library}, process=False
    )
    texture_in = functools.cache(functools.partial(read_texture, path))
    patches = []
    for part in scene.geometry.values():
        if isinstance(part, trimesh.Trimesh) and len(part.faces):
            image = images.get(material_name(part))
            patches.append(patch_of(part, texture_in(image) if image else None))
    return patches


def read(path: Path) -> Mesh:
    """trimesh splits and sorts vertices by their materials, so it gets the faces without those."""
    text = _text_of(path)
    lines = re.findall(r"^[ \t]*([vf])[ \t]+([^#\n]+)", text, re.MULTILINE)
    if not (vertices := [numbers for kind, numbers in lines if kind == "v"]):
        raise InputError(f"{path}: there are no vertices in it")
    rows = _vertex_rows(path, vertices)
    faces = re.sub(r"/\S*", "", "".join(f"f {rest}\n" for kind, rest in lines if kind == "f"))
    if "-" in faces and any(kind == "f" for kind, _ in lines[: len(vertices)]):
        raise InputError(f"{path}: its faces count vertices backwards; save it again as OBJ or PLY")
    triangles, patches = NO_TRIANGLES, []
    if faces:
        bare = io.StringIO("v 0 0 0\n" * len(rows) + faces)
        triangles = trimesh.load_mesh(bare, "obj", process=False, maintain_order=True).faces
        patches = _patches(path, text)
    metadata = Metadata.from_comments(re.findall(r"^#(.*)", text, re.MULTILINE))
    colors = rows[:, 3:] if rows.shape[1] == 6 else None
    return Mesh(rows[:, :3], colors, triangles % len(rows), patches, metadata)
