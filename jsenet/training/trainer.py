"""The training loop."""

import contextlib
import logging

import numpy as np

from jsenet.layers.base import Tensors
from jsenet.sampling.stream import batch_signature
from jsenet.settings.config import Stage
from jsenet.training import pacing
from jsenet.training.recorder import Recorder
from jsenet.training.schedule import learning_rate
from jsenet.training.state import TrainingState
from jsenet.training.step import Outcome, trace_step
from jsenet.training.stopping import stop_requests
from jsenet.utils import memory
from jsenet.utils.errors import InputError

_log = logging.getLogger(__name__)

_MOST_SKIPPED = 10  # steps in a row


class Trainer:
    """Takes a state to the end of its last stage. Only the chief has a `recorder`."""

    def __init__(self, state: TrainingState, recorder: Recorder | None) -> None:
        self.state, self.recorder = state, recorder
        self._skipped = 0

    def train(self) -> None:
        """Raises KeyboardInterrupt, after saving, when any worker is asked to stop."""
        state, stopped = self.state, False
        with (
            self.recorder or contextlib.nullcontext(),
            stop_requests() as self._stop_requests,
            memory.advising(state.run.folder, state.config.memory_advice),
        ):
            for number in range(len(state.config.stages)):
                if state.step < state.config.stages[number].end and not stopped:
                    stopped = self._train_stage(number)
            state.cluster.require_same(state.step, "the workers ended at different steps")
        if stopped:
            _log.info("Saved at step %d; the same --run_dir resumes", state.step)
            raise KeyboardInterrupt

    def _train_stage(self, number: int) -> bool:
        """Returns whether it was asked to stop."""
        state = self.state
        stage = state.config.stages[number]
        pace = pacing.Pace(state.config, stage, state.clock)
        state.enter(stage)
        signature, strategy = batch_signature(state.cropper), state.cluster.strategy
        step = trace_step(state.network, state.optimizer, signature, strategy, state.teacher)
        fresh_norms = state.network.fresh_norms()

        def run_step(batches: list[Tensors], rate: float, update: bool) -> tuple[Outcome, int, int]:
            """Also whether any worker should stop, and the steps that the chief has time for."""
            steps_in_time = pace.steps_in_time(state.step) * state.cluster.is_chief
            signals = np.array([len(self._stop_requests), steps_in_time], np.float32)
            outcome = step(batches, rate, update, signals)
            pace.tick()
            stop, steps_in_time = map(int, outcome.signals.numpy())
            return outcome, stop, steps_in_time

        # Under a time limit, steps that update nothing first find the pace.
        if pacing.can_resize(state.config, stage, state.step):
            for batches in state.batches():
                _, stop, steps_in_time = run_step(batches, 0.0, False)
                if stop:
                    return True
                if steps_in_time:
                    stage = self._resize(number, steps_in_time)
                    break

        for batches in state.batches():
            rate = learning_rate(state.config, stage, state.step)
            outcome, stop, steps_in_time = run_step(batches, rate, True)
            while fresh_norms and outcome.updated:
                fresh_norms.pop().forget_start()
            state.advance()
            self._check_finite(outcome)
            stage = self._resize(number, steps_in_time)

            ended = state.step == stage.end
            if ended or stop:
                state.clock.stop()
            due = ended or (state.step % state.config.checkpoint_steps == 0 and not self._skipped)
            if self.recorder:
                self.recorder.log_step(outcome, rate)
                if due or stop:
                    self.recorder.save(validate=due)
            if ended or stop:
                break
        return bool(stop)

    def _resize(self, number: int, steps: int) -> Stage:
        state = self.state
        stage = state.config.stages[number]
        if steps and pacing.can_resize(state.config, stage, state.step):
            config = pacing.resized(state.config, stage, state.step, steps)
            state.record = state.record.replace(config=config)
        return state.config.stages[number]

    def _check_finite(self, outcome: Outcome) -> None:
        step, run = self.state.step, self.state.run
        self._skipped = 0 if outcome.updated else self._skipped + 1
        if self._skipped == 1:
            _log.warning("Step %d changed nothing, as a loss or a gradient was not finite", step)
        if self._skipped == _MOST_SKIPPED:
            saved = run.checkpoint_steps()
            kept = f", and --init_from this one, which keeps step {saved[-1]}" if saved else ""
            raise InputError(
                f"{run.folder}: steps {step - self._skipped + 1} to {step} were not finite. "
                f"Start a run with a lower learning_rate{kept}"
            )
