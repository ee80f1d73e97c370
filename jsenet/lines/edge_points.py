"""Finds the points that lines run through, block by block."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from jsenet import ops
from jsenet.geometry.normals import estimate_normals
from jsenet.tiles.scene import Scene
from jsenet.tiles.store import TILE_VOXELS
from jsenet.utils.arrays import Fields, select

_BLOCK_TILES, _MARGIN = 3, 12
_BORDER_RADIUS = 1.7
_WEAKEST = 0.55  # A line runs on through points of this strength, if it is stronger elsewhere.
# A point moves onto the planes that pass near it. It takes them from its nearest planar points.
_PLANE_RADIUS, _PLANE_POINTS, _PLANE_DISTANCE, _FLATNESS = 4.0, 24, 2.0, 0.05
_CELL, _BLUR, _WIDEST_HOLE = 1.5, 1.2, 3  # of a landscape's plan; the last two are in cells
PLAN_FLATTENING = np.array([1, 1, 0.02])  # With it, an outline runs on from one roof to a higher.


class EdgePoints(NamedTuple):
    points: np.ndarray  # (N, 3)
    classes: np.ndarray  # (N,): a point of several classes' edges is there once for each
    strengths: np.ndarray  # (N,): its score as a multiple of its class's threshold


# From rows of a scene's grid to a model's outputs for them.
Results = Callable[[np.ndarray], Fields]


def _blocks(scene: Scene, is_plan: bool) -> Iterator[tuple[np.ndarray, Fields]]:
    """Boxes (2, 3), each with the grid's `points` and their `index` in it and around it."""
    side, size = _BLOCK_TILES * TILE_VOXELS, scene.grid.grid_size
    first = scene.grid.tiles.min(axis=0)
    steps = (scene.grid.tiles - first) // _BLOCK_TILES * (1, 1, not is_plan)
    for low in np.unique(steps, axis=0) * side + first * TILE_VOXELS:
        box = np.array([low, low + side], np.float64)
        box[:, 2] += (0, 2**20 * is_plan)
        fields = scene.grid.read_box([], (box[0] - _MARGIN) * size, (box[1] + _MARGIN) * size)
        yield box, fields | {"points": fields["points"] / np.float32(size)}


def _onto_creases(points: np.ndarray, surface: np.ndarray) -> np.ndarray:
    """Moves `points` (N, 3) to where the planes of the `surface` (M, 3) around them meet.

    The middle of a band of points along a crease lies inside its angle, and not on it.
    """
    shape = estimate_normals(surface, 1.0, _FLATNESS)
    planar = np.flatnonzero(shape.is_planar)
    normals, supports = shape.normals.numpy()[planar], surface[planar]
    table = ops.radius_neighbors(
        points, [len(points)], supports, [len(supports)], _PLANE_RADIUS, _PLANE_POINTS
    ).numpy()
    offsets = np.pad(np.einsum("ij,ij->i", normals, supports), (0, 1))[table]
    normals = np.pad(normals, ((0, 1), (0, 0))).take(table, axis=0)  # (N, L, 3)
    gaps = offsets[..., None] - normals @ points[..., None]
    near = (normals * (abs(gaps) < _PLANE_DISTANCE)).transpose(0, 2, 1)
    # The two firmest directions are across the crease. Along it, a corner would leave a gap.
    firmness, axes = (values[..., 1:] for values in np.linalg.eigh(near @ normals))
    moves = axes.transpose(0, 2, 1) @ (near @ gaps) / (firmness[..., None] + 0.3)
    return points + (axes @ moves)[..., 0]


def _in_space(points: np.ndarray, results: Fields, thresholds: np.ndarray | None) -> EdgePoints:
    if thresholds is not None:
        strengths = results["edge_scores"] / thresholds
    else:
        labels, count = results["class_probabilities"].argmax(axis=1), len(points)
        width = results["class_probabilities"].shape[1]
        strengths = 1.0 * ops.edge_labels(points, [count], labels, _BORDER_RADIUS, width)[0].numpy()
    classes, rows = np.nonzero(strengths.T >= _WEAKEST)
    distinct, which = np.unique(rows, return_inverse=True)
    moved = _onto_creases(points[distinct], points)
    return EdgePoints(moved[which], classes, strengths[rows, classes])


def _in_plan(points: np.ndarray, results: Fields) -> EdgePoints:
    """The borders of the classes as seen from above, each at the height of its class's top.

    In space, the rim of a roof borders on nothing.
    """
    labels, cells = results["class_probabilities"].argmax(axis=1), np.floor(points[:, :2] / _CELL)
    corner = cells.min(axis=0) - 1
    (x, y), present = (cells - corner).astype(int).T, np.unique(labels)
    counts = np.zeros((len(present), x.max() + 2, y.max() + 2))
    tops = np.full(counts.shape, -np.inf)
    np.add.at(counts, (present.searchsorted(labels), x, y), 1)
    np.maximum.at(tops, (present.searchsorted(labels), x, y), points[:, 2])
    shares = counts / counts.sum(axis=0).clip(1)
    plan = ndimage.gaussian_filter(shares, _BLUR, axes=(1, 2)).argmax(axis=0)
    plan[ndimage.distance_transform_edt(~counts.any(axis=0)) > _WIDEST_HOLE] = -1
    found = []
    for k, label in enumerate(present):
        is_own, is_other = plan == k, (plan != k) & (plan >= 0)
        # Walls lower the cells along a roof's rim, so the height is taken from just inside.
        is_inner = ndimage.binary_erosion(is_own, border_value=1) & (counts[k] > 0)
        is_inner = is_inner if is_inner.any() else counts[k] > 0
        heights = tops[k][tuple(ndimage.distance_transform_edt(~is_inner, None, False, True))]
        for step in np.eye(2, dtype=int).tolist():
            here, there = (
                (slice(None, -step[0] or None), slice(None, -step[1] or None)),
                (slice(step[0], None), slice(step[1], None)),
            )
            for inside, outside in (here, there), (there, here):
                borders = is_own[inside] & is_other[outside]
                xy = (np.argwhere(borders) + corner + 0.5 + np.divide(step, 2)) * _CELL
                found.append((np.c_[xy, heights[inside][borders]], np.full(len(xy), label)))
    points, classes = map(np.concatenate, zip(*found, strict=True))
    return EdgePoints(points, classes, np.ones(len(points)))


@ops.on_cpu()
def edge_points(
    scene: Scene, results: Results, thresholds: Sequence[float | None] | None, is_plan: bool
) -> EdgePoints:
    """Of a whole scene, with about one for each class in a voxel.

    Args:
        scene: the scene.
        results: gives `class_probabilities` or `edge_scores`.
        thresholds: above 0, for each class's edge scores. Without them, the classes' borders count.
        is_plan: takes the borders as seen from above, flattened by `PLAN_FLATTENING`.
    """
    least, found = None if thresholds is None else np.array(thresholds, float), []
    for (low, high), fields in _blocks(scene, is_plan):
        points, outputs = fields["points"], results(fields["index"])
        edges = _in_plan(points, outputs) if is_plan else _in_space(points, outputs, least)
        # A point may have moved out of the outermost tiles.
        clipped = edges.points.clip(*(scene.bounds / scene.grid.grid_size))
        inside = np.flatnonzero(((low <= clipped) & (clipped < high)).all(axis=1))
        kept = select(edges._asdict(), inside[edges.classes[inside].argsort(kind="stable")])
        points = kept["points"] * (PLAN_FLATTENING if is_plan else 1)
        grid = ops.grid_subsample(points, np.bincount(kept["classes"], minlength=1), 1.0)
        strengths = np.zeros(len(grid.points), np.float32)
        np.maximum.at(strengths, grid.voxels.numpy(), kept["strengths"].astype(np.float32))
        classes = np.repeat(np.arange(len(grid.lengths), dtype=np.int16), grid.lengths)
        found.append((grid.points.numpy(), classes, strengths))
    return EdgePoints(*map(np.concatenate, zip(*found, strict=True)))
