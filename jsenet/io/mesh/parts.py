"""A mesh as each of its formats gives it."""

from typing import NamedTuple

import numpy as np
import trimesh

from jsenet.io.metadata import Metadata
from jsenet.io.surface import Patch

NO_TRIANGLES = np.zeros((0, 3), np.int32)


class Mesh(NamedTuple):
    vertices: np.ndarray  # (N, 3) float64
    colors: np.ndarray | None  # (N, 3), of the vertices; black for one that has none
    triangles: np.ndarray  # (F, 3)
    patches: list[Patch]  # the faces, by their material. It may be empty if none has a texture.
    metadata: Metadata


def vertex_colors(part: trimesh.Trimesh | trimesh.PointCloud) -> np.ndarray | None:
    """(N, 3) uint8, if the part has them."""
    visual = part.visual
    if isinstance(visual, trimesh.visual.TextureVisuals):  # Beside a material, they are here.
        colors = visual.vertex_attributes.get("color")
    else:
        colors = (
            getattr(visual, "vertex_colors", None) if visual and visual.kind == "vertex" else None
        )
    return None if colors is None or not len(colors) else np.asarray(colors)[:, :3]


def material_name(part: trimesh.Trimesh) -> str:
    return getattr(getattr(part.visual, "material", None), "name", None) or ""


def patch_of(part: trimesh.Trimesh, texture: np.ndarray | None) -> Patch:
    """With the texture, or else with its vertices' colours, or else with none.

    A material of one colour is a modeller's choice, and says nothing of a scan.
    """
    coordinates = getattr(part.visual, "uv", None)
    if texture is not None and coordinates is not None:
        return Patch(part.triangles, coordinates[part.faces], texture)
    colors = vertex_colors(part)
    return Patch(part.triangles, None if colors is None else colors[part.faces])
