"""What the layers share."""

import math
from typing import Any

import keras

Shape = tuple[int | None, ...]

serializable = keras.saving.register_keras_serializable(package="jsenet")


def channels(shape: Shape) -> int:
    """The width of features with this shape."""
    if len(shape) != 2 or shape[1] is None:
        raise ValueError(f"features must have shape (N, C) with a known C, not {shape}")
    return shape[1]


class Layer(keras.layers.Layer):
    """A layer that builds its parts itself, so that all weights exist without a forward pass."""

    def add_kernel(self, *shape: int) -> Any:
        """Weights as the paper starts them. Weight decay finds them by their name."""
        initializer = keras.initializers.TruncatedNormal(stddev=math.sqrt(2 / shape[-1]))
        return self.add_weight(shape=shape, initializer=initializer, name="kernel")
