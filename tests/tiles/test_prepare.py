import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.neighbors import KDTree

from jsenet import InputError, ops
from jsenet.datasets import open_dataset
from jsenet.datasets.demo import generate_room
from jsenet.scans.scan import Cloud, Scan
from jsenet.settings.config import Config
from jsenet.tiles.prepare import TileSettings, prepare
from jsenet.tiles.store import Tiles, tile_box
from tests.support import moved, scene_of, small_disk, write_ply, xyz

SETTINGS = TileSettings(0.04, 0.05, 10)


@pytest.fixture(scope="module")
def room():
    """Whole millimetres, on both sides of zero, so that many points lie on tile borders."""
    points, colors, labels, *_ = generate_room(0, density=1500)
    return Cloud((points - (2, 2, 0)).round(3), colors, labels)


def test_tiles_and_parts_leave_no_seam(room, tmp_path):
    halves = [Cloud(*(field[start::2] for field in room[:3])) for start in (0, 1)]
    scene = scene_of(tmp_path, *halves)
    assert len(scene.grid.tiles) > 8

    points, lengths = room.points.astype(np.float32), [len(room.points)]
    edges = ops.edge_labels(points, lengths, room.labels, 0.05, 10)
    whole = ops.grid_subsample(points, lengths, 0.04)
    stored = scene.grid.read(["points", "colors", "labels", "edge_classes", "is_edge"])
    rows = KDTree(whole.points).query(stored["points"], return_distance=False)[:, 0]

    assert sorted(rows) == list(range(len(whole.points)))
    assert_array_equal(stored["points"], whole.points.numpy()[rows])
    assert_allclose(stored["colors"], ops.voxel_mean(room.colors, whole).numpy()[rows], atol=0.5)
    assert_array_equal(stored["labels"], ops.voxel_majority(room.labels, whole).numpy()[rows])
    bits = np.c_[np.unpackbits(stored["edge_classes"], axis=1, count=10), stored["is_edge"]]
    assert_array_equal(bits, ops.voxel_mean(np.column_stack(edges), whole).numpy()[rows] > 0.5)
    assert_array_equal(scene.class_edges, np.sum(edges.edge_classes, axis=0))


def test_a_sphere_is_whole_and_reads_only_the_tiles_that_it_touches(room, tmp_path, monkeypatch):
    grid = scene_of(tmp_path, room).grid
    points = grid.read(["points"])["points"]
    asked, read = [], Tiles.read
    monkeypatch.setattr(Tiles, "read", lambda *args: asked.append(args[2]) or read(*args))
    for center in np.random.default_rng(0).uniform(-3, 4, (30, 3)):
        inside = np.flatnonzero(np.linalg.norm(points - center, axis=1) < 1.5)
        assert_array_equal(grid.read_sphere([], center, 1.5)["index"], inside)
        nearest = np.clip(center, *tile_box(grid.tiles[asked[-1]], 0.04))
        assert (np.linalg.norm(nearest - center, axis=1) <= 1.5).all()


def test_map_coordinates_keep_their_precision_and_their_floor(room, tmp_path):
    far = moved(room, (512_345.678, 5_412_345.678, 345.6))
    scene = scene_of(tmp_path, far)
    stored = scene.parts()[0].read(["points", "rows"])
    assert_allclose(stored["points"] + scene.origin, far.points[stored["rows"]], rtol=0, atol=1e-5)
    assert scene.floors[0] + scene.origin[2] == pytest.approx(345.6, abs=0.01)


def test_an_interrupted_preparation_carries_on(room, tmp_path):
    reads = []

    def part(number):
        reads.append(number)
        if reads == [0, 1]:
            raise KeyboardInterrupt
        return moved(room, (10 * number, 0, 0))

    scan = Scan("area", [lambda n=n: part(n) for n in range(3)], [])
    with pytest.raises(KeyboardInterrupt):
        prepare([scan], SETTINGS, tmp_path)
    for _ in range(2):
        (scene,) = prepare([scan], SETTINGS, tmp_path)
    assert reads == [0, 1, 1, 2]
    assert scene.points == 3 * len(room.points)


@pytest.mark.parametrize("size", [10, 5000, 1_000_000])
def test_a_full_disk_is_named_and_preparation_carries_on_after_it(room, tmp_path, capsys, size):
    ops.backend()  # Neither the build nor pytest's capture may need the disk below.
    with small_disk(size), pytest.raises(OSError, match=r"too large.*part_00000\.h5"):
        scene_of(tmp_path, room)
    assert not list(tmp_path.rglob("*.h5"))
    assert scene_of(tmp_path, room).points == len(room.points)


def test_tiles_are_rebuilt_when_sources_or_settings_change(tmp_path):
    def grid_points(count, settings):
        if count:
            line = np.linspace((0, 0, 0), (0.99, 0, 0), count)
            write_ply(tmp_path / "train" / "a.ply", **xyz(line), label=np.zeros(count, "u1"))
        scans = open_dataset(str(tmp_path), None, tmp_path).scans("train", Config())
        return len(prepare(scans, settings, tmp_path)[0].grid)

    assert grid_points(5, SETTINGS) == 5
    assert grid_points(200, SETTINGS) == 25
    assert grid_points(None, SETTINGS._replace(grid_size=0.5)) == 2


@pytest.mark.parametrize(
    ("points", "message"),
    [([], "no points"), ([np.nan] * 3, "no points"), ([0] * 6 + [1e9] * 3, "from its middle")],
)
def test_unusable_scans_are_refused(tmp_path, points, message):
    with pytest.raises(InputError, match=message):
        scene_of(tmp_path, Cloud(np.reshape(points, (-1, 3)).astype(float), None, None))
