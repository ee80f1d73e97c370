"""The datasets that `--dataset` can name."""

import os
from pathlib import Path

from jsenet.datasets.base import SPLITS, Dataset
from jsenet.datasets.demo import Demo
from jsenet.datasets.s3dis import S3DIS
from jsenet.datasets.scannet import ScanNet
from jsenet.datasets.simulated import Simulated
from jsenet.io.clicks import is_clicks
from jsenet.utils import cache
from jsenet.utils.errors import InputError
from jsenet.utils.files import PathLike, optional_path

__all__ = ["SPLITS", "Dataset", "open_dataset"]

_KINDS = "S3DIS, ScanNet, demo, simulated, a folder, or a scan with its clicks"


def open_dataset(
    name: PathLike | None, data_dir: PathLike | None = None, cache_dir: PathLike | None = None
) -> Dataset:
    """`name` is one of the `_KINDS`. `data_dir` says where the files are instead."""
    if not name:
        raise InputError(f"--dataset is needed: {_KINDS}")
    name, data_dir = os.fspath(name), optional_path(data_dir)
    cache_dir = optional_path(cache_dir) or cache.default_folder()
    if name.lower() == "demo":
        return Demo(cache_dir)
    if name.lower() == "simulated" and not Path(name).is_dir():
        return Simulated(cache_dir)
    if name.lower() == "s3dis":
        return S3DIS(data_dir or Path("data/S3DIS"), cache_dir)
    if name.lower() == "scannet":
        return ScanNet(data_dir or Path("data/ScanNet"), cache_dir)
    folder = data_dir or Path(name).expanduser()
    if not data_dir and not folder.exists() and Path("data", name).is_dir():
        folder = Path("data", name)
    if is_clicks(folder):
        raise InputError(f"{folder}: name the scan; its clicks are found beside it")
    if not folder.exists():
        raise InputError(f"{folder}: no such folder or file. A dataset is {_KINDS}")
    # It starts TensorFlow, which the command line must not wait for to check its options.
    from jsenet.datasets.folder.dataset import Folder

    return Folder(folder, cache_dir)
