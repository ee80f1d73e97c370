"""Ops of `features.py` on TensorFlow's fused kernels, which a GPU runs in few launches."""

from collections.abc import Sequence

import tensorflow as tf

from jsenet.ops.twin_features import activate


def batch_norm(
    features: tf.Tensor,
    gamma: tf.Tensor,
    beta: tf.Tensor,
    moments: Sequence[tf.Tensor] | None,
    shortcut: tf.Tensor | None,
    slope: float,
    epsilon: float,
) -> Sequence[tf.Tensor]:
    """The output, the mean and the biased variance, as the twin gives them. A GPU uses cuDNN."""
    # The points are the rows of one image, as cuDNN limits the number of images.
    image = tf.expand_dims(tf.expand_dims(features, 0), 2)
    given_mean, given_variance = moments or ([], [])
    result = tf.raw_ops.FusedBatchNormV3(
        x=image,
        scale=gamma,
        offset=beta,
        mean=given_mean,
        variance=given_variance,
        epsilon=epsilon,
        is_training=not moments,
    )
    output = activate(tf.squeeze(result.y, [0, 2]), shortcut, slope)
    if moments:
        return output, given_mean, given_variance

    shape = tf.shape(features)
    with tf.device("CPU:0"):  # where shapes are
        rows = tf.cast(shape[0], tf.float32)
        to_biased = (rows - 1) / rows
    # The unbiased variance of a single row may be NaN.
    variance = tf.math.multiply_no_nan(result.batch_variance, to_biased)
    return output, tf.stop_gradient(result.batch_mean), tf.stop_gradient(variance)
