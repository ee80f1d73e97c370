import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from jsenet import InputError
from jsenet.io.text import read_rows


@given(
    rows=st.lists(st.tuples(*[st.floats(-1e6, 1e6)] * 3), min_size=1, max_size=5),
    separator=st.sampled_from([" ", "  ", "\t", ",", ", ", ";"]),
    ending=st.sampled_from(["\n", "\r\n", "\r", "\n\n", " \n"]),
    start=st.sampled_from(["", "\ufeff", "X Y Z\n", "Room 3\n\n", "# a comment\n", "12\n"]),
)
def test_rows_read_the_same_however_they_are_saved(tmp_path, rows, separator, ending, start):
    path = tmp_path / "rows.txt"
    path.write_bytes((start + ending.join(separator.join(map(repr, r)) for r in rows)).encode())
    assert_array_equal(read_rows(path, "x y z"), rows)


@given(st.binary(max_size=40) | st.text("0123456789 .-e,\n\x00#x", max_size=40).map(str.encode))
def test_any_bytes_give_rows_or_a_message(tmp_path, content):
    path = tmp_path / "rows.txt"
    path.write_bytes(content)
    try:
        outcome = read_rows(path, "x y z").shape[1] == 3
    except InputError as error:
        outcome = str(error).startswith(str(path))
    assert outcome


@pytest.mark.parametrize(
    "number", ["185\x00187", "-9.1\x160", "167.\x1000000", "103.0\x100000", "2\x111.000000"]
)
@pytest.mark.parametrize("line", [1, 3])
def test_a_row_with_a_control_byte_is_left_out(tmp_path, caplog, number, line):
    lines = ["1 2 3", "", "4 5 6"]
    lines.insert(line - 1, f"{number} 8 9")
    path = tmp_path / "wall_1.txt"
    path.write_text("\n".join(lines))
    assert_array_equal(read_rows(path, "x y z"), [[1, 2, 3], [4, 5, 6]])
    assert caplog.messages == [f"{path}, line {line}: left out, as it has a control byte"]


@pytest.mark.parametrize("bad", ["4 5", "4 five 6", "4,5;5,5;6,5"])
def test_a_bad_row_is_named(tmp_path, bad):
    path = tmp_path / "rows.txt"
    path.write_text(f"1 2 3\n\n{bad}\n")
    with pytest.raises(InputError, match=r"rows\.txt, line 3: expected 3 numbers"):
        read_rows(path, "x y z")


def test_an_empty_file_has_no_rows(tmp_path):
    (tmp_path / "empty.txt").write_text("\n \n")
    assert_array_equal(read_rows(tmp_path / "empty.txt", "x y z"), np.empty((0, 3)))
