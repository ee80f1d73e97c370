"""Fits the stages into `max_minutes`.

A stage's length changes only while that leaves the rates of its past steps as they were. So a run
that is given the final lengths from the start repeats the timed one exactly.
"""

import time

from jsenet.settings.config import Config, Stage
from jsenet.training.schedule import can_be_replanned, min_steps_for_same_rates

_LEAST_TIMED_STEPS = 3


class Clock:
    """The seconds that a run has trained for, in this process and before it.

    It runs only between `start` and `stop`, and so leaves out tracing and what comes before.
    """

    def __init__(self) -> None:
        self.earlier = 0.0
        self._started: float | None = None

    def start(self) -> None:
        self._started = time.monotonic()

    def stop(self) -> None:
        self.earlier, self._started = self(), None

    def __call__(self) -> float:
        if self._started is None:
            return self.earlier
        return self.earlier + time.monotonic() - self._started


def can_resize(config: Config, stage: Stage, step: int) -> bool:
    """Whether the clock may still change the length of this stage."""
    return bool(config.max_minutes) and stage.steps >= min_steps_for_same_rates(
        config, step - stage.start
    )


def resized(config: Config, stage: Stage, step: int, steps: int) -> Config:
    """With a stage as near to this length as it can be. The stage after it is a guess."""
    steps = int(max(steps, min_steps_for_same_rates(config, step - stage.start)))
    if stage.start:
        return config.model_copy(update={"refine_steps": steps})
    later = sum(max(1, steps * other.epochs // stage.epochs) for other in config.stages[1:])
    return config.model_copy(update={"steps": steps, "refine_steps": later})


class Pace:
    """Times the steps of one stage. The stages share the time as they share the epochs."""

    def __init__(self, config: Config, stage: Stage, clock: Clock) -> None:
        self._config, self._stage, self._clock = config, stage, clock
        self._first, self._steps = clock(), -1
        epochs = [stage.epochs for stage in config.stages]
        later = 0 if stage.start else sum(epochs[1:])
        self._deadline = 60 * config.max_minutes * (1 - later / sum(epochs))

    def tick(self) -> None:
        """After each step. The clock starts after the first, which traces the step."""
        self._steps += 1
        if self._steps == 0:
            self._clock.start()

    def steps_in_time(self, step: int) -> int:
        """The length at which the stage ends in time, or 0 while too little has been timed."""
        if self._steps < _LEAST_TIMED_STEPS:
            return 0
        now = self._clock()
        timed, left = now - self._first, max(self._deadline - now, 0)
        if not can_be_replanned(self._config):
            if timed < min(60, 0.02 * left):
                return 0
            left *= 0.95
        return max(1, step - self._stage.start + int(left / timed * self._steps))
