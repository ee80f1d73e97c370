"""One colour for each class."""

import colorsys

import numpy as np

# They differ in lightness as well as in hue, and none is the grey of a point without a class.
_FIRST = (
    "e8d5a3 3f9e4d 6f9fd8 ffd21f d63ad1 2ee6e6 f07f1a 8a56c9 e0282e "
    "ff9ec4 0b6e6e d9d4f5 6e5244 b4e637 2a3fd4 8f1447 7d8a12 b8f5cf"
).split()


def class_colors(count: int) -> np.ndarray:
    """(count, 3) uint8. After the first few, hues step by the golden angle."""
    shades = [(0.55, 0.85), (0.8, 0.95), (0.75, 0.65)]  # saturation and value
    colors = [colorsys.hsv_to_rgb((0.56 + 0.382 * k) % 1, *shades[k % 3]) for k in range(count)]
    result = (255 * np.reshape(colors, (-1, 3))).round().astype(np.uint8)
    for row, code in zip(result, _FIRST, strict=False):
        row[:] = list(bytes.fromhex(code))
    return result
