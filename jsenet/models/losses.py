"""Losses that suit any network."""

import tensorflow as tf


def cross_entropy(logits: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
    """The mean over the points of `logits` (N, K) whose `labels` (N,) int32 are 0 to K - 1."""
    truth = tf.one_hot(labels, logits.shape[1])  # Any other label gives a row of zeros.
    entropy = -tf.reduce_sum(truth * tf.nn.log_softmax(logits))
    return tf.math.divide_no_nan(entropy, tf.reduce_sum(truth))
