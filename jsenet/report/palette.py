"""One colour for each class."""

import colorsys

import numpy as np


def class_colors(count: int) -> np.ndarray:
    """(count, 3) uint8. Hues step by the golden angle, so the first few lie furthest apart."""
    shades = [(0.55, 0.85), (0.8, 0.95), (0.75, 0.65)]  # saturation and value
    colors = [colorsys.hsv_to_rgb((0.56 + 0.382 * k) % 1, *shades[k % 3]) for k in range(count)]
    return (255 * np.reshape(colors, (-1, 3))).round().astype(np.uint8)
