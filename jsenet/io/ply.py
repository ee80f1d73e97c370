"""PLY files."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import plyfile

from jsenet import files
from jsenet.errors import InputError


def read_vertices(path: Path) -> np.ndarray:
    """The vertices as a structured array, mapped from the file where it is binary."""
    try:
        return plyfile.PlyData.read(path)["vertex"].data
    except KeyError:
        raise InputError(f"{path}: this PLY file has no vertex element") from None
    except (plyfile.PlyParseError, ValueError) as error:
        raise InputError(f"{path}: not a readable PLY file ({error})") from None


def write_vertices(path: Path, dtype: np.dtype, count: int, chunks: Iterable[np.ndarray]) -> None:
    """Writes `count` vertices, which arrive in structured arrays, as a binary file."""
    placeholder = np.broadcast_to(np.zeros((), dtype), count)
    header = plyfile.PlyData([plyfile.PlyElement.describe(placeholder, "vertex")]).header
    with files.atomic(path) as partial, partial.open("wb") as stream:
        stream.write(f"{header}\n".encode("ascii"))
        for chunk in chunks:
            stream.write(chunk.data)
