"""The batch that the benchmark runs on."""

import zipfile
from pathlib import Path

import numpy as np

from jsenet.utils.errors import InputError

GRID_SIZE = 0.04
EDGE_RADIUS = 0.02
CROP_POINTS = 13_000
BLOCK_POINTS = 4096
LAYER_OPS = ("kpconv", "neighbor_max", "neighbor_mean")  # Each is also timed alone.

Batch = dict[str, np.ndarray]

_DTYPES = {
    "points": np.float32,
    "features": np.float32,
    "labels": np.int32,
    "edge_classes": bool,
    "lengths": np.int32,
    "neighbor_limits": np.int32,
}


def read_batch(path: Path) -> Batch:
    try:
        with np.load(path) as file:
            batch = {name: file[name].astype(dtype) for name, dtype in _DTYPES.items()}
    except (KeyError, ValueError, TypeError, EOFError, zipfile.BadZipFile):
        raise InputError(f"{path}: not an .npz file with {', '.join(_DTYPES)}") from None
    return {**batch, "is_edge": batch["edge_classes"].any(axis=1)}


def generate_batch() -> Batch:
    """Four crops of generated offices, as large as the paper's and with its 13 classes."""
    from jsenet import ops
    from jsenet.datasets.demo import generate_room
    from jsenet.sampling.spheres.features import sphere_features
    from jsenet.settings.config import Config
    from jsenet.utils.arrays import concatenate, select

    crops = []
    for seed in range(4):
        points, colors, labels, *_ = generate_room(seed, density=3000)
        grid = ops.grid_subsample(points, [len(points)], GRID_SIZE)
        centres, labels = grid.points.numpy(), ops.voxel_majority(labels, grid).numpy()
        edges = ops.edge_labels(centres, grid.lengths, labels, GRID_SIZE, 13)
        colors = ops.voxel_mean(colors, grid).numpy() / 255
        room = {
            "points": centres - 1,
            "features": np.column_stack(sphere_features(colors, centres[:, 2], Config())),
            "labels": labels,
            "edge_classes": edges.edge_classes.numpy(),
            "is_edge": edges.is_edge.numpy(),
        }
        nearest = np.linalg.norm(room["points"], axis=1).argsort()[:CROP_POINTS]
        crops.append(select(room, np.sort(nearest)))
    lengths = np.full(4, CROP_POINTS, np.int32)
    limits = np.array([26, 31, 34, 33, 30], np.int32)
    return {**concatenate(crops), "lengths": lengths, "neighbor_limits": limits}


def with_crops(batch: Batch, count: int) -> Batch:
    """The first `count` crops. They repeat if there are too few."""
    lengths = np.resize(batch["lengths"], count)
    rows = np.arange(lengths.sum()) % len(batch["points"])
    per_point = {n: v[rows] for n, v in batch.items() if n not in ("lengths", "neighbor_limits")}
    return {**batch, **per_point, "lengths": lengths}


def as_blocks(batch: Batch) -> Batch:
    """Of each crop, a draw of 4096 points with the nine columns of PS2-Net's first protocol."""
    rng, ends = np.random.default_rng(0), np.cumsum(batch["lengths"])
    draws = (
        rng.integers(end - n, end, BLOCK_POINTS)
        for end, n in zip(ends, batch["lengths"], strict=True)
    )
    rows = np.concatenate(list(draws))
    points = batch["points"][rows]
    return {
        "points": points,
        "features": np.column_stack(
            [batch["features"][rows, 1:4], points / np.ptp(points, axis=0)]
        ),
        "labels": batch["labels"][rows],
        "lengths": np.full(len(ends), BLOCK_POINTS, np.int32),
    }
