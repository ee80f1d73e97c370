"""The floor under each part of a building. It follows split levels, storeys and ramps.

Level cells are joined into surfaces. A surface is a floor unless it is small, covered, a ceiling
or a roof, or a piece of furniture. All lengths are in metres.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from jsenet.geometry.cells import Cells
from jsenet.geometry.normals import components, estimate_normals, neighbors_of
from jsenet.geometry.reflections import without_reflections
from jsenet.ops.tracing import traced_after
from jsenet.scans.height.columns import FAR, PRECISION, Found, above, below

_STEEPEST = math.cos(math.radians(35))
_STEP = 0.06  # Cells that lie further from each other's planes are on different surfaces.
_SMALLEST_FLOOR = 1.0  # square metres
_LOWEST_FURNITURE = 0.2
_SLAB = 0.55  # A ceiling and the floor above it are usually closer than this; a table is further.
_HEADROOM = 1.5
_LOWEST_STOREY = 1.9
_NEAR, _AROUND = 0.5, 1.0  # widths of the columns in which to look for what is above and below
_THICKNESS = 0.1  # A floor's own cells may lie this far below it.


class _Surfaces(NamedTuple):
    """Level cells, and the surfaces that they make up."""

    points: tf.Tensor  # (N, 3) float32
    numbers: tf.Tensor  # (N,) int32: the same for the cells of a surface
    areas: tf.Tensor  # (N,) float32, square metres: of each cell's surface
    masses: tf.Tensor  # (N,) float32: its grid points, of which a reflection has fewer

    @classmethod
    def of(
        cls, points: tf.Tensor, normals: tf.Tensor, counts: tf.Tensor, size: float
    ) -> "_Surfaces":
        table = neighbors_of(points, 3.5 * size, 20)
        offsets = tf.gather(points, table) - points[:, None]
        apart = tf.abs(tf.reduce_sum(offsets * normals[:, None], axis=2))
        apart = tf.maximum(apart, tf.abs(tf.reduce_sum(offsets * tf.gather(normals, table), 2)))
        numbers = components(tf.where(apart < _STEP, table, table[:, :1]))
        areas = tf.math.bincount(numbers, dtype=tf.float32) * size**2
        masses = tf.math.unsorted_segment_sum(tf.cast(counts, tf.float32), numbers, tf.size(areas))
        return cls(points, numbers, tf.gather(areas, numbers), tf.gather(masses, numbers))

    def rivals(self, rows: tf.Tensor) -> tf.Tensor:
        """(N, L) bool: whether the cells `rows` are of other surfaces that are not far smaller."""
        is_other = tf.gather(self.numbers, rows) != self.numbers[:, None]
        return is_other & (tf.gather(self.masses, rows) > 0.35 * self.masses[:, None])

    def where(self, kept: tf.Tensor) -> "_Surfaces":
        return _Surfaces(*(tf.boolean_mask(values, kept) for values in self))

    def share(self, holds: tf.Tensor) -> tf.Tensor:
        """(N,): for each cell, the share of its surface's cells for which something `holds`."""
        count = tf.reduce_max(tf.concat([self.numbers, [0]], 0)) + 1
        shares = tf.math.unsorted_segment_mean(tf.cast(holds, tf.float32), self.numbers, count)
        return tf.gather(shares, self.numbers)


def _is_covered(surfaces: _Surfaces, size: float, look: Callable[..., Found] = above) -> tf.Tensor:
    """A ceiling under the next floor is, and so is a reflection under a glossy floor."""
    rows, gaps = look(surfaces.points, surfaces.points, 2 * _STEP, size)
    return surfaces.share(tf.reduce_any(surfaces.rivals(rows) & (gaps < _HEADROOM), axis=1)) > 0.6


def _is_ceiling(surfaces: _Surfaces, solid: tf.Tensor, size: float) -> tf.Tensor:
    """Or a roof. It has a storey below it, if only along its rim. On top is nothing, or a slab."""
    overhang = surfaces.share(below(surfaces.points, solid, _LOWEST_STOREY, _NEAR).any())
    rim = 4 * _NEAR / tf.sqrt(surfaces.areas)  # the share of a square's cells that are at its rim
    is_bare = surfaces.share(above(surfaces.points, solid, _HEADROOM, _AROUND).any()) < 0.5
    gaps = above(surfaces.points, surfaces.points, 2 * _STEP, size).gaps
    has_slab = surfaces.share(tf.reduce_min(gaps, axis=1) < _SLAB) > 0.15
    lies_on_ceiling = _is_covered(surfaces, size, look=below)
    return (overhang > 0.35 * tf.minimum(rim, 1)) & (is_bare | (has_slab & ~lies_on_ceiling))


def _is_furniture(surfaces: _Surfaces, solid: tf.Tensor) -> tf.Tensor:
    """It stands on a floor, which shows beside it. A higher level has that on one side at most."""
    rows, gaps = below(surfaces.points, surfaces.points, _LOWEST_FURNITURE, _AROUND)
    is_beside = tf.reduce_any(surfaces.rivals(rows) & (gaps < _LOWEST_STOREY), axis=1)
    has_sides = below(surfaces.points, solid, _LOWEST_FURNITURE, _NEAR).any()
    return (surfaces.share(is_beside) > 0.2) & (surfaces.share(has_sides) > 0.4)


def _floor_cells(cells: tf.Tensor, counts: tf.Tensor, size: float) -> tf.Tensor:
    """(F, 3): those of the `cells` (M, 3) that are floor, given their `counts` and `size`."""
    shape = estimate_normals(cells, size)
    is_level = shape.is_planar & (tf.abs(shape.normals[:, 2]) > _STEEPEST)
    solid = tf.boolean_mask(cells, shape.is_solid)
    points, normals, counts = (tf.boolean_mask(v, is_level) for v in (cells, shape.normals, counts))
    surfaces = _Surfaces.of(points, normals, counts, size)
    surfaces = surfaces.where(surfaces.areas >= _SMALLEST_FLOOR)
    surfaces = surfaces.where(~_is_covered(surfaces, size) & ~_is_ceiling(surfaces, solid, size))
    return surfaces.where(~_is_furniture(surfaces, solid)).points


@tf.function(
    input_signature=[tf.TensorSpec((None, 3)), tf.TensorSpec((None, 3)), tf.TensorSpec(())],
    autograph=False,
)
def _levels(cells: tf.Tensor, floor: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    """(M,): for each of the `cells` (M, 3), the z of one of the `floor`'s (F, 3)."""
    found = [below(cells, floor, -_THICKNESS, size * times) for times in (1, 3, 9, 30, 150)]
    found += [above(cells, floor, 0.0, size * times) for times in (3, 30)]
    rows, gaps = (tf.concat(values, 1) for values in zip(*found, strict=True))
    x, y, z = (tf.gather(tf.pad(floor[:, axis], [[0, 1]]), rows) for axis in range(3))
    distances = tf.sqrt(tf.square(x - cells[:, :1]) + tf.square(y - cells[:, 1:2]))
    is_above = z > cells[:, 2:] + _THICKNESS + PRECISION  # Such a floor is the last resort.
    distances = tf.where(gaps < FAR, tf.where(is_above, 4 * distances + 3, distances), FAR)
    highest = tf.reduce_max(tf.where(distances < 1.5 * _AROUND, z, -FAR), axis=1, keepdims=True)
    distances = tf.where(z > highest - _LOWEST_STOREY, distances, FAR)
    nearest = tf.gather(z, tf.argmin(distances, axis=1), batch_dims=1)
    lowest = tf.sort(cells[:, 2])[tf.shape(cells)[0] // 100]
    return tf.where(tf.reduce_min(distances, axis=1) < FAR, nearest, lowest)


@traced_after(20)
def floor_under(cells: Cells, size: float) -> tf.Tensor:
    """(M, 3) float32: for each of the cells of this `size`, the z of its floor, and no slopes.

    It is the nearest floor below, unless that is seen through a gap in a higher storey's. A cell
    with no floor anywhere near takes the lowest hundredth of the cells.
    """
    real = without_reflections(cells, size)
    floor = _floor_cells(real.points, real.counts, size)
    return tf.pad(_levels(cells.points, floor, size)[:, None], [[0, 0], [0, 2]])
