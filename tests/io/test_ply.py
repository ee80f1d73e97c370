import re

import numpy as np
import plyfile
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jsenet.io import open_points, write_points
from jsenet.io.ply.header import readable_name, storable_name

VERTICES = np.rec.fromarrays(np.arange(18, dtype="f4").reshape(3, 6), names=[*"xyz"])


@pytest.mark.parametrize("text", [True, False])
@given(
    polygons=st.lists(st.lists(st.integers(0, 5), min_size=3, max_size=4), min_size=1, max_size=6),
    kept=st.lists(st.booleans(), min_size=6, max_size=6).filter(any),
)
def test_some_vertices_keep_their_polygons_with_all_properties(tmp_path, text, polygons, kept):
    faces = np.empty(len(polygons), [("vertex_indices", "O"), ("number", "i4")])
    for number, corners in enumerate(polygons):
        faces[number] = np.array(corners, "i4"), number
    elements = [plyfile.PlyElement.describe(*e) for e in ((VERTICES, "vertex"), (faces, "face"))]
    plyfile.PlyData(elements, text).write(tmp_path / "a.ply")
    source, kept = open_points(tmp_path / "a.ply"), np.array(kept)

    write_points(tmp_path / "b.ply", kept.sum(), [source.read(0, 6)[kept]], source, kept=kept)

    ply = plyfile.PlyData.read(tmp_path / "b.ply")
    found = {number: ply["vertex"]["x"][corners].tolist() for corners, number in ply["face"].data}
    assert found == {n: corners for n, corners in enumerate(polygons) if kept[corners].all()}


@given(
    text=st.booleans(),
    start=st.sampled_from([b"", b"\xef\xbb\xbf"]),
    ends=st.lists(st.sampled_from([b"\n", b"\r\n", b" \n", b"\t \r\n"]), min_size=8, max_size=8),
    name=st.sampled_from(["z_2", "Höhe", "高さ"]),
)
def test_a_header_may_have_any_line_ends_and_letters(tmp_path, text, start, ends, name):
    encoding = "ascii" if text else "binary_little_endian"
    properties = [f"property uchar {field}" for field in (*"xyz", name)]
    lines = ["ply", f"format {encoding} 1.0", "element vertex 1", *properties, "end_header"]
    header = b"".join(line.encode() + end for line, end in zip(lines, ends, strict=True))
    body = b"10 13 32 200\n" if text else bytes([10, 13, 32, 200])
    (tmp_path / "a.ply").write_bytes(start + header + body)
    records = open_points(tmp_path / "a.ply").read(0, 1)
    assert (records.dtype.names[3], records.tolist()) == (name, [(10, 13, 32, 200)])


@given(st.text("aÜü桌子🪑𠀀", min_size=1))
def test_any_name_is_stored_in_plain_letters_and_comes_back(name):
    assert re.fullmatch(r"\w+", storable_name(name), re.ASCII)
    assert readable_name(storable_name(name)) == name
