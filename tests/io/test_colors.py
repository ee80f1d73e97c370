import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from jsenet.io import base, open_points
from tests.io.support import COLORS, LOCAL, cloud_in, convert, save, write_las
from tests.support import rgb, seeds, xyz

PACKED = COLORS.astype("u4") @ np.uint32([2**16, 2**8, 1]) + np.uint32(255 << 24)


def named(names, values):
    return dict(zip(names.split(), values.T, strict=True))


@pytest.mark.parametrize(
    ("suffix", "columns"),
    [
        (".csv", named("Rf Gf Bf", (COLORS / 255).round(4))),
        (".ply", named("f_dc_0 f_dc_1 f_dc_2", ((COLORS / 255 - 0.5) / 0.2820948).astype("f4"))),
        (".ply", named("scalar_Red scalar_Green scalar_Blue", COLORS.astype("f4"))),
        (".ply", {"rgb": PACKED.view("f4")}),
        (".csv", {"rgba": PACKED}),
        (".npz", named("color_r color_g color_b", COLORS.astype("u2") * 257)),
    ],
)
def test_colour_is_found_under_other_programs_names(tmp_path, suffix, columns):
    path = save(tmp_path / f"a{suffix}", **xyz(LOCAL), **columns)
    assert_array_equal(cloud_in(path).colors, COLORS)
    assert_array_equal(cloud_in(convert(path, ".laz")).colors, COLORS)
    file = open_points(path)
    painted = save(
        tmp_path / "b.npz", **xyz(LOCAL), **file.color_encoding.encode(COLORS, file.dtype)
    )
    assert_array_equal(cloud_in(painted).colors, COLORS)


@given(seeds, st.sampled_from([1.0, 255, 65535]), st.sampled_from([3, 300, 65535, 1e9]))
def test_a_few_stray_values_do_not_set_the_scale(tmp_path, seed, white, stray):
    colors, strays = COLORS * (white / 255), np.random.default_rng(seed).integers(300, size=9)
    colors[strays] = stray
    found = cloud_in(save(tmp_path / "a.npz", **xyz(LOCAL), **rgb(colors))).colors
    assert_array_equal(np.delete(found, strays, 0), np.delete(COLORS, strays, 0))


@pytest.mark.parametrize("color", [(0, 0, 0), (65535,) * 3, (200, 30, 30)])
def test_constant_colour_is_no_colour_and_is_still_copied(tmp_path, color):
    colors = np.tile(np.uint16(color), (300, 1))
    colors[7] = 9
    path = write_las(tmp_path / "a.laz", **rgb(colors))
    assert cloud_in(path).colors is None
    assert_array_equal(np.load(convert(path, ".npz"))["red"], colors[:, 0])


def test_colour_is_found_after_pieces_without_it_and_not_in_withheld_points(tmp_path, monkeypatch):
    monkeypatch.setattr(base, "CHUNK_ROWS", 100)
    colors = np.where(np.arange(300)[:, None] < 200, np.uint16(65535), COLORS)
    assert open_points(write_las(tmp_path / "a.las", **rgb(colors))).color_encoding.maximum == 255
    hidden = write_las(tmp_path / "b.las", **rgb(colors), withheld=np.arange(300) >= 200)
    assert not open_points(hidden).has_color


RNG = np.random.default_rng(1)
OTHERS = {
    "intensity": RNG.integers(0, 4000, 300),
    "bytes": RNG.integers(0, 256, 300),
    "return": RNG.integers(1, 5, 300),
    "class": RNG.choice([2, 5, 6, 65], 300),
    "alpha": np.full(300, 255),
    "flag": RNG.integers(0, 2, 300),
    "color": COLORS,
}


@pytest.mark.parametrize(
    "columns",
    [
        "intensity return class",
        "bytes class bytes",
        "return return class",
        "flag flag flag",
        "color alpha",
        "color class",
        "return color flag",
    ],
)
def test_without_a_header_only_colour_is_taken_for_colour(tmp_path, columns):
    np.savetxt(
        tmp_path / "a.xyz", np.column_stack([LOCAL, *map(OTHERS.get, columns.split())]), "%g"
    )
    assert_array_equal(cloud_in(tmp_path / "a.xyz").colors, COLORS if "color" in columns else None)


@pytest.mark.parametrize("spell", [str, lambda bits: f"{bits.view('f4'):.9g}"])
@pytest.mark.parametrize("top", ["VERSION .5\nFIELDS", "COLUMNS"])
def test_old_pcd_text_with_packed_colour(tmp_path, spell, top):
    packed = PACKED if spell is str else PACKED % 2**24
    rows = [f"{x}\t{y}  {z} {spell(c)}\r\n" for (x, y, z), c in zip(LOCAL, packed, strict=True)]
    (tmp_path / "a.pcd").write_text(f"{top} x y z rgb\nPOINTS 300\nDATA ascii\n{''.join(rows)}")
    assert_array_equal(cloud_in(tmp_path / "a.pcd").colors, COLORS)
