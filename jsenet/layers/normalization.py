"""Batch normalisation over all points of a batch."""

from typing import Any

import tensorflow as tf

from jsenet import ops
from jsenet.layers.base import Layer, Shape, channels, serializable


@serializable
class BatchNorm(Layer):
    """Normalises `features` (N, C), adds an optional `shortcut` (N, C), and applies a leaky ReLU.

    As in Keras, a layer that is not trainable uses its moving statistics and leaves them alone.

    Args:
        slope: of the leaky ReLU below zero. 1 is no activation.
        momentum: of the moving statistics.
        epsilon: added to the variance.
    """

    def __init__(
        self, slope: float = 0.2, momentum: float = 0.98, epsilon: float = 1e-6, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.slope = slope
        self.momentum = momentum
        self.epsilon = epsilon

    def build(self, features_shape: Shape) -> None:
        shape = (channels(features_shape),)
        moving = {"shape": shape, "trainable": False, "aggregation": "mean"}
        self.gamma = self.add_weight(shape=shape, initializer="ones", name="gamma")
        self.beta = self.add_weight(shape=shape, initializer="zeros", name="beta")
        self.moving_mean = self.add_weight(initializer="zeros", name="moving_mean", **moving)
        self.moving_variance = self.add_weight(initializer="ones", name="moving_variance", **moving)

    def forget_start(self) -> None:
        """After the first batch, makes the moving statistics that batch's own.

        Otherwise their arbitrary start, 0 and 1, takes hundreds of steps to fade.
        """
        rate = 1 - self.momentum
        self.moving_mean.assign(self.moving_mean / rate)
        self.moving_variance.assign(tf.nn.relu(self.moving_variance - self.momentum) / rate)

    def call(
        self, features: tf.Tensor, shortcut: tf.Tensor | None = None, training: bool = False
    ) -> tf.Tensor:
        learning = training and self.trainable
        moving = (self.moving_mean, self.moving_variance)
        output, *moments = ops.batch_norm(
            features,
            self.gamma,
            self.beta,
            moments=None if learning else moving,
            shortcut=shortcut,
            slope=self.slope,
            epsilon=self.epsilon,
        )
        if learning:
            for average, value in zip(moving, moments, strict=True):
                average.value.assign_sub((average.value - value) * (1 - self.momentum))
        return output
