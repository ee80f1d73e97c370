"""Gives each test of a run a folder, so that none replaces the results of another."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jsenet.utils import files
from jsenet.utils.errors import InputError
from jsenet.utils.schema import read_table

MAIN_FOLDER = "test"
_CLAIM = ".test.json"  # It says which test a folder is for, until metrics.json does.
_IDENTITY = ("dataset", "split", "scenes", "step", "votes", "edge_radius")

Test = Mapping[str, Any]  # as in metrics.json


def _name(test: Test) -> str:
    key = files.fingerprint([[test[name] for name in _IDENTITY], test.get("scoring", "all")])
    dataset = re.sub(r"[^\w.]+", "_", Path(test["dataset"]).name)[:40]
    return f"{MAIN_FOLDER}-{dataset}-{test['split']}-step{test['step']}-{key[:6]}"


def _occupant(folder: Path) -> str | None:
    """The name of the test that has the folder."""
    paths = (folder / name for name in (_CLAIM, "metrics.json"))
    return next((_name(read_table(path)) for path in paths if path.is_file()), None)


def _claimed(folder: Path, test: Test) -> Path:
    files.write_json(folder / _CLAIM, test)
    return folder


def reserve_given(folder: Path, test: Test, model: str) -> Path:
    """A folder that the user names: an empty one, or one that this test of this model has had."""
    test = {**test, "run": files.fingerprint(model)}
    is_used = folder.exists() and any(not p.name.startswith(".") for p in folder.iterdir())
    if is_used and not ((folder / _CLAIM).is_file() and read_table(folder / _CLAIM) == test):
        raise InputError(f"{folder}: it holds other files; name a new or an empty folder")
    return _claimed(folder, test)


def reserve_in_run(run_folder: Path, test: Test, on_own_data: bool, is_default: bool) -> Path:
    """`test/` for the default test, which moves another out of it, or else a folder of its own.

    Until there is a default test, the first on the run's own data has `test/`.
    """
    main, separate = run_folder / MAIN_FOLDER, run_folder / _name(test)
    with files.exclusive(run_folder / ".test.lock"):
        occupant = _occupant(main)
        if is_default and occupant not in (None, separate.name):
            earlier = run_folder / str(occupant)
            while earlier.exists():
                earlier = earlier.with_name(f"{earlier.name}-earlier")
            main.rename(earlier)
        takes_main = is_default or occupant == separate.name or (on_own_data and not occupant)
        return _claimed(main if takes_main else separate, test)
