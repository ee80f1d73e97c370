import errno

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
