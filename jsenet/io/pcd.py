"""PCD files, through pypcd4."""

import warnings
from pathlib import Path

import numpy as np
import pypcd4

from jsenet.errors import InputError
from jsenet.io.base import PointFile, find, parsing, records_of

_BYTES = {"red": 16, "green": 8, "blue": 0, "alpha": 24}  # where each lies in a packed colour


class Reader(PointFile):
    def __init__(self, path: Path) -> None:
        with parsing(path, "a PCD file"), warnings.catch_warnings(action="ignore"):
            cloud = pypcd4.PointCloud.from_path(path)
        stored = np.atleast_1d(cloud.pc_data)
        if len(stored) != cloud.metadata.points:
            claimed = f"{cloud.metadata.points:,} points, but it has {len(stored):,}"
            raise InputError(f"{path}: its header claims {claimed}")
        columns = {name: stored[name] for name in stored.dtype.names or ()}
        for name in find(stored.dtype, ["rgb", "rgba"])[:1]:
            values = columns.pop(name)
            # PCL's text files spell a float field of colours as the integer of its bits.
            spelled = cloud.metadata.data == pypcd4.Encoding.ASCII and (values >= 1).any()
            as_bits = values.dtype == np.float32 and not spelled
            packed = values.copy().view(np.uint32) if as_bits else values.astype(np.uint32)
            for channel in list(_BYTES)[: len(name)]:
                columns[channel] = (packed >> _BYTES[channel]).astype(np.uint8)
        super().__init__(path, records_of(columns))
