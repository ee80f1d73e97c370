"""The datasets that `--dataset` can name."""

from pathlib import Path

from jsenet.data.sources.base import SPLITS, Cloud, Dataset, Scan
from jsenet.data.sources.demo import Demo
from jsenet.data.sources.folder import Folder
from jsenet.data.sources.s3dis import S3DIS
from jsenet.data.sources.scannet import ScanNet
from jsenet.utils.errors import InputError

__all__ = ["SPLITS", "Cloud", "Dataset", "Scan", "open_dataset"]


def open_dataset(name: str, data_dir: Path | None, cache_dir: Path) -> Dataset:
    """`name` is S3DIS, ScanNet, demo, or a folder. `data_dir` says where the files are instead."""
    if name.lower() == "demo":
        return Demo()
    if name.lower() == "s3dis":
        return S3DIS(data_dir or Path("data/S3DIS"), cache_dir)
    if name.lower() == "scannet":
        return ScanNet(data_dir or Path("data/ScanNet"))
    folder = data_dir or Path(name).expanduser()
    if not data_dir and not folder.exists() and Path("data", name).is_dir():
        folder = Path("data", name)
    if not folder.is_dir():
        raise InputError(
            f"{folder}: no such folder. A dataset is S3DIS, ScanNet, demo, or a folder's path"
        )
    return Folder(folder, cache_dir)
