"""The ground under each part of a landscape. It follows slopes, ditches and valleys.

The lowest points make a raster, which is first rid of the terrain's slope. Ever wider openings
then shave it. Terrain comes down a little with each, and a tree or a roof all at once.
All lengths are in metres.
"""

import tensorflow as tf

from jsenet.geometry.cells import Cells
from jsenet.geometry.normals import neighbors_of
from jsenet.scans.height import rasters

_PIXEL = 2.0
_SLOPE_SCALE = 8.0  # The terrain's slope is a mean over about this distance.
_LOWEST_ROOF = 2.0
_LOWEST_CLIFF = 4.0
_WIDEST_PIT = 4.0  # A narrower one is noise or a drain, and no level that a roof stands on.
_WIDEST_ROOF = 140.0
_WIDEST_CUT_ROOF = 28.0  # At the scan's border, anything wider is a terrace.


def _without_strays(lowest: tf.Tensor, counts: tf.Tensor, size: float) -> tf.Tensor:
    """Noise under the ground has few neighbours at its level, and those have few too."""
    table = neighbors_of(lowest * [1, 1, 4], 2.1 * max(size, 1), 10)
    weights = tf.where(table != table[:, :1], tf.minimum(tf.gather(counts, table), 2), 0)
    is_solid = tf.ones_like(counts, tf.bool)
    for _ in range(3):
        is_solid = tf.reduce_sum(tf.where(tf.gather(is_solid, table), weights, 0), axis=1) >= 6
    return tf.boolean_mask(lowest, is_solid | ~tf.reduce_any(is_solid))


def _trend(raster: tf.Tensor, pixel: float) -> tf.Tensor:
    """A smooth raster with the terrain's slopes, but without its cliffs, walls and trees."""
    slopes = []
    for differences in raster[1:] - raster[:-1], raster[:, 1:] - raster[:, :-1]:
        slope = tf.zeros_like(differences)
        for tolerance in 2.0, 0.7, 0.25:
            usual = rasters.only(differences, tf.abs(differences - slope) < tolerance * pixel)
            slope = rasters.fill(rasters.blur(usual, _SLOPE_SCALE / pixel))
        slopes.append(slope)
    return rasters.integrate(*slopes)


def _is_raised(raster: tf.Tensor, pixel: float) -> tf.Tensor:
    """(X, Y) bool: the pixels that are no ground."""
    pit, cut, widest = (
        max(1, round(length / pixel))
        for length in (_WIDEST_PIT / 2, _WIDEST_CUT_ROOF, _WIDEST_ROOF / 2)
    )
    margin = max(widest - cut, 1)
    surface = tf.pad(raster, [[margin, margin]] * 2, constant_values=float("nan"))
    is_known = ~tf.math.is_nan(surface)
    is_raised = tf.zeros_like(is_known)
    centres = is_known  # A wide window may hang over the border, and so spares a terrace there.
    eroded = surface
    for radius in range(1, widest + 1):
        eroded = rasters.erode(eroded, 1)
        if radius > cut:
            centres = rasters.dilate(tf.cast(centres, tf.float32), 1) > 0
        opened = rasters.only(rasters.dilate(rasters.only(eroded, centres), radius), is_known)
        is_raised |= surface - opened > min(0.3 + 0.25 * radius * pixel, _LOWEST_ROOF)
        surface = opened
        if radius == 2 * pit + 1:
            surface = rasters.only(rasters.erode(rasters.dilate(surface, pit), pit), is_known)
            eroded = rasters.erode(surface, radius)
    return is_raised[margin:-margin, margin:-margin]


def ground_under(cells: Cells, size: float) -> tf.Tensor:
    """(M, 3) float32: under each of the cells of this `size`, the ground's z and its two slopes."""
    lowest = cells.lowest
    pixel, points = max(_PIXEL, size), _without_strays(lowest, cells.counts, size)
    corner = tf.floor(tf.reduce_min(lowest[:, :2], axis=0) / pixel)
    everywhere, xy = (p[:, :2] / pixel - corner for p in (lowest, points))
    shape = tf.maximum(tf.cast(tf.reduce_max(everywhere, axis=0), tf.int32) + 1, 2)

    trend = _trend(rasters.lowest(xy, points[:, 2], shape), pixel)
    z = points[:, 2] - rasters.sample(trend, xy)
    raster = rasters.lowest(xy, z, shape)
    rest = rasters.fill(rasters.only(raster, ~_is_raised(raster, pixel)))

    # Beside a cliff, a point stands on its top or on its foot, and not on a slope between them.
    pixels = tf.cast(everywhere, tf.int32)
    top, foot = (tf.gather_nd(f(rest, 1), pixels) for f in (rasters.dilate, rasters.erode))
    is_on_top = lowest[:, 2] - rasters.sample(trend, everywhere) > top - _LOWEST_ROOF / 2
    at_cliff, level = top - foot > _LOWEST_CLIFF, tf.where(is_on_top, top, foot)

    def ground_at(xy: tf.Tensor) -> tf.Tensor:
        return rasters.sample(trend, xy) + tf.where(at_cliff, level, rasters.sample(rest, xy))

    middle, east, north = (ground_at(everywhere + step) for step in ([0, 0], [0.1, 0], [0, 0.1]))
    return tf.stack([middle, (east - middle) / (0.1 * pixel), (north - middle) / (0.1 * pixel)], 1)
