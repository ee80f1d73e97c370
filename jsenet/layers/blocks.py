"""The blocks of a KPConv network. All but `Linear` and `Head` end in a `BatchNorm`."""

from typing import Any

import tensorflow as tf

from jsenet import ops
from jsenet.layers.base import Layer, Role, Roles, Shape, channels, serializable
from jsenet.layers.kpconv import KPConv
from jsenet.layers.normalization import BatchNorm
from jsenet.layers.pyramid import Neighborhood


@serializable
class Unary(Layer):
    """A dense layer on each point: `features` (N, C) to (N, units).

    An optional `shortcut` (N, units) is added before the activation. A `slope` of 1 is none.
    """

    def __init__(self, units: int, slope: float = 0.2, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = units
        self.norm = BatchNorm(slope, name="norm")

    def build(self, features_shape: Shape) -> None:
        self.kernel = self.add_kernel(channels(features_shape), self.units)
        self.norm.build((None, self.units))

    def weight_roles(self) -> Roles:
        return [(self.kernel, Role.DECAYED | Role.NORMALIZED)]

    def call(
        self, features: tf.Tensor, shortcut: tf.Tensor | None = None, training: bool = False
    ) -> tf.Tensor:
        return self.norm(ops.dense(features, self.kernel), shortcut, training=training)


@serializable
class UpUnary(Layer):
    """`Unary` of `[upsampled coarse, skip]`.

    `coarse` is (N, C), `skip` (M, D), and `upsamples` the (M, L) table from the one to the other.
    """

    def __init__(self, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = units
        self.norm = BatchNorm(name="norm")

    def build(self, coarse_shape: Shape, skip_shape: Shape) -> None:
        self.kernel = self.add_kernel(channels(coarse_shape) + channels(skip_shape), self.units)
        self.norm.build((None, self.units))

    def weight_roles(self) -> Roles:
        return [(self.kernel, Role.DECAYED | Role.NORMALIZED)]

    def call(
        self, coarse: tf.Tensor, skip: tf.Tensor, upsamples: tf.Tensor, training: bool = False
    ) -> tf.Tensor:
        # [Up(x), E] W = Up(x W1) + E W2, and x has a quarter of the points.
        upper, lower = tf.split(self.kernel, [coarse.shape[1], skip.shape[1]])
        mixed = ops.upsample(ops.dense(coarse, upper), upsamples) + ops.dense(skip, lower)
        return self.norm(mixed, training=training)


@serializable
class Simple(Layer):
    """A `KPConv`: `features` (N, C) on the supports to (M, units) on the queries."""

    def __init__(self, units: int, extent: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.conv = KPConv(units, extent, name="conv")
        self.norm = BatchNorm(name="norm")

    def build(self, features_shape: Shape) -> None:
        self.conv.build(features_shape)
        self.norm.build((None, self.conv.units))

    def weight_roles(self) -> Roles:
        return [(self.conv.kernel, Role.NORMALIZED)]

    def call(
        self, features: tf.Tensor, neighborhood: Neighborhood, training: bool = False
    ) -> tf.Tensor:
        return self.norm(self.conv(features, neighborhood), training=training)


@serializable
class Bottleneck(Layer):
    """A residual block around a narrow `KPConv`: `features` (N, C) to (M, 2 * width).

    A `strided` one goes down a level, and its shortcut takes the maximum over the neighbours.
    """

    def __init__(self, width: int, extent: float, strided: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.strided = strided
        self.reduce = Unary(width // 2, name="reduce")
        self.middle = Simple(width // 2, extent, name="middle")
        self.expand = Unary(2 * width, name="expand")
        self.project: Unary | None = None

    def build(self, features_shape: Shape) -> None:
        self.reduce.build(features_shape)
        self.middle.build((None, self.reduce.units))
        self.expand.build((None, self.reduce.units))
        if channels(features_shape) != self.expand.units:
            self.project = Unary(self.expand.units, slope=1.0, name="project")
            self.project.build(features_shape)

    def call(
        self, features: tf.Tensor, neighborhood: Neighborhood, training: bool = False
    ) -> tf.Tensor:
        shortcut = ops.neighbor_max(features, neighborhood.neighbors) if self.strided else features
        if self.project is not None:
            shortcut = self.project(shortcut, training=training)
        narrow = self.reduce(features, training=training)
        narrow = self.middle(narrow, neighborhood, training=training)
        return self.expand(narrow, shortcut, training=training)


@serializable
class Linear(Layer):
    """A dense layer with a bias: `features` (N, C) to (N, units)."""

    def __init__(self, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = units

    def build(self, features_shape: Shape) -> None:
        self.kernel = self.add_kernel(channels(features_shape), self.units)
        self.bias = self.add_weight(shape=(self.units,), initializer="zeros", name="bias")

    def weight_roles(self) -> Roles:
        return [(self.kernel, Role.DECAYED)]

    def call(self, features: tf.Tensor) -> tf.Tensor:
        return tf.nn.bias_add(ops.dense(features, self.kernel), self.bias)


@serializable
class Head(Layer):
    """`Unary(hidden)`, then `Linear(units)`: `features` (N, C) to logits (N, units)."""

    def __init__(self, hidden: int, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.hidden = Unary(hidden, name="hidden")
        self.logits = Linear(units, name="logits")

    def build(self, features_shape: Shape) -> None:
        self.hidden.build(features_shape)
        self.logits.build((None, self.hidden.units))

    def call(self, features: tf.Tensor, training: bool = False) -> tf.Tensor:
        return self.logits(self.hidden(features, training=training))
