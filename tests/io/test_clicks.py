import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from jsenet import InputError
from jsenet.io import point_files_in
from jsenet.io.clicks import find_clicks, read_clicks


def read(folder, text):
    path = folder / "a.clicks.csv"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_clicks(path)


@pytest.mark.parametrize(
    "text",
    [
        "x,y,z,class\n1.5,-2,3,fire door\n4,5,6e0,wall\n",
        "1.5,-2,3,fire door\n4,5,6,wall",
        "\ufeffX;Y;Z;Class\r\n1,5;-2;3;fire door\r\n;;;\r\n4;5;6;wall\r\n",
        "Clicks of 3 May\n\nx\ty\tz\tlabel\n1.5\t-2\t3\tfire door\n# more\n4\t5\t6\twall\n",
        '1.5 -2 3 "fire door"\n  4  5  6  wall \n',
        '"x (m)","y (m)","z (m)","class",\n"1.5","-2","3","fire  door",\n4, 5, 6, wall,\n',
        "id,class,z,y,x,note\n1,fire door,3,-2,1.5,\n2,wall,6,5,4,north\n",
        "fire door,1.500000000000,-2.000000000000,3.000000000000\r\nwall,4,5,6\r\n",
        "fire door 1.5 -2 3\nwall 4 5 6\n",
    ],
)
def test_clicks_as_people_save_them(tmp_path, text):
    clicks = read(tmp_path, text)
    assert clicks.points.tolist() == [[1.5, -2, 3], [4, 5, 6]]
    assert clicks.names == ["fire door", "wall"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y,z,class\n1,2,3,wall\n\n1,2,wall\n", "row 4: expected x, y, z and a class"),
        ("1,2,3,wall\n1,2,3,\n", "row 2"),
        ("1,2,nan,wall\n1,2,3,wall\n", "row 1"),
        ("1,2,3,wall\n#N/A,2,3,wall\n", "row 2"),
        ("1,2,1e999,wall\n", "row 1"),
        ("1,5,2,5,3,5,wall\n", "too many columns"),
        ("x,y,z,class\n", "no rows"),
        ("wall,1,5,2,5,3,5\n", "too many columns"),
        ("wall,1,2,3\nwall,1,2\n", "row 2: expected a class, x, y and z"),
        ("wall,1,2,3\nPoint #1,1,2,3\n", "row 2: 'Point #1' is no class"),
        ('"fire\ndoor",1,2,3\n', "row 1: a cell in quotes goes on"),
        ("0,1.5,2.5,3.5\n", "row 1: '3.5' is no class"),
        ("1,2,3,Tür".encode("cp1252"), "UTF-8"),
        ("1,2,3,wall\n" * 100_100, "over 100,000 clicks"),
    ],
    ids=range(14),
)
def test_bad_clicks_are_named(tmp_path, text, message):
    with pytest.raises(InputError, match=f"a.clicks.csv.*{message}"):
        read(tmp_path, text)


@given(
    st.lists(st.tuples(*[st.floats(-1e7, 1e7)] * 3), min_size=1, max_size=5),
    st.from_regex(r"[a-zé][a-zé0-9_]*( [a-z]+)?", fullmatch=True),
    st.sampled_from(",;\t "),
    st.booleans(),
)
def test_any_click_is_read_exactly(tmp_path, points, name, separator, name_first):
    rows = [[name, *map(repr, p)] if name_first else [*map(repr, p), name] for p in points]
    clicks = read(tmp_path, "\n".join(map(separator.join, rows)))
    assert_array_equal(clicks.points, np.array(points))
    assert clicks.names == [name] * len(points)


def test_clicks_belong_to_the_scan_of_their_name_and_are_no_scan(tmp_path):
    for name in "A.ply a.Clicks.CSV b.csv b.csv.clicks.csv c.ply".split():
        (tmp_path / name).touch()
    scans = point_files_in(tmp_path)
    assert [scan.name for scan in scans] == ["A.ply", "b.csv", "c.ply"]
    assert [path.name for path in find_clicks(scans).values()] == [
        "a.Clicks.CSV",
        "b.csv.clicks.csv",
    ]
