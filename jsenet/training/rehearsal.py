"""Keeps a run on few labels from forgetting what its start knows.

A part of each batch is from generated scans. There the network learns to say what its start says,
which is distillation (Hinton et al., 2015). What it has from its start also changes only slowly.
"""

import logging
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import tensorflow as tf

from jsenet.datasets.rehearsed import rehearsed_scans
from jsenet.inference.foreign import as_inputs_of
from jsenet.inference.model import Model
from jsenet.layers import Role
from jsenet.layers.base import Tensors
from jsenet.models import Network
from jsenet.models.registry import takes_windows
from jsenet.ops.reductions import sum_over
from jsenet.runs.record import ModelRecord
from jsenet.scans.classes import MOST_CLASSES, Classes
from jsenet.settings.config import Config
from jsenet.tiles.prepare import TileSettings, prepare_cached
from jsenet.tiles.scene import Scene
from jsenet.utils.variables import assign, values_of

_log = logging.getLogger(__name__)

_TEMPERATURE = 2.0  # Above 1, the start's second and third choices count too.
_CLASS_WEIGHT = 2.0  # for each class, as the loss on the labels has 1
_EDGE_WEIGHT = 40.0
_SLOWER = 0.2  # the share of the learning rate at which the start's kernels change


def can_rehearse(start: Model, classes: Classes) -> bool:
    """Whether a run with these classes has anything to keep of its start."""
    shares_a_class = any(k is not None for k in start.classes.indices_of(classes))
    return shares_a_class and takes_windows(start.config)


def rehearsed_scenes(config: Config, cache_dir: Path) -> list[Scene]:
    """They are generated once, and kept in the cache."""
    settings = TileSettings.of(config, MOST_CLASSES)._replace(edge_radius=0)  # They get no edges.
    return prepare_cached(rehearsed_scans(config), settings, cache_dir)


class Teacher:
    """A frozen copy of a run's `start`, which the run's network is to agree with."""

    def __init__(self, start: Model, run: ModelRecord) -> None:
        self._start, self._config = start.record, run.config
        self._network = start.record.build_network()
        assign(
            self._network.named_weights(), values_of(start.network.named_weights()), start.folder
        )
        # (its classes, the run's): 1 where the two are the same class.
        self._to_run = np.zeros((len(start.classes), len(run.classes)), np.float32)
        for k, in_start in enumerate(start.classes.indices_of(run.classes)):
            if in_start is not None:
                self._to_run[in_start, k] = 1

    def enter_stage(self, stage: str) -> None:
        """In an early stage it gives its own early results."""
        is_early = stage in self._start.config.stage_names[:-1]
        self._network.enter_stage(stage if is_early else self._start.stage)

    def _inherited(self, network: Network) -> dict[str, tf.Variable]:
        """The `named_weights` that the network has from its start."""
        shapes = {name: weight.shape for name, weight in self._network.named_weights().items()}
        named = network.named_weights().items()
        return {name: weight for name, weight in named if shapes.get(name) == weight.shape}

    def hold_statistics(self, network: Network) -> None:
        """Keeps the statistics of each normalisation whose layer is wholly the start's."""
        inherited, named = self._inherited(network), network.named_weights()
        changed = {name.rpartition("/")[0] for name in named.keys() - inherited.keys()}
        names = {id(weight): name for name, weight in named.items()}
        for norm in network.norms():
            layer = names[id(norm.gamma)].rsplit("/", 2)[0]
            is_changed = any(f"{other}/".startswith(f"{layer}/") for other in changed)
            norm.is_held = not is_changed and not norm.is_fresh()

    def rate_factors(self, network: Network) -> dict[str, float]:
        """By a weight's name, its share of the learning rate, where that is not 1."""
        kernels = network.weights_with(Role.NORMALIZED).keys() & self._inherited(network).keys()
        return dict.fromkeys(kernels, _SLOWER)

    def loss_terms(self, outputs: Tensors, batch: Mapping[str, tf.Tensor]) -> Tensors:
        """How far the `outputs` lie from its own, over the rehearsed points at the batch's end."""
        first_point = tf.reduce_sum(tf.cast(~batch["is_rehearsed"], tf.int64))
        ends = tf.cumsum(batch["lengths"])
        first_crop = tf.reduce_sum(tf.cast(ends <= tf.cast(first_point, tf.int32), tf.int32))
        taught = self._outputs(
            batch["points"][first_point:],
            batch["features"][first_point:],
            batch["lengths"][first_crop:],
        )
        terms = {}
        if (name := "class_probabilities") in taught and name in outputs:
            terms["rehearsed_classes"] = _class_loss(taught[name], outputs[name][first_point:])
        if (name := "edge_scores") in taught and name in outputs:
            errors = sum_over(tf.square(taught[name] - outputs[name][first_point:]), 1)
            terms["rehearsed_edges"] = _EDGE_WEIGHT * _mean(errors)
        return terms

    def _outputs(self, points: tf.Tensor, features: tf.Tensor, lengths: tf.Tensor) -> Tensors:
        """Its results for the run's inputs, each (N, K) in the run's classes."""
        inputs = as_inputs_of(self._start.config, self._config, points, features)
        outputs = self._network(inputs | {"lengths": lengths})
        return {
            name: tf.stop_gradient(outputs[name]) @ self._to_run for name in self._network.results
        }


def _mean(values: tf.Tensor) -> tf.Tensor:
    """Of (N,) values, and 0 if there are none."""
    return tf.math.divide_no_nan(tf.reduce_sum(values), tf.reduce_sum(tf.ones_like(values)))


def _softened(probabilities: tf.Tensor) -> tf.Tensor:
    """(N, K): the logarithms of the probabilities at the `_TEMPERATURE`."""
    return tf.nn.log_softmax(tf.math.log(probabilities + 1e-20) / _TEMPERATURE)


def _class_loss(taught: tf.Tensor, own: tf.Tensor) -> tf.Tensor:
    """Kullback and Leibler's divergence. Points of a class that the run lacks do not count."""
    target = _softened(taught)
    divergence = sum_over(tf.exp(target) * (target - _softened(own)), 1)
    weight = _CLASS_WEIGHT * own.shape[1] * _TEMPERATURE**2
    return weight * _mean(sum_over(taught, 1) * divergence)
