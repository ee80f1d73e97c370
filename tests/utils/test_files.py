import errno
import subprocess
import sys

import pytest

from jsenet.utils import files


def test_a_failed_write_keeps_the_old_file_and_names_it(tmp_path):
    path = tmp_path / "kept.txt"
    path.write_text("old")

    def fill_the_disk():
        with files.atomic(path) as partial:
            partial.write_text("ne")
            raise OSError(errno.ENOSPC, "full")

    with pytest.raises(OSError, match=r"No space left on device.*/kept\.txt"):
        fill_the_disk()
    assert [p.read_text() for p in tmp_path.iterdir()] == ["old"]


def test_a_fingerprint_follows_settings_and_sources(tmp_path):
    path = tmp_path / "source"
    path.write_text("a")
    keys = {
        files.fingerprint(1, [path]),
        files.fingerprint(1, [path]),
        files.fingerprint(2, [path]),
    }
    path.write_text("ab")
    assert len(keys | {files.fingerprint(1, [path])}) == 3


def test_a_killed_process_loses_its_scratch_folder_and_a_living_one_does_not(tmp_path, monkeypatch):
    monkeypatch.setenv("JSENET_CACHE_DIR", str(tmp_path))
    killed = (
        "import os; from jsenet.utils import files\n"
        "with files.scratch_folder() as folder: print(folder, flush=True); os._exit(0)"
    )
    with files.scratch_folder() as living:
        left = tmp_path / subprocess.check_output([sys.executable, "-c", killed], text=True).strip()
        assert (left.is_dir(), living.is_dir()) == (True, True)
        with files.scratch_folder():
            assert (left.is_dir(), living.is_dir()) == (False, True)
    assert not living.exists()
