"""Where the crops of a worker's batches lie, step by step."""

import itertools
import math
from collections.abc import Iterator, Mapping

import numpy as np

from jsenet.sampling.crops import Cropper, Sampler
from jsenet.sampling.randomness import Purpose, generator
from jsenet.sampling.stream import NumberedBatch

_STEPS_BETWEEN_COPIES = 20
_PASSES_IN_A_ROUND = 10


class Planner:
    """Plans each of one worker's batches once, and none of another worker's.

    A worker's replicas take turns at one sampler. The chief's is stored in checkpoints. Any other
    worker draws a new one for each round of steps, and so can resume by planning part of a round.

    Args:
        cropper: of the training scenes.
        budget: the points in a batch.
        local: this worker's replicas.
        replicas: how many all workers have together.
    """

    def __init__(self, cropper: Cropper, budget: int, local: range, replicas: int) -> None:
        self._cropper, self._budget, self._local, self._replicas = cropper, budget, local, replicas
        self._is_chief = local.start == 0
        self._round = math.ceil(_PASSES_IN_A_ROUND * cropper.batches_per_pass(budget) / len(local))
        # Planning runs ahead of training. So it leaves copies of the sampler, by their steps.
        self._copies = {0: self._new_sampler(0)}

    def _new_sampler(self, step: int) -> Sampler:
        if self._is_chief:
            return self._cropper.sampler()
        rng = generator(self._cropper.config.seed, Purpose.WORKER, self._local.start, step)
        return self._cropper.with_seed(int(rng.integers(2**32))).sampler()

    def resume(self, step: int, state: Mapping[str, np.ndarray]) -> None:
        """`state` is that of the chief's sampler at this step."""
        if self._is_chief:
            sampler = self._copies[0]
            sampler.restore(state)
            self._copies = {step: sampler}
        else:
            start = step - step % self._round
            self._copies = {start: self._new_sampler(start)}

    def _steps(self, first: int) -> Iterator[tuple[int, Sampler]]:
        """Each step from `first` on, with the sampler. The caller plans that step's batches."""
        start = max(step for step in list(self._copies) if step <= first)
        sampler = self._copies[start].fork()
        for step in itertools.count(start):
            if step > start and not self._is_chief and step % self._round == 0:
                sampler = self._new_sampler(step)
            if step < first:
                for _ in self._local:
                    sampler.next_batch(self._budget)
                continue
            if step % _STEPS_BETWEEN_COPIES == 0:
                self._copies[step] = sampler.fork()
            yield step, sampler

    def sampler_at(self, step: int) -> Sampler:
        """A copy, as it is before this step's batches are planned."""
        return next(self._steps(step))[1]

    def batches_from(self, first: int) -> Iterator[NumberedBatch]:
        for step, sampler in self._steps(first):
            for replica in self._local:
                yield step * self._replicas + replica, sampler.next_batch(self._budget)

    def forget_before(self, step: int) -> None:
        """No earlier step will be asked for."""
        for old in sorted(old for old in list(self._copies) if old <= step)[:-1]:
            del self._copies[old]
