"""Arrays that wait on disk."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np


class Spool:
    """Takes arrays, and gives them back in their order. Those of Python objects wait in memory."""

    def __init__(self, path: Path) -> None:
        self.path, self.count = path, 0
        self._pieces: list[np.ndarray | tuple[np.dtype, int]] = []

    def add(self, rows: np.ndarray) -> None:
        self.count += len(rows)
        if rows.dtype.hasobject:
            self._pieces.append(rows)
            return
        self._pieces.append((rows.dtype, len(rows)))
        with self.path.open("ab") as stream:
            stream.write(rows.tobytes())

    def chunks(self) -> Iterator[np.ndarray]:
        offset = 0
        for piece in self._pieces:
            rows = (
                np.fromfile(self.path, *piece, offset=offset) if isinstance(piece, tuple) else piece
            )
            offset += rows.nbytes
            yield rows
