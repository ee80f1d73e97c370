"""What is timed. A case takes the batch and the width, and gives a function to call."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from jsenet import ops
from jsenet.benchmark import peers
from jsenet.benchmark.inputs import (
    BLOCK_POINTS,
    EDGE_RADIUS,
    GRID_SIZE,
    LAYER_OPS,
    Batch,
    as_blocks,
    with_crops,
)
from jsenet.benchmark.published_ps2net import PublishedPS2Net
from jsenet.datasets import demo
from jsenet.layers import BuildPyramid
from jsenet.layers.kpconv import KERNEL_POINTS, draw_kernel_points
from jsenet.models import JSENet, Network, PS2Net
from jsenet.models.ps2net.network import NEIGHBORS
from jsenet.models.ps2net.settings import PRESETS, PS2NetConfig
from jsenet.sampling.crops import INPUTS
from jsenet.settings.config import Config
from jsenet.tiles.fields import FIELDS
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
    return _forward_of(_network(batch, width, variant=variant), batch)


def _forward_of(network: Network, batch: Batch) -> Work:
    return functools.partial(network.trace_forward(), *(tf.constant(batch[n]) for n in INPUTS))


def _step_of(network: Network, batch: Batch, config: Config) -> Work:
    tensors = {name: tf.constant(batch[name]) for name in (*INPUTS, *FIELDS) if name in batch}
    signature = {name: tf.TensorSpec((None, *t.shape[1:]), t.dtype) for name, t in tensors.items()}
    learn = trace_step(network, Optimizer(config, network), signature, tf.distribute.get_strategy())
    return lambda: float(learn([tensors], 1e-4, True, tf.zeros(2)).losses["total"])


def step(batch: Batch, width: int, path: str, stage: str = "joint") -> Work:
    return _step_of(_network(batch, width, stage=stage), batch, Config())


def ps2net(batch: Batch, width: int, path: str, training: bool) -> Work:
    blocks = as_blocks(batch)
    network = (PublishedPS2Net if path == "published" else PS2Net)(
        batch["edge_classes"].shape[1], width
    )
    network.build({"features": blocks["features"].shape})
    config = PS2NetConfig(**PRESETS["p1"])
    return _step_of(network, blocks, config) if training else _forward_of(network, blocks)


def knn(batch: Batch, width: int, path: str) -> Work:
    blocks = as_blocks(batch)
    if path == "cKDTree":
        clouds = blocks["points"].reshape(-1, BLOCK_POINTS, 3)
        return lambda: [peers.ckdtree_search(cloud)(cloud, np.inf, NEIGHBORS) for cloud in clouds]
    traced = tf.function(lambda p, n: ops.knn(p, n, p, n, NEIGHBORS), autograph=False)
    return functools.partial(traced, tf.constant(blocks["points"]), tf.constant(blocks["lengths"]))


def pyramid(batch: Batch, width: int, path: str) -> Work:
    limits = batch["neighbor_limits"].tolist()
    if path in _SEARCHERS:
        return lambda: peers.pyramid(batch["points"], limits, _SEARCHERS[path])
    traced = tf.function(BuildPyramid(GRID_SIZE, limits).call, autograph=False)
    return functools.partial(traced, tf.constant(batch["points"]), tf.constant(batch["lengths"]))


def _there_and_back(op: Callable[..., tf.Tensor], *shapes: tuple[int, ...]) -> Work:
    """An op and its gradients, on random tensors of these shapes."""

    @tf.function(autograph=False)
    def run(*tensors: tf.Tensor) -> list[tf.Tensor]:
        output = op(*tensors)
        return list(map(tf.convert_to_tensor, tf.gradients(output, list(tensors), output)))

    return functools.partial(run, *map(tf.random.normal, shapes))


def layer_op(batch: Batch, width: int, path: str, op: str) -> Work:
    """As the first level of the network has it."""
    build = BuildPyramid(GRID_SIZE, batch["neighbor_limits"].tolist())
    levels, rows = build(batch["points"], batch["lengths"]), len(batch["points"])
    if op == "neighbor_max":
        return _there_and_back(lambda x: ops.neighbor_max(x, levels.pools[0]), (rows, 2 * width))
    if op == "neighbor_mean":
        return _there_and_back(lambda x: ops.neighbor_mean(x, levels.mean_filter), (rows, 13))
    geometry: Any = *levels.within(0), draw_kernel_points(GRID_SIZE).astype("f4"), GRID_SIZE
    shapes = (rows, width // 2), (KERNEL_POINTS, width // 2, width // 2)
    return _there_and_back(lambda x, weights: ops.kpconv(x, weights, *geometry), *shapes)


def edge_labels(batch: Batch, width: int, path: str) -> Work:
    """On a generated room that is as dense as S3DIS, since the batch is already subsampled."""
    points, _, labels, *_ = demo.generate_room(0, density=7000)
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
        "ps2_forward": functools.partial(ps2net, training=False),
        "ps2_step": functools.partial(ps2net, training=True),
        "knn": knn,
        **{op: functools.partial(layer_op, op=op) for op in LAYER_OPS},
    }
    return makers[work](with_crops(batch, crops), width, path)
