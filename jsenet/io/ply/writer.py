"""Writes PLY files. One that comes from a PLY file keeps its encoding and other elements."""

import io
import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
from plyfile import PlyData, PlyElement, PlyListProperty

from jsenet.io.base import Contents, PointFile
from jsenet.io.losses import Losses
from jsenet.io.metadata import other_comments
from jsenet.io.ply.columns import Columns
from jsenet.io.ply.header import storable_name, unquoted
from jsenet.io.ply.reader import CORNER_LISTS, Reader, joined
from jsenet.io.records import find, records_of
from jsenet.io.textures import find_beside

_log = logging.getLogger(__name__)


def _template(source: PointFile | None) -> PlyData:
    """What the new file takes after."""
    if isinstance(source, Reader):
        return source.ply
    elements = [PlyElement("vertex", [], source.count if source else 0)]
    if source and source.is_mesh:
        faces = records_of({"vertex_indices": source.triangles()})
        elements.append(PlyElement.describe(faces, "face"))
    return PlyData(elements)


def _faces_among(faces: PlyElement, kept: np.ndarray) -> PlyElement:
    """The faces whose corners are all `kept` (V,), with those vertices numbered anew."""
    name = find(faces.data.dtype, CORNER_LISTS)[0]
    corners, sizes = joined(faces.data[name])
    face_of_corner = np.arange(faces.count).repeat(sizes)
    is_whole = np.bincount(face_of_corner[~kept[corners]], minlength=faces.count) == 0
    new_corners = (kept.cumsum() - 1)[corners[is_whole[face_of_corner]]]
    records = np.array(faces.data[is_whole])
    if records[name].ndim == 2:
        records[name] = new_corners.reshape(records[name].shape)
    else:
        ends = sizes[is_whole].cumsum()
        for row, (begin, end) in enumerate(zip(ends - sizes[is_whole], ends, strict=True)):
            records[name][row] = new_corners[begin:end]
    selected = PlyElement("face", faces.properties, len(records), faces.comments)
    selected.data = records
    return selected


def _elements(like: PlyData, vertices: PlyElement, contents: Contents) -> list[PlyElement]:
    """Those of the template, with the new `vertices`."""
    elements = []
    for element in like:
        if element.name == "vertex":
            elements.append(vertices)
        elif contents.source is None or contents.count == contents.source.count:
            elements.append(element)
        elif element.name == "face" and contents.kept is not None:
            elements.append(_faces_among(element, contents.kept))
        elif element.count:  # It may point to rows that are gone.
            _log.warning(
                "%s: its element '%s' is not copied, as only some points are written",
                contents.source.path,
                element.name,
            )
    return elements


def _name_lost_textures(path: Path, contents: Contents) -> None:
    source, losses = contents.source, Losses("PLY", contents)
    if isinstance(source, Reader):
        for name in source.texture_names:
            if find_beside(source.path, name) and not find_beside(path, name):
                losses.warn(f"its texture. Copy '{name}' into the output's folder")
    elif source and source.is_textured:
        losses.warn("its texture, so the vertices get its colours")


def write(path: Path, contents: Contents) -> None:
    _name_lost_textures(path, contents)
    like = _template(contents.source)
    vertex = like["vertex"]
    lists = [p for p in vertex.properties if isinstance(p, PlyListProperty)]
    lengths = {storable_name(p.name): p.len_dtype for p in lists}
    values = {storable_name(p.name): p.val_dtype for p in lists}
    source = contents.source
    colors = source.color_encoding if source and not isinstance(source, Reader) else None
    storable = Columns(contents, lengths, colors).records

    def element(records: np.ndarray) -> PlyElement:
        return PlyElement.describe(
            records, "vertex", lengths, values, other_comments(vertex.comments)
        )

    def body(of: PlyElement) -> memoryview:
        alone, stream = PlyData([of], like.text, like.byte_order), io.BytesIO()
        alone.write(stream)
        return stream.getbuffer()[len(alone.header) + 1 :]

    placeholder = element(np.broadcast_to(storable(np.zeros(1, contents.dtype)), contents.count))
    elements = _elements(like, placeholder, contents)
    no_data = {storable_name(name): value for name, value in contents.metadata.no_data.items()}
    comments = (
        other_comments(like.comments) + replace(contents.metadata, no_data=no_data).comments()
    )
    header = PlyData(elements, like.text, like.byte_order, comments, like.obj_info).header
    with path.open("wb") as stream:
        for line in header.encode("ascii").splitlines():
            names_a_file = line.lower().startswith(b"comment texturefile")
            stream.write((unquoted(line) if names_a_file else line) + b"\n")
        for each in elements:
            if each is placeholder:
                for records in contents.chunks:
                    stream.write(body(element(storable(records))))
            else:
                stream.write(body(each))
