"""Reductions over one axis, whose gradients do not make the host wait for a GPU.

Without `keepdims`, TensorFlow works out the gradient's shape on the GPU, and then fetches it.
"""

import tensorflow as tf


def sum_over(values: tf.Tensor, axis: int) -> tf.Tensor:
    return tf.squeeze(tf.reduce_sum(values, axis, keepdims=True), axis)


def max_over(values: tf.Tensor, axis: int) -> tf.Tensor:
    return tf.squeeze(tf.reduce_max(values, axis, keepdims=True), axis)


def mean_over(values: tf.Tensor, axis: int) -> tf.Tensor:
    return sum_over(values, axis) / tf.cast(tf.shape(values)[axis], values.dtype)
