import json
import shutil

import numpy as np
import plyfile
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from PIL import Image

from jsenet import InputError
from jsenet.io import open_points, write_points
from jsenet.io.textures import find_beside
from tests.io.support import convert
from tests.io.test_mesh import CORNERS, TEXTURE, UV, samples, write_obj, write_quad

LYING = CORNERS[:, [0, 2, 1]] * (1, 1, -1)  # with y up


def obj_naming(folder, name):
    path = write_obj(folder)
    (folder / "a.mtl").write_text((folder / "a.mtl").read_text().replace("a.png", name))
    return path


def ply_naming(folder, name):
    path = write_quad(folder)
    path.write_bytes(path.read_bytes().replace(b"a.png", name.encode()))
    return path


def write_gltf(folder, parts, image=None, buffer="my%20mesh.bin"):
    """Each part has the attributes of a square. One with texture coordinates shows the `image`."""
    scene = {"asset": {"version": "2.0"}, "bufferViews": [], "accessors": []}
    content, primitives = b"", []

    def add(values):
        nonlocal content
        view = {"buffer": 0, "byteOffset": len(content), "byteLength": values.nbytes}
        kind = {"float32": 5126, "uint32": 5125, "uint16": 5123, "uint8": 5121}[values.dtype.name]
        shape = f"VEC{values.shape[1]}" if values.ndim == 2 else "SCALAR"
        number = len(scene["accessors"])
        scene["bufferViews"].append(view)
        scene["accessors"].append(
            {"bufferView": number, "componentType": kind, "count": len(values), "type": shape}
        )
        content += values.tobytes()
        return number

    for attributes, more in parts:
        numbers = {name: add(values) for name, values in attributes.items()}
        primitives.append(
            {"attributes": numbers, "indices": add(np.uint32([0, 1, 2, 0, 2, 3])), **more}
        )
    scene |= {
        "buffers": [{"uri": buffer, "byteLength": len(content)}],
        "meshes": [{"primitives": primitives}],
        "nodes": [{"mesh": 0}],
        "scenes": [{"nodes": [0]}],
        "materials": [{"pbrMetallicRoughness": {"baseColorFactor": [1, 0, 0, 1]}}],
    }
    if image:
        scene["materials"].append({"pbrMetallicRoughness": {"baseColorTexture": {"index": 0}}})
        scene |= {"images": [{"uri": image}], "textures": [{"source": 0}]}
    (folder / "my mesh.bin").write_bytes(content)
    (folder / "a.gltf").write_text(json.dumps(scene))
    return folder / "a.gltf"


SQUARE = {"POSITION": np.float32(LYING)}
TEXTURED = SQUARE | {"TEXCOORD_0": np.float32(UV * (1, -1) + (0, 1))}, {"material": 1}
BESIDE = {"POSITION": np.float32(LYING + np.array([3, 0, 0]))}


def gltf_naming(folder, name):
    return write_gltf(folder, [TEXTURED], name.replace(" ", "%20"))


@pytest.fixture(params=[obj_naming, ply_naming, gltf_naming])
def naming(request):
    return request.param


def assert_textured(points, colors):
    assert_array_equal(colors[:, :2], 255 * np.c_[points[:, 0] < 1, points[:, 1] > 1])


@pytest.mark.parametrize(
    ("name", "place"),
    [
        ("my map.png", "my map.png"),
        (r"C:\scan\t.png", "t.png"),
        (r"C:\scan\Maps\T.PNG", "maps/t.png"),
        (r"maps\façade.png", "maps/façade.png"),
        ("/home/me/t.png", "t.png"),
    ],
)
def test_a_texture_is_found_as_programs_name_it(tmp_path, naming, name, place):
    (tmp_path / "maps").mkdir()
    Image.fromarray(TEXTURE).save(tmp_path / place)
    assert_textured(*samples(naming(tmp_path, name)))


def test_a_texture_of_16384_pixels_a_side_is_read(tmp_path, naming):
    image = Image.new("1", (16_384, 16_384))
    image.paste(1, (0, 0, 8192, 16_384))
    image.save(tmp_path / "t.png")
    limit = Image.MAX_IMAGE_PIXELS
    points, colors = samples(naming(tmp_path, "t.png"))
    assert_array_equal(colors[:, 0], 255 * (points[:, 0] < 1))
    assert limit == Image.MAX_IMAGE_PIXELS


@pytest.mark.parametrize("name", ["../t.png", r"..\t.png", "{}/t.png", "link.png", "bad.png"])
def test_a_texture_outside_or_damaged_is_named_and_not_used(tmp_path, caplog, naming, name):
    (folder := tmp_path / "mesh").mkdir()
    Image.fromarray(TEXTURE).save(tmp_path / "t.png")
    (folder / "link.png").symlink_to(tmp_path / "t.png")
    (folder / "bad.png").write_bytes((tmp_path / "t.png").read_bytes()[:45])
    assert samples(naming(folder, name.format(tmp_path)))[1] is None
    assert f"its texture '{name.format(tmp_path)}' is" in caplog.text


@given(st.lists(st.sampled_from(["..", ".", "/", "\\", "t.png", "out", "mesh", "\0", "C:"])))
def test_no_name_leads_out_of_the_folder(tmp_path, steps):
    if not (folder := tmp_path / "mesh").exists():
        folder.mkdir()
        (tmp_path / "t.png").touch()
        (folder / "out").symlink_to(tmp_path)
    assert find_beside(folder / "a.obj", "/".join(steps) + "/t.png") is None


def test_materials_and_buffers_outside_are_named_and_not_read(tmp_path, caplog):
    (folder := tmp_path / "mesh").mkdir()
    Image.fromarray(TEXTURE).save(folder / "a.png")
    (folder / "a.obj").write_text(write_obj(tmp_path).read_text().replace("a.mtl", "../a.mtl"))
    assert samples(folder / "a.obj")[1] is None
    assert "'../a.mtl', are not in the mesh's folder" in caplog.text
    shutil.move(write_gltf(tmp_path, [(SQUARE, {})], buffer="../my%20mesh.bin"), folder)
    with pytest.raises(InputError, match=r"'\.\./my mesh\.bin', is not in the mesh's folder"):
        open_points(folder / "a.gltf")


def test_an_obj_may_have_several_libraries_elsewhere_and_options(tmp_path):
    (tmp_path / "maps").mkdir()
    Image.fromarray(TEXTURE).save(tmp_path / "maps" / "a b.png")
    path = write_obj(tmp_path)
    (tmp_path / "maps" / "1.mtl").write_text("newmtl one\n  map_Kd -s 1 1 1 -clamp on a b.png\n")
    (tmp_path / "2.mtl").write_text("newmtl two\nmap_kd maps/a b.png\n")
    path.write_text(path.read_text().replace("a.mtl", r"D:\scan\maps\1.mtl 2.mtl"))
    assert_textured(*samples(path))


def obj_with_a_bare_part(folder):
    path = write_obj(folder)
    (folder / "a.mtl").write_text((folder / "a.mtl").read_text() + "newmtl red\nKd 1 0 0\n")
    path.write_text(path.read_text() + "\nv 3 0 0\nv 5 0 0\nv 5 2 0\nusemtl red\nf 6 7 8\n")
    return path


def gltf_with_a_bare_part(folder):
    return write_gltf(folder, [TEXTURED, (BESIDE, {"material": 0})], "a.png")


def ply_with_a_bare_part(folder):
    corners = np.r_[CORNERS, CORNERS + np.array([3, 0, 0])]
    kind = [("vertex_indices", "i4", 4), ("texcoord", "f4", 8), ("texnumber", "i4")]
    faces = np.array([(range(4), UV.ravel(), 0), (range(4, 8), UV.ravel(), 1)], kind)
    elements = [
        plyfile.PlyElement.describe(np.rec.fromarrays(corners.T, names=[*"xyz"]), "vertex"),
        plyfile.PlyElement.describe(faces, "face", val_types={"texcoord": "f4"}),
    ]
    comments = ["TextureFile a.png", "TextureFile absent.png"]
    plyfile.PlyData(elements, comments=comments).write(folder / "a.ply")
    return folder / "a.ply"


@pytest.mark.parametrize(
    "write", [obj_with_a_bare_part, gltf_with_a_bare_part, ply_with_a_bare_part]
)
def test_a_part_without_a_texture_has_no_colour(tmp_path, write):
    Image.fromarray(TEXTURE).save(tmp_path / "a.png")
    points, colors = samples(write(tmp_path))
    is_bare = points[:, 0] >= 3
    assert_textured(points[~is_bare], colors[~is_bare])
    assert np.unique(colors[is_bare]).tolist() == [0]


@pytest.mark.parametrize("more", [{}, {"material": 0}, {"mode": 0}])  # Mode 0 is a cloud.
@pytest.mark.parametrize(("dtype", "white"), [("f4", 1), ("u2", 65535)])
def test_vertex_colours_of_gltf_are_linear_and_count_for_their_part(tmp_path, more, dtype, white):
    linear = np.repeat([[0.0006], [0.2159], [0.5029], [1]], 3, axis=1)
    parts = [(SQUARE | {"COLOR_0": (linear * white).astype(dtype)}, more), (BESIDE, more)]
    file = open_points(write_gltf(tmp_path, parts))
    assert file.colors(file.read(0, 8))[:, 1].tolist() == [2, 128, 188, 255, 0, 0, 0, 0]


def test_only_some_vertices_of_an_obj_may_have_colour(tmp_path):
    (tmp_path / "a.obj").write_text("v 0 0 0 1 0.2 0\nv 1 0 0\nv 0 1 0 0 1 0\nf 1 2 3")
    file = open_points(tmp_path / "a.obj")
    assert file.colors(file.read(0, 3)).tolist() == [[255, 51, 0], [0, 0, 0], [0, 255, 0]]


def test_a_texture_that_stays_behind_is_named(tmp_path, caplog, naming):
    Image.fromarray(TEXTURE).save(tmp_path / "a.png")
    file = open_points(naming(tmp_path, "a.png"))
    write_points(tmp_path / "elsewhere" / "b.ply", file.count, file.chunks(), file)
    assert "PLY cannot hold its texture" in caplog.text


def test_a_copy_of_a_ply_still_names_its_texture(tmp_path):
    Image.fromarray(TEXTURE).save(tmp_path / "façade.png")
    assert_textured(*samples(convert(ply_naming(tmp_path, "façade.png"), ".ply")))
