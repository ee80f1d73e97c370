"""Edges from a segmentation."""

import tensorflow as tf

from jsenet import ops
from jsenet.layers.base import Layer, serializable


def edge_map(probabilities: tf.Tensor, mean_filter: tf.Tensor) -> tf.Tensor:
    """(N, K) in 0..1: how far `probabilities` (N, K) lie from their mean over `mean_filter`."""
    return tf.abs(ops.neighbor_mean(probabilities, mean_filter) - probabilities)


@serializable
class EdgeMap(Layer):
    """Edge map generation: from `logits` (N, K) and a pyramid's `mean_filter` to (N, K) in 0..1."""

    def call(self, logits: tf.Tensor, mean_filter: tf.Tensor) -> tf.Tensor:
        return edge_map(tf.nn.softmax(logits), mean_filter)
