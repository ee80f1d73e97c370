"""The optimiser of a stage, and its rate."""

import math

import keras

from jsenet.config import Config, Stage
from jsenet.models import Network

_WARM_UP = 0.05  # of a stage's steps


def learning_rate(config: Config, stage: Stage, step: int) -> float:
    """The rate after `step` steps of the run. Each stage starts its schedule anew."""
    done = step - stage.start
    if config.schedule == "exponential":
        return config.learning_rate * 0.1 ** (done // config.steps_per_epoch / 100)
    warm_up = min(1, (done + 1) / (_WARM_UP * stage.steps))
    return config.learning_rate * warm_up * (1 + math.cos(math.pi * done / stage.steps)) / 2


def build_optimizer(config: Config, network: Network) -> keras.optimizers.Optimizer:
    """An optimiser for the weights that are trainable now. It clips each gradient on its own.

    Under SGD, weight decay is a term of the loss, as in the paper. AdamW applies it itself.
    """
    common = {"learning_rate": config.learning_rate, "clipnorm": config.clip_norm}
    if config.optimizer == "sgd":
        optimizer = keras.optimizers.SGD(momentum=config.momentum, name="sgd", **common)
    else:
        optimizer = keras.optimizers.AdamW(
            beta_1=config.momentum, weight_decay=config.weight_decay, name="adamw", **common
        )
        optimizer.exclude_from_weight_decay(var_names=["gamma", "beta", "bias"])
    optimizer.build(network.trainable_weights)
    return optimizer
