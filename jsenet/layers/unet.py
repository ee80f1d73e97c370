"""Down a pyramid and up again."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from jsenet.layers.base import Layer, Shape, serializable
from jsenet.layers.blocks import Bottleneck, Unary, UpUnary
from jsenet.layers.pyramid import LEVELS, Pyramid


@serializable
class Encoder(Layer):
    """From `features` (N_0, C) and a `Pyramid` to a list with (N_l, 2 * widths[l]) for each level.

    Args:
        widths: of each level's `Bottleneck` blocks.
        grid_size: of level 0, in metres.
    """

    def __init__(self, widths: Sequence[int], grid_size: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.shapes = tuple((None, 2 * width) for width in widths)
        self.blocks = [
            Bottleneck(width, grid_size * 2**level, name=f"block_{level}")
            for level, width in enumerate(widths)
        ]
        self.strided = [
            Bottleneck(width, grid_size * 2**level, strided=True, name=f"strided_{level}")
            for level, width in enumerate(widths[:-1])
        ]

    def build(self, features_shape: Shape) -> None:
        self.blocks[0].build(features_shape)
        for level, strided in enumerate(self.strided):
            strided.build(self.shapes[level])
            self.blocks[level + 1].build(self.shapes[level])

    def call(
        self, features: tf.Tensor, pyramid: Pyramid, training: bool = False
    ) -> list[tf.Tensor]:
        levels = [self.blocks[0](features, pyramid.within(0), training=training)]
        for level, strided in enumerate(self.strided):
            lower = strided(levels[-1], pyramid.down_from(level), training=training)
            block = self.blocks[level + 1]
            levels.append(block(lower, pyramid.within(level + 1), training=training))
        return levels


@serializable
class Decoder(Layer):
    """From an `Encoder`'s `levels` and the `Pyramid` to (N_0, widths[0]).

    Args:
        widths: of the output at each level but the last.
    """

    def __init__(self, widths: Sequence[int], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.blocks = [UpUnary(width, name=f"up_{level}") for level, width in enumerate(widths)]

    def build(self, levels_shape: Sequence[Shape]) -> None:
        shape = levels_shape[-1]
        for level, block in reversed(list(enumerate(self.blocks))):
            block.build(shape, levels_shape[level])
            shape = (None, block.units)

    def call(
        self, levels: Sequence[tf.Tensor], pyramid: Pyramid, training: bool = False
    ) -> tf.Tensor:
        features = levels[-1]
        for level, block in reversed(list(enumerate(self.blocks))):
            features = block(features, levels[level], pyramid.upsamples[level], training=training)
        return features


@serializable
class FusionUNet(Layer):
    """The narrow U-Net of the refinement: `features` (N, C) and a `Pyramid` to (N, 2 * units)."""

    def __init__(self, grid_size: float, units: int = 32, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.stem = Unary(units, name="stem")
        self.encoder = Encoder([units // 2] * LEVELS, grid_size, name="encoder")
        self.decoder = Decoder([units] * (LEVELS - 1), name="decoder")

    def build(self, features_shape: Shape) -> None:
        self.stem.build(features_shape)
        self.encoder.build((None, self.stem.units))
        self.decoder.build(self.encoder.shapes)

    def call(self, features: tf.Tensor, pyramid: Pyramid, training: bool = False) -> tf.Tensor:
        stem = self.stem(features, training=training)
        levels = self.encoder(stem, pyramid, training=training)
        return tf.concat([self.decoder(levels, pyramid, training=training), stem], axis=1)
