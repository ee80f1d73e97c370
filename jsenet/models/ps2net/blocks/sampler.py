"""Goes through a list of samples again and again, each time in another order."""

import copy
from collections.abc import Mapping, Sequence
from typing import Generic, Self

import numpy as np

from jsenet.sampling.crops import P
from jsenet.sampling.randomness import Purpose, generator


class ShuffledSampler(Generic[P]):
    """All samples have one size. A short last batch is dropped; too few for one are repeated."""

    def __init__(self, samples: Sequence[P], seed: int) -> None:
        self.samples, self.seed, self.drawn = samples, seed, 0
        self._epoch, self._order = -1, np.arange(0)

    def next_batch(self, budget: int) -> list[P]:
        count = max(1, budget // self.samples[0].size)
        epoch, number = divmod(self.drawn, max(1, len(self.samples) // count))
        if epoch != self._epoch:
            rng = generator(self.seed, Purpose.ORDER, epoch)
            self._epoch, self._order = epoch, rng.permutation(len(self.samples))
        self.drawn += 1
        indices = self._order.take(np.arange(count) + number * count, mode="wrap")
        return [self.samples[index] for index in indices]

    def state(self) -> Mapping[str, np.ndarray]:
        return {"drawn": np.array(self.drawn)}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self.drawn = int(state["drawn"])

    def fork(self) -> Self:
        return copy.copy(self)
