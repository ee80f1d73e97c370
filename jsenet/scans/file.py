"""A user's point cloud file as a scan: in metres, with z up, and without what does not count."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from jsenet.io import Metadata, PointFile
from jsenet.io.base import CHUNK_ROWS, in_degrees
from jsenet.io.records import find, numeric_fields, plain_name
from jsenet.io.surface import Patch, colors_near, nearest_rows
from jsenet.io.units import METRES
from jsenet.scans.density import neighbor_distance
from jsenet.scans.scan import Cloud, Scan
from jsenet.settings.config import LATER_RETURN
from jsenet.utils.arrays import Fields, select
from jsenet.utils.errors import InputError

UNITS = ("m", "cm", "mm", "in", "ft", "us-ft")

_SAMPLES_PER_VOXEL = 8  # of a mesh's surface. With fewer, some voxels would stay empty.
_MOST_SAMPLES = 200_000_000
_CHECKED_POINTS = 4000
GIVE_UNITS = "Say what it is measured in with --units m, cm, mm or ft"


def _feature_field(file: PointFile, name: str) -> str | None:
    """The file's own spelling. `LATER_RETURN` needs no field."""
    found = find(file.dtype, [name, f"scalar_{name}"])
    if found and file.dtype[found[0]].kind in "biuf":
        return found[0]
    if name == LATER_RETURN:
        return None
    raise InputError(
        f"{file.path}: the feature '{name}' needs a field with one number for each point, "
        f"and there is none among {', '.join(file.dtype.names or ())}"
    )


def extra_fields(file: PointFile, names: Sequence[str]) -> list[str | None]:
    return [_feature_field(file, name) for name in names]


def later_returns(file: PointFile, records: np.ndarray) -> np.ndarray:
    """(N,): 1 where the same pulse has a later return, else 0. NaN if no pulse has two."""
    fields = {plain_name(name): name for name in numeric_fields(file.dtype)}
    if {"returnnumber", "numberofreturns"} <= fields.keys():
        number, count = records[fields["returnnumber"]], records[fields["numberofreturns"]]
        if (count > 1).any():
            return (number < count).astype(np.float32)
    return np.full(len(records), np.nan, np.float32)


@dataclass(frozen=True)
class FileSource:
    """A file, and how to read it.

    Attributes:
        file: the open file.
        features: the names of the fields that become the field `extras`.
        units: one of `UNITS`. It overrules what the file says. Without either, it is metres.
        up: "y" or "z". It too overrules the file. Without either, it is z, or what `rotation` says.
        class_codes: values of LAS's classification that stand for classes, and so not for noise.
        rotation: (3, 3): it then turns the points, as `points @ rotation`, to have z up.
    """

    file: PointFile
    features: Sequence[str] = ()
    units: str | None = None
    up: str | None = None
    class_codes: Sequence[int] = ()
    rotation: np.ndarray | None = None

    def __post_init__(self) -> None:
        for name, value, known in ("units", self.units, UNITS), ("up", self.up, ("z", "y")):
            if value not in (None, *known):
                raise InputError(f"{name} = {value!r}: choose from {', '.join(known)}")

    @property
    def metadata(self) -> Metadata:
        """The file's, with what the user has said."""
        stated = self.file.metadata
        units = (METRES[self.units],) * 2 if self.units else stated.units
        return replace(stated, units=units, up=self.up or stated.up)

    def in_metres(self, points: np.ndarray) -> np.ndarray:
        """From the file's coordinates (..., 3) to metres with z up."""
        flat, upright = self.metadata.units or (1, 1)
        points = points * (flat, flat, upright)
        points = points[..., [0, 2, 1]] * (1, -1, 1) if self.metadata.up == "y" else points
        return points if self.rotation is None else points @ self.rotation

    @property
    def frame(self) -> np.ndarray:
        """(3, 3): `in_metres` as a matrix."""
        return self.in_metres(np.eye(3))

    def turned(self, rotation: ArrayLike) -> "FileSource":
        rotation = np.asarray(rotation, np.float64)
        return self if (rotation == np.eye(3)).all() else replace(self, rotation=rotation)

    def cloud(self, records: np.ndarray) -> Cloud:
        """A point that does not count keeps its row, at NaN."""
        points = self._points(records)
        if (colors := self.file.colors(records)) is None and self.has_color:
            colors = colors_near(points, self.patches)
        return Cloud(points, colors, None, fields=self._fields(records))

    def _points(self, records: np.ndarray) -> np.ndarray:
        points = self.in_metres(self.file.positions(records))
        points[~self.file.valid(records)] = np.nan
        return points

    def _fields(self, records: np.ndarray) -> Fields:
        columns = [
            self.file.values(records, name) if name else later_returns(self.file, records)
            for name in extra_fields(self.file, self.features)
        ]
        return {"extras": np.stack(columns, 1, dtype=np.float32)} if columns else {}

    @functools.cached_property
    def first_points(self) -> np.ndarray:
        """(N, 3) in the file's coordinates: the valid points of the first piece that has any."""
        pieces = (self.file.positions(r)[self.file.valid(r)] for r in self.file.chunks())
        return next(filter(len, pieces), np.zeros((0, 3)))

    @functools.cached_property
    def patches(self) -> list[Patch]:
        """A mesh's faces in metres. A cloud has none."""
        patches = self.file.patches() if self.file.is_mesh else []
        return [patch._replace(corners=self.in_metres(patch.corners)) for patch in patches]

    @functools.cached_property
    def has_returns(self) -> bool:
        """Whether any of its first pulses has several."""
        return bool(np.isfinite(later_returns(self.file, next(self.file.chunks()))).any())

    @property
    def has_color(self) -> bool:
        return self.file.has_color or any(patch.has_color for patch in self.patches)

    def refuse_degrees(self) -> None:
        """Degrees that nothing declares show in a scan that is far too narrow for its place."""
        crs = self.file.metadata.crs
        if crs and crs.is_geocentric:
            raise InputError(
                f"{self.file.path}: its coordinates are earth-centred; project it first"
            )
        if self.file.metadata.units or not len(self.first_points):
            return
        low, high = np.percentile(self.first_points, [1, 99], axis=0, method="nearest")
        near, far = np.sort(np.abs([low[:2], high[:2]]).max(axis=0))
        width, height = (high - low)[:2].max(), (high - low)[2]
        looks_so = 0 < width < max(min(height / 100, 1), min(far / 1000, 0.02))
        signs = [looks_so, bool(crs and crs.is_geographic)]
        if near <= 90 and far <= 360 and (all if self.units else any)(signs):
            raise in_degrees(self.file.path)

    def require_plausible_scale(self, grid_size: float) -> None:
        """Stops a file that states no units and is too sparse to be in metres."""
        self.refuse_degrees()
        if self.metadata.units is None and not self.file.is_mesh:
            points = self.first_points
            # Some of the points lie further apart than all do, and mostly that is near enough.
            if (
                0
                < neighbor_distance(points[:: len(points) // _CHECKED_POINTS + 1])
                <= 10 * grid_size
            ):
                return
            spacing = neighbor_distance(points)
            if spacing > 10 * grid_size:
                raise InputError(
                    f"{self.file.path}: its points lie {spacing:.3g} apart, but the model's grid "
                    f"is {grid_size:g} m. {GIVE_UNITS}"
                )

    def scan(self, grid_size: float) -> Scan:
        """The scan to label. Its first parts are the file's `ranges`; a mesh's samples follow."""
        parts = [functools.partial(self._part, *rows) for rows in self.file.ranges()]
        return Scan(
            str(self.file.path),
            [*parts, *self._samplers(grid_size)],
            [],
            has_labels=False,
            anchored=True,
        )

    def clouds(self) -> Iterator[Cloud]:
        """The file's points as the scan has them, piece by piece."""
        return (self._part(*rows) for rows in self.file.ranges())

    def _part(self, begin: int, end: int) -> Cloud:
        records = self.file.read(begin, end)
        cloud = self.cloud(records)
        cloud.points[self.file.noise(records, self.class_codes)] = np.nan
        return cloud

    def _samplers(self, grid_size: float) -> list[Callable[[], Cloud]]:
        areas = np.array([patch.areas().sum() for patch in self.patches])
        counts = np.ceil(areas * _SAMPLES_PER_VOXEL / grid_size**2)
        if counts.sum() > _MOST_SAMPLES:
            raise InputError(
                f"{self.file.path}: its faces cover {areas.sum():.3g} square metres, too many for "
                f"the model's grid of {grid_size:g} m. {GIVE_UNITS}, or split it"
            )
        return [
            functools.partial(self._samples, patch, math.ceil(count / pieces), piece)
            for patch, count in zip(self.patches, counts, strict=True)
            for pieces in [math.ceil(count / CHUNK_ROWS)]
            for piece in range(pieces)
        ]

    def _samples(self, patch: Patch, count: int, seed: int) -> Cloud:
        """Each has the extra features of the nearest vertex."""
        points, colors, _ = patch.sample(count, np.random.default_rng(seed))
        fields = {}
        if self.features:
            vertices = self.file.read(0, self.file.count)
            nearest = nearest_rows(points, self._points(vertices))
            fields = select(self._fields(vertices), nearest)
        return Cloud(points, colors if self.has_color else None, None, fields=fields)
