"""PLY files, through plyfile. Comments hold the metadata."""

from jsenet.io.ply.reader import Reader
from jsenet.io.ply.writer import write

__all__ = ["Reader", "write"]
