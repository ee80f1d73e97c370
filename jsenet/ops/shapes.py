"""Checks of the ops' arguments, with errors that name them."""

import contextlib
from typing import Any

import tensorflow as tf


class Shapes:
    """Converts arguments to tensors and checks their shapes, as far as those are known.

    A shape is written as in the docstrings, such as "N 3". A letter has one size in all arguments.
    """

    def __init__(self) -> None:
        self._sizes: dict[str, int] = {}

    def floats(self, name: str, value: Any, shape: str = "") -> tf.Tensor:
        return self._checked(name, value, shape, tf.float32)

    def ints(self, name: str, value: Any, shape: str = "") -> tf.Tensor:
        return self._checked(name, value, shape, tf.int32)

    def _checked(self, name: str, value: Any, shape: str, dtype: tf.DType) -> tf.Tensor:
        try:
            # The host reads a scalar. Made on a GPU, it would be fetched from there each time.
            with contextlib.nullcontext() if shape else tf.device("CPU:0"):
                tensor = tf.convert_to_tensor(value, dtype)
        except (TypeError, ValueError) as error:
            raise ValueError(f"{name} must be {dtype.name}: {error}") from None
        axes = shape.split()
        expected = [int(axis) if axis.isdigit() else self._sizes.get(axis) for axis in axes]
        if not tensor.shape.is_compatible_with(expected):
            sizes = (a if n is None else str(n) for a, n in zip(axes, expected, strict=True))
            raise ValueError(f"{name} must have shape ({', '.join(sizes)}), not {tensor.shape}")
        if tensor.shape.rank is not None:
            known = zip(axes, tensor.shape, strict=True)
            self._sizes.update({axis: size for axis, size in known if size is not None})
        return tensor
