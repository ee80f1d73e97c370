"""What a network that learns from spheres sees of each point.

Each function takes NumPy arrays, as from tiles, or TensorFlow's tensors, as in an export.
"""

import numpy as np
import tensorflow as tf

from jsenet.geometry.reflections import Array
from jsenet.settings.config import Config

# Metres. Outdoors the feature is `asinh(height / _LOW_PLANTS)`, in which grass shows as trees do.
_LOW_PLANTS = 0.15


def sphere_features(colors: Array, heights: Array, config: Config) -> list[Array]:
    """The columns `[1, r, g, b, height]`, each block (N, C), less what the config leaves out.

    Args:
        colors: (N, 3) in 0..1.
        heights: (N,) metres above the floor or the ground.
        config: of the run.
    """
    library = np if isinstance(heights, np.ndarray) else tf
    heights = heights[:, None]
    if config.height == "ground":
        heights = library.asinh(heights / _LOW_PLANTS)
    columns = [library.ones_like(heights)]
    if config.use_color:
        columns.append(colors)
    if config.use_height:
        columns.append(heights)
    return columns
