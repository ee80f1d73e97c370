"""Shows a model crops that were made for other settings than its own."""

import numpy as np
import tensorflow as tf
from tensorflow.types.experimental import TensorLike

from jsenet.layers.base import Tensors
from jsenet.settings.config import Config


def as_inputs_of(
    source: Config, config: Config, points: TensorLike, features: TensorLike
) -> Tensors:
    """`points` (N, 3) and `features` (N, C) for `config`, as a model with `source` takes them.

    A colour that they lack is black, and a field that they lack is unknown.
    """
    own = tf.unstack(tf.convert_to_tensor(features), config.feature_count, axis=1)
    columns = dict(zip(config.feature_names, own, strict=True))
    for name in set(source.feature_names) - columns.keys():
        columns[name] = tf.zeros_like(own[0]) + (np.nan if name.startswith("field") else 0.0)
    return {
        "points": tf.convert_to_tensor(points) * max(1, source.grid_size / config.grid_size),
        "features": tf.stack([columns[name] for name in source.feature_names], axis=1),
    }
