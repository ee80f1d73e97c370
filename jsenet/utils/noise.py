"""Noise that is alike at nearby positions."""

import numpy as np


def smooth_noise(
    points: np.ndarray, length: float, columns: int, rng: np.random.Generator
) -> np.ndarray:
    """(N, columns) with variance 1, for `points` (N, 3). It changes over about this length."""
    count = 6
    phases = points @ rng.normal(0, 1 / length, (3, count)) + rng.uniform(0, 2 * np.pi, count)
    return np.sin(phases.astype(np.float32)) @ rng.normal(0, (2 / count) ** 0.5, (count, columns))
