"""The optimiser of a stage, and its rate."""

import math
from collections.abc import Sequence

import tensorflow as tf

from jsenet.config import Config, Stage
from jsenet.models import Network

_WARM_UP = 0.05  # of a stage's steps
_BETA_2 = 0.999


def learning_rate(config: Config, stage: Stage, step: int) -> float:
    """The rate after `step` steps of the run. Each stage starts its schedule anew."""
    done = step - stage.start
    if config.schedule == "exponential":
        return config.learning_rate * 0.1 ** (done // config.steps_per_epoch / 100)
    warm_up = min(1, (done + 1) / (_WARM_UP * stage.steps))
    return config.learning_rate * warm_up * (1 + math.cos(math.pi * done / stage.steps)) / 2


class Optimizer:
    """SGD with momentum as TensorFlow 1 has it, or AdamW, on the weights that are trainable now.

    Each gradient is first clipped on its own. Keras's optimisers fold the rate into the momentum,
    unlike the original's, and would more than double the graph of a step.

    Attributes:
        variables: what it trains.
        state: its own variables, by their names in checkpoints.
    """

    def __init__(self, config: Config, network: Network) -> None:
        self.config = config
        self._named = {n: v.value for n, v in network.named_weights().items() if v.trainable}
        self.variables = list(self._named.values())
        slots = ["momentum"] if config.optimizer == "sgd" else ["momentum", "velocity"]
        self.state = {"steps": tf.Variable(0, dtype=tf.int64, trainable=False)} | {
            f"{slot}/{name}": tf.Variable(tf.zeros(variable.shape), trainable=False)
            for slot in slots
            for name, variable in self._named.items()
        }

    def apply(self, gradients: Sequence[tf.Tensor], rate: tf.Tensor) -> None:
        """Takes one step, with a gradient for each of `variables`."""
        config = self.config
        norms = tf.sqrt(2 * tf.stack([tf.nn.l2_loss(gradient) for gradient in gradients]))
        factors = tf.unstack(config.clip_norm / tf.maximum(norms, config.clip_norm))
        steps = tf.cast(self.state["steps"].assign_add(1), tf.float32)
        momentum, shrink = tf.constant(config.momentum), 1 - rate * config.weight_decay
        adam = {
            "beta1": momentum,
            "beta2": tf.constant(_BETA_2),
            "beta1_power": momentum**steps,
            "beta2_power": _BETA_2**steps,
            "epsilon": tf.constant(1e-7),
        }
        for (name, variable), gradient, factor in zip(
            self._named.items(), gradients, factors, strict=True
        ):
            step = {"var": variable.handle, "grad": gradient * factor, "lr": rate}
            first = self.state[f"momentum/{name}"].handle
            if config.optimizer == "sgd":
                tf.raw_ops.ResourceApplyMomentum(accum=first, momentum=momentum, **step)
                continue
            if name.endswith("/kernel"):
                variable.assign(variable * shrink, read_value=False)
            second = self.state[f"velocity/{name}"].handle
            tf.raw_ops.ResourceApplyAdam(m=first, v=second, **adam, **step)
