"""What a checkpoint holds, in its living form."""

import functools
import logging
from collections.abc import Iterator

import keras
import numpy as np
import psutil

from jsenet.inference.model import Model
from jsenet.layers.base import Tensors
from jsenet.ops import gpu
from jsenet.runs import checkpoints
from jsenet.runs.checkpoints import Checkpoint
from jsenet.runs.record import ModelRecord
from jsenet.runs.run import Run
from jsenet.sampling.crops import Cropper
from jsenet.sampling.randomness import Purpose, generator
from jsenet.sampling.stream import stream
from jsenet.settings.config import Config, Stage
from jsenet.training.cluster import Cluster
from jsenet.training.optimizer import Optimizer
from jsenet.training.pacing import Clock
from jsenet.training.planning import Planner
from jsenet.training.rehearsal import Teacher
from jsenet.training.transfer import transfer
from jsenet.utils import memory
from jsenet.utils.errors import InputError
from jsenet.utils.variables import Arrays, assign, values_of

_log = logging.getLogger(__name__)

_ADAPTING_BATCHES = 30


class TrainingState:
    """A run's network, optimiser and sampler after `step` steps. Call `resume` or `start` first."""

    optimizer: Optimizer  # of the stage that was entered last

    def __init__(self, run: Run, record: ModelRecord, cropper: Cropper, cluster: Cluster) -> None:
        assert record.point_budget
        self.run, self.record, self.cluster, self.clock = run, record, cluster, Clock()
        self.point_budget, self.step = record.point_budget, 0
        keras.utils.set_random_seed(self.config.seed)
        with cluster.strategy.scope():
            self.network = record.build_network()
        self._reserve_memory()
        self.cropper = cropper.copy(self.point_budget)
        self.planner = Planner(
            self.cropper, self.point_budget, cluster.local_replicas, cluster.replicas
        )
        self._optimizer_arrays: Arrays = {}
        self.teacher: Teacher | None = None

    @property
    def config(self) -> Config:
        return self.record.config

    def _reserve_memory(self) -> None:
        """Refuses a batch so large that the system would end the process without a word."""
        needed = self.network.bytes_per_point() * self.point_budget
        total = psutil.virtual_memory().total
        if needed > total and not gpu.is_visible():
            raise InputError(
                f"{self.run.folder}: a batch of {self.point_budget:,} points needs about "
                f"{needed / 2**30:.0f} GiB, and there are {total / 2**30:.0f}; "
                f"{self.config.memory_advice}"
            )
        if needed < 2**29:  # A large step has huge pages, and would only gain a higher peak.
            memory.keep_freed_memory()

    def start(self, source: Model | None) -> None:
        """Fits the standardisation to the data, and takes the weights of a `source`."""
        if self.network.standardize:
            plain = self.cropper.copy(self.point_budget, training=False)
            sampler, rng = plain.sampler(), generator(self.config.seed, Purpose.CALIBRATION)
            batches = (sampler.next_batch(self.point_budget) for _ in range(_ADAPTING_BATCHES))
            features = [plain.batch(plans, rng)["features"] for plans in batches]
            self.network.standardize.adapt(np.concatenate(features))
        if source:
            transfer(source, self.network, self.record)

    def resume(self) -> bool:
        """Takes up the run's newest checkpoint, if it has one."""
        if not (checkpoint := checkpoints.latest(self.run)):
            return False
        self.step, self.clock.earlier = checkpoint.step, checkpoint.seconds
        assign(
            self.network.named_weights(), checkpoint.weights, self.run.checkpoint_path(self.step)
        )
        self.network.enter_stage(checkpoint.stage)
        self.planner.resume(self.step, checkpoint.sampler)
        self._optimizer_arrays = checkpoint.optimizer
        if checkpoint.replicas != self.cluster.replicas:
            counts = checkpoint.replicas, self.cluster.replicas
            _log.warning("Each step took %d batches so far, and takes %d from here on", *counts)
        return True

    def rehearse(self, start: Model) -> None:
        """Makes the run's start its teacher. The cropper has to mix in crops to rehearse on."""
        with self.cluster.strategy.scope():
            self.teacher = Teacher(start, self.record)
        self.teacher.hold_statistics(self.network)

    def enter(self, stage: Stage) -> None:
        """Each stage has an optimiser of its own."""
        self.network.enter_stage(stage.name)
        rate_factors = {}
        if self.teacher:
            self.teacher.enter_stage(stage.name)
            rate_factors = self.teacher.rate_factors(self.network)
        with self.cluster.strategy.scope():
            self.optimizer = Optimizer(self.config, self.network, rate_factors)
        if self.step > stage.start:
            assign(
                self.optimizer.state, self._optimizer_arrays, self.run.checkpoint_path(self.step)
            )
        self._optimizer_arrays = {}

    def batches(self) -> Iterator[list[Tensors]]:
        """For each step from here on, those of this worker's replicas."""
        planned = functools.partial(self.planner.batches_from, self.step)
        batches = iter(stream(self.cropper, planned, Purpose.TRAINING))
        while True:
            yield [next(batches) for _ in self.cluster.local_replicas]

    def advance(self) -> None:
        """After each step."""
        self.step += 1
        self.planner.forget_before(self.step)

    def checkpoint(self) -> Checkpoint:
        return Checkpoint(
            self.step,
            self.network.stage,
            weights=values_of(self.network.named_weights()),
            optimizer=values_of(self.optimizer.state),
            sampler=self.planner.sampler_at(self.step).state(),
            seconds=self.clock(),
            replicas=self.cluster.replicas,
        )

    def model(self) -> Model:
        thresholds = self.run.edge_thresholds().get(self.step)
        record = self.record.replace(
            step=self.step, stage=self.network.stage, edge_thresholds=thresholds
        )
        return Model(self.run.folder, record, values_of(self.network.named_weights()))
