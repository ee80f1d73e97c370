"""LAS, LAZ and COPC files, through laspy."""

from jsenet.io.las.reader import Reader
from jsenet.io.las.writer import write

__all__ = ["Reader", "write"]
