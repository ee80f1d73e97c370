import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from jsenet import InputError
from jsenet.datasets import open_dataset
from jsenet.datasets.scenes import prepare_scans
from jsenet.scans.scan import Cloud
from jsenet.settings.config import Config
from jsenet.tiles.prepare import TileSettings, prepare_cached
from tests.support import scan_of, write_ply, xyz

POINTS = np.random.default_rng(0).uniform(0, 2, (20_000, 3)) * (1, 1, 0)


def scene_in(cache_dir, name):
    scan = scan_of(Cloud(POINTS, None, None), name=name)
    return prepare_cached([scan], TileSettings(0.04, 0.05, 2), cache_dir)[0]


def names_in(cache_dir):
    return sorted(path.parent.name.split("-")[0] for path in cache_dir.glob("tiles/*/grid.h5"))


def bytes_in(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def test_the_least_recently_used_scenes_give_way(tmp_path, monkeypatch):
    scene_in(tmp_path, "a")
    limit = 3.5 * bytes_in(tmp_path)
    monkeypatch.setenv("JSENET_CACHE_GB", str(limit / 1e9))
    for name in "bcade":
        scene_in(tmp_path, name)
    assert names_in(tmp_path) == ["a", "d", "e"]
    assert bytes_in(tmp_path) <= limit


def test_a_scene_stays_while_any_process_holds_it(tmp_path, monkeypatch):
    monkeypatch.setenv("JSENET_CACHE_GB", "0")
    ours, theirs = scene_in(tmp_path, "a"), scene_in(tmp_path, "b").folder
    holder = (
        "import sys; from pathlib import Path; from jsenet.tiles import retention\n"
        "folder = Path(sys.argv[1]); lease = retention.hold([folder], folder.parents[1])\n"
        "print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", holder, theirs], **pipes) as other:
        other.stdout.readline()
        scene_in(tmp_path, "c")
        assert names_in(tmp_path) == ["a", "b", "c"]
        other.kill()
    del ours
    scene_in(tmp_path, "d")
    assert names_in(tmp_path) == ["d"]


def test_a_users_own_tiles_are_never_dropped(tmp_path, monkeypatch):
    monkeypatch.setenv("JSENET_CACHE_GB", "0")
    own = [tmp_path / "tiles" / name / "a.laz" for name in ("north", "north-0123456789abcdef")]
    for path in own:
        path.parent.mkdir(parents=True)
        path.write_text("points")
    scene_in(tmp_path, "a")
    assert all(path.exists() for path in own)


@pytest.mark.parametrize("size", ["lots", "-1", "nan"])
def test_a_size_that_is_no_number_is_refused(tmp_path, monkeypatch, size):
    monkeypatch.setenv("JSENET_CACHE_GB", size)
    with pytest.raises(InputError, match="JSENET_CACHE_GB is a number of gigabytes"):
        scene_in(tmp_path, "a")


def test_edits_of_the_clicks_store_nothing_again(tmp_path):
    scan, cache_dir = write_ply(tmp_path / "a.ply", **xyz(POINTS)), tmp_path / "cache"
    stored = []
    for count in range(1, 5):
        rows = [",".join([*map(str, POINTS[k]), f"thing {k}"]) for k in range(count)]
        (tmp_path / "a.clicks.csv").write_text("\n".join(rows))
        data = open_dataset(scan, cache_dir=cache_dir)
        (scene,) = prepare_scans(data, data.scans("train", Config()), Config())

        fields = scene.parts()[0].read(["labels", "rows"])
        by_row = fields["labels"][fields["rows"].argsort()]
        assert_array_equal(by_row, np.r_[np.arange(count), np.full(len(POINTS) - count, -1)])
        assert_array_equal(np.unique(scene.grid.read(["labels"])["labels"]), range(-1, count))
        grid_folder = scene.folder
        del scene
        assert not grid_folder.exists()
        stored.append({path: path.stat().st_mtime_ns for path in cache_dir.rglob("*.*5")})
        stored[-1]["bytes"] = bytes_in(cache_dir)
    assert stored[1:] == stored[:-1]
