import csv
import errno
import sys

import laspy
import numpy as np
import plyfile
import pye57
import pypcd4
import pyproj
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from jsenet import InputError
from jsenet.io import WRITABLE, base, open_points, write_points
from jsenet.io.base import PointFile
from jsenet.io.records import records_of
from tests.support import SHARED, needs_shared, rgb, small_disk, xyz

RNG = np.random.default_rng(0)
POINTS = RNG.uniform(0, 9, (500, 3)).round(3) + np.array([500_000, 5_000_000, 100])
COLORS = RNG.integers(0, 256, (500, 3), "u1")
RECORDS = records_of({**xyz(POINTS), **rgb(COLORS), "label": np.arange(500, dtype="i4") - 1})
FORMATS = SHARED / "formats"


def save(path, records=RECORDS):
    write_points(path, len(records), [records], PointFile(path, records))
    return path


def everything(path):
    file = open_points(path)
    return file, np.concatenate(list(file.chunks()))


def with_label(source, output):
    """Copies a file as `predict` does, with one more field."""
    file, records = everything(source)
    columns = {name: records[name] for name in records.dtype.names}
    more = records_of({**columns, "mark": np.arange(file.count, dtype="i4")})
    write_points(output, file.count, np.array_split(more, 3), file)
    return output


def expected_rows():
    if not FORMATS.is_dir():
        return []
    return list(csv.DictReader((FORMATS / "expected.tsv").read_text().splitlines(), delimiter="\t"))


@needs_shared
@pytest.mark.parametrize("row", expected_rows(), ids=lambda row: row["file"])
def test_real_files_are_read_and_written_in_every_format(row, tmp_path, monkeypatch):
    monkeypatch.setattr(base, "CHUNK_ROWS", int(row["points"]) // 3)
    file, records = everything(FORMATS / row["file"])
    points = file.positions(records)
    assert len(points) == int(row["points"])
    bounds = [[float(row[f"{axis}_{end}"]) for axis in "xyz"] for end in ("min", "max")]
    assert_allclose([points.min(axis=0), points.max(axis=0)], bounds, rtol=1e-12)
    assert (file.colors(records) is not None) == (row["has_colour"] == "yes")

    for suffix in WRITABLE:
        copy, again = everything(with_label(file.path, tmp_path / f"copy{suffix}"))
        assert_allclose(copy.positions(again), points, rtol=0, atol=1e-6)
        assert_array_equal(copy.colors(again), file.colors(records))
        assert_array_equal(again["mark"], np.arange(len(points)))
        if suffix == file.path.suffix:
            for name in records.dtype.names:
                assert_array_equal(again[name], records[name], name)
            assert copy.metadata.crs == file.metadata.crs


@needs_shared
@pytest.mark.parametrize(
    ("name", "units"),
    [("autzen-bmx-2010", (1, 1200 / 3937)), ("test1_4", (1200 / 3937,) * 2), ("simple", None)],
)
def test_real_units(name, units):
    assert open_points(FORMATS / f"{name}.las").metadata.units == pytest.approx(units)


@pytest.mark.parametrize("suffix", WRITABLE)
def test_what_is_written_reads_back(tmp_path, suffix):
    file, records = everything(save(tmp_path / f"a{suffix.upper()}"))
    assert_allclose(file.positions(records), POINTS, rtol=0, atol=1e-6)
    assert_array_equal(file.colors(records), COLORS)
    assert_array_equal(records["label"], RECORDS["label"])


@pytest.mark.parametrize(("text", "order", "corners"), [(1, "=", 3), (0, ">", 3), (0, "<", 4)])
def test_a_mesh_keeps_its_faces_comments_and_encoding(tmp_path, text, order, corners):
    faces = np.zeros(7, [("vertex_indices", "i4", corners), ("quality", "f4")])
    faces["vertex_indices"] = RNG.integers(0, 500, (7, corners))
    elements = [plyfile.PlyElement.describe(*e) for e in ((RECORDS, "vertex"), (faces, "face"))]
    plyfile.PlyData(elements, text, order, ["by a scanner"], ["info"]).write(tmp_path / "a.ply")

    before, after = map(
        plyfile.PlyData.read,
        (tmp_path / "a.ply", with_label(tmp_path / "a.ply", tmp_path / "b.ply")),
    )

    assert after.header.replace("property int mark\n", "") == before.header
    assert_array_equal(np.stack(after["face"]["vertex_indices"]), faces["vertex_indices"])
    assert_array_equal(after["vertex"]["x"], POINTS[:, 0])


def write_las(path, epsg, version="1.4", point_format=6):
    header = laspy.LasHeader(version=version, point_format=point_format)
    header.add_crs(pyproj.CRS.from_epsg(epsg))
    header.offsets, header.system_identifier = POINTS[0], "scanner"
    header.vlrs.append(laspy.VLR("mine", 7, "note", b"kept"))
    las = laspy.LasData(header)
    las.xyz = POINTS
    las.gps_time, las.classification = np.arange(500.0), np.arange(500) % 9
    las.write(path)
    return path


@pytest.mark.parametrize(("version", "point_format"), [("1.2", 1), ("1.4", 6)])
def test_las_keeps_its_header_and_knows_feet(tmp_path, version, point_format):
    source = write_las(tmp_path / "a.laz", 2263, version, point_format)
    assert open_points(source).metadata.units == pytest.approx((1200 / 3937,) * 2)
    before, after = laspy.read(source), laspy.read(with_label(source, tmp_path / "b.laz"))
    for name in before.point_format.dimension_names:
        assert_array_equal(after[name], before[name], name)
    assert after.header.parse_crs().to_epsg() == 2263
    assert (after.header.version, after.header.system_identifier) == (version, "scanner")
    assert after.header.vlrs.get_by_id("mine")[0].record_data == b"kept"
    assert "Long Island" in plyfile.PlyData.read(with_label(source, tmp_path / "c.ply")).comments[0]


def test_a_point_that_is_not_finite_is_withheld_in_las(tmp_path):
    records = RECORDS.copy()
    records["y"][3] = np.nan
    assert_array_equal(np.flatnonzero(laspy.read(save(tmp_path / "a.las", records)).withheld), [3])


@pytest.mark.parametrize("encoding", list(pypcd4.Encoding))
def test_pcd_colours_are_unpacked(tmp_path, encoding):
    packed = pypcd4.PointCloud.encode_rgb(COLORS)
    cloud = pypcd4.PointCloud.from_points(
        [*POINTS.T, packed.view("u4")], [*"xyz", "rgb"], [*["f8"] * 3, "u4"]
    )
    cloud.save(tmp_path / "a.pcd", encoding)
    file, records = everything(tmp_path / "a.pcd")
    assert_array_equal(file.colors(records), COLORS)


def write_e57(path):
    local = {f"cartesian{a}": v for a, v in zip("XYZ", np.eye(3), strict=True)}
    colors = {f"color{c}": v for c, v in zip(("Red", "Green", "Blue"), COLORS[:3].T, strict=True)}
    with pye57.E57(str(path), "w") as file:
        file.write_scan_raw({**local, **colors, "cartesianInvalidState": np.array([0, 2, 0], "b")})
        quarter_turn = np.array([1, 0, 0, 1]) / np.sqrt(2)
        file.write_scan_raw(
            {**local, **colors}, rotation=quarter_turn, translation=np.array([10.0, 0, 0])
        )
    return path


def test_e57_gives_all_scans_in_their_poses(tmp_path):
    file, records = everything(write_e57(tmp_path / "a.e57"))
    expected = [[1, 0, 0], [np.nan] * 3, [0, 0, 1], [10, 1, 0], [9, 0, 0], [10, 0, 1]]
    assert_allclose(file.positions(records), expected, atol=1e-6)
    assert_array_equal(file.colors(records), np.tile(COLORS[:3], (2, 1)))
    assert_array_equal(records["scan"], [0, 0, 0, 1, 1, 1])


def test_e57_reads_a_rotation_by_name_and_knows_its_no_returns(tmp_path):
    with pye57.E57(str(tmp_path / "a.e57"), "w") as file:
        image, node = file.image_file, pye57.libe57
        rotation, pose, scan, prototype = (node.StructureNode(image) for _ in range(4))
        for name, value in zip("xyzw", np.sqrt([0, 0, 0.5, 0.5]), strict=True):
            rotation.set(name, node.FloatNode(image, value))
        pose.set("rotation", rotation)
        scan.set("pose", pose)
        image.extensionsAdd("nor", "urn:normals")
        columns = {f"cartesian{a}": np.eye(6)[0] * (a == "X") for a in "XYZ"}
        columns["nor:normalX"], buffers = np.ones(6), node.VectorSourceDestBuffer()
        for name, values in columns.items():
            prototype.set(name, node.FloatNode(image))
            buffers.append(node.SourceDestBuffer(image, name, values, 6, True, True))
        points = node.CompressedVectorNode(image, prototype, node.VectorNode(image, True))
        scan.set("points", points)
        file.data3d.append(scan)
        (writer := points.writer(buffers)).write(6)
        writer.close()
    file, records = everything(with_label(tmp_path / "a.e57", tmp_path / "a.ply"))
    assert_allclose(file.positions(records), [[0, 1, 0], *[[np.nan] * 3] * 5], atol=1e-9)
    assert_array_equal(records["nor_normalX"], 1)


def test_e57_names_its_extra(tmp_path, monkeypatch):
    path = write_e57(tmp_path / "a.e57")
    monkeypatch.setitem(sys.modules, "pye57", None)
    with pytest.raises(InputError, match=r"\[e57\]"):
        open_points(path)


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    pypcd4.PointCloud.from_xyz_points(POINTS.astype("f4")).save(folder / "a.pcd")
    (folder / "a.pts").write_text("500\n" + "".join(f"{x} {y} {z}\n" for x, y, z in POINTS))
    paths = [save(folder / f"a{suffix}") for suffix in (".ply", ".las", ".laz", ".npz")]
    return [*paths, folder / "a.pcd", folder / "a.pts", write_e57(folder / "a.e57")]


@given(st.floats(0, 0.97))
def test_a_file_that_is_cut_short_is_named(samples, tmp_path, share):
    for sample in samples:
        content, path = sample.read_bytes(), tmp_path / sample.name
        path.write_bytes(content[: int(share * len(content))])
        with pytest.raises(InputError, match=f"^{path}"):
            everything(path)


@pytest.mark.parametrize("encoding", ["ascii", "binary_little_endian"])
def test_a_header_that_claims_too_much_is_named(tmp_path, encoding):
    fields = "".join(f"property float {axis}\n" for axis in "xyz")
    header = f"ply\nformat {encoding} 1.0\nelement vertex {10**13}\n{fields}end_header\n"
    (tmp_path / "a.ply").write_text(header + "1 2 3\n")
    with pytest.raises(InputError, match=r"a\.ply: "):
        open_points(tmp_path / "a.ply")


@pytest.mark.parametrize("suffix", WRITABLE)
def test_a_full_disk_is_named_and_leaves_nothing(tmp_path, suffix):
    with small_disk(3000), pytest.raises(OSError, match=f"/a{suffix}") as raised:
        save(tmp_path / f"a{suffix}")
    assert raised.value.errno == errno.EFBIG
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("text", [True, False])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_ply_comment_may_have_any_letters(tmp_path, text, encoding):
    records = np.array([(1.5, -2, 200)], [("x", "f4"), ("y", "f4"), ("z", "u1")])
    path, comments = tmp_path / "a.ply", ["NAME", "units ft"]
    plyfile.PlyData(
        [plyfile.PlyElement.describe(records, "vertex")], text, comments=comments
    ).write(path)
    path.write_bytes(path.read_bytes().replace(b"NAME", "Küche".encode(encoding)))
    file = open_points(path)
    assert (file.read(0, 1).tolist(), file.metadata.units) == ([(1.5, -2, 200)], (0.3048, 0.3048))
