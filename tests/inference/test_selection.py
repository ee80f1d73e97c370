"""`--only`, `--without` and `--per_class`."""

import json

import laspy
import numpy as np
import pytest
import trimesh
from numpy.testing import assert_array_equal

import jsenet
from jsenet import InputError
from jsenet.datasets.demo import generate_room
from jsenet.inference.class_names import class_slugs, find_class
from jsenet.io import open_points
from jsenet.scans.classes import Classes
from tests.support import read_ply, rgb, write_ply, xyz

ROOM = generate_room(7, density=150)
POINTS = np.r_[[[np.nan] * 3], ROOM.points[1:]]
CEILING, FLOOR, WALL = 0, 1, 2


@pytest.fixture(scope="module")
def scan(tmp_path_factory):
    path = tmp_path_factory.mktemp("scan") / "room.ply"
    return write_ply(
        path, **xyz(POINTS), **rgb(ROOM.colors), row=np.arange(len(POINTS), dtype="i4")
    )


@pytest.fixture(scope="module")
def labels(indoor, scan):
    return indoor.predict(scan).labels


@pytest.mark.parametrize("only", ["wall,floor", " Wall, FLOOR,", ["wall", "floor"], [2, 1]])
def test_only_writes_just_those_points(indoor, scan, labels, tmp_path, only):
    assert jsenet.label(indoor, scan, tmp_path / "a.ply", only=only) == [tmp_path / "a.ply"]
    wanted = np.isin(labels, [WALL, FLOOR])
    assert 0 < wanted.mean() < 1
    assert_array_equal(read_ply(tmp_path / "a.ply")["row"], np.flatnonzero(wanted))


def test_without_keeps_all_else_even_points_with_no_label(cli, scan, labels, tmp_path):
    options = ["--run_dir", "indoor", "--without", "ceiling"]
    cli("predict", scan, "--output", tmp_path / "a.laz", *options)
    assert labels[0] == -1
    assert_array_equal(laspy.read(tmp_path / "a.laz").row, np.flatnonzero(labels != CEILING))


def test_they_choose_among_files_for_each_class_and_among_lines(indoor, scan, tmp_path):
    written = jsenet.label(indoor, scan, tmp_path / "a.ply", only="wall,floor", per_class=True)
    assert [read_ply(path)["label"][0] for path in written] == [FLOOR, WALL]
    assert [path.name for path in written] == ["a_floor.ply", "a_wall.ply"]
    jsenet.label(indoor, scan, tmp_path / "a.geojson", only="floor")
    features = json.loads((tmp_path / "a.geojson").read_text())["features"]
    assert {feature["properties"]["class"] for feature in features} == {"floor"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"only": "wal"}, "unknown class 'wal'; did you mean 'wall'"),
        ({"without": "cluter"}, "did you mean 'clutter'"),
        ({"only": ""}, "--only needs the names of classes"),
        ({"only": "wall", "without": "wall"}, "leaves no class"),
    ],
)
def test_a_wrong_choice_is_named(indoor, scan, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        jsenet.label(indoor, scan, tmp_path / "a.ply", **options)


@pytest.mark.parametrize("suffix", [".obj", ".ply"])
def test_a_mesh_keeps_the_faces_between_its_chosen_vertices(indoor, tmp_path, suffix):
    room = trimesh.creation.box(bounds=[(0, 0, 0), (4, 3, 2.5)]).subdivide().subdivide()
    room.export(mesh := tmp_path / f"room{suffix}")
    corner_labels = indoor.predict(mesh, up="z").labels[room.faces]
    (walls,) = jsenet.label(indoor, mesh, tmp_path / "walls.ply", only="wall", up="z")
    jsenet.label(indoor, mesh, tmp_path / "each.ply", per_class=True, up="z")
    for path, label in (walls, WALL), (tmp_path / "each_floor.ply", FLOOR):
        file, wanted = open_points(path), room.triangles[(corner_labels == label).all(axis=1)]
        assert 0 < len(wanted) < len(room.faces)
        assert_array_equal(file.positions(file.read(0, file.count))[file.triangles()], wanted)


def test_names_in_any_script_survive_in_the_names_of_files_and_fields():
    classes = Classes.numbered(["桌子", "Стул", "Tu\u0308r", "कुर्सी", "../fire door"])
    assert class_slugs(classes) == ["桌子", "стул", "tür", "कुर्सी", "fire_door"]
    assert [find_class(word, classes) for word in ("СТУЛ", "tür", "fire_door")] == [1, 2, 4]
