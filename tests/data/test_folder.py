import numpy as np
import pytest
from numpy.testing import assert_array_equal

from jsenet import InputError
from jsenet.config import Config
from jsenet.data.sources import open_dataset
from tests.support import rgb, write_ply, xyz

POINTS = np.arange(12, dtype="f4").reshape(4, 3)
COLORS = np.array([[0, 0, 0], [255, 255, 255], [10, 100, 200], [1, 2, 3]], "u1")
IDS = np.array([65, 2, 9, 2], "u1")


def read_first(folder, split="train"):
    data = open_dataset(str(folder), None, folder / ".cache")
    return data, data.scans(split, Config())[0].parts[0]()


def test_classes_with_gaps_are_found_from_the_files(tmp_path):
    write_ply(tmp_path / "train" / "a.ply", **xyz(POINTS), label=IDS)
    write_ply(tmp_path / "val" / "b.ply", **xyz(POINTS), label=np.array([6, 6, -1, 6], "i4"))
    data, cloud = read_first(tmp_path)
    assert data.classes.ids == (2, 6, 9, 65)
    assert_array_equal(cloud.labels, [3, 0, 2, 0])
    assert_array_equal(read_first(tmp_path, "val")[1].labels, [1, 1, -1, 1])


def test_the_description_names_and_ignores(tmp_path):
    write_ply(tmp_path / "train" / "a.ply", **xyz(POINTS), kind=IDS, label=IDS * 0)
    text = 'Label_Field = "KIND"\nignore = [9]\nedge_radius = 0.1\n[classes]\n65 = "b"\n2 = "a"\n'
    (tmp_path / "dataset.toml").write_text(text, encoding="utf-8-sig")
    data, cloud = read_first(tmp_path)
    assert (data.classes.names, data.settings) == (
        ("a", "b"),
        {"edge_radius": 0.1, "extra_features": ()},
    )
    assert_array_equal(cloud.labels, [1, 0, -1, 0])


@pytest.mark.parametrize(
    "colors", [COLORS, COLORS / 255, COLORS.astype("u2"), COLORS.astype("u2") * 257, COLORS * 1.0]
)
def test_fields_are_found_in_any_case_and_scale(tmp_path, colors):
    columns = {name.upper(): values for name, values in (xyz(POINTS) | rgb(colors)).items()}
    write_ply(tmp_path / "Train" / "a.PLY", **columns, scalar_Classification=IDS.astype("f4"))
    _, cloud = read_first(tmp_path)
    assert_array_equal(cloud.points, POINTS)
    assert_array_equal(cloud.colors, COLORS)
    assert_array_equal(cloud.labels, [2, 0, 1, 0])


@pytest.mark.parametrize(
    ("columns", "toml", "message"),
    [
        ({}, "", r"a\.ply: no single label field among x, y, z"),
        ({"label": IDS, "class": IDS}, "", "no single label field"),
        ({"label": IDS / 2}, "", "whole numbers"),
        ({"label": IDS}, '[classes]\n2 = "a"', r"a\.ply: class id 9 is neither"),
        ({"label": IDS}, '[classes]\n2 = "a"\n9 = "a"', "a name of its own"),
        ({"label": IDS}, "edge_radios = 1", "did you mean 'edge_radius'"),
        ({"label": IDS}, "edge_radius: 1", r"dataset\.toml: .*line 1"),
    ],
)
def test_bad_input_is_named(tmp_path, columns, toml, message):
    write_ply(tmp_path / "train" / "a.ply", **xyz(POINTS), **columns)
    (tmp_path / "dataset.toml").write_text(toml)
    with pytest.raises(InputError, match=message):
        read_first(tmp_path)


def test_other_formats_train_too(tmp_path):
    (tmp_path / "train").mkdir()
    (tmp_path / "train" / "README.txt").write_text("Scanned in May.")
    (tmp_path / "train" / "a.csv").write_text("X;Y;Z;Class\n0,5;1;2;7\n1,5;1;2;4\n")
    data, cloud = read_first(tmp_path)
    assert (data.classes.ids, list(cloud.labels)) == ((4, 7), [1, 0])
    assert_array_equal(cloud.points, [[0.5, 1, 2], [1.5, 1, 2]])


def test_a_truncated_file_is_named(tmp_path):
    path = write_ply(tmp_path / "train" / "a.ply", **xyz(POINTS), label=IDS)
    path.write_bytes(path.read_bytes()[:-5])
    with pytest.raises(InputError, match=r"a\.ply: "):
        read_first(tmp_path)
