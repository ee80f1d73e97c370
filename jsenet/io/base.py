"""What every reader gives."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from jsenet.errors import InputError

CHUNK_ROWS = 2_000_000

_COLOR_FIELDS = (
    ("red", "green", "blue"),
    ("r", "g", "b"),
    ("diffuse_red", "diffuse_green", "diffuse_blue"),
)


def find(dtype: np.dtype, names: Sequence[str]) -> list[str]:
    """Those of the `names` that are fields, in any letter case, as the fields spell them."""
    fields = dtype.names or ()
    spelled = {name.lower(): name for name in reversed(fields)}
    return [n if n in fields else spelled[n.lower()] for n in names if n.lower() in spelled]


def color_fields(dtype: np.dtype) -> list[str]:
    """The names of red, green and blue, or none."""
    return next((found for names in _COLOR_FIELDS if len(found := find(dtype, names)) == 3), [])


def records_of(columns: Mapping[str, np.ndarray]) -> np.ndarray:
    """A structured array with these columns."""
    dtype = [(name, values.dtype, values.shape[1:]) for name, values in columns.items()]
    records = np.empty(len(next(iter(columns.values()))), dtype)
    for name, values in columns.items():
        records[name] = values
    return records


def flat_columns(records: np.ndarray) -> dict[str, np.ndarray]:
    """The fields, with one of several values spread over `name_0`, `name_1` and so on."""
    columns = {}
    for name in records.dtype.names or ():
        values = records[name]
        if values.ndim == 1:
            columns[name] = values
        else:
            columns |= {f"{name}_{i}": values[:, i] for i in range(values.shape[1])}
    return columns


@contextmanager
def parsing(path: Path, kind: str) -> Iterator[None]:
    """Turns whatever a library raises on a damaged file into one line that names it."""
    try:
        yield
    except (InputError, KeyboardInterrupt, SystemExit):
        raise
    except MemoryError:
        raise InputError(f"{path}: its header claims more points than fit in memory") from None
    except BaseException as error:  # A panic in Rust, as in lazrs, is no Exception.
        if isinstance(error, OSError) and error.filename:
            raise
        cause = (str(error).strip() or type(error).__name__).splitlines()[0]
        raise InputError(f"{path}: damaged, cut short or not {kind} ({cause})") from None


class PointFile:
    """The points of a file as records, with every field that it has.

    Attributes:
        units: metres per unit of x and y, and of z, if the file says.
        crs: its coordinate system as WKT, if it has one.
    """

    units: tuple[float, float] | None = None
    crs: str | None = None

    def __init__(self, path: Path, records: np.ndarray, count: int | None = None) -> None:
        """A reader that overrides `read` gives empty `records` and the `count`."""
        self.path = path
        self._records = records
        self.dtype = records.dtype
        self.count = len(records) if count is None else count
        self.position_fields = find(self.dtype, "xyz")
        if len(self.position_fields) < 3:
            present = ", ".join(self.dtype.names or ())
            raise InputError(f"{path}: needs the fields x, y and z, but has {present}")
        for name in self.position_fields + color_fields(self.dtype):
            if self.dtype[name].kind not in "iuf":
                raise InputError(f"{path}: the field '{name}' must hold one number for each point")

    def read(self, begin: int, end: int) -> np.ndarray:
        return self._records[begin:end]

    def ranges(self) -> list[tuple[int, int]]:
        """The rows in pieces that are small enough for memory. There is at least one."""
        starts = range(0, max(self.count, 1), CHUNK_ROWS)
        return [(begin, min(begin + CHUNK_ROWS, self.count)) for begin in starts]

    def chunks(self) -> Iterator[np.ndarray]:
        return (self.read(*rows) for rows in self.ranges())

    def positions(self, records: np.ndarray) -> np.ndarray:
        """(N, 3) float64, in the file's units."""
        return np.stack([records[name] for name in self.position_fields], 1, dtype=np.float64)

    @functools.cached_property
    def white(self) -> int | None:
        """The value of full brightness: 1, 255 or 65535. None if there is no colour, or all black.

        Types do not tell, as many files keep 8 bits in a 16-bit field; the brightest value does.
        """
        names, brightest = color_fields(self.dtype), 0.0
        for records in self.chunks() if names else ():
            for values in (records[name] for name in names):
                brightest = max(brightest, float(values[np.isfinite(values)].max(initial=0)))
            if brightest > 256 or (brightest and self.dtype[names[0]] == np.uint8):
                break
        if not brightest:
            return None
        if brightest < 1.5 and self.dtype[names[0]].kind == "f":
            return 1
        return 65535 if brightest > 256 else 255

    def colors(self, records: np.ndarray) -> np.ndarray | None:
        """(N, 3) uint8."""
        if not self.white:
            return None
        values = np.stack([records[name] for name in color_fields(self.dtype)], 1, dtype=np.float32)
        values = np.nan_to_num(values, copy=False, posinf=0, neginf=0) * (255 / self.white)
        return values.clip(0, 255).round().astype(np.uint8)
