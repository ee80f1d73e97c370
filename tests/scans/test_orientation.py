"""Which way is up, and whether a scan is in metres."""

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation

from jsenet import InputError
from jsenet.datasets import open_dataset
from jsenet.datasets.demo import generate_room
from jsenet.io import open_points
from jsenet.scans.examining import examine
from jsenet.scans.file import FileSource
from jsenet.scans.orientation import up
from jsenet.scans.orientation.rooms import AXIS_ROTATIONS, Directions
from jsenet.settings.config import Config
from tests.io.support import write_las
from tests.scans.scenery import landscape
from tests.support import SHARED, batches, needs_shared, write_ply, xyz

ROOM = generate_room(3, density=400).points
TILT = Rotation.from_euler("xz", [25, 70], degrees=True).as_matrix()


@pytest.fixture
def rotation_of(tmp_path):
    def find(points, is_landscape=False, **options):
        source = FileSource(open_points(write_ply(tmp_path / "a.ply", **xyz(points))), **options)
        return up.best(examine(source, is_landscape).directions).numpy()

    return find


@pytest.mark.parametrize("number", [0, 2, 4, 5])
def test_a_room_with_any_axis_up_is_turned_back_exactly(rotation_of, number):
    rotation = AXIS_ROTATIONS[number]
    assert_array_equal(rotation_of(ROOM @ rotation.T), rotation)


@pytest.mark.parametrize("rotation", [TILT, TILT @ AXIS_ROTATIONS[2]])
def test_a_tilted_room_is_levelled(rotation_of, rotation):
    found = rotation_of(ROOM @ rotation.T)
    assert_allclose(found[:, 2], rotation[:, 2], atol=0.01)
    assert np.linalg.det(found) == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("rotation", AXIS_ROTATIONS[[1, 3]])
def test_a_bare_room_on_its_head_is_a_close_call(rotation):
    close = up.candidates(tf.constant((ROOM - 2) @ rotation.T, tf.float32), False)
    assert (close.rotations == rotation).numpy().all(axis=(1, 2)).any()


def test_what_is_stated_or_on_a_map_is_never_turned(rotation_of, tmp_path):
    tilted = ROOM @ TILT.T
    assert_array_equal(rotation_of(tilted, up="z"), np.eye(3))
    assert_array_equal(rotation_of(tilted + np.array([6e5, 5e6, 0])), np.eye(3))
    path = write_las(tmp_path / "a.las", tilted)
    path.with_suffix(".prj").write_text("EPSG:2154")
    assert examine(FileSource(open_points(path)), False).sample is None


@pytest.mark.parametrize("is_landscape", [False, True])
def test_a_hillside_is_not_levelled(rotation_of, is_landscape):
    hill = landscape(lambda x, y: 0.3 * x, side=25, density=150, houses=[])[0]
    assert_array_equal(rotation_of(hill, is_landscape), np.eye(3))


def test_a_ramp_between_upright_walls_and_a_lone_wall_stay_as_they_are(rotation_of):
    assert_array_equal(rotation_of(ROOM + ROOM[:, :1] * (0, 0, 0.15)), np.eye(3))
    assert_array_equal(rotation_of(ROOM[ROOM[:, 1] < 0.4]), np.eye(3))


@pytest.mark.parametrize("number", [0, 1, 2, 5])
def test_a_landscape_with_another_axis_up_is_turned_back(rotation_of, number):
    points, rotation = landscape(lambda x, y: 0.2 * y)[0], AXIS_ROTATIONS[number]
    assert_array_equal(rotation_of(points @ rotation.T, is_landscape=True), rotation)


@pytest.mark.parametrize(("unit", "metres"), [("ft", 0.3048), ("cm", 0.01), ("mm", 0.001)])
def test_a_room_in_another_unit_is_stopped_until_that_is_given(rotation_of, unit, metres):
    points = ROOM @ AXIS_ROTATIONS[2].T / metres
    with pytest.raises(InputError, match=f"a.ply: it looks like rooms in {unit}.* --units"):
        rotation_of(points)
    assert_array_equal(rotation_of(points, units=unit), AXIS_ROTATIONS[2])


def test_a_landscape_in_feet_is_stopped_and_storeys_in_metres_are_not(rotation_of):
    with pytest.raises(InputError, match="too sparse or too tall for metres"):
        rotation_of(landscape()[0] / 0.3048, is_landscape=True)
    storeys = np.concatenate([ROOM + np.array([0, 0, 3.4 * k]) for k in range(3)])
    assert_array_equal(rotation_of(storeys), np.eye(3))


def test_a_scorer_settles_a_close_call_and_is_not_asked_otherwise():
    close = Directions(tf.constant(AXIS_ROTATIONS[:2]), tf.constant([1.0, 0.0]))
    rescored = up.rescored(close, lambda rotation: -rotation[2, 2])
    assert_array_equal(up.best(rescored), AXIS_ROTATIONS[1])
    assert up.rescored(Directions(*(values[:1] for values in close)), pytest.fail).scores == 1


@settings(max_examples=8)
@given(batches(count=1))
def test_any_few_points_stay_as_they_are(batch):
    for is_landscape in False, True:
        points = tf.constant(np.r_[batch[0], [[0, 0, 0]]], tf.float32)
        assert_array_equal(up.best(up.candidates(points, is_landscape)), np.eye(3))


def test_a_folder_is_read_upright_and_says_so(tmp_path):
    for name, rotation in ("level", np.eye(3)), ("phone", AXIS_ROTATIONS[2]), ("tilted", TILT):
        points = ROOM @ rotation.T
        write_ply(tmp_path / "train" / f"{name}.ply", **xyz(points), label=np.ones(len(ROOM), "u1"))
    data = open_dataset(tmp_path, cache_dir=tmp_path)
    for scan in data.scans("train", Config()):
        assert_allclose(scan.parts[0]().points[:, 2], ROOM[:, 2], atol=0.03)
    note = "Turned upright in train: phone.ply has y up; tilted.ply has z up, tilted by 25 degrees."
    assert data.reading_notes("train") == [note]

    (tmp_path / "dataset.toml").write_text('up = "Z"')
    assert not open_dataset(tmp_path, cache_dir=tmp_path).reading_notes("train")
    write_ply(tmp_path / "train" / "feet.ply", **xyz(ROOM / 0.3048), label=np.ones(len(ROOM), "u1"))
    with pytest.raises(
        InputError, match=r"feet\.ply: it looks like rooms in ft.* in dataset\.toml"
    ):
        open_dataset(tmp_path, cache_dir=tmp_path)


@needs_shared
def test_real_level_rooms_stay_and_are_found_with_y_up(rotation_of):
    for path in sorted(SHARED.glob("rooms/val/*.ply"))[:3]:
        file = open_points(path)
        points = file.positions(file.read(0, file.count))
        for rotation in AXIS_ROTATIONS[[0, 2]]:
            assert_array_equal(rotation_of(points @ rotation.T), rotation)
