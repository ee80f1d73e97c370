"""What we write against the LAS 1.4 specification, read from its bytes and not through laspy."""

import json
import shutil
import struct
import subprocess

import laspy
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from jsenet.io import WRITABLE, open_points
from tests.io.support import COLORS, LOCAL, ON_A_MAP, cloud_in, convert, geo_keys, save, write_las
from tests.support import rgb, xyz

ROWS = np.arange(300)
STANDARD = {
    "intensity": 200 * ROWS,
    "return_number": ROWS % 2 + 1,
    "number_of_returns": ROWS * 0 + 3,
    "classification": ROWS % 70,
    "gps_time": 3e8 + ROWS / 8,
    "point_source_id": ROWS,
}
FORMAT_6 = [
    ("xyz", "<i4", 3),
    ("intensity", "<u2"),
    ("returns", "u1"),
    ("flags", "u1"),
    ("classification", "u1"),
    ("user_data", "u1"),
    ("scan_angle", "<i2"),
    ("point_source_id", "<u2"),
    ("gps_time", "<f8"),
]


def checked(path):
    """The points, the global encoding and the records of a valid file."""
    raw = path.read_bytes()
    (encoding,) = struct.unpack_from("<H", raw, 6)
    size, start, vlr_count, point_format, length, legacy = struct.unpack_from("<HIIBHI", raw, 94)
    scales, offsets, bounds = np.split(np.frombuffer(raw, "<f8", 12, 131), [3, 6])
    waveforms, _, _, count, *by_return = struct.unpack_from("<QQIQ15Q", raw, 227)
    assert (raw[:4], raw[24:26], size, legacy) == (b"LASF", b"\1\4", 375, 0)
    assert (point_format in (6, 7, 8), encoding & 0b10110, waveforms) == (True, 0b10000, 0)

    vlrs, at = {}, size
    for _ in range(vlr_count):
        user, record, own = struct.unpack_from("<2x16sHH", raw, at)
        vlrs[user.rstrip(b"\0").decode(), record] = raw[at + 54 : (at := at + 54 + own)]
    assert at == start
    assert ("LASF_Projection", 34735) not in vlrs
    assert not vlrs.get(("LASF_Projection", 2112), b"").startswith(b"PROJCRS")
    for field in struct.iter_unpack("<3xB32s28x48s48x32s", vlrs.get(("LASF_Spec", 4), b"")):
        options, _, ranges, description = field
        assert (options & 0b110, any(ranges), any(description)) == (0, False, True)

    points = np.frombuffer(raw, [*FORMAT_6, ("rest", "u1", (length - 30,))], count, start)
    number, total = points["returns"] & 15, points["returns"] >> 4
    assert ((number >= 1) & (number <= total)).all()
    assert_array_equal(np.bincount(number, minlength=16)[1:], by_return)
    positions = points["xyz"] * scales + offsets
    assert_allclose(np.c_[positions.max(0), positions.min(0)].ravel(), bounds, rtol=1e-15)
    return points, encoding, vlrs


@pytest.mark.parametrize(
    "spell", [str, lambda n: n.title().replace("_", ""), lambda n: f"scalar_{n.title()}"]
)
def test_standard_fields_go_into_their_own_places(tmp_path, spell):
    columns = {spell(name): values.astype(float) for name, values in STANDARD.items()}
    source = save(tmp_path / "a.csv", **xyz(ON_A_MAP), **columns)
    points, encoding, vlrs = checked(convert(source, ".las"))
    for name in "intensity", "classification", "gps_time", "point_source_id":
        assert_array_equal(points[name], STANDARD[name], name)
    assert_array_equal(points["returns"], STANDARD["return_number"] + 16 * 3)
    assert (encoding, list(vlrs)) == (0b10001, [])


def test_what_does_not_fit_is_fitted_and_also_kept(tmp_path):
    fields = {"intensity": ROWS / 299, "classification": ROWS - 1, "ScanAngleRank": ROWS % 30}
    path = convert(save(tmp_path / "a.npz", **xyz(LOCAL), **fields, returnIndex=ROWS % 2), ".las")
    (points, *_), las = checked(path), laspy.read(path)
    assert_allclose(points["intensity"], 65535 * fields["intensity"], atol=0.5)
    assert_array_equal(points["classification"][[0, 5, 256, 257]], [0, 4, 255, 0])
    assert_allclose(points["scan_angle"] * 0.006, ROWS % 30, atol=0.003)
    assert_array_equal(las.return_number, ROWS % 2 + 1)
    assert_array_equal(las.input_intensity, fields["intensity"])
    assert_array_equal(las.input_classification, ROWS - 1)


@pytest.mark.parametrize("suffix", [".ply", ".csv", ".npz"])
def test_every_field_comes_back_from_another_format(tmp_path, suffix):
    flags = {"withheld": ROWS == 3, "synthetic": ROWS % 2, "scan_angle": 20 * ROWS, "nir": ROWS}
    fields = {**STANDARD, **flags, **rgb(COLORS.astype("u2") * 256)}
    source = write_las(tmp_path / "a.laz", point_format=8, vlrs=geo_keys({3072: 2154}), **fields)
    checked(path := convert(convert(source, suffix), ".las"))
    before, after = laspy.read(source), laspy.read(path)
    assert (after.point_format.id, after.header.parse_crs().to_epsg()) == (8, 2154)
    assert not list(after.point_format.extra_dimension_names)
    assert_allclose(after.xyz, before.xyz, rtol=0, atol=1e-6)
    for name in list(before.point_format.dimension_names)[3:]:
        assert_array_equal(after[name], before[name], name)


def test_waveforms_leave_no_pointer_and_keys_become_wkt(tmp_path, caplog):
    vlrs = [laspy.VLR("LASF_Spec", 100, "", bytes(26)), *geo_keys({3072: 2154})]
    las = laspy.read(write_las(tmp_path / "a.las", point_format=9, vlrs=vlrs, **STANDARD))
    las.wavepacket_index[:], las.header.start_of_waveform_data_packet_record = 1, 999
    las.header.global_encoding.waveform_data_packets_external = True
    las.write(tmp_path / "a.las")
    points, _, vlrs = checked(convert(tmp_path / "a.las", ".las"))
    assert list(vlrs) == [("LASF_Projection", 2112)]
    assert_array_equal(points["intensity"], STANDARD["intensity"])
    assert "waveforms are not copied" in caplog.text


def test_no_returns_and_strays_cost_no_precision_and_are_withheld(tmp_path):
    points = np.r_[ON_A_MAP, np.zeros((400, 3)), [[1e12, 0, 0]]]
    checked(path := convert(save(tmp_path / "a.ply", **xyz(points)), ".las"))
    las = laspy.read(path)
    assert_allclose(las.xyz[:300], ON_A_MAP, rtol=0, atol=1e-6)
    assert_array_equal(las.withheld, np.arange(701) >= 300)


@pytest.mark.parametrize("suffix", WRITABLE)
@pytest.mark.parametrize("scale", [None, 0.5])
def test_declared_no_data_is_missing_and_stays_so(tmp_path, suffix, scale):
    scaling = {"scales": [scale], "offsets": [10]} if scale else {}
    extra = laspy.ExtraBytesParams("depth", "i2", no_data=[-9999], **scaling)
    depth = np.where(ROWS % 3, ROWS, -9999 * scale + 10 if scale else -9999)
    source = write_las(tmp_path / "a.laz", extra=[extra], depth=depth)
    for path in source, (between := convert(source, suffix)), convert(between, ".laz"):
        found = cloud_in(path, features=["depth"]).fields["extras"][:, 0]
        assert_array_equal(found, np.where(ROWS % 3, ROWS, np.nan))


def test_withheld_points_noise_and_piles_at_the_origin_do_not_count(tmp_path):
    classes = np.select([ROWS == 1, ROWS == 2], [7, 18], 2)
    path = write_las(tmp_path / "a.laz", withheld=ROWS == 0, classification=classes)
    assert_array_equal(np.isnan(cloud_in(path).points[:, 0]), ROWS < 3)
    for zeros, lost in (1, 0), (50, 50):
        path = save(tmp_path / "a.ply", **xyz(LOCAL * (ROWS[:, None] >= zeros)))
        assert open_points(path).count == 300
        assert_array_equal(np.isnan(cloud_in(path).points[:, 0]), lost > ROWS)


@pytest.mark.skipif(not shutil.which("pdal"), reason="PDAL is not installed")
def test_pdal_reads_the_same(tmp_path):
    source = write_las(tmp_path / "a.laz", point_format=1, vlrs=geo_keys({3072: 2263}))
    path = convert(convert(source, ".ply"), ".laz")
    command = ["pdal", "info", "--metadata", "--point", "5", path]
    found = json.loads(subprocess.check_output(command))
    point = found["points"]["point"]
    assert_allclose([point[axis] for axis in "XYZ"], ON_A_MAP[5], rtol=0, atol=1e-3)
    assert (point["ReturnNumber"], found["metadata"]["srs"]["units"]["horizontal"]) == (
        1,
        "US survey foot",
    )
