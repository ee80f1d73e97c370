import numpy as np
import plyfile
import pytest
import trimesh
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from jsenet import InputError
from jsenet.io import open_points
from jsenet.scans.file import FileSource
from tests.io.support import convert

# A square of 2 m. Its texture is red where x < 1 and green where y > 1.
CORNERS = np.array([[0, 0, 0], [2, 0, 0], [2, 2, 0], [0, 2, 0]], float)
TEXTURE = np.array([[[255, 255, 9], [0, 255, 9]], [[255, 0, 9], [0, 0, 9]]], "u1")
UV = CORNERS[:, :2] / 2


def write_obj(folder):
    """With a vertex that no face uses, and texture coordinates in another order."""
    (folder / "a.mtl").write_text("newmtl one\nmap_Kd a.png\nnewmtl two\nmap_Kd a.png\n")
    lines = ["mtllib a.mtl", *(f"v {x} {y} {z}" for x, y, z in CORNERS), "v 0 0 0"]
    lines += (f"vt {u} {v}" for u, v in UV[::-1])
    lines += "usemtl one", "f 1/4 2/3 3/2", "usemtl two", "f 1/4 3/2 4/1"
    (folder / "a.obj").write_text("\r\n".join(lines))
    return folder / "a.obj"


def write_glb(folder):
    """With y up, as the standard has it, and placed by its node."""
    visual = trimesh.visual.TextureVisuals(UV, image=Image.fromarray(TEXTURE))
    lying = (CORNERS[:, [0, 2, 1]] * (1, 1, -1) - 5) / 2
    mesh, scene = trimesh.Trimesh(lying, [[0, 1, 2], [0, 2, 3]], visual=visual), trimesh.Scene()
    scene.add_geometry(mesh, transform=np.c_[2 * np.eye(4, 3), [5, 5, 5, 1]])
    scene.export(folder / "a.glb")
    return folder / "a.glb"


def write_quad(folder):
    vertices = np.rec.fromarrays(CORNERS.T, names=[*"xyz"])
    face = np.array([(range(4), UV.ravel())], [("vertex_indices", "i4", 4), ("texcoord", "f4", 8)])
    elements = [
        plyfile.PlyElement.describe(vertices, "vertex"),
        plyfile.PlyElement.describe(face, "face", val_types={"texcoord": "f4"}),
    ]
    plyfile.PlyData(elements, comments=["TextureFile a.png"]).write(folder / "a.ply")
    return folder / "a.ply"


@pytest.fixture(params=[write_obj, write_glb, write_quad])
def path(request, tmp_path):
    Image.fromarray(TEXTURE).save(tmp_path / "a.png")
    return request.param(tmp_path)


def samples(path):
    vertices, *parts = (part() for part in FileSource(open_points(path)).scan(0.1).parts)
    assert_allclose(vertices.points[:4], CORNERS, atol=1e-6)
    points = np.concatenate([part.points for part in parts])
    return points, None if vertices.colors is None else np.concatenate([p.colors for p in parts])


def test_faces_are_sampled_evenly_in_the_colours_of_their_texture(path):
    points, colors = samples(path)
    counts = np.histogram2d(*points[:, :2].T, 4, [(0, 2)] * 2)[0]
    assert_allclose(counts, 200, rtol=0.25)
    assert_array_equal(colors[:, :2], 255 * np.c_[points[:, 0] < 1, points[:, 1] > 1])


def test_a_ply_of_it_has_its_vertices_faces_and_up_axis(path):
    source, copy = open_points(path), open_points(convert(path, ".ply"))
    assert_array_equal(copy.triangles(), source.triangles())
    assert copy.count == source.count == 4 + (path.suffix == ".obj")
    assert_array_equal(np.unique(source.triangles()), range(4))
    assert samples(copy.path)[1] is not None


@pytest.mark.parametrize("write", [write_obj, write_quad])
def test_without_its_texture_it_has_no_colour(tmp_path, write):
    assert samples(write(tmp_path))[1] is None


def test_the_colours_of_vertices_are_blended(tmp_path):
    lines = [f"v {x} {y} {z} {x / 2} {y / 2} 1" for x, y, z in CORNERS]
    (tmp_path / "a.obj").write_text("\n".join([*lines, "f -4 -3 -2 -1"]))
    points, colors = samples(tmp_path / "a.obj")
    assert_allclose(colors[:, :2], 255 / 2 * points[:, :2], atol=0.51)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.obj", "hello", "no vertices"),
        ("a.obj", "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 9", "a.obj: "),
        ("a.obj", "v 0 0 0\nv 9e3 0 0\nv 0 9e3 0\nf 1 2 3", "--units"),
        ("a.glb", "glTF", "a.glb: damaged"),
    ],
)
def test_what_is_wrong_is_named(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        FileSource(open_points(tmp_path / name)).scan(0.04)
