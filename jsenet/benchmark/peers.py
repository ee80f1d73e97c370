"""The same work in other libraries, each written the fastest way that we found."""

import contextlib
import functools
import tempfile
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from jsenet.benchmark.inputs import GRID_SIZE, Batch

Search = Callable[[np.ndarray, float, int], np.ndarray]  # queries, radius, limit: a padded table


def _subsample(points: np.ndarray, size: float) -> np.ndarray:
    cells = np.floor(points / np.float64(np.float32(size))).astype(np.int64)
    cells -= cells.min(axis=0)
    _, voxels = np.unique(np.ravel_multi_index(cells.T, cells.max(axis=0) + 1), return_inverse=True)
    sums = [np.bincount(voxels, axis) for axis in points.T]
    return (np.column_stack(sums) / np.bincount(voxels)[:, None]).astype(np.float32)


def ckdtree_search(supports: np.ndarray) -> Search:
    from scipy.spatial import cKDTree

    tree = cKDTree(supports, balanced_tree=False, compact_nodes=False)
    return lambda queries, radius, limit: tree.query(
        queries, limit, distance_upper_bound=radius, workers=-1
    )[1]


def sklearn_search(supports: np.ndarray) -> Search:
    from sklearn.neighbors import KDTree

    tree = KDTree(supports)

    def search(queries: np.ndarray, radius: float, limit: int) -> np.ndarray:
        rows, _ = tree.query_radius(queries, radius, return_distance=True, sort_results=True)
        counts = np.fromiter(map(len, rows), int)
        table = np.full((len(rows), max(limit, counts.max())), len(supports))
        table[np.arange(table.shape[1]) < counts[:, None]] = np.concatenate(rows)
        return table[:, :limit]

    return search


def open3d_search(supports: np.ndarray) -> Search:
    from open3d import core

    index = core.nns.NearestNeighborSearch(core.Tensor.from_numpy(supports))
    index.hybrid_index()

    def search(queries: np.ndarray, radius: float, limit: int) -> np.ndarray:
        table = index.hybrid_search(core.Tensor.from_numpy(queries), radius, limit)[0].numpy()
        return np.where(table < 0, len(supports), table)

    return search


def pyramid(
    points: np.ndarray, limits: Sequence[int], searcher: Callable[[np.ndarray], Search]
) -> dict[str, Any]:
    """The fields of a `Pyramid` for one cloud. Each level's tree is built once."""
    levels = [points]
    for level in range(1, len(limits)):
        levels.append(_subsample(levels[-1], GRID_SIZE * 2**level))
    searches = [searcher(level) for level in levels]

    def tables(queries: int, supports: int) -> list[np.ndarray]:
        return [
            searches[i + supports](
                levels[i + queries], 2.5 * GRID_SIZE * 2 ** (i + supports), limit
            )
            for i, limit in enumerate(limits[: len(limits) - max(queries, supports)])
        ]

    return {
        "points": levels,
        "neighbors": tables(0, 0),
        "pools": tables(1, 0),
        "upsamples": tables(0, 1),
        "mean_filter": searches[0](points, GRID_SIZE, limits[0]),
    }


def ckdtree_edge_labels(
    points: np.ndarray, labels: np.ndarray, radius: float, num_classes: int
) -> np.ndarray:
    """One tree for each class, and the near pairs between each two: none within a class."""
    from scipy.spatial import cKDTree

    rows = [np.flatnonzero(labels == k) for k in range(num_classes)]
    trees = [
        cKDTree(points[members], 32, balanced_tree=False, compact_nodes=False) for members in rows
    ]
    edges = np.zeros((len(points), num_classes), bool)
    for a, b in zip(*np.triu_indices(num_classes, 1), strict=True):
        pairs = trees[a].sparse_distance_matrix(trees[b], radius, output_type="ndarray")
        edges[np.r_[rows[a][pairs["i"]], rows[b][pairs["j"]]][:, None], [a, b]] = True
    return edges


def open3d_ml_forward(batch: Batch, width: int) -> Callable[[], Any]:
    """Open3D-ML's KPFCNN on PyTorch, with our segmentation stream's blocks, and Open3D's search."""
    import torch
    from open3d.ml.torch.models import KPFCNN

    classes, limits = batch["edge_classes"].shape[1], batch["neighbor_limits"].tolist()
    blocks = ["simple", "resnetb", *["resnetb_strided", "resnetb"] * 4]
    build = functools.partial(
        KPFCNN,
        lbl_values=list(range(classes)),
        num_classes=classes,
        ignored_label_inds=[],
        architecture=blocks + ["nearest_upsample", "unary"] * 4,
        first_subsampling_dl=GRID_SIZE,
        first_features_dim=2 * width,  # It counts the output of the first bottleneck.
        in_features_dim=batch["features"].shape[1],
    )
    # It writes its kernel points into the working folder.
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        network = build().eval()

    def forward() -> Any:
        fields = pyramid(batch["points"], limits, open3d_search)
        tensors = {"points": [torch.from_numpy(points) for points in fields["points"]]}
        for name in ("neighbors", "pools", "upsamples"):
            tensors[name] = [torch.from_numpy(table).long() for table in fields[name]]
        with torch.inference_mode():
            return network(SimpleNamespace(features=torch.from_numpy(batch["features"]), **tensors))

    return forward
