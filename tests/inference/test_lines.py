import json

import ezdxf
import numpy as np
import pyogrio.raw
import pytest
from hypothesis import given
from numpy.testing import assert_allclose
from pyproj import CRS
from scipy.spatial.transform import Rotation

import jsenet
from jsenet.datasets.demo import generate_room
from jsenet.io import Metadata
from jsenet.io.lines import Line, read_lines, write_lines
from jsenet.lines.skeleton import skeleton
from jsenet.lines.straightening import straightened
from jsenet.lines.tracing import trace
from jsenet.metrics.lines import LineCounts, LineMatch
from jsenet.scans.scan import Cloud
from tests.support import rgb, scene_of, seeds, write_ply, xyz

CEILING, FLOOR, WALL, WINDOW, DOOR = range(5)
SIZE = np.array([9.3, 4.1, 2.7])  # It is longer than a block.
TURN = Rotation.from_euler("z", 25, degrees=True).as_matrix()


def true_lines(tmp_path, cloud, by_edges=False, is_plan=False, grid_size=0.04):
    scene = scene_of(tmp_path, cloud, grid_size=grid_size)
    grid = scene.grid.read(["labels", "edge_classes"])
    results = {
        "class_probabilities": np.eye(10)[grid["labels"]],
        "edge_scores": np.unpackbits(grid["edge_classes"], axis=1, count=10),
    }
    thresholds = [0.5] * 10 if by_edges else None
    return trace(scene, lambda rows: {n: v[rows] for n, v in results.items()}, thresholds, is_plan)


def plain_room():
    rng, faces = np.random.default_rng(0), []
    for axis, end in np.ndindex(3, 2):
        faces.append(rng.uniform(0, SIZE, (int(2500 * SIZE.prod() / SIZE[axis]), 3)))
        faces[-1][:, axis] = end * SIZE[axis]
    x, y, z = (points := np.concatenate(faces)).T
    is_door = (y == 0) & (abs(x - 2) < 0.45) & (z < 2.05)
    is_window = (x == 0) & (abs(y - 2) < 0.8) & (abs(z - 1.5) < 0.55)
    labels = np.select(
        [z == SIZE[2], z == 0, is_door, is_window], [CEILING, FLOOR, DOOR, WINDOW], WALL
    )
    return Cloud(points @ TURN + rng.normal(0, 0.003, points.shape), None, labels)


@pytest.mark.parametrize(("by_edges", "bound"), [(True, 0.02), (False, 0.04)])
def test_outlines_are_closed_and_their_corners_sharp(tmp_path, by_edges, bound):
    """Within a plane, the classes of a grid's points tell a border only to within a voxel."""
    lines = true_lines(tmp_path, plain_room(), by_edges)
    for k, low, high in [
        (CEILING, (0, 0, SIZE[2]), SIZE),
        (FLOOR, (0, 0, 0), (*SIZE[:2], 0)),
        (DOOR, (1.55, 0, 0), (2.45, 0, 2.05)),
        (WINDOW, (0, 1.2, 0.95), (0, 2.8, 2.05)),
    ]:
        (outline,) = lines[k]
        corners = np.unique(np.where(list(np.ndindex(2, 2, 2)), high, low), axis=0) @ TURN
        assert len(outline) == 5
        assert (outline[0] == outline[-1]).all()
        assert np.linalg.norm(corners[:, None] - outline, axis=2).min(axis=1).max() < bound
    assert sorted(map(len, lines[WALL])) == [5, 5, 9]


def test_a_roof_is_outlined_at_its_own_height(tmp_path):
    xy = np.random.default_rng(0).uniform(0, 70, (50_000, 2))
    is_roof = (abs(xy - (50, 30)) < (12, 7)).all(axis=1)
    cloud = Cloud(np.c_[xy, 9.0 * is_roof] @ TURN, None, is_roof.astype(int))
    (outline,) = true_lines(tmp_path, cloud, is_plan=True, grid_size=0.3)[1]
    assert_allclose(abs(outline @ TURN.T - (50, 30, 0)), [[12, 7, 9]] * 5, atol=0.35)


def band(rng, start, end):
    shares = rng.random((int(8 * np.linalg.norm(np.subtract(end, start))), 1))
    return start + shares * np.subtract(end, start) + rng.uniform(-0.6, 0.6, (len(shares), 3))


@given(seeds)
def test_forks_are_split_specks_dropped_and_gaps_left(seed):
    rng = np.random.default_rng(seed)
    turn = Rotation.random(None, np.random.default_rng(seed)).as_matrix()
    ends = np.array(
        [
            [-40, 0, 0],
            [40, 0, 0],
            [0, 0, 0],
            [0, 30, 0],
            [48, 0, 0],
            [80, 0, 0],
            [0, 0, 20],
            [3, 0, 20],
        ]
    )
    points = np.concatenate([band(rng, *pair) for pair in ends.reshape(-1, 2, 3)])
    lines = straightened(*skeleton(points @ turn, np.ones(len(points))))
    assert len(lines) == 4
    tips = np.concatenate([line[[0, -1]] for line in lines]) @ turn.T
    near = np.linalg.norm(ends[:6, None] - tips, axis=2) < 3
    assert near.sum(axis=1).tolist() == [1, 1, 3, 1, 1, 1]


def test_the_score_counts_samples_and_edge_points_of_each_class():
    counts, line = LineCounts(3), np.array([[0.0, 0, 0], [2, 0, 0]])
    match = LineMatch(counts, {0: [line], 2: [line]}, grid_size=0.04)
    near = np.linspace([0, 0, 0], [0.9, 0, 0], 30)
    for points in near, near, near + np.array([0, 0.11, 0]):
        match.add(points, np.tile([True, True, False], (30, 1)))
    assert counts.counts[:4].T.tolist() == [[50, 100, 60, 90], [0, 0, 0, 90], [0, 100, 0, 0]]
    assert_allclose(counts.f1(), [4 / 7, 0, np.nan])


RING = np.array([[0, 0, 0], [3, 0, 0], [3, 2, 1], [0, 0, 0]]) + np.array(
    [652_000.123, 6_862_000.456, 35.789]
)
LINES = [Line("wall", RING[:2]), Line("Tür/<b>", RING)]
COLORS = {"wall": (10, 20, 200), "Tür/<b>": (200, 0, 0), "unused": (1, 2, 3)}


def by_gdal(path):
    meta, _, shapes, columns = pyogrio.raw.read(path)
    # In well-known binary, nine bytes come before a line's coordinates.
    vertices = [np.frombuffer(shape[9:]).reshape(-1, 3) for shape in shapes]
    return meta["crs"], columns[0].tolist(), vertices


@pytest.mark.parametrize("system", ["EPSG:2154", "EPSG:2263+6360", "+proj=tmerc +lon_0=7.3", None])
def test_gdal_reads_geojson_with_its_system(tmp_path, system):
    metadata = Metadata().with_crs(system and CRS(system))
    write_lines(tmp_path / "a.geojson", LINES, COLORS, metadata)
    found, names, vertices = by_gdal(tmp_path / "a.geojson")
    assert CRS(found).equals(system) if system else CRS(found).is_engineering
    assert names == ["wall", "Tür/<b>"]
    assert_allclose(vertices[1], RING, atol=1e-6, rtol=0)


def test_gdal_reads_dxf_and_it_declares_its_unit_and_layers(tmp_path):
    metadata = Metadata().with_crs(CRS("EPSG:2263"))
    write_lines(tmp_path / "a.dxf", LINES, COLORS, metadata)
    _, layers, vertices = by_gdal(tmp_path / "a.dxf")
    assert layers == ["wall", "Tür__b_"]
    assert_allclose(vertices[1], RING, atol=1e-6, rtol=0)
    assert_allclose(read_lines(tmp_path / "a.dxf", metadata)[1].vertices, RING, atol=1e-6, rtol=0)
    document = ezdxf.readfile(tmp_path / "a.dxf")
    assert (document.units, document.layers.get("wall").rgb) == (21, (10, 20, 200))
    assert not document.audit().has_errors
    assert CRS((tmp_path / "a.prj").read_text()).to_epsg() == 2263


def test_the_command_and_python_give_the_same_lines_in_the_scans_frame(cli, refused, tmp_path):
    room = generate_room(3, density=700)
    lying = 100 * room.points[:, [0, 2, 1]] * (1, 1, -1)
    scan = write_ply(tmp_path / "room.ply", **xyz(lying), **rgb(room.colors))
    predict = [
        "predict",
        scan,
        "--run_dir",
        "indoor",
        "--units",
        "cm",
        "--output",
        tmp_path / "out",
    ]
    predict += ["--format", "geojson"]
    cli(*predict)
    assert "Nothing more" in cli(*predict).out
    assert "--paint is for points" in refused(*predict, "--paint")

    features = json.loads((tmp_path / "out" / "room.geojson").read_text())["features"]
    lines = jsenet.load("indoor").lines(scan, units="cm")
    for feature, line in zip(features, lines, strict=True):
        assert feature["properties"] == {"class": line.class_name}
        assert_allclose(feature["geometry"]["coordinates"], line.vertices, atol=1e-4)
    ceiling = np.concatenate([line.vertices for line in lines if line.class_name == "ceiling"])
    assert_allclose(np.ptp(ceiling, axis=0), np.ptp(lying, axis=0) * (1, 0, 1), atol=20)
