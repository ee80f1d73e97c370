"""The geometry of a batch: its points on five grids, and who neighbours whom."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from jsenet import ops
from jsenet.layers.base import Layer, serializable

LEVELS = 5
RADIUS_IN_GRID_SIZES = 2.5


class Neighborhood(NamedTuple):
    """What a convolution needs to know of the geometry."""

    queries: tf.Tensor  # (M, 3) float32, metres: where the output lies
    supports: tf.Tensor  # (N, 3) float32, metres: where the input lies
    neighbors: tf.Tensor  # (M, L) int32, padded with N


class Pyramid(NamedTuple):
    """Level l has grid size d * 2^l. Tables are int32, nearest first, and padded."""

    points: tuple[tf.Tensor, ...]  # (N_l, 3) float32, metres
    lengths: tuple[tf.Tensor, ...]  # (B,) int32
    neighbors: tuple[tf.Tensor, ...]  # from level l into level l, within 2.5 d_l
    pools: tuple[tf.Tensor, ...]  # from level l + 1 into level l, within 2.5 d_l
    upsamples: tuple[tf.Tensor, ...]  # from level l into level l + 1, within 5 d_l
    mean_filter: tf.Tensor  # from level 0 into level 0, within d

    def within(self, level: int) -> Neighborhood:
        return Neighborhood(self.points[level], self.points[level], self.neighbors[level])

    def down_from(self, level: int) -> Neighborhood:
        return Neighborhood(self.points[level + 1], self.points[level], self.pools[level])

    def up_to(self, level: int) -> Neighborhood:
        return Neighborhood(self.points[level], self.points[level + 1], self.upsamples[level])


@serializable
class BuildPyramid(Layer):
    """From `points` (N, 3) float32 in metres and `lengths` (B,) int32 to their `Pyramid`.

    Args:
        grid_size: d, in metres. The points are already on this grid.
        neighbor_limits: the width of each level's tables.
    """

    def __init__(self, grid_size: float, neighbor_limits: Sequence[int], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.grid_size = grid_size
        self.neighbor_limits = tuple(neighbor_limits)

    def call(self, points: tf.Tensor, lengths: tf.Tensor) -> Pyramid:
        limits = self.neighbor_limits
        sizes = [self.grid_size * 2**level for level in range(len(limits))]
        clouds = [(points, lengths)]
        for size in sizes[1:]:
            clouds.append(ops.grid_subsample(*clouds[-1], size)[:2])

        def table(queries: int, supports: int, limit: int) -> tf.Tensor:
            radius = RADIUS_IN_GRID_SIZES * sizes[supports]
            return ops.radius_neighbors(*clouds[queries], *clouds[supports], radius, limit)

        return Pyramid(
            points=tuple(cloud[0] for cloud in clouds),
            lengths=tuple(cloud[1] for cloud in clouds),
            neighbors=tuple(table(i, i, limit) for i, limit in enumerate(limits)),
            pools=tuple(table(i + 1, i, limit) for i, limit in enumerate(limits[:-1])),
            upsamples=tuple(table(i, i + 1, limit) for i, limit in enumerate(limits[:-1])),
            mean_filter=ops.radius_neighbors(*clouds[0], *clouds[0], sizes[0], limits[0]),
        )
