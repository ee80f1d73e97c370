"""Kernel point convolution (Thomas et al., 2019), rigid."""

import functools
import random
from typing import Any

import numpy as np
import tensorflow as tf

from jsenet import ops
from jsenet.layers.base import Layer, Role, Roles, Shape, channels, serializable
from jsenet.layers.pyramid import Neighborhood

KERNEL_POINTS = 15


@functools.cache
def _spread_points() -> np.ndarray:
    """(15, 3): one point at the centre, and the others at a mean distance of 1 from it.

    They descend on the energy 1 / distance between each pair, plus a pull to the centre.
    """
    points = np.random.default_rng(0).normal(size=(KERNEL_POINTS, 3))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    points[0] = 0
    for _ in range(2000):
        offsets = points[:, None] - points
        distances = np.linalg.norm(offsets, axis=-1) + np.eye(KERNEL_POINTS)
        force = (offsets / distances[..., None] ** 3).sum(axis=1) - 5 * points
        points[1:] += np.clip(0.05 * force[1:], -0.05, 0.05)
    return points / np.linalg.norm(points[1:], axis=1).mean()


def draw_kernel_points(extent: float) -> np.ndarray:
    """(15, 3) metres: the spread points at a radius of 1.5 extents, turned and jittered.

    `keras.utils.set_random_seed` fixes the draw.
    """
    rng = np.random.default_rng(random.getrandbits(64))
    basis, triangle = np.linalg.qr(rng.normal(size=(3, 3)))
    rotation = basis * np.sign(np.diag(triangle))
    rotation *= np.linalg.det(rotation)
    return extent * (1.5 * _spread_points() @ rotation + rng.normal(0, 0.015, (KERNEL_POINTS, 3)))


@serializable
class KPConv(Layer):
    """From `features` (N, C) on a `Neighborhood`'s supports to (M, units) on its queries.

    Args:
        units: output width.
        extent: reach of a kernel point, in metres: the grid size of the supports.
    """

    def __init__(self, units: int, extent: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = units
        self.extent = extent

    def build(self, features_shape: Shape) -> None:
        self.kernel = self.add_kernel(KERNEL_POINTS, channels(features_shape), self.units)
        drawn = draw_kernel_points(self.extent)
        self.kernel_points = self.add_weight(
            shape=drawn.shape,
            initializer=lambda shape, dtype: tf.constant(drawn, dtype),
            trainable=False,
            name="kernel_points",
        )

    def weight_roles(self) -> Roles:
        return [(self.kernel, Role.DECAYED), (self.kernel_points, Role.METRES)]

    def call(self, features: tf.Tensor, neighborhood: Neighborhood) -> tf.Tensor:
        return ops.kpconv(features, self.kernel, *neighborhood, self.kernel_points, self.extent)
