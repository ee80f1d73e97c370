import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from jsenet.datasets import open_dataset
from jsenet.settings.config import Config
from jsenet.simulation import fittings
from jsenet.simulation.building import Building, Space, generate_building
from jsenet.simulation.materials import CLASS_NAMES
from jsenet.simulation.room import Place, Room
from jsenet.simulation.scanner import scan, simulate
from jsenet.simulation.scenery import Scenery


@pytest.fixture
def room():
    return Room(Scenery(np.random.default_rng(0)), np.array([4.0, 3.0, 2.6]), 0.15, is_home=False)


def test_a_few_buildings_hold_every_class_and_stand_on_their_floors():
    labels = set()
    for seed in range(8):
        s = generate_building(np.random.default_rng(seed)).scenery
        labels |= {material.label for material in s.materials}
        for solid, material in zip(s.solids, s.materials, strict=True):
            assert np.isfinite(solid).all()
            if CLASS_NAMES[material.label] in ("table", "chair", "sofa"):
                assert -0.01 < solid[..., 2].min() < solid[..., 2].max() < 1.4
    assert labels == set(range(len(CLASS_NAMES)))


def test_a_place_is_taken_once_from_whichever_wall(room):
    assert room.take(Place(0, (3, 3.9), (0, 1), (0, 1)))
    assert not room.take(Place(1, (0.5, 1.5), (0, 0.5), (0, 1)))  # the same corner
    assert room.take(Place(1, (0.5, 1.5), (0, 0.5), (1.2, 2)))  # above it
    assert not room.take(Place(1, (2.5, 3.5), (0, 0.5), (0, 1)))  # beyond the room


def test_a_scanner_sees_what_faces_it_and_nothing_behind_that(room):
    s = room.s
    room.close()
    fittings.board(s, (1, 3), (1, 2))
    space = Space(np.array([[-1, -1, -1], [5, 4, 4]]), np.array([[2, 1.5, 1.5]]))
    points, _, labels = scan(Building(s, [space], False), [space], by_hand=False)

    assert_allclose([points.min(axis=0), points.max(axis=0)], [[0, 0, 0], room.size], atol=0.05)
    before_board = (np.abs(points - (2, 0, 1.5)) < (0.9, 0.2, 0.4)).all(axis=1)
    assert set(labels[before_board]) == {CLASS_NAMES.index("board")}


def test_the_dataset_is_a_function_of_its_seeds(tmp_path):
    data = open_dataset("simulated", cache_dir=tmp_path)
    cloud = data.scans("train", Config())[2].parts[0]()
    for ours, again in zip(cloud, simulate(2), strict=False):
        assert_array_equal(ours, again)
    assert abs(np.median(cloud.points[cloud.labels == data.classes.names.index("floor"), 2])) < 0.1
