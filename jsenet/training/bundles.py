"""Treats many small variables as one vector, so that a GPU updates them in a few launches."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import tensorflow as tf


def assign_here(variable: tf.Variable, value: tf.Tensor) -> None:
    """Sets this replica's copy alone. Replicas stay equal by computing equal values."""
    tf.raw_ops.AssignVariableOp(resource=variable.handle, value=value)


def _reshaped(tensor: tf.Tensor | tf.Variable, shape: Sequence[int]) -> tf.Tensor:
    """It adds no op for a tensor that has the shape, as hundreds in a step do."""
    return tensor if tensor.shape == shape else tf.reshape(tensor, shape)


def join(tensors: Sequence[tf.Tensor | tf.Variable]) -> tf.Tensor:
    """One vector with the values of all the `tensors`, end to end."""
    return tf.concat([_reshaped(tensor, [tensor.shape.num_elements()]) for tensor in tensors], 0)


def assign_joined(variables: Sequence[tf.Variable], vector: tf.Tensor) -> None:
    """Gives each variable its part of a `vector` that is laid out as `join` does it."""
    sizes = [variable.shape.num_elements() for variable in variables]
    for variable, part in zip(variables, tf.split(vector, sizes), strict=True):
        assign_here(variable, _reshaped(part, variable.shape))


class Bundle:
    """V variables that an elementwise update takes as one. A single one is updated where it is."""

    def __init__(self, variables: Sequence[tf.Variable]) -> None:
        self._variables = variables
        self._sizes = [variable.shape.num_elements() for variable in variables]
        self._joined: tf.Variable | None = None
        if len(variables) > 1:
            self._joined = tf.Variable(tf.zeros(sum(self._sizes)), trainable=False)

    @contextmanager
    def as_one_variable(self) -> Iterator[tf.Variable]:
        """Yields a variable with all their values. They take its new ones after the block."""
        if self._joined is None:
            yield self._variables[0]
            return
        assign_here(self._joined, join(self._variables))
        yield self._joined
        assign_joined(self._variables, self._joined.read_value())

    def gradient_from(self, gradients: Sequence[tf.Tensor]) -> tf.Tensor:
        """The gradient of that one variable, given each variable's own."""
        return gradients[0] if self._joined is None else join(gradients)

    def l2_losses(self, gradient: tf.Tensor) -> tf.Tensor:
        """(V,): half the sum of squares of each variable's part of the `gradient`."""
        if self._joined is None:
            return tf.expand_dims(tf.nn.l2_loss(gradient), 0)
        # A row for each variable, padded with zeros. A GPU's segment sum would add in any order,
        # and the replicas would drift apart.
        sizes = np.array(self._sizes, np.int64)[:, None]
        starts = np.cumsum(sizes, axis=0) - sizes
        columns = tf.constant(np.arange(sizes.max(), dtype=np.int64))
        places = tf.where(columns < sizes, columns + starts, sizes.sum())
        rows = tf.gather(tf.pad(tf.square(gradient), [[0, 1]]), places)
        return tf.reduce_sum(rows, axis=1) / 2

    def scaled(self, gradient: tf.Tensor, factors: tf.Tensor) -> tf.Tensor:
        """The `gradient`, with each variable's part times its entry of `factors` (V,).

        A factor of 0 gives zeros, even for a gradient that is not finite.
        """
        if self._joined is None:
            return tf.math.multiply_no_nan(gradient, tf.squeeze(factors))
        owners = np.repeat(np.arange(len(self._sizes), dtype=np.int64), self._sizes)
        return tf.math.multiply_no_nan(gradient, tf.gather(factors, owners))
