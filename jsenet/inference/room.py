"""An export's `room` signature: from one room's raw points to their labels, inside the graph.

It prepares the points as `predict` does, in stock ops. An export checks that the two agree.
"""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from jsenet.inference.model import Model
from jsenet.inference.one_pass import can_score_up, confidence_scorer, middle_of, room_results
from jsenet.layers.base import Tensors
from jsenet.models.registry import takes_windows
from jsenet.scans.orientation import up


def _upright(
    model: Model, results: Callable[..., Tensors], points: tf.Tensor, colors: tf.Tensor
) -> tf.Tensor:
    """The `points` (N, 3) float64, with z up."""
    points, colors = (tf.ensure_shape(values, [None, 3]) for values in (points, colors))
    config, middle = model.config, middle_of(points)
    centred = tf.cast(points - middle, tf.float32)
    scorer = None
    if can_score_up(config, model.network):
        scorer = confidence_scorer(config, results, centred, colors)
    rotation = tf.cond(
        up.is_on_a_map(middle),
        lambda: tf.eye(3),
        lambda: up.best(up.rescored(up.candidates(centred, config.is_for_landscapes), scorer)),
    )
    return points @ tf.cast(rotation, tf.float64)


def signatures(model: Model, forward: Callable[..., Tensors]) -> dict[str, Any]:
    """Empty for a model that cannot take a room in one piece."""
    config = model.config
    if not takes_windows(config):
        return {}
    specs = [
        tf.TensorSpec((None, 3), tf.float64, "points"),
        tf.TensorSpec((None, 3), tf.uint8, "colors"),
    ]
    specs.append(tf.TensorSpec((None, len(config.extra_features)), tf.float32, "fields"))

    @tf.function(input_signature=specs, autograph=False)  # The scorer calls it too.
    def upright_room(*raw: tf.Tensor) -> Tensors:
        return room_results(config, forward, *raw)

    @tf.function(input_signature=specs if config.extra_features else specs[:2], autograph=False)
    def room(*raw: tf.Tensor) -> Tensors:
        finite = tf.reduce_all(tf.math.is_finite(raw[0]), axis=1)
        points, colors, *given = (values[finite] for values in raw)
        fields = given[0] if given else tf.zeros((tf.shape(points)[0], 0))
        points = _upright(model, upright_room, points, colors)
        rows = tf.maximum(tf.cumsum(tf.cast(finite, tf.int32)) - 1, 0)
        results = {
            name: tf.where(finite[:, None], tf.gather(values, rows), float("nan"))
            for name, values in upright_room(points, colors, fields).items()
        }
        if "class_probabilities" in results:
            best = tf.argmax(tf.where(finite[:, None], results["class_probabilities"], 0.0), axis=1)
            results["labels"] = tf.where(
                finite, tf.gather(tf.constant(model.classes.ids), best), -1
            )
        return results

    return {"room": room}
