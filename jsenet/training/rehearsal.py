"""Keeps a run on few labels from forgetting what its start knows.

The network learns only from the labels that correct its start. Everywhere else it learns to say
what the start says, which is distillation (Hinton et al., 2015): on the rest of the user's scans,
and on generated scans, which fill a part of each batch. Its inherited kernels change only slowly.
"""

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
from jsenet.scans.classes import MOST_CLASSES, UNLABELLED, Classes
from jsenet.settings.config import Config
from jsenet.tiles.prepare import TileSettings, prepare_cached
from jsenet.tiles.scene import Scene
from jsenet.utils.variables import assign, values_of

_TEMPERATURE = 2.0  # Above 1, the start's second and third choices count too.
_EDGE_WEIGHT = 20.0  # of a squared difference in an edge score
_REHEARSED_WEIGHT = 2.0  # of the rehearsed points together, where the user's have 1
_FEW_POINTS = 50.0  # are added to each class, so that a speck gets no large weight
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
        is_kept = self._to_run.any(axis=1)
        self._labels_in_run = np.where(is_kept, self._to_run.argmax(axis=1), UNLABELLED)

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

    def loss_terms(
        self, network: Network, outputs: Tensors, batch: Mapping[str, tf.Tensor]
    ) -> Tensors:
        """The network's own losses on the labels that correct the start, and `distillation`."""
        inputs = as_inputs_of(self._start.config, self._config, batch["points"], batch["features"])
        said = self._network(inputs | {"lengths": batch["lengths"]})
        taught = {name: tf.stop_gradient(said[name]) for name in self._network.results}

        labels = tf.cast(batch["labels"], tf.int64)
        agrees = self._agrees(taught, labels)
        labelled = tf.cast(labels >= 0, tf.float32)
        agreed = tf.cast(agrees, tf.float32)
        rehearsed = _favouring_rare_classes(tf.cast(batch["is_rehearsed"], tf.float32), taught)

        # Each of the user's points weighs the same, whichever loss it goes into.
        corrections = tf.cast(tf.where(agrees, tf.constant(UNLABELLED, tf.int64), labels), tf.int32)
        corrected_share = _per(tf.reduce_sum(labelled - agreed), labelled)
        terms = network.loss_terms(outputs, {**batch, "labels": corrections})
        terms = {name: corrected_share * value for name, value in terms.items()}
        weights = _per(agreed, labelled) + _REHEARSED_WEIGHT * _per(rehearsed, rehearsed)
        return terms | {"distillation": tf.reduce_sum(weights * self._distances(taught, outputs))}

    def _agrees(self, taught: Tensors, labels: tf.Tensor) -> tf.Tensor:
        """(N,) bool: whether the start gives each point the class that its label has."""
        if "class_probabilities" not in taught:
            return tf.zeros_like(labels, tf.bool)
        said = tf.argmax(taught["class_probabilities"], axis=1)
        return (labels >= 0) & (tf.gather(self._labels_in_run, said) == labels)

    def _distances(self, taught: Tensors, outputs: Tensors) -> tf.Tensor:
        """(N,): how far the network's results for each point lie from the start's."""
        shared = {name: taught[name] @ self._to_run for name in taught if name in outputs}
        distances = tf.zeros(())
        if "class_probabilities" in shared:
            distances += _divergence(shared["class_probabilities"], outputs["class_probabilities"])
        if "edge_scores" in shared:
            errors = tf.square(shared["edge_scores"] - outputs["edge_scores"])
            distances += _EDGE_WEIGHT * sum_over(errors, 1)
        return distances


def _per(values: tf.Tensor, counted: tf.Tensor) -> tf.Tensor:
    """The `values` over the sum of `counted` (N,), or 0 if that is 0."""
    return tf.math.divide_no_nan(values, tf.reduce_sum(counted))


def _favouring_rare_classes(weights: tf.Tensor, taught: Tensors) -> tf.Tensor:
    """The `weights` (N,), divided by the root of the size of each point's class."""
    if "class_probabilities" not in taught:
        return weights
    probabilities = taught["class_probabilities"]
    points_by_class = sum_over(probabilities * weights[:, None], 0) + _FEW_POINTS
    return weights * sum_over(probabilities * tf.math.rsqrt(points_by_class), 1)


def _softened(probabilities: tf.Tensor) -> tf.Tensor:
    """(N, K): the logarithms of the probabilities at the `_TEMPERATURE`."""
    return tf.nn.log_softmax(tf.math.log(probabilities + 1e-20) / _TEMPERATURE)


def _divergence(taught: tf.Tensor, own: tf.Tensor) -> tf.Tensor:
    """(N,): Kullback and Leibler's, of probabilities (N, K), on the scale of JSENet's class loss.

    A point counts as far as the start takes it for a class that the run has.
    """
    target = _softened(taught)
    divergence = sum_over(tf.exp(target) * (target - _softened(own)), 1)
    return own.shape[1] * _TEMPERATURE**2 * sum_over(taught, 1) * divergence
