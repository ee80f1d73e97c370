"""What a network that learns from spheres sees of each point."""

import numpy as np

from jsenet.settings.config import Config

# Metres. Outdoors the feature is `asinh(height / LOW_PLANTS)`, in which grass shows as trees do.
LOW_PLANTS = 0.15


def sphere_features(colors: np.ndarray, heights: np.ndarray, config: Config) -> list[np.ndarray]:
    """The columns `[1, r, g, b, z]`, less what the config leaves out.

    Args:
        colors: (N, 3) in 0..1.
        heights: (N,) metres above the floor.
        config: of the run.
    """
    if config.height == "ground":
        heights = np.arcsinh(heights / LOW_PLANTS)
    return [np.ones_like(heights), *[colors] * config.use_color, *[heights] * config.use_height]
