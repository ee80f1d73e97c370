"""Fields come back as they were, or a warning names them."""

import csv

import laspy
import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import jsenet
from jsenet.io import open_points
from jsenet.io.table import reader as table_reader
from tests.io.support import COLORS, LOCAL, convert, save, write_las
from tests.support import read_ply, rgb, xyz

CELLS = {
    "code": ["0001", "0020"],
    "pid": ["1E1", "1E400"],
    "ns": ["1700000000123456789", "1700000000123456791"],
    "gap": ["", "1700000000123456791"],
    "note": ['Tür, "门"', "=1+1"],
    "ok": ["TRUE", "FALSE"],
    "version": ["1.10", "NA"],
    "part": ["1_2", "3_4"],
    "empty": ["", ""],
}


def write_table(path, rows, separator=","):
    with path.open("w", encoding="utf-8", newline="") as stream:
        csv.writer(stream, delimiter=separator).writerows(rows)
    return path


def read_table(path):
    with path.open(encoding="utf-8", newline="") as stream:
        return list(csv.reader(stream))


@pytest.fixture
def table(tmp_path):
    rows = [[*"xyz", "red", "green", "blue", *CELLS]]
    for row, (point, color) in enumerate(zip(LOCAL, COLORS, strict=True)):
        cells = (pair[row % 2] for pair in CELLS.values())
        rows.append([*(f"{value:.4f}" for value in point), *color, *cells])
    return write_table(tmp_path / "a.csv", rows)


def test_a_labelled_table_keeps_the_text_of_every_cell(tiny_run, table, tmp_path, monkeypatch):
    monkeypatch.setattr(table_reader, "_TEXT_ROWS", 70)
    given = read_table(table)
    model, width = jsenet.load(tiny_run), len(given[0])
    jsenet.label(model, table, tmp_path / "b.csv")
    written = read_table(tmp_path / "b.csv")
    assert [row[:width] for row in written] == given
    assert [int(row[width]) for row in written[1:]] == model.predict(table).labels.tolist()
    each = jsenet.label(model, table, tmp_path / "c.csv", per_class=True)
    assert sorted(row for path in each for row in read_table(path)[1:]) == sorted(written[1:])


@given(
    st.lists(
        st.lists(st.text('019.eE-_aéN",', max_size=6), min_size=2, max_size=2),
        min_size=1,
        max_size=6,
    ),
    st.sampled_from([[], ["# a remark"], [""] * 5]),
)
def test_any_cells_keep_their_text(tmp_path, monkeypatch, cells, other_line):
    monkeypatch.setattr(table_reader, "_TEXT_ROWS", 2)
    rows = [[*"xyzab"], *(["1.50", "02", "3", *pair] for pair in cells)]
    source = write_table(tmp_path / "a.csv", [*rows[:2], other_line, *rows[2:]])
    assert read_table(convert(source, ".csv")) == rows


def test_decimal_commas_become_points_in_numbers_alone(tmp_path):
    source = write_table(tmp_path / "a.csv", [[*"xyzn"], ["1,50", "2", "3", "a,b"]], ";")
    assert read_table(convert(source, ".csv"))[1] == ["1.50", "2", "3", "a,b"]


def test_ply_names_what_it_loses(table, caplog):
    written = read_ply(convert(table, ".ply"))
    assert "PLY cannot hold text. Left out: 'gap', 'note', 'part'" in caplog.text
    assert "the long integers in 'ns'" in caplog.text
    assert "0001 in 'code', 1E1 in 'pid'" in caplog.text
    assert_array_equal(written["version"][:2], [1.1, np.nan])


def test_las_keeps_long_integers_and_names_what_it_loses(table, caplog):
    assert laspy.read(convert(table, ".laz")).ns[:2].tolist() == list(map(int, CELLS["ns"]))
    assert "Left out: 'gap', 'note', 'part'" in caplog.text
    assert "'ns'" not in caplog.text


def test_npz_keeps_text_without_pickling(table):
    written = np.load(convert(table, ".npz"), allow_pickle=False)
    for name in "note", "gap", "part":
        assert written[name][:2].tolist() == CELLS[name]


@pytest.mark.parametrize("suffix", [".csv", ".laz", ".npz", ".ply"])
def test_lost_faces_are_named(tmp_path, caplog, suffix):
    trimesh.creation.box().export(tmp_path / "a.obj")
    convert(tmp_path / "a.obj", suffix)
    assert ("cannot hold its faces" in caplog.text) == (suffix != ".ply")


@pytest.mark.parametrize(
    ("suffix", "values", "is_kept_too"),
    [
        (".csv", COLORS, False),
        (".npz", COLORS.astype(float), False),
        (".npz", COLORS / 255, True),
        (".laz", COLORS.astype("u2") * 257, True),
    ],
)
def test_ply_colours_are_bytes_and_finer_ones_stay_beside(tmp_path, suffix, values, is_kept_too):
    written = read_ply(convert(save(tmp_path / f"a{suffix}", **xyz(LOCAL), **rgb(values)), ".ply"))
    assert written.dtype["green"] == np.uint8
    assert_array_equal(written["green"], COLORS[:, 1])
    assert ("input_green" in written.dtype.names) == is_kept_too
    if is_kept_too:
        assert_array_equal(written["input_green"], values[:, 1])


def test_paint_in_a_new_ply_is_bytes_too(tiny_run, tmp_path):
    source = write_las(tmp_path / "a.laz", LOCAL, **rgb(COLORS.astype("u2") * 256))
    jsenet.label(tiny_run, source, tmp_path / "b.ply", paint=True)
    written = read_ply(tmp_path / "b.ply")
    assert written.dtype["red"] == np.uint8
    assert len(np.unique(written[["red", "green", "blue"]])) == len(np.unique(written["label"]))
    assert_array_equal(written["input_red"], COLORS[:, 0].astype("u2") * 256)


@pytest.mark.parametrize("suffix", [".csv", ".laz", ".npz", ".ply"])
def test_names_of_fields_in_any_script_come_back(tmp_path, suffix):
    fields = {"edge_桌子": LOCAL[:, 0], "edge_椅子": LOCAL[:, 1], "edge_стул": LOCAL[:, 2]}
    file = open_points(convert(save(tmp_path / f"a{suffix}", **xyz(LOCAL), **fields), suffix))
    for name, values in fields.items():
        assert_array_equal(file.read(0, file.count)[name], values)


def test_long_names_stay_distinct_in_las(tmp_path, caplog):
    fields = {
        "растительность_лесная_низкая": LOCAL[:, 0],
        "растительность_лесная_высокая": LOCAL[:, 1],
    }
    las = laspy.read(save(tmp_path / "a.laz", **xyz(LOCAL), **fields))
    for short, (name, values) in zip(
        las.point_format.extra_dimension_names, fields.items(), strict=True
    ):
        assert_array_equal(las[short], values)
        assert f"'{name}' is '{short}'" in caplog.text
