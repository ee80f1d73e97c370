"""Keeps the cache under its size, by dropping the least recently used scenes that nobody holds."""

import contextlib
import json
import logging
import math
import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from jsenet.utils import cache, files
from jsenet.utils.errors import InputError

_log = logging.getLogger(__name__)

_SIZE_VARIABLE = "JSENET_CACHE_GB"
_DEFAULT_GB = 20
_LEASES = "tiles/.leases"
_HELD_FILE = "held.json"  # in a lease: the names of its scenes' folders
_SCENE_NAME = re.compile(r".*-[0-9a-f]{16}", re.DOTALL)
_SCENE_FILE = re.compile(r"\.lock|(\.\d+\.partial\.)?(part_\d+|grid|cells)\.h5")


def size_limit() -> float:
    """The most bytes that the cache should take."""
    text = os.environ.get(_SIZE_VARIABLE) or str(_DEFAULT_GB)
    try:
        gigabytes = float(text)
    except ValueError:
        gigabytes = math.nan
    if not gigabytes >= 0:
        raise InputError(f"{_SIZE_VARIABLE} is a number of gigabytes, such as 0.5, not {text!r}")
    return gigabytes * 1e9


def hold(folders: Sequence[Path], cache_dir: Path) -> cache.Lease:
    """Marks these scenes as just used. No process drops them while the returned lease lives."""
    leases = cache.writable_folder(_LEASES, cache_dir)
    lease = cache.Lease(leases)
    lease.folder.chmod(0o755)  # Other users of the cache have to see what it holds.
    with files.exclusive(leases / ".lock"):
        files.write_json(lease.folder / _HELD_FILE, [folder.name for folder in folders])
    for folder in folders:
        with contextlib.suppress(FileNotFoundError, PermissionError):
            os.utime(folder)
    return lease


def trim(cache_dir: Path) -> None:
    """Drops scenes until the cache fits. Those in use stay, even if they alone are too large."""
    limit = size_limit()
    with files.exclusive(cache_dir / _LEASES / ".lock"):
        scenes = [folder for folder in (cache_dir / "tiles").iterdir() if _is_scene(folder)]
        sizes = {folder: _bytes_in(folder) for folder in scenes}
        total = sum(sizes.values()) + _bytes_in(cache_dir / "ops") + _bytes_in(cache_dir / "facts")
        held = _held_names(cache_dir)
        for folder in sorted(scenes, key=lambda folder: folder.stat().st_mtime_ns):
            if total > limit and folder.name not in held and os.access(folder, os.W_OK):
                _drop(folder)
                total -= sizes[folder]
    if total > limit:
        _log.info(
            "What is in use takes %.3g GB of the cache, which is more than %s=%g",
            total / 1e9,
            _SIZE_VARIABLE,
            limit / 1e9,
        )


def _held_names(cache_dir: Path) -> set[str]:
    names = set()
    for lease in cache.leased_folders(cache_dir / _LEASES):
        with contextlib.suppress(FileNotFoundError):  # The lease is just beginning or ending.
            names.update(json.loads((lease / _HELD_FILE).read_bytes()))
    return names


def _is_scene(folder: Path) -> bool:
    """A user's own files may lie in a folder called `tiles` too."""
    if not (_SCENE_NAME.fullmatch(folder.name) and folder.is_dir()):
        return False
    return all(_SCENE_FILE.fullmatch(path.name) for path in folder.iterdir())


def _bytes_in(folder: Path) -> int:
    total = 0
    for path in folder.rglob("*"):
        with contextlib.suppress(FileNotFoundError):  # Another process is writing here.
            total += path.stat().st_size
    return total


def _drop(folder: Path) -> None:
    # The grid says that a scene is whole, so it goes first.
    (folder / "grid.h5").unlink(missing_ok=True)
    shutil.rmtree(folder, ignore_errors=True)
