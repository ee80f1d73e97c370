"""The joint refinement, in which classes and edges correct each other."""

from typing import Any

import keras
import tensorflow as tf

from jsenet.layers import EdgeMap, FusionUNet, Head, Pyramid
from jsenet.layers.base import Layer, Shape, Tensors, channels, serializable


@serializable
class RefinementRound(Layer):
    """From the logits `region` and `edge`, each (N, K), to better ones.

    `edge_map` (N, K) is the `EdgeMap` of `region`. The paper corrects the edges but predicts
    the classes anew. A `residual` round corrects both, and starts out changing nothing.
    """

    def __init__(
        self, num_classes: int, width: int, grid_size: float, residual: bool, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.residual = residual
        self.region_unet = FusionUNet(grid_size, name="region_unet")
        self.region_head = Head(width, num_classes, name="region_head")
        self.edge_unet = FusionUNet(grid_size, name="edge_unet")
        self.edge_head = Head(width, num_classes, name="edge_head")

    def build(self, region_shape: Shape) -> None:
        for unet, head in (self.region_unet, self.region_head), (self.edge_unet, self.edge_head):
            unet.build((None, 2 * channels(region_shape)))
            head.build((None, 2 * unet.stem.units))
            if self.residual:
                head.logits.kernel.assign(tf.zeros_like(head.logits.kernel))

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
        classes = self.region_head(for_region, training=training)
        return (
            region + classes if self.residual else classes,
            edge + self.edge_head(for_edge, training=training),
        )


@serializable
class Refinement(Layer):
    """Two rounds on the coarse logits. Gives `region_`, `edge_` and `edge_map_` `s0` and `s1`."""

    def __init__(
        self, num_classes: int, width: int, grid_size: float, residual: bool, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.edge_map = EdgeMap(name="edge_map")
        self.rounds = [
            RefinementRound(num_classes, width, grid_size, residual, name=n) for n in ("s0", "s1")
        ]

    def build(self, region_shape: Shape) -> None:
        for round_ in self.rounds:
            round_.build(region_shape)

    def class_weights(self) -> list[keras.Variable]:
        """Those whose last axis is the classes."""
        heads = (head for r in self.rounds for head in (r.region_head, r.edge_head))
        return [weight for head in heads for weight in head.logits.weights]

    def stem_kernels(self) -> list[keras.Variable]:
        """Their first axis is the classes, twice."""
        return [unet.stem.kernel for r in self.rounds for unet in (r.region_unet, r.edge_unet)]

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
