"""The optimiser of a stage."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

import tensorflow as tf

from jsenet.layers import Role
from jsenet.models import Network
from jsenet.settings.config import Config
from jsenet.training import muon

_BETA_2 = {"adam": 0.999, "adamw": 0.999, "muon": 0.99}
_MUON_RATE = 3.0  # A kernel moves by this many learning rates, as a share of its length.


def assign_here(variable: tf.Variable, value: tf.Tensor) -> None:
    """Sets this replica's copy alone. Replicas stay equal by computing equal values."""
    tf.raw_ops.AssignVariableOp(resource=variable.handle, value=value)


class Optimizer:
    """Trains the weights that are trainable now. docs/settings.md describes the four rules.

    SGD and Adam are TensorFlow's fused kernels. Keras's SGD folds the rate into the momentum,
    unlike the original's. Its AdamW computes the same as ours, but from many small ops, which take
    two and a half times as long, and five more seconds to trace.

    Args:
        config: of the run.
        network: in the stage to train.
        rate_factors: by the name of a weight, its share of the learning rate, where that is not 1.

    Attributes:
        variables: what it trains.
        state: its own variables, by their names in checkpoints.
    """

    def __init__(
        self, config: Config, network: Network, rate_factors: Mapping[str, float] | None = None
    ) -> None:
        self.config, self._rate_factors = config, rate_factors or {}
        self._named = {n: v.value for n, v in network.named_weights().items() if v.trainable}
        self.variables = list(self._named.values())
        self._decayed = [name for name in network.weights_with(Role.DECAYED) if name in self._named]
        # Muon keeps a kernel's length, so a normalisation has to follow.
        self._for_muon = [
            name
            for name, kernel in network.weights_with(Role.NORMALIZED).items()
            if config.optimizer == "muon" and kernel.trainable and muon.is_cheap(kernel)
        ]
        for_adam = [] if config.optimizer == "sgd" else self._named.keys() - self._for_muon
        self.state = {"steps": tf.Variable(0, dtype=tf.int64, trainable=False)} | {
            f"{slot}/{name}": tf.Variable(tf.zeros(variable.shape), trainable=False)
            for name, variable in self._named.items()
            for slot in ["momentum", *["velocity"] * (name in for_adam)]
        }

    def penalty(self) -> dict[str, tf.Tensor]:
        """The weight decay as a term of the loss, under the rules that have it there."""
        names = {"sgd": self._decayed, "adam": list(self._named)}.get(self.config.optimizer)
        if not names or not self.config.weight_decay:
            return {}
        squares = [tf.nn.l2_loss(self._named[name]) for name in names]
        return {"weight_decay": self.config.weight_decay * tf.add_n(squares)}

    def apply(
        self, gradients: Sequence[tf.Tensor], rate: tf.Tensor, wanted: tf.Tensor
    ) -> tf.Tensor:
        """Takes a step if it is `wanted` and all gradients are finite, and says whether it did.

        A step that is not taken has no gradients, a rate of 0 and decays of 1. That changes
        nothing, and costs less than a branch around hundreds of updates.
        """
        config = self.config
        norms = tf.sqrt(2 * tf.stack([tf.nn.l2_loss(gradient) for gradient in gradients]))
        taken = wanted & tf.reduce_all(tf.math.is_finite(norms))
        limit = config.clip_norm
        factors = limit / tf.maximum(norms, limit) if limit else tf.ones_like(norms)
        factors = tf.unstack(tf.where(taken, factors, 0.0))
        clipped = dict(
            zip(self._named, map(tf.math.multiply_no_nan, gradients, factors), strict=True)
        )
        rate, momentum = tf.where(taken, rate, 0.0), tf.where(taken, config.momentum, 1.0)
        steps = self.state["steps"].read_value()
        assign_here(self.state["steps"], steps + tf.cast(taken, tf.int64))

        self._muon({name: clipped.pop(name) for name in self._for_muon}, rate, momentum)
        if config.optimizer == "sgd":
            self._sgd(clipped, rate, momentum)
        else:
            beta_2 = tf.where(taken, _BETA_2[config.optimizer], 1.0)
            self._adam(clipped, rate, (momentum, beta_2), tf.cast(steps + 1, tf.float32))
        return taken

    def _rate_of(self, name: str, rate: tf.Tensor) -> tf.Tensor:
        return rate * self._rate_factors[name] if name in self._rate_factors else rate

    def _sgd(
        self, gradients: Mapping[str, tf.Tensor], rate: tf.Tensor, momentum: tf.Tensor
    ) -> None:
        for name, gradient in gradients.items():
            variable, total = self._named[name].handle, self.state[f"momentum/{name}"].handle
            tf.raw_ops.ResourceApplyMomentum(
                var=variable,
                accum=total,
                lr=self._rate_of(name, rate),
                grad=gradient,
                momentum=momentum,
            )

    def _adam(
        self,
        gradients: Mapping[str, tf.Tensor],
        rate: tf.Tensor,
        betas: tuple[tf.Tensor, tf.Tensor],
        steps: tf.Tensor,
    ) -> None:
        config, coupled = self.config, self.config.optimizer == "adam"
        power = _BETA_2[config.optimizer] ** steps
        shared = {
            "beta1": betas[0],
            "beta2": betas[1],
            "beta1_power": config.momentum**steps,
            "beta2_power": power,
            # PyTorch adds its epsilon after correcting the bias, and TensorFlow before.
            "epsilon": 1e-8 * tf.sqrt(1 - power) if coupled else tf.constant(1e-7),
        }
        for name, gradient in gradients.items():
            variable, own_rate = self._named[name], self._rate_of(name, rate)
            if not coupled and name in self._decayed:
                assign_here(variable, variable * (1 - own_rate * config.weight_decay))
            m, v = (self.state[f"{slot}/{name}"].handle for slot in ("momentum", "velocity"))
            tf.raw_ops.ResourceApplyAdam(
                var=variable.handle, m=m, v=v, lr=own_rate, grad=gradient, **shared
            )

    def _muon(
        self, gradients: Mapping[str, tf.Tensor], rate: tf.Tensor, momentum: tf.Tensor
    ) -> None:
        """Kernels of one shape and rate are stacked, which keeps the graph small."""
        groups = defaultdict(list)
        for name in gradients:
            groups[tuple(self._named[name].shape), self._rate_factors.get(name)].append(name)
        for (shape, _), names in groups.items():
            variables = [self._named[name] for name in names]
            slots = [self.state[f"momentum/{name}"] for name in names]
            kernels, totals, gradient = (
                tf.reshape(tf.stack(values), [len(names), math.prod(shape[:-1]), shape[-1]])
                for values in (variables, slots, [gradients[name] for name in names])
            )
            totals = momentum * totals + gradient
            share = _MUON_RATE * self._rate_of(names[0], rate)
            kernels = muon.step(kernels, momentum * totals + gradient, share)
            for targets, values in (variables, kernels), (slots, totals):
                for variable, value in zip(
                    targets, tf.unstack(tf.reshape(values, [-1, *shape]), len(targets)), strict=True
                ):
                    assign_here(variable, value)
