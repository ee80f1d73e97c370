"""Headers that break the specification, as real programs write them."""

import struct

import laspy
import numpy as np
import pyproj
import pytest
from hypothesis import given
from hypothesis import strategies as st
from laspy.vlrs.known import ClassificationLookupVlr, WktCoordinateSystemVlr
from laspy.vlrs.vlrlist import VLRList
from numpy.testing import assert_allclose, assert_array_equal

from jsenet.io import open_points
from tests.io.support import ON_A_MAP, convert, write_las

PLACES = ["system", "software", "user", "record", "extended", "name", "note", "class", "crs"]


def write_with_texts(path, place, word):
    """A file with `word`, of eight bytes, in one place."""
    texts = dict.fromkeys(PLACES, "ordinary") | {place: "QQQQQQQQ"}
    wkt = pyproj.CRS(2263).to_wkt("WKT1_GDAL").replace("Long Island", texts["crs"])
    lookup = ClassificationLookupVlr()
    lookup[2] = texts["class"]
    vlrs = [laspy.VLR(texts["user"], 1, texts["record"], b"a"), WktCoordinateSystemVlr(wkt), lookup]
    extra = [laspy.ExtraBytesParams(texts["name"], "i4", texts["note"])]
    las = laspy.read(write_las(path, vlrs=vlrs, extra=extra, **{texts["name"]: np.arange(300)}))
    las.header.system_identifier = texts["system"]
    las.header.generating_software = texts["software"]
    las.header.global_encoding.wkt = True
    las.evlrs = VLRList([laspy.VLR("mine", 2, texts["extended"], b"b")])
    las.write(path)
    path.write_bytes(path.read_bytes().replace(b"QQQQQQQQ", word))
    return path


@pytest.mark.parametrize("suffix", [".las", ".laz"])
@pytest.mark.parametrize(
    "word", ["Relevé1".encode(), "Relevé12".encode("cp1252"), "测量测量".encode("gbk")]
)
@pytest.mark.parametrize("place", PLACES)
def test_a_text_with_any_letters_keeps_its_bytes(tmp_path, place, word, suffix):
    copy = convert(write_with_texts(tmp_path / f"a{suffix}", place, word), suffix)
    assert copy.read_bytes().count(word) == 1
    file = open_points(copy)
    records = file.read(0, file.count)
    assert_allclose(file.positions(records), ON_A_MAP, rtol=0, atol=1e-4)
    assert_array_equal(records[file.dtype.names[-1]], np.arange(300))
    assert file.metadata.units == pytest.approx((1200 / 3937,) * 2)


def set_count(path, count):
    content = bytearray(path.read_bytes())
    is_version_4 = content[25] == 4
    struct.pack_into("<Q" if is_version_4 else "<I", content, 247 if is_version_4 else 107, count)
    path.write_bytes(content)


@given(
    suffix=st.sampled_from([".las", ".laz"]),
    point_format=st.sampled_from([0, 3, 6]),
    count=st.sampled_from([1, 2, 300, 50_000, 50_700]),  # LAZ has chunks of 50,000.
    share=st.sampled_from([0, 0.5, 0.999, 1]),
)
def test_points_that_the_header_does_not_count_are_read(
    tmp_path, caplog, suffix, point_format, count, share
):
    points = np.random.default_rng(count).uniform(0, 50, (count, 3))
    path = write_las(tmp_path / f"a{suffix}", points, point_format, intensity=np.ones(count))
    set_count(path, int(share * count))
    caplog.clear()
    assert_allclose(laspy.read(convert(path, ".laz")).xyz, points, rtol=0, atol=1e-4)
    assert (f"all its {count:,} are read" in caplog.text) == (share < 1)


@pytest.mark.parametrize(("tail", "is_named"), [(bytes(360), False), (b"not a point" * 9, True)])
def test_other_bytes_after_the_points_are_no_points(tmp_path, caplog, tail, is_named):
    path = write_las(tmp_path / "a.las")
    path.write_bytes(path.read_bytes() + tail)
    assert open_points(path).count == 300
    assert ("99 bytes after the 300 points" in caplog.text) == is_named
