import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from jsenet import InputError
from jsenet.io import open_points

ROWS = [["1.5", "-2.25", "3", "10", "20", "30"], ["4", "5.5", "6e-1", "200", "0", "255"]]


def read(tmp_path, text, name="a.txt"):
    (tmp_path / name).write_bytes(text.encode())
    file = open_points(tmp_path / name)
    return file, file.read(0, file.count)


@settings(max_examples=150)
@given(
    separator=st.sampled_from([" ", "   ", "\t", ",", ", ", ";", "; "]),
    comma=st.booleans(),
    quoted=st.booleans(),
    header=st.sampled_from(
        ["", "x y z red green blue", "//X Y Z R G B", "Easting Northing Elevation r g b"]
    ),
    title=st.sampled_from(["", "\ufeff", "Scan of room 3\n\n", "# 1 2 3\n"]),
    ending=st.sampled_from(["\n", "\r\n", "\n\n", "{}\n", "\n{0}{0}{0}{0}{0}\n"]),
)
def test_points_read_the_same_however_they_are_saved(
    tmp_path, separator, comma, quoted, header, title, ending
):
    rows = [[c.replace(".", ",") if comma and "," not in separator else c for c in r] for r in ROWS]
    rows = [[f'"{cell}"' if quoted else cell for cell in row] for row in rows]
    lines = [
        separator.join(row) + ending.format(separator) for row in [header.split(), *rows] if row
    ]
    file, records = read(tmp_path, title + "".join(lines))
    assert_array_equal(file.positions(records), [[1.5, -2.25, 3], [4, 5.5, 0.6]])
    assert_array_equal(file.colors(records), [[10, 20, 30], [200, 0, 255]])


@given(st.text('0123456789 .-e,;\n\t"#xyz', min_size=1, max_size=60))
def test_any_text_gives_points_or_a_message(tmp_path, text):
    try:
        file, records = read(tmp_path, "1 2 3\n" * (len(text) % 2) + text)
        outcome = file.positions(records).shape[1] == 3
    except InputError as error:
        outcome = str(error).startswith(str(tmp_path))
    assert outcome


@pytest.mark.parametrize(
    ("name", "row", "fields"),
    [
        ("a.xyz", "1 2 3 0.6 0.48 0.64 90 80 70", "x y z field_4 field_5 field_6 red green blue"),
        ("a.xyz", "1 2 3 0.6 0.8 0", "x y z field_4 field_5 field_6"),
        ("a.txt", "1 2 3 -1035 90 80 70", "x y z field_4 red green blue"),
        ("a.pts", "1 2 3 100 90 80 70", "x y z intensity red green blue"),
        ("a.csv", "name,Z,Y,X\nthe door,1,2,3", "name Z Y X"),
    ],
)
def test_columns_get_their_meaning(tmp_path, name, row, fields):
    assert read(tmp_path, row, name)[1].dtype.names == tuple(fields.split())


def test_pts_may_hold_several_scans_and_points_that_are_not_finite(tmp_path):
    _, records = read(tmp_path, "2\n1 2 3\nnan nan nan\n1\n7 8 9\n", "a.pts")
    assert_array_equal(records["x"], [1, np.nan, 7])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 2 3 90 80 70 60\n", "colour could start at column 4 or 5"),
        ("1 2 3\n4 5\n", "point 2 has no number for z"),
        ("x,y,z\n1,2,3\n4,five,6\n", "point 2 has no number for y"),
        ("1 2 3\n#DIV/0! 5 6\n", "point 2 has no number for x"),
        ("x,y,z\n#N/A,2,3\n1,5,6\n", "point 1 has no number for x"),
        ("1 2 3\n4 5 6 7\n", "line 2"),
        ("3\n1 2 3\n", "claims 3 points, but has 1"),
        ("1.1 2.2 -\n1.2 2.2 3.3\n", "point 1 has no number for z"),
        ("Room 3 2024\n#N/A,2.5,1.5\n1.5,2,3\n", "point 1 has no number for x"),
        ("x (m),y (ft),z\n1,2,3\n", "x is in m and y in ft"),
        ("hello\n", "no rows of numbers"),
        ("id,a,b,c\n1,2,3,4\n", "must name x, y and z"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize("separator", ",;\t")
def test_a_row_of_units_is_no_point_and_an_empty_cell_keeps_its_row(tmp_path, separator):
    text = "x,y,z,height\nm,m,m,\n1.1,2,3,0\n,2,3,0\n1.3,2,3,0\n".replace(",", separator)
    file, records = read(tmp_path, text)
    assert_array_equal(file.positions(records), [[1.1, 2, 3], [np.nan, 2, 3], [1.3, 2, 3]])


@pytest.mark.parametrize("separator", [",", ", ", "; ", " "])
def test_units_in_the_header_are_found_between_any_separators(tmp_path, separator):
    lines = [["x (ft)", "y (ft)", "z (ft)"], ROWS[0][:3]]
    file, records = read(tmp_path, "\n".join(map(separator.join, lines)))
    assert (file.metadata.units, records.tolist()) == ((0.3048, 0.3048), [(1.5, -2.25, 3)])
    with pytest.raises(InputError, match="a header line, but no points"):
        read(tmp_path, separator.join(lines[0]))
