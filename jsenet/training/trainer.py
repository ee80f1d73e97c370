"""The training loop."""

import itertools
import logging
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import keras
import numpy as np
import psutil
from tqdm import tqdm

from jsenet.data.croppers import cropper_of
from jsenet.data.randomness import Purpose, generator
from jsenet.data.scene import Scene
from jsenet.data.stream import Plan, batch_signature, stream
from jsenet.models import build_network
from jsenet.models.network import Tensors
from jsenet.ops import gpu
from jsenet.runs import checkpoints
from jsenet.runs.checkpoints import Checkpoint
from jsenet.runs.run import Run
from jsenet.runs.stored import read_model
from jsenet.settings.config import Config, Stage
from jsenet.training import pacing
from jsenet.training.cluster import Cluster
from jsenet.training.optimizer import Optimizer
from jsenet.training.recorder import Recorder
from jsenet.training.schedule import learning_rate
from jsenet.training.step import Outcome, trace_step
from jsenet.training.stopping import stop_requests
from jsenet.training.transfer import transfer
from jsenet.utils import memory
from jsenet.utils.errors import InputError
from jsenet.utils.progress import progress

_log = logging.getLogger(__name__)

_MOST_SKIPPED = 10  # steps in a row
_ADAPTING_BATCHES = 30


def _advice(config: Config) -> str:
    if config.crops == "spheres":
        return "lower batch_spheres, sphere_radius or width, or raise grid_size"
    return "lower batch_blocks, block_points or width"


def _require_room(run: Run, needed: int) -> None:
    """Refuses steps of so many bytes if the system would end the process without a word."""
    total = psutil.virtual_memory().total
    if needed > total and not gpu.is_visible():
        raise InputError(
            f"{run.folder}: a batch of {run.record.point_budget:,} points needs about "
            f"{needed / 2**30:.0f} GiB, and there are {total / 2**30:.0f}; {_advice(run.config)}"
        )


class Trainer:
    """Takes a run from its newest checkpoint, or from its first weights, to the end."""

    def __init__(
        self,
        run: Run,
        scenes: Sequence[Scene],
        val_scenes: Sequence[Scene],
        cluster: Cluster,
        clock: pacing.Clock,
    ) -> None:
        assert run.record.point_budget
        self.run, self.cluster, self.clock = run, cluster, clock
        self.budget = run.record.point_budget
        keras.utils.set_random_seed(self.config.seed)
        with cluster.strategy.scope():
            self.network = build_network(run.record)
        needed = self.network.bytes_per_point() * self.budget
        _require_room(run, needed)
        memory.reuse_if_small(needed)
        self.cropper = cropper_of(scenes, self.config, most_points=self.budget)
        # This sampler follows the steps that are done. The stream reads ahead with a fork of it.
        self.sampler = self.cropper.sampler()

        self.step = self._skipped = 0
        self._resumed = checkpoints.latest(run)
        if self._resumed:
            self._restore(self._resumed)
        else:
            self._start()
        cluster.require_same(self.step, f"{run.folder}: it has to be one folder for all workers")
        self.recorder = Recorder(run, scenes, val_scenes, self.step) if cluster.is_chief else None

    @property
    def config(self) -> Config:
        return self.run.config

    def train(self) -> None:
        """Raises KeyboardInterrupt, after saving, when any worker is asked to stop."""
        options = {"total": self.config.stages[-1].end, "initial": self.step}
        bar = progress(None, "Training", "step", disable=not self.cluster.is_chief, **options)
        with (
            bar,
            stop_requests() as self._stop_requests,
            memory.advising(self.run.folder, _advice(self.config)),
        ):
            stopped = False
            for number, stage in enumerate(self.config.stages):
                if self.step < self.config.stages[number].end and not stopped:
                    bar.set_description(f"Training ({stage.name})", refresh=False)
                    stopped = self._train_stage(number, bar)
            self.cluster.require_same(self.step, "the workers ended at different steps")
        if stopped:
            _log.info("Saved at step %d; the same --run_dir resumes", self.step)
            raise KeyboardInterrupt

    def _start(self) -> None:
        if self.network.standardize:
            plain = cropper_of(
                self.cropper.scenes, self.config, most_points=self.budget, training=False
            )
            sampler, rng = self.sampler.fork(), generator(self.config.seed, Purpose.CALIBRATION)
            plans = (sampler.next_batch(self.budget) for _ in range(_ADAPTING_BATCHES))
            features = [plain.batch(plan, rng)["features"] for plan in plans]
            self.network.standardize.adapt(np.concatenate(features))
        if source := self.run.record.init_from:
            transfer(read_model(Path(source)), self.network, self.run.record)

    def _restore(self, checkpoint: Checkpoint) -> None:
        self.step, self.clock.earlier = checkpoint.step, checkpoint.seconds
        path = self.run.checkpoint_path(self.step)
        checkpoints.assign(self.network.named_weights(), checkpoint.weights, path)
        self.sampler.restore(checkpoint.sampler)
        if checkpoint.replicas != self.cluster.replicas:
            counts = checkpoint.replicas, self.cluster.replicas
            _log.warning("Each step took %d batches so far, and takes %d from here on", *counts)

    def _optimizer(self, stage: Stage) -> Optimizer:
        self.network.enter_stage(stage.name)
        with self.cluster.strategy.scope():
            optimizer = Optimizer(self.config, self.network)
        if self._resumed and self._resumed.stage == stage.name:
            path = self.run.checkpoint_path(self.step)
            checkpoints.assign(optimizer.state, self._resumed.optimizer, path)
        self._resumed = None
        return optimizer

    def _batches(self) -> Iterator[list[Tensors]]:
        """For each step from here on, those of this worker. Replicas take turns at one sequence."""
        ahead, first = self.sampler.fork(), self.step * self.cluster.replicas
        own, replicas = self.cluster.own_replicas, self.cluster.replicas

        def plans() -> Iterator[Plan]:
            every = ((number, ahead.next_batch(self.budget)) for number in itertools.count(first))
            return (plan for plan in every if plan[0] % replicas in own)

        batches = iter(stream(self.cropper, plans, Purpose.TRAINING))
        while True:
            yield [next(batches) for _ in own]

    def _train_stage(self, number: int, bar: tqdm) -> bool:
        """Returns whether it was asked to stop."""
        stage = self.config.stages[number]
        pace = pacing.Pace(self.config, stage, self.clock)
        optimizer = self._optimizer(stage)
        signature, forward = batch_signature(self.cropper), self.network.trace_forward()
        learn = trace_step(self.network, optimizer, signature, self.cluster.strategy)
        fresh = self.network.fresh_norms()

        def attempt(batches: list[Tensors], rate: float, wanted: bool) -> tuple[Outcome, int, int]:
            """A step, whether any worker should stop, and the chief's fitting length, if any."""
            length = pace.fitting_steps(self.step) * self.cluster.is_chief
            signals = np.array([len(self._stop_requests), length], np.float32)
            outcome = learn(batches, rate, wanted, signals)
            pace.tick()
            stop, length = map(int, outcome.signals.numpy())
            return outcome, stop, length

        # Under a time limit, idle steps first find the pace.
        for batches in self._batches() if pacing.is_open(self.config, stage, self.step) else ():
            _, stop, length = attempt(batches, 0.0, False)
            if stop:
                return True
            if length:
                stage = self._resized(number, length, bar)
                break

        for batches in self._batches():
            rate = learning_rate(self.config, stage, self.step)
            outcome, stop, length = attempt(batches, rate, True)
            while fresh and outcome.taken:
                fresh.pop().forget_start()
            self._count(outcome, stage, rate, bar)
            stage = self._resized(number, length, bar)

            ended = self.step == stage.end
            due = ended or (self.step % self.config.checkpoint_steps == 0 and not self._skipped)
            if due or stop:
                self._save(stage, optimizer, forward, due)
            if ended or stop:
                break
        return bool(stop)

    def _resized(self, number: int, length: int, bar: tqdm) -> Stage:
        stage = self.config.stages[number]
        if length and pacing.is_open(self.config, stage, self.step):
            config = pacing.resized(self.config, stage, self.step, length)
            record = self.run.record.model_copy(update={"config": config})
            self.run, bar.total = Run(self.run.folder, record), config.stages[-1].end
        return self.config.stages[number]

    def _count(self, outcome: Outcome, stage: Stage, rate: float, bar: tqdm) -> None:
        self.step += 1
        for _ in range(self.cluster.replicas):
            self.sampler.next_batch(self.budget)
        losses = {name: float(value) for name, value in outcome.losses.items()}
        if self.recorder:
            figures = {"learning_rate": rate, "points": float(outcome.points), **losses}
            self.recorder.training_log.add(self.step, stage.name, figures)
        bar.set_postfix_str(f"loss {losses['total']:.2f}", refresh=False)
        bar.update()

        self._skipped = 0 if outcome.taken else self._skipped + 1
        if self._skipped == 1:
            _log.warning(
                "Step %d changed nothing, as a loss or a gradient was not finite", self.step
            )
        if self._skipped == _MOST_SKIPPED:
            saved = self.run.checkpoint_steps()
            kept = f", and --init_from this one, which keeps step {saved[-1]}" if saved else ""
            raise InputError(
                f"{self.run.folder}: steps {self.step - self._skipped + 1} to {self.step} were not "
                f"finite. Start a run with a lower learning_rate{kept}"
            )

    def _save(self, stage: Stage, optimizer: Optimizer, forward: Callable, validate: bool) -> None:
        if not self.recorder:
            return
        checkpoint = Checkpoint(
            self.step,
            stage.name,
            weights=checkpoints.values_of(self.network.named_weights()),
            optimizer=checkpoints.values_of(optimizer.state),
            sampler=self.sampler.state(),
            seconds=self.clock(),
            replicas=self.cluster.replicas,
        )
        if validate:
            self.recorder.validate(self.run, checkpoint, forward)
        if "edge_scores" in self.network.results:
            self.recorder.find_edge_thresholds(self.run, self.step, forward)
        self.recorder.save(self.run, checkpoint)
