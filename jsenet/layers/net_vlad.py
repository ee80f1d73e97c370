"""NetVLAD (Arandjelovic et al., 2016): one vector for a whole cloud."""

import math
from typing import Any

import keras
import tensorflow as tf

from jsenet import ops
from jsenet.layers.base import Layer, Shape, channels, serializable
from jsenet.ops.reductions import sum_over


def members(lengths: tf.Tensor) -> tf.Tensor:
    """(B, L) int32: the rows of each stacked cloud, padded as a table of neighbours is."""
    with ops.on_cpu():  # where the lengths are
        offsets = tf.range(tf.reduce_max(tf.pad(lengths, [[0, 1]])))
        rows = tf.cumsum(lengths, exclusive=True)[:, None] + offsets
        return tf.where(offsets < lengths[:, None], rows, tf.reduce_sum(lengths))


def unit_length(vectors: tf.Tensor) -> tf.Tensor:
    return tf.math.l2_normalize(vectors, axis=-1, epsilon=1e-24)  # It bounds the squared length.


@serializable
class NetVLAD(Layer):
    """From `features` (N, C) of stacked clouds and their `lengths` (B,) to (B, clusters * C).

    Each point, at unit length, is softly assigned to the clusters. A cluster sums how far its
    points lie from its centre. Each sum, and then the whole, is brought to unit length.
    """

    def __init__(self, clusters: int = 16, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.clusters = clusters

    def build(self, features_shape: Shape) -> None:
        width, count = channels(features_shape), self.clusters

        def normal() -> Any:
            return keras.initializers.RandomNormal(stddev=1 / math.sqrt(width))

        self.assign_kernel = self.add_weight((width, count), normal(), name="assign_kernel")
        self.assign_bias = self.add_weight((count,), normal(), name="assign_bias")
        uniform = keras.initializers.RandomUniform(0, 1)
        self.centres = self.add_weight((count, width), uniform, name="centres")

    def call(self, features: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
        table = members(lengths)

        def by_cloud(values: tf.Tensor) -> tf.Tensor:
            padded = ops.upsample(values, tf.reshape(table, [-1, 1]))
            return tf.reshape(padded, [tf.shape(table)[0], tf.shape(table)[1], values.shape[1]])

        points = unit_length(features)
        shares = by_cloud(tf.nn.softmax(ops.dense(points, self.assign_kernel) + self.assign_bias))
        # The sum of s (u - c) is S^T U less (the sum of s) c.
        sums = tf.matmul(shares, by_cloud(points), transpose_a=True)
        residuals = unit_length(sums - sum_over(shares, 1)[..., None] * self.centres)
        return unit_length(tf.reshape(residuals, [-1, self.clusters * features.shape[1]]))
