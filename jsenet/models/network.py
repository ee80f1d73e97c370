"""What training and voting ask of a network."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import keras
import tensorflow as tf

from jsenet.layers import BatchNorm

Tensors = dict[str, tf.Tensor]
RESULTS = ("class_probabilities", "edge_scores")
COARSE = "coarse_"  # Before a result's name: what it was before the refinement.


class Network(keras.Model):
    """Takes a dict of stacked crops, and gives a dict of results per point.

    In: `points` (N, 3) float32 in metres, `features` (N, C) float32, `lengths` (B,) int32.
    Out: `class_probabilities` and `edge_scores`, each (N, K) float32, as far as it has them; and
    what the losses need.
    """

    stage = "joint"
    feature_count: int  # C, known once it is built
    results: tuple[str, ...]  # those of the RESULTS that it gives

    def enter_stage(self, stage: str) -> None:
        """Chooses the parts that run and the weights that are trainable, by a `Stage`'s name."""
        self.stage = stage

    def loss_terms(self, outputs: Tensors, targets: Mapping[str, tf.Tensor]) -> Tensors:
        """Named scalars that add up to the loss, weight decay aside."""
        raise NotImplementedError

    def trace_forward(self, names: Sequence[str] = RESULTS) -> Callable[..., Tensors]:
        """A graph from `points`, `features` and `lengths` to the named outputs, in this stage."""
        signature = [
            tf.TensorSpec((None, 3), tf.float32, "points"),
            tf.TensorSpec((None, self.feature_count), tf.float32, "features"),
            tf.TensorSpec((None,), tf.int32, "lengths"),
        ]

        @tf.function(input_signature=signature, autograph=False)
        def forward(points: tf.Tensor, features: tf.Tensor, lengths: tf.Tensor) -> Tensors:
            outputs = self({"points": points, "features": features, "lengths": lengths})
            return {name: outputs[name] for name in names if name in outputs}

        return forward

    def forget_start(self) -> None:
        """`BatchNorm.forget_start` for the layers that are trainable."""
        for layer in self._flatten_layers():
            if isinstance(layer, BatchNorm) and layer.trainable:
                layer.forget_start()

    def named_weights(self) -> dict[str, Any]:
        """Each variable under its name in checkpoints, such as `stem/conv/kernel`."""
        return {variable.path.partition("/")[2]: variable for variable in self.weights}

    def trainable_kernels(self) -> list[Any]:
        """The variables that weight decay acts on."""
        return [variable for variable in self.trainable_weights if variable.name == "kernel"]
