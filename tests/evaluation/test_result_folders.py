import pytest

from jsenet import InputError
from jsenet.evaluation.result_folders import reserve_given, reserve_in_run
from jsenet.utils import files

TEST = {"dataset": "/a/b", "split": "val", "scenes": ["c"], "step": 9, "votes": 3, "edge_radius": 1}


def test_the_default_test_has_the_main_folder_and_no_test_loses_its_own(tmp_path):
    def do(on_own_data=True, is_default=False, **changes):
        folder = reserve_in_run(tmp_path, TEST | changes, on_own_data, is_default)
        files.write_json(folder / "metrics.json", TEST | changes)
        return folder.name

    assert do(False, dataset="/a/other").startswith("test-other-val-step9-")
    assert do(votes=1) == do(votes=1) == "test"
    assert do(votes=2) == do(votes=2) != "test"
    assert do(is_default=True) == do(is_default=True) == "test"
    (tmp_path / "test" / ".test.json").unlink()  # as version 0.2 left it
    assert do(is_default=True, step=10) == "test"
    kept = {path.read_text() for path in tmp_path.glob("test*/metrics.json")}
    assert len(kept) == len(list(tmp_path.glob("test*"))) == 5


def test_a_given_folder_is_new_or_the_same_tests(tmp_path):
    for _ in range(2):
        (reserve_given(tmp_path / "a", TEST, "indoor") / "metrics.json").write_text("{}")
    for folder, test, run in [
        (tmp_path / "a", TEST | {"votes": 1}, "indoor"),
        (tmp_path / "a", TEST, "aerial"),
        (tmp_path, TEST, "indoor"),
    ]:
        with pytest.raises(InputError, match="holds other files"):
            reserve_given(folder, test, run)
