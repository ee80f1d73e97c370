import os
import signal

import pytest

from jsenet.utils import files
from jsenet.utils.errors import parsing
from tests.io.support import COLORS, LOCAL, write_las
from tests.support import rgb


@pytest.fixture(autouse=True)
def _as_in_a_terminal():
    """A shell's background job, which a test run may be, ignores Ctrl-C."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def press_ctrl_c():
    signal.raise_signal(signal.SIGINT)


def test_ctrl_c_while_laz_is_written_stops_the_batch(cli, tiny_run, tmp_path, monkeypatch):
    write = files.DeferringFile.write

    def interrupted_write(stream, data):
        is_laz = os.fspath(stream.name).endswith(".laz")
        if is_laz and len(data) > 2000:  # These are the points, which lazrs itself writes.
            press_ctrl_c()
        return write(stream, data)

    scans = [write_las(tmp_path / f"{name}.laz", LOCAL, **rgb(COLORS)) for name in "ab"]
    monkeypatch.setattr(files.DeferringFile, "write", interrupted_write)
    printed = cli(
        "predict", *scans, "--run_dir", tiny_run, "--output", tmp_path / "out", status=130
    )
    assert "jsenet: " not in printed.err
    assert list((tmp_path / "out").iterdir()) == []


@pytest.mark.parametrize("reaction", [None, OSError("Failed to call read")])
def test_no_reader_hides_ctrl_c(tmp_path, reaction):
    def read():
        try:
            press_ctrl_c()
        except KeyboardInterrupt:
            if reaction:
                raise reaction from None

    handler = signal.getsignal(signal.SIGINT)
    with pytest.raises(KeyboardInterrupt), parsing(tmp_path / "a.laz", "a LAS file"):
        read()
    assert signal.getsignal(signal.SIGINT) is handler
