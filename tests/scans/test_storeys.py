import numpy as np
import pytest
from numpy.testing import assert_allclose

from jsenet import ops
from jsenet.datasets.demo import generate_room
from jsenet.scans.height.storeys import find_floors, heights


def on_grid(*clouds):
    points = np.concatenate(clouds).astype(np.float32)
    return ops.grid_subsample(points, [len(points)], 0.04).points.numpy()


@pytest.mark.parametrize("slab", [0.12, 0.3, 0.5, 1.2])
def test_each_storey_has_heights_from_its_own_floor(slab):
    rooms, levels = [generate_room(seed).points for seed in range(3)], [-7.3]
    for room in rooms:
        levels.append(levels[-1] + room[:, 2].max() + slab)
    storeys = [room + np.array([0, 0, z]) for room, z in zip(rooms, levels[:3], strict=True)]

    floors = find_floors(on_grid(*storeys)[:, 2], 0.04)

    assert_allclose(floors, levels[:3], atol=0.02)
    for room, storey in zip(rooms, storeys, strict=True):
        assert_allclose(heights(storey, floors), room[:, 2], atol=0.02)


def test_a_tall_hall_beside_offices_is_one_storey():
    offices = [generate_room(seed).points + np.array([7 * seed, 0, 0]) for seed in range(6)]
    hall = generate_room(9).points * (1, 1, 2.2) - (8, 0, 0)
    assert_allclose(find_floors(on_grid(hall, *offices)[:, 2], 0.04), [0], atol=0.02)


def test_reflections_under_the_floor_do_not_lower_it():
    room = generate_room(0).points
    ghosts = np.random.default_rng(0).uniform((0, 0, -2), (4, 4, 0), (3000, 3))
    assert_allclose(find_floors(on_grid(room, ghosts)[:, 2], 0.04), [0], atol=0.02)


@pytest.mark.parametrize("z", [[5.0], [5.0, 5.0], np.linspace(5, 6, 1000)])
def test_without_a_level_surface_the_lowest_points_are_the_floor(z):
    assert_allclose(find_floors(np.array(z), 0.04), [5], atol=0.02)
