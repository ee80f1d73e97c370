import subprocess
import sys

import pytest

from jsenet import InputError, ops
from jsenet.ops import build
from jsenet.utils import cache


def test_a_killed_process_loses_its_scratch_folder_and_a_living_one_does_not(tmp_path, monkeypatch):
    monkeypatch.setenv("JSENET_CACHE_DIR", str(tmp_path))
    killed = (
        "import os; from jsenet.utils import cache\n"
        "with cache.scratch_folder() as folder: print(folder, flush=True); os._exit(0)"
    )
    with cache.scratch_folder() as living:
        left = tmp_path / subprocess.check_output([sys.executable, "-c", killed], text=True).strip()
        assert (left.is_dir(), living.is_dir()) == (True, True)
        with cache.scratch_folder():
            assert (left.is_dir(), living.is_dir()) == (False, True)
    assert not living.exists()


def test_a_users_own_folder_called_scratch_is_left_alone(tmp_path, monkeypatch):
    monkeypatch.setenv("JSENET_CACHE_DIR", str(tmp_path))
    thesis = tmp_path / "scratch" / "thesis" / "text.tex"
    thesis.parent.mkdir(parents=True)
    thesis.write_text("mine")
    with cache.scratch_folder():
        pass
    assert thesis.read_text() == "mine"


def test_a_cache_that_cannot_be_written_names_what_moves_it(refused, rooms, tmp_path, monkeypatch):
    ops.backend()
    blocked = tmp_path / "file"  # Nobody can write into a file, not even root.
    blocked.touch()
    assert "set --cache_dir to" in refused("prepare", "--dataset", rooms, "--cache_dir", blocked)
    monkeypatch.setenv("JSENET_CACHE_DIR", str(blocked))
    predict = ["predict", rooms / "val" / "room_2.ply", "--output", tmp_path / "a.ply"]
    for command in (predict, ["prepare", "--dataset", rooms], ["prepare", "--dataset", "demo"]):
        assert "set JSENET_CACHE_DIR to another folder" in refused(*command)
    with pytest.raises(InputError, match="JSENET_CACHE_DIR"):
        build.library_path()
