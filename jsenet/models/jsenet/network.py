"""The whole network."""

from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow as tf

from jsenet.layers import BuildPyramid, Encoder, Simple
from jsenet.layers.base import Shape, channels, serializable
from jsenet.layers.pyramid import LEVELS
from jsenet.models.jsenet import losses
from jsenet.models.jsenet.streams import BINARY_SIDES, EdgeStream, Refinement, RegionStream
from jsenet.models.network import Network, Tensors


@serializable
class JSENet(Network):
    """A KPConv encoder, a stream for classes, a stream for edges, and their joint refinement.

    Besides the outputs of every `Network`, it gives the logits of each part, under the paper's
    names: `region_coarse`, `edge_coarse`, `side_0` to `side_4`, `region_s0`, `edge_s1` and so on.

    Args:
        num_classes: K.
        neighbor_limits: five table widths, one for each level of the pyramid.
        width: of the first layer. It doubles at each level.
        grid_size: of the input points, in metres.
        stage: "coarse" runs without the refinement; "refine" freezes all but the refinement;
            "joint" runs and trains everything.
    """

    def __init__(
        self,
        num_classes: int,
        neighbor_limits: Sequence[int],
        width: int = 64,
        grid_size: float = 0.04,
        stage: str = "joint",
        name: str = "jsenet",
        **kwargs: Any,
    ) -> None:
        super().__init__(name=name, **kwargs)
        self.num_classes = num_classes
        self.width = width
        self.stage = stage
        self.pyramid = BuildPyramid(grid_size, neighbor_limits, name="pyramid")
        self.stem = Simple(width, grid_size, name="stem")
        self.encoder = Encoder([width * 2**i for i in range(LEVELS)], grid_size, name="encoder")
        self.region = RegionStream(num_classes, width, name="region")
        self.edge = EdgeStream(num_classes, width, grid_size, name="edge")
        self.refinement = Refinement(num_classes, width, grid_size, name="refinement")

    def get_config(self) -> dict[str, Any]:
        return {
            "num_classes": self.num_classes,
            "neighbor_limits": self.pyramid.neighbor_limits,
            "width": self.width,
            "grid_size": self.pyramid.grid_size,
            "stage": self.stage,
            "name": self.name,
        }

    def build(self, inputs_shape: Mapping[str, Shape]) -> None:
        self.feature_count = channels(inputs_shape["features"])
        self.stem.build(inputs_shape["features"])
        self.encoder.build((None, self.width))
        self.region.build(self.encoder.shapes)
        self.edge.build(self.encoder.shapes)
        self.refinement.build((None, self.num_classes))
        self.enter_stage(self.stage)

    def enter_stage(self, stage: str) -> None:
        super().enter_stage(stage)
        for layer in self.layers:
            layer.trainable = stage != ("coarse" if layer is self.refinement else "refine")

    def call(self, inputs: Mapping[str, tf.Tensor], training: bool = False) -> Tensors:
        pyramid = self.pyramid(inputs["points"], inputs["lengths"])
        stem = self.stem(inputs["features"], pyramid.within(0), training=training)
        levels = self.encoder(stem, pyramid, training=training)
        outputs = self.region(levels, pyramid, training=training)
        outputs |= self.edge(levels, pyramid, training=training)
        region, edge = outputs["region_coarse"], outputs["edge_coarse"]
        if self.stage == "coarse":
            edge_scores = tf.sigmoid(edge)
        else:
            outputs |= self.refinement(region, edge, pyramid, training=training)
            outputs["mean_filter"] = pyramid.mean_filter
            region = outputs["region_s1"]
            edge_scores = tf.sigmoid(outputs["edge_s1"]) + outputs["edge_map_s1"]
        return {**outputs, "class_probabilities": tf.nn.softmax(region), "edge_scores": edge_scores}

    def loss_terms(self, outputs: Tensors, targets: Mapping[str, tf.Tensor]) -> Tensors:
        truth = losses.Targets(
            targets["labels"], targets["edge_classes"], targets["is_edge"], self.num_classes
        )
        refined = () if self.stage == "coarse" else ("s0", "s1")
        coarse = () if self.stage == "refine" else ("coarse",)
        terms = {}
        for name in (*coarse, *refined):
            terms[f"region_{name}"] = self.num_classes * truth.seg(outputs[f"region_{name}"])
            terms[f"edge_{name}"] = truth.edge(outputs[f"edge_{name}"])
        for name in refined:
            terms[f"dual_{name}"] = truth.dual(outputs[f"edge_map_{name}"], outputs["mean_filter"])
        if coarse:
            terms["side"] = tf.add_n(
                [
                    (truth.bce if level < BINARY_SIDES else truth.seg)(outputs[f"side_{level}"])
                    for level in range(LEVELS)
                ]
            )
        return terms
