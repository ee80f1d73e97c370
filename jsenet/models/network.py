"""What training and voting ask of a network."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from jsenet.layers import BatchNorm, Standardize
from jsenet.layers.base import Shape, channels

Tensors = dict[str, tf.Tensor]
RESULTS = ("class_probabilities", "edge_scores")
COARSE = "coarse_"  # Before a result's name: what it was before the refinement.


class Axis(NamedTuple):
    """What the places along one axis of a weight stand for."""

    axis: int
    places: Sequence[str]
    is_input: bool = False  # A place of zeros then has no effect.


class Network(keras.Model):
    """Takes a dict of stacked crops, and gives a dict of results per point.

    In: `points` (N, 3) float32 in metres, `features` (N, C) float32, `lengths` (B,) int32.
    In training it may hold a `seed` (2,) int64, for what is random.
    Out: `class_probabilities` and `edge_scores`, each (N, K) float32, as far as it has them; and
    what the losses need.
    """

    stage = "joint"
    feature_count: int  # C, known once it is built
    results: tuple[str, ...]  # those of the RESULTS that it gives

    def __init__(self, standardize: bool, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.standardize = Standardize(name="standardize") if standardize else None

    def build(self, inputs_shape: Mapping[str, Shape]) -> None:
        self.feature_count = channels(inputs_shape["features"])
        if self.standardize:
            self.standardize.build(inputs_shape["features"])

    def features_of(self, inputs: Mapping[str, tf.Tensor]) -> tf.Tensor:
        return self.standardize(inputs["features"]) if self.standardize else inputs["features"]

    def axes(self, features: Sequence[str], classes: Sequence[str]) -> dict[str, Axis]:
        """The weights that have a place for each feature or class, given the names of those."""
        return {f"standardize/{name}": Axis(0, features) for name in ("offset", "scale")}

    def bytes_per_point(self) -> int:
        """A rough estimate of the memory that a training step takes."""
        raise NotImplementedError

    def enter_stage(self, stage: str) -> None:
        """Chooses the parts that run and the weights that are trainable, by a `Stage`'s name."""
        self.stage = stage

    def loss_terms(self, outputs: Tensors, targets: Mapping[str, tf.Tensor]) -> Tensors:
        """Named scalars that add up to the loss, weight decay aside."""
        raise NotImplementedError

    def counted(self, labels: tf.Tensor) -> tf.Tensor:
        """(N,) bool: the points that the losses are means over."""
        return labels >= 0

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

    def fresh_norms(self) -> list[BatchNorm]:
        """The trainable normalisations that have yet to see a batch."""
        norms = (layer for layer in self._flatten_layers() if isinstance(layer, BatchNorm))
        return [norm for norm in norms if norm.trainable and norm.is_fresh()]

    def named_weights(self) -> dict[str, Any]:
        """Each variable under its name in checkpoints, such as `stem/conv/kernel`."""
        return {variable.path.partition("/")[2]: variable for variable in self.weights}
