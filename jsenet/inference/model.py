"""A trained model."""

import os
from pathlib import Path

import numpy as np
from tensorflow.types.experimental import TensorLike

from jsenet import checkpoints
from jsenet.errors import InputError
from jsenet.models import build_network
from jsenet.ops.shapes import Shapes
from jsenet.run import Run


class Model:
    """A run's network with its newest weights.

    Attributes:
        config: the run's settings.
        classes: their `names` and `ids`, in the order of the outputs' columns.
        network: the Keras model.
        step: of the checkpoint.
    """

    def __init__(self, run: Run) -> None:
        checkpoint = checkpoints.latest(run, ("weights",))
        if checkpoint is None:
            raise InputError(f"{run.folder}: this run has no checkpoint yet")
        self.config, self.classes, self.step = run.config, run.record.classes, checkpoint.step
        self.network = build_network(run)
        path = run.checkpoint_path(checkpoint.step)
        checkpoints.assign(self.network.named_weights(), checkpoint.weights, path)
        self.network.enter_stage(checkpoint.stage)
        self._forward = self.network.trace_forward()

    def forward(
        self, points: TensorLike, features: TensorLike, lengths: TensorLike
    ) -> dict[str, np.ndarray]:
        """One pass over one batch of crops.

        Args:
            points: (N, 3) float32, metres: stacked crops, each centred and on the model's grid.
            features: (N, C) float32: 1, then colour in 0..1 and height in metres, if it uses them.
            lengths: (B,) int32: the points of each crop.

        Returns:
            `class_probabilities` and `edge_scores` (in 0..2), each (N, K) float32.
        """
        shapes = Shapes()
        outputs = self._forward(
            shapes.floats("points", points, "N 3"),
            shapes.floats("features", features, f"N {self.config.feature_count}"),
            shapes.ints("lengths", lengths, "B"),
        )
        return {name: values.numpy() for name, values in outputs.items()}


def load(folder: str | os.PathLike[str]) -> Model:
    """Opens the model of a run."""
    return Model(Run.open(Path(folder)))
