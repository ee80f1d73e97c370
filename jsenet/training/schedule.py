"""The learning rate at each step."""

import math

from jsenet.settings.config import Config, Stage

_COSINE_WARM_UP = 0.05  # of a stage's steps
_TRAPEZOID_WARM_UP = 25  # steps


def learning_rate(config: Config, stage: Stage, step: int) -> float:
    """The rate after `step` steps of the run. Each stage starts its schedule anew."""
    done, rate = step - stage.start, config.learning_rate
    epoch = done * stage.epochs // stage.steps
    if config.schedule == "exponential":
        return rate * 0.1 ** (epoch / 100)
    if config.schedule == "halving":
        return rate * 0.5 ** (max(epoch - 1, 0) // 100)
    if config.schedule == "trapezoid":
        return rate * min(1, (done + 1) / _TRAPEZOID_WARM_UP) * min(1, 2 - 2 * done / stage.steps)
    warm_up = min(1, (done + 1) / (_COSINE_WARM_UP * stage.steps))
    return rate * warm_up * (1 + math.cos(math.pi * done / stage.steps)) / 2


def can_be_replanned(config: Config) -> bool:
    """Whether the rates in the first half of a stage are the same for any length."""
    return config.schedule == "trapezoid"


def min_steps_for_same_rates(config: Config, done: int) -> float:
    """Stages of this many steps or more all have the same rates in their first `done` steps."""
    if can_be_replanned(config):
        return max(1, 2 * done)
    return math.inf if done else 1
