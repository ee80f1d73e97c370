"""Generated landscapes."""

import numpy as np

GROUND, TREE, ROOF = 2, 5, 6
HOUSES = [(10, 10, 12, 9, 5), (45, 50, 20, 14, 8), (0, 60, 9, 20, 4)]  # x, y, sides, height


def landscape(terrain=lambda x, y: 0 * x, side=80, density=6, houses=HOUSES, seed=0):
    """Points, their heights above the terrain, and their ASPRS classes."""
    rng = np.random.default_rng(seed)
    x, y = rng.uniform(0, side, (2, round(side**2 * density)))
    heights, labels = np.zeros_like(x), np.full(len(x), GROUND, "u1")
    for middle in rng.uniform(0, side, (side // 5, 2)):
        is_hit = (np.hypot(x - middle[0], y - middle[1]) < 4) & (rng.random(len(x)) < 0.7)
        heights[is_hit], labels[is_hit] = rng.uniform(3, 12, is_hit.sum()), TREE
    for left, front, width, depth, height in houses:
        is_hit = (left <= x) & (x < left + width) & (front <= y) & (y < front + depth)
        heights[is_hit], labels[is_hit] = height, ROOF
    z = terrain(x, y) + heights + rng.normal(0, 0.02, len(x))
    return np.c_[x, y, z], heights, labels
