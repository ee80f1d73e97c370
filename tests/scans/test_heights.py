"""The height above a local floor or ground."""

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import coo_array, csgraph

from jsenet import ops
from jsenet.datasets.demo import generate_room
from jsenet.geometry.normals import components
from jsenet.scans.height import local, rasters
from jsenet.scans.scan import Cloud
from jsenet.tiles.prepare import TileSettings, prepare
from tests.scans.scenery import GROUND, ROOF, landscape
from tests.support import batches, scan_of, seeds

RNG = np.random.default_rng(0)
ROOM = generate_room(0, density=600).points
WIDTH, _, HEIGHT = np.ptp(ROOM, axis=0)


def heights_of(points, base, grid_size):
    grid = ops.grid_subsample(points.astype("f4"), [len(points)], grid_size)
    return local.room_heights(grid.points, grid_size, local.BASES[base]).numpy()[grid.voxels]


def noise_under(points):
    return points[::50] - RNG.uniform(0, 30, (len(points[::50]), 1)) * (0, 0, 1)


@pytest.mark.parametrize(
    "others",
    [
        pytest.param(ROOM[:0], id="alone"),
        pytest.param(ROOM + np.array([WIDTH + 0.2, 0, -1.2]), id="a lower room"),
        pytest.param(ROOM + np.array([WIDTH + 0.2, 0, 0.5]), id="a higher room"),
        pytest.param(ROOM[::4] * (1, 1, -1), id="a glossy floor"),
        pytest.param(noise_under(ROOM), id="noise"),
        *(
            pytest.param(np.r_[ROOM + (0, 0, rise), ROOM - (0, 0, rise)], id=f"storeys {rise:.1f}")  # noqa: RUF005
            for rise in (HEIGHT + 0.2, HEIGHT + 1.1)
        ),
    ],
)
def test_a_room_keeps_its_heights_whatever_is_around_it(others):
    found = heights_of(np.r_[ROOM, others], "floor", 0.04)[: len(ROOM)]
    assert np.mean(np.abs(found - ROOM[:, 2]) < 0.06) > 0.97


def test_a_reflection_lies_under_the_floor_and_a_storey_like_it_does_not():
    mirrored = ROOM[::4] * (1, 1, -1)
    found = heights_of(np.r_[ROOM, mirrored], "floor", 0.04)[len(ROOM) :]
    assert np.mean(np.abs(found - mirrored[:, 2]) < 0.06) > 0.97
    found = heights_of(np.r_[ROOM, ROOM[::2] - (0, 0, HEIGHT + 0.3)], "floor", 0.04)[len(ROOM) :]
    assert np.mean(np.abs(found - ROOM[::2, 2]) < 0.06) > 0.97


def test_the_floor_follows_a_ramp():
    found = heights_of(ROOM + ROOM[:, :1] * (0, 0, 0.12), "floor", 0.04)
    assert np.percentile(np.abs(found - ROOM[:, 2]), 97) < 0.12


@pytest.mark.parametrize(("base", "grid_size", "side"), [("floor", 0.1, 30), ("ground", 0.4, 160)])
def test_a_wide_flat_roof_is_no_ground(base, grid_size, side):
    hall = (side / 6, side / 6, side * 2 / 3, side * 2 / 3, 5)
    points, _, labels = landscape(side=side, density=grid_size**-2, houses=[hall])
    assert np.percentile(heights_of(points, base, grid_size)[labels == ROOF], 1) > 4.5


@pytest.mark.parametrize(
    "terrain",
    [
        pytest.param(lambda x, y: 0.3 * x, id="a slope"),
        pytest.param(lambda x, y: 0.5 * x - 0.6 * y, id="a mountainside"),
        pytest.param(lambda x, y: 4 * np.sin(x / 15) * np.cos(y / 20), id="hills"),
        pytest.param(lambda x, y: -40.0 * (x < 36), id="a cliff"),
        pytest.param(lambda x, y: -1.5 * np.exp(-(((x - 33) / 3) ** 2)), id="a ditch"),
    ],
)
def test_the_ground_follows_the_terrain_and_not_the_noise_under_it(terrain):
    points, heights, labels = landscape(terrain)
    errors = heights_of(np.r_[points, noise_under(points)], "ground", 0.4)[: len(points)] - heights
    assert np.percentile(np.abs(errors[labels == GROUND]), 95) < 0.4
    assert np.percentile(np.abs(errors[labels == ROOF]), 95) < 1


@pytest.mark.parametrize(("base", "grid_size"), [("floor", 0.08), ("ground", 0.4)])
def test_a_scene_in_blocks_has_the_heights_of_one_piece(base, grid_size, tmp_path, monkeypatch):
    points = (
        np.concatenate([ROOM[::2] + np.array([7 * k, 0, 0.6 * k]) for k in range(3)])
        if base == "floor"
        else landscape(lambda x, y: 0.2 * y)[0]
    )
    small = local.BASES[base]._replace(block=120 * grid_size, margin=60 * grid_size)
    monkeypatch.setitem(local.BASES, base, small)
    tiling = TileSettings(grid_size, grid_size, 1, height=base)
    (scene,) = prepare([scan_of(Cloud(points, None, None))], tiling, tmp_path)
    grid = scene.grid.read(["points", "heights"])
    whole = local.room_heights(tf.constant(grid["points"]), grid_size, small)
    assert np.percentile(np.abs(grid["heights"] - whole), 99) < grid_size / 2


@settings(max_examples=10)
@given(batches(count=1), st.sampled_from(["floor", "ground"]), st.sampled_from([1, 30]))
def test_any_few_points_have_finite_heights(batch, base, scale):
    points = np.r_[batch[0] * scale, [[0, 0, 0]]]
    assert np.isfinite(heights_of(points, base, 0.1)).all()


@given(seeds, st.integers(1, 200))
def test_components_are_scipys(seed, count):
    rng = np.random.default_rng(seed)
    rows = np.arange(count)[:, None].repeat(2, axis=1)
    links = np.where(rng.random(rows.shape) < 0.5, rng.integers(count, size=rows.shape), rows)
    graph = coo_array((np.ones(rows.size), (rows.ravel(), links.ravel())), (count, count))
    _, numbers = csgraph.connected_components(graph, directed=False)
    firsts = np.unique(numbers, return_index=True)[1]
    assert_array_equal(components(tf.constant(links, tf.int32)), firsts[numbers])


@given(seeds, st.integers(2, 20), st.integers(2, 20))
def test_integrating_a_rasters_differences_gives_it_back(seed, rows, columns):
    raster = np.random.default_rng(seed).normal(size=(rows, columns)).astype("f4")
    found = rasters.integrate(*(tf.constant(np.diff(raster, axis=axis)) for axis in (0, 1)))
    assert_allclose(found, raster - raster.mean(), atol=1e-4)
