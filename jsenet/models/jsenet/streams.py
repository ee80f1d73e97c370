"""The parts of JSENet that follow its encoder."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from jsenet import ops
from jsenet.layers import Decoder, EdgeMap, FusionUNet, Head, Pyramid, Simple, Unary
from jsenet.layers.base import Layer, Shape, channels, serializable
from jsenet.layers.pyramid import LEVELS
from jsenet.models.network import Tensors

BINARY_SIDES = 3  # The shallow levels learn where any edge is, the deep ones the classes.


def _decoder(width: int) -> Decoder:
    return Decoder([width * 2**level for level in range(LEVELS - 1)], name="decoder")


@serializable
class RegionStream(Layer):
    """From the encoder's `levels` to the logits `region_coarse` (N, K)."""

    def __init__(self, num_classes: int, width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.width = width
        self.decoder = _decoder(width)
        self.head = Head(width, num_classes, name="head")

    def build(self, levels_shape: Sequence[Shape]) -> None:
        self.decoder.build(levels_shape)
        self.head.build((None, self.width))

    def call(
        self, levels: Sequence[tf.Tensor], pyramid: Pyramid, training: bool = False
    ) -> Tensors:
        decoded = self.decoder(levels, pyramid, training=training)
        return {"region_coarse": self.head(decoded, training=training)}


@serializable
class SideFeatures(Layer):
    """Enhanced feature extraction: the encoder's `features` at one level, as (N_0, units)."""

    def __init__(self, units: int, level: int, grid_size: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.level = level
        self.reduce = Unary(units, name="reduce")
        self.spread = Simple(units, 2 * grid_size if level else grid_size, name="spread")

    def build(self, features_shape: Shape) -> None:
        self.reduce.build(features_shape)
        self.spread.build((None, self.reduce.units))

    def call(self, features: tf.Tensor, pyramid: Pyramid, training: bool = False) -> tf.Tensor:
        features = self.reduce(features, training=training)
        for level in range(self.level - 1, 0, -1):
            features = ops.upsample(features, pyramid.upsamples[level])
        neighborhood = pyramid.up_to(0) if self.level else pyramid.within(0)
        return self.spread(features, neighborhood, training=training)


@serializable
class EdgeStream(Layer):
    """From the encoder's `levels` to the logits `edge_coarse` (N, K) and `side_0` to `side_4`."""

    def __init__(self, num_classes: int, width: int, grid_size: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.num_classes = num_classes
        self.width = width
        self.decoder = _decoder(width)
        self.sides = [
            SideFeatures(num_classes, level, grid_size, name=f"side_{level}")
            for level in range(LEVELS)
        ]
        self.side_heads = [
            Head(num_classes, 1 if level < BINARY_SIDES else num_classes, name=f"side_head_{level}")
            for level in range(LEVELS)
        ]
        self.head = Head(width, num_classes, name="head")

    def build(self, levels_shape: Sequence[Shape]) -> None:
        self.decoder.build(levels_shape)
        for level, side in enumerate(self.sides):
            side.build(levels_shape[level])
        for head in self.side_heads:
            head.build((None, self.num_classes))
        self.head.build((None, self.width + len(self.sides) * self.num_classes))

    def call(
        self, levels: Sequence[tf.Tensor], pyramid: Pyramid, training: bool = False
    ) -> Tensors:
        sides = [side(levels[i], pyramid, training=training) for i, side in enumerate(self.sides)]
        decoded = self.decoder(levels, pyramid, training=training)
        joined = tf.concat([decoded, *reversed(sides)], axis=1)
        outputs = {"edge_coarse": self.head(joined, training=training)}
        for level, head in enumerate(self.side_heads):
            outputs[f"side_{level}"] = head(sides[level], training=training)
        return outputs


@serializable
class RefinementRound(Layer):
    """From the logits `region` and `edge`, each (N, K), to better ones.

    `edge_map` (N, K) is the `EdgeMap` of `region`.
    """

    def __init__(self, num_classes: int, width: int, grid_size: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.region_unet = FusionUNet(grid_size, name="region_unet")
        self.region_head = Head(width, num_classes, name="region_head")
        self.edge_unet = FusionUNet(grid_size, name="edge_unet")
        self.edge_head = Head(width, num_classes, name="edge_head")

    def build(self, region_shape: Shape) -> None:
        for unet, head in (self.region_unet, self.region_head), (self.edge_unet, self.edge_head):
            unet.build((None, 2 * channels(region_shape)))
            head.build((None, 2 * unet.stem.units))

    def call(
        self,
        region: tf.Tensor,
        edge: tf.Tensor,
        edge_map: tf.Tensor,
        pyramid: Pyramid,
        training: bool = False,
    ) -> tuple[tf.Tensor, tf.Tensor]:
        for_region = self.region_unet(tf.concat([region, edge], 1), pyramid, training=training)
        edges = tf.concat([tf.sigmoid(edge), edge_map], 1)
        for_edge = self.edge_unet(edges, pyramid, training=training)
        return (
            self.region_head(for_region, training=training),
            edge + self.edge_head(for_edge, training=training),
        )


@serializable
class Refinement(Layer):
    """Two rounds on the coarse logits. Gives `region_`, `edge_` and `edge_map_` `s0` and `s1`."""

    def __init__(self, num_classes: int, width: int, grid_size: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.edge_map = EdgeMap(name="edge_map")
        self.rounds = [RefinementRound(num_classes, width, grid_size, name=n) for n in ("s0", "s1")]

    def build(self, region_shape: Shape) -> None:
        for round_ in self.rounds:
            round_.build(region_shape)

    def call(
        self, region: tf.Tensor, edge: tf.Tensor, pyramid: Pyramid, training: bool = False
    ) -> Tensors:
        outputs = {}
        edge_map = self.edge_map(region, pyramid.mean_filter)
        for round_ in self.rounds:
            region, edge = round_(region, edge, edge_map, pyramid, training=training)
            edge_map = self.edge_map(region, pyramid.mean_filter)
            for name, value in ("region", region), ("edge", edge), ("edge_map", edge_map):
                outputs[f"{name}_{round_.name}"] = value
        return outputs
