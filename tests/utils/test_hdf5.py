import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from jsenet.utils import hdf5

VALUES = np.random.default_rng(0).normal(size=(1000, 3)).astype("f4")
runs = st.lists(st.lists(st.integers(0, 1000), min_size=2, max_size=2).map(sorted), max_size=4)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    """Two datasets grow in turns, so that the chunks of neither follow each other."""
    with hdf5.writing(path := tmp_path_factory.mktemp("rows") / "rows.h5", 1) as file:
        file["whole"] = VALUES
        growing = [file.create_dataset(name, VALUES.shape, "f4", chunks=(32, 3)) for name in "ab"]
        for first in range(0, 1000, 150):
            for dataset in growing:
                dataset[first : first + 150] = VALUES[first : first + 150]
                file.flush()
    return path


@given(runs, st.sampled_from(["whole", "a", "b"]))
def test_rows_are_those_that_were_written(path, runs, name):
    with h5py.File(path) as file, path.open("rb", buffering=0) as raw:
        expected = np.concatenate([VALUES[:0], *(VALUES[begin:end] for begin, end in runs)])
        assert_array_equal(hdf5.Rows(file[name]).read(raw, runs), expected)


def test_a_file_that_was_cut_short_is_named(path, tmp_path):
    (short := tmp_path / "short.h5").write_bytes(path.read_bytes()[:5000])
    with h5py.File(path) as file:
        rows = hdf5.Rows(file["b"])
    with short.open("rb", buffering=0) as raw, pytest.raises(OSError, match=r"cut short.*short.h5"):
        rows.read(raw, [(0, 1000)])
