"""EdgeConv (Wang et al., 2019) as PS2-Net has it, and the unit that PS2-Net is made of."""

import math
from typing import Any

import keras
import tensorflow as tf

from jsenet import ops
from jsenet.layers.base import Layer, Role, Roles, Shape, channels, serializable
from jsenet.layers.blocks import Linear
from jsenet.layers.normalization import BatchNorm


@serializable
class Dense(Linear):
    """`Linear`, started as in PS2-Net."""

    def add_kernel(self, *shape: int) -> keras.Variable:
        normal = keras.initializers.RandomNormal(stddev=math.sqrt(2 / shape[0]))
        return self.add_weight(shape=shape, initializer=normal, name="kernel")


@serializable
class Unit(Dense):
    """`Dense`, batch normalisation with PyTorch's defaults and, unless `relu` is off, a ReLU."""

    def __init__(self, units: int, relu: bool = True, **kwargs: Any) -> None:
        super().__init__(units, **kwargs)
        self.norm = BatchNorm(float(not relu), 0.9, 1e-5, unbiased=True, name="norm")

    def build(self, features_shape: Shape) -> None:
        super().build(features_shape)
        self.norm.build((None, self.units))

    def weight_roles(self) -> Roles:
        return [(self.kernel, Role.DECAYED | Role.NORMALIZED)]

    def call(self, features: tf.Tensor, training: bool = False) -> tf.Tensor:
        return self.norm(super().call(features), training=training)


@serializable
class EdgeConv(Layer):
    """From `features` (N, C) and `neighbors` (N, k) int32, without padding, to (N, 2 * units).

    On the edge from i to j, `a = Unit([x_i, x_j - x_i])` and `e = a + Unit(a)`. A third `Unit`
    takes the maximum and the mean of e over a point's edges.
    """

    def __init__(self, units: int = 64, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.edge1 = Unit(units, name="edge1")
        self.edge2 = Unit(units, name="edge2")
        self.fuse = Unit(2 * units, name="fuse")

    def build(self, features_shape: Shape) -> None:
        self.edge1.build((None, 2 * channels(features_shape)))
        self.edge2.build((None, self.edge1.units))
        self.fuse.build((None, self.fuse.units))

    def call(self, features: tf.Tensor, neighbors: tf.Tensor, training: bool = False) -> tf.Tensor:
        # [x_i, x_j - x_i] W = x_i (W1 - W2) + x_j W2, so this product is per point, not per edge.
        upper, lower = tf.split(self.edge1.kernel, 2)
        own = tf.nn.bias_add(ops.dense(features, upper - lower), self.edge1.bias)
        norms = self.edge1.norm, self.edge2.norm

        def both(name: str) -> tf.Tensor:
            return tf.stack([getattr(norm, name).value for norm in norms])

        learning = training and self.trainable
        pooled, means, variances = ops.edge_conv(
            own,
            ops.dense(features, lower),
            neighbors,
            self.edge2.kernel,
            self.edge2.bias,
            both("gamma"),
            both("beta"),
            moments=None if learning else (both("moving_mean"), both("moving_variance")),
            epsilon=norms[0].epsilon,
        )
        if learning:
            edges = tf.size(tf.cast(neighbors, tf.int64))  # As int32, they would leave a GPU.
            for i, norm in enumerate(norms):
                norm.follow(means[i], variances[i], edges)
        return self.fuse(pooled, training=training)
