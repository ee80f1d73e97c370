"""The training loop."""

import logging
import math
import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import keras
import numpy as np
from tqdm import tqdm

from jsenet import checkpoints
from jsenet.checkpoints import Checkpoint
from jsenet.config import Stage
from jsenet.data.crops import Cropper
from jsenet.data.randomness import Purpose
from jsenet.data.sampler import Sampler
from jsenet.data.scene import Scene
from jsenet.data.stream import Plan, batch_signature, stream
from jsenet.errors import InputError
from jsenet.models import build_network
from jsenet.progress import progress
from jsenet.report.tables import percent
from jsenet.run import Run
from jsenet.training.logs import Log
from jsenet.training.optimizer import Optimizer, learning_rate
from jsenet.training.step import trace_step
from jsenet.training.validation import Validation

_log = logging.getLogger(__name__)


@contextmanager
def _stop_requests() -> Iterator[list[int]]:
    """Collects Ctrl-C and SIGTERM, so that the loop can save first. A second one acts at once."""
    requests: list[int] = []

    def request(number: int, frame: object) -> None:
        requests.append(number)
        signal.signal(number, previous[number])

    previous = {int(n): signal.signal(n, request) for n in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield requests
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


class Trainer:
    """Takes a run from its newest checkpoint, or from fresh weights, to the end of its schedule."""

    def __init__(self, run: Run, scenes: Sequence[Scene], val_scenes: Sequence[Scene]) -> None:
        assert run.record.point_budget
        self.run, self.config, self.budget = run, run.config, run.record.point_budget
        keras.utils.set_random_seed(self.config.seed)
        self.network = build_network(run.record)
        self.cropper = Cropper(scenes, self.config, self.budget)
        # This sampler follows the steps that are done. The stream reads ahead with a fork of it.
        self.sampler = Sampler(scenes, self.config.sphere_radius, self.config.seed)
        watched = val_scenes and self.config.validation_batches
        self.validation = Validation(val_scenes, self.config, self.budget) if watched else None

        self.step = 0
        self.resumed = checkpoints.latest(run)
        if self.resumed:
            self._restore(self.resumed)
        self.training_log = Log(run.folder / "logs", "training", self.step)
        self.validation_log = Log(run.folder / "logs", "validation", self.step)

    def train(self) -> None:
        """Raises KeyboardInterrupt, after saving, when the process is asked to stop."""
        stages = self.config.stages
        bar = progress(None, "Training", "step", total=stages[-1].end, initial=self.step)
        with bar, _stop_requests() as stop_requests:
            for stage in stages:
                if self.step < stage.end:
                    self._train_stage(stage, bar, stop_requests)

    def _restore(self, checkpoint: Checkpoint) -> None:
        self.step = checkpoint.step
        path = self.run.checkpoint_path(self.step)
        checkpoints.assign(self.network.named_weights(), checkpoint.weights, path)
        potentials = checkpoint.sampler["potentials"]
        if potentials.shape != self.sampler.potentials.shape:
            _log.warning("The training data has changed; its spheres are sampled afresh")
            potentials = self.sampler.potentials
        self.sampler.restore(potentials, int(checkpoint.sampler["drawn"]))

    def _train_stage(self, stage: Stage, bar: tqdm, stop_requests: list[int]) -> None:
        self.network.enter_stage(stage.name)
        optimizer = Optimizer(self.config, self.network)
        if self.resumed and self.resumed.stage == stage.name:
            checkpoints.assign(
                optimizer.state, self.resumed.optimizer, self.run.checkpoint_path(self.step)
            )
        learn = trace_step(self.network, optimizer, batch_signature(self.cropper))
        forward = self.network.trace_forward()
        bar.set_description(f"Training ({stage.name})")

        first, ahead = self.step, self.sampler.fork()

        def plans() -> Iterator[Plan]:
            return ((step, ahead.next_batch(self.budget)) for step in range(first, stage.end))

        for batch in stream(self.cropper, plans, Purpose.TRAINING):
            rate = learning_rate(self.config, stage, self.step)
            losses = {name: float(value) for name, value in learn(batch, rate).items()}
            if not math.isfinite(losses["total"]):
                raise InputError(
                    f"{self.run.folder}: the loss is not finite at step {self.step + 1}; "
                    "start a new run with a lower learning_rate"
                )
            if self.step == stage.start:
                self.network.forget_start()
            self.sampler.next_batch(self.budget)
            self.step += 1
            figures = {"learning_rate": rate, "points": len(batch["points"]), **losses}
            self.training_log.add(self.step, stage.name, figures)
            bar.set_postfix_str(f"loss {losses['total']:.1f}", refresh=False)
            bar.update()

            due = self.step % self.config.checkpoint_steps == 0 or self.step == stage.end
            if due:
                self._validate(stage, forward)
            if due or stop_requests:
                self._save(stage, checkpoints.values_of(optimizer.state))
                if stop_requests:
                    _log.info("Saved at step %d; the same --run_dir resumes", self.step)
                    raise KeyboardInterrupt

    def _validate(self, stage: Stage, forward: Callable) -> None:
        if self.validation:
            scores = self.validation.score(forward)
            self.validation_log.add(self.step, stage.name, scores)
            figures = map(percent, scores.values())
            _log.info("Step %d, validation: mIoU %s, accuracy %s, mMF %s", self.step, *figures)

    def _save(self, stage: Stage, optimizer: checkpoints.Arrays) -> None:
        self.training_log.flush()
        self.validation_log.flush()
        weights = checkpoints.values_of(self.network.named_weights())
        sampler = {"potentials": self.sampler.potentials, "drawn": np.array(self.sampler.drawn)}
        checkpoints.save(self.run, Checkpoint(self.step, stage.name, weights, optimizer, sampler))
