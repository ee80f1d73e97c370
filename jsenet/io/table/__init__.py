"""PTS, XYZ, TXT and CSV files, through pandas."""

from jsenet.io.table.reader import Reader
from jsenet.io.table.writer import write

__all__ = ["Reader", "write"]
