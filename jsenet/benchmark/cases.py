"""What is timed. A case takes the batch and the width, and gives a function to call."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from jsenet import ops
from jsenet.benchmark import peers
from jsenet.benchmark.inputs import EDGE_RADIUS, GRID_SIZE, Batch, with_crops
from jsenet.config import Config
from jsenet.data.crops import INPUTS, TARGETS
from jsenet.data.sources import demo
from jsenet.layers import BuildPyramid
from jsenet.models import JSENet
from jsenet.training.optimizer import Optimizer
from jsenet.training.step import trace_step

Work = Callable[[], Any]

_SEARCHERS = {
    "cKDTree": peers.ckdtree_search,
    "scikit-learn": peers.sklearn_search,
    "Open3D": peers.open3d_search,
}


def _network(batch: Batch, width: int, **options: Any) -> JSENet:
    classes, limits = batch["edge_classes"].shape[1], batch["neighbor_limits"].tolist()
    network = JSENet(classes, limits, width, GRID_SIZE, **options)
    network.build({"features": batch["features"].shape})
    return network


def dense_flops(batch: Batch, width: int) -> int:
    """The arithmetic of a forward pass's matrix products, if each were done densely as defined."""
    network, total = _network(batch, width), 0

    def counting(layer: Any, call: Callable) -> Callable:
        def counted(*arguments: Any, **options: Any) -> tf.Tensor:
            nonlocal total
            output = call(*arguments, **options)
            total += 2 * len(output) * int(np.prod(layer.kernel.shape))
            return output

        return counted

    for layer in network._flatten_layers():
        if hasattr(layer, "kernel"):
            layer.call = counting(layer, layer.call)
    network({name: batch[name] for name in INPUTS})
    return total


def forward(batch: Batch, width: int, path: str, variant: str = "jsenet") -> Work:
    if path == "Open3D-ML":
        return peers.open3d_ml_forward(batch, width)
    traced = _network(batch, width, variant=variant).trace_forward()
    return functools.partial(traced, *(tf.constant(batch[name]) for name in INPUTS))


def step(batch: Batch, width: int, path: str, stage: str = "joint") -> Work:
    network = _network(batch, width, stage=stage)
    tensors = {name: tf.constant(batch[name]) for name in (*INPUTS, *TARGETS)}
    signature = {name: tf.TensorSpec((None, *t.shape[1:]), t.dtype) for name, t in tensors.items()}
    learn = trace_step(network, Optimizer(Config(), network), signature)
    return lambda: float(learn(tensors, 1e-4)["total"])


def pyramid(batch: Batch, width: int, path: str) -> Work:
    limits = batch["neighbor_limits"].tolist()
    if path in _SEARCHERS:
        return lambda: peers.pyramid(batch["points"], limits, _SEARCHERS[path])
    traced = tf.function(BuildPyramid(GRID_SIZE, limits).call, autograph=False)
    return functools.partial(traced, tf.constant(batch["points"]), tf.constant(batch["lengths"]))


def edge_labels(batch: Batch, width: int, path: str) -> Work:
    """On a generated room that is as dense as S3DIS, since the batch is already subsampled."""
    points, _, labels, _ = demo.generate_room(0, density=7000)
    points, classes = points.astype(np.float32), len(demo.CLASSES)
    labels = np.asarray(labels, np.int32)
    if path == "cKDTree":
        return lambda: peers.ckdtree_edge_labels(points, labels, EDGE_RADIUS, classes)
    return lambda: ops.edge_labels(points, [len(points)], labels, EDGE_RADIUS, classes)


def prepare(work: str, path: str, batch: Batch, crops: int, width: int) -> Work:
    makers: dict[str, Callable[..., Work]] = {
        "forward": forward,
        "segmentation": functools.partial(forward, variant="segmentation"),
        "step": step,
        "refine": functools.partial(step, stage="refine"),
        "pyramid": pyramid,
        "edges": edge_labels,
    }
    return makers[work](with_crops(batch, crops), width, path)
