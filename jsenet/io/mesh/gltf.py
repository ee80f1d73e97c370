"""glTF 2.0 files, as text or as GLB."""

import base64
import functools
import io
import json
import struct
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import trimesh
from trimesh.exchange.gltf import load_gltf

from jsenet.io.mesh.parts import NO_TRIANGLES, Mesh, material_name, patch_of, vertex_colors
from jsenet.io.metadata import Metadata
from jsenet.io.textures import NOT_FOUND, decode_texture, find_beside, read_texture
from jsenet.utils.errors import InputError

Json = dict[str, Any]


def _split(content: bytes) -> tuple[Json, bytes]:
    """A file's description of its scene, and the binary chunk that follows that in a GLB file."""
    if not content.startswith(b"glTF"):
        return json.loads(content), b""
    (length,) = struct.unpack_from("<I", content, 12)
    end = 20 + length
    return json.loads(content[20:end]), content[end + 8 :]


def _file_name(path: Path, uri: str) -> str:
    """A URI spells a space as %20. Some programs write the name as it is, though."""
    return uri if find_beside(path, uri) else unquote(uri)


def _embedded(uri: str) -> bytes | None:
    return base64.b64decode(uri.partition(",")[2]) if uri.startswith("data:") else None


def _buffer(path: Path, uri: str) -> bytes:
    if (content := _embedded(uri)) is not None:
        return content
    if not (found := find_beside(path, _file_name(path, uri))):
        raise InputError(f"{path}: its geometry, '{unquote(uri)}', is {NOT_FOUND}")
    return found.read_bytes()


def _color_texture(material: Json) -> Json | None:
    """The material's reference to the texture of its colour."""
    older = material.get("extensions", {}).get("KHR_materials_pbrSpecularGlossiness", {})
    return material.get("pbrMetallicRoughness", {}).get(
        "baseColorTexture", older.get("diffuseTexture")
    )


def _image_number(scene: Json, material: Json) -> int | None:
    """That of its colour. An extension names it if it is neither PNG nor JPEG."""
    if (reference := _color_texture(material)) is None:
        return None
    texture = scene["textures"][reference["index"]]
    choices = [texture, *texture.get("extensions", {}).values()]
    return next((choice["source"] for choice in choices if "source" in choice), None)


def _image(path: Path, scene: Json, buffers: list[bytes], number: int) -> np.ndarray | None:
    """(H, W, 3) uint8, or None with a warning."""
    image = scene["images"][number]
    if "bufferView" in image:
        view = scene["bufferViews"][image["bufferView"]]
        start = view.get("byteOffset", 0)
        content = buffers[view["buffer"]][start : start + view["byteLength"]]
    elif (embedded := _embedded(image["uri"])) is not None:
        content = embedded
    else:
        return read_texture(path, _file_name(path, image["uri"]))
    return decode_texture(path, image.get("name") or f"image {number}", io.BytesIO(content))


def _srgb(colors: np.ndarray) -> np.ndarray:
    """(N, 3) uint8, as images and other formats have them, from glTF's linear vertex colours."""
    white = 1 if colors.dtype.kind == "f" else np.iinfo(colors.dtype).max
    linear = np.nan_to_num(colors[:, :3] / white).clip(0, 1)
    curved = np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
    return (255 * curved).round().astype(np.uint8)


def _parts(scene: Json, buffers: list[bytes]) -> list[Any]:
    """The meshes and clouds, each in its place. A material is named by its number."""
    bare = scene | {
        "buffers": [{"uri": str(number)} for number in range(len(buffers))],
        "materials": [{"name": str(number)} for number in range(len(scene.get("materials", [])))],
        "images": [],
    }
    files = {str(number): buffer for number, buffer in enumerate(buffers)}
    loaded = load_gltf(io.BytesIO(json.dumps(bare).encode()), files, process=False)
    for arguments in loaded["geometry"].values():
        if "vertex_colors" in arguments:
            arguments["vertex_colors"] = _srgb(arguments["vertex_colors"])
        elif "visual" in arguments and "color" in arguments["visual"].vertex_attributes:
            attributes = arguments["visual"].vertex_attributes
            attributes["color"] = _srgb(attributes["color"])
    parts = trimesh.load_scene(loaded).dump()
    return [part for part in parts if isinstance(part, trimesh.Trimesh | trimesh.PointCloud)]


def _colors(parts: list[Any]) -> np.ndarray | None:
    """(N, 3) uint8 for the vertices of all parts, and black for a part that has none."""
    found = [vertex_colors(part) for part in parts]
    if all(colors is None for colors in found):
        return None
    return np.concatenate(
        [
            np.zeros((len(part.vertices), 3), np.uint8) if colors is None else colors
            for part, colors in zip(parts, found, strict=True)
        ]
    )


def read(path: Path) -> Mesh:
    scene, binary = _split(path.read_bytes())
    buffers = [_buffer(path, b["uri"]) if "uri" in b else binary for b in scene.get("buffers", [])]
    if not (parts := _parts(scene, buffers)):
        raise InputError(f"{path}: there are no vertices in it")
    vertices = np.concatenate([part.vertices for part in parts])
    if not vertices.any():
        raise InputError(f"{path}: its vertices are compressed; export it without Draco")

    image_of = functools.cache(functools.partial(_image, path, scene, buffers))
    materials = {str(number): m for number, m in enumerate(scene.get("materials", []))}
    triangles, patches, start = [NO_TRIANGLES], [], 0
    for part in parts:
        if isinstance(part, trimesh.Trimesh) and len(part.faces):
            triangles.append(part.faces + start)
            number = _image_number(scene, materials.get(material_name(part), {}))
            patches.append(patch_of(part, None if number is None else image_of(number)))
        start += len(part.vertices)
    metadata = Metadata(units=(1.0, 1.0), up="y")  # The standard fixes both.
    return Mesh(vertices, _colors(parts), np.concatenate(triangles), patches, metadata)
