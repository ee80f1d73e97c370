"""Compares each GPU kernel with its twin on a small case, and prints the names of those that agree.

`jsenet.ops.gpu` runs it, as `python -m jsenet.ops.self_check LIBRARY`.
"""

import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from jsenet.ops import gpu, native, twin_features, twin_geometry

_TOLERANCE = 1e-4  # of the largest value, for the layers. The geometry is exact.
# So many of an op's first arguments have a gradient.
_LEARNT_ARGUMENTS = {
    "kpconv": 2,
    "neighbor_max": 1,
    "neighbor_mean": 1,
    "upsample": 1,
    "batch_norm": 3,
}


def _arguments() -> dict[str, list[Any]]:
    """Uneven clouds on a lattice, so that there are ties, and widths that need padding."""
    rng = np.random.default_rng(0)
    clouds = [0.05 * rng.integers(-8, 8, (700, 3)).astype("f4"), np.array([450, 0, 1, 249], "i4")]
    table = twin_geometry.radius_neighbors(*map(tf.constant, [*clouds, *clouds, 0.2, 12])).numpy()
    x, weights, kernel = (
        rng.normal(size=shape).astype("f4") for shape in [(700, 13), (15, 13, 20), (15, 3)]
    )
    return {
        "grid_subsample": [*clouds, np.float32(0.12)],
        "radius_neighbors": [*clouds, *clouds, np.float32(0.15), np.int32(9)],
        "knn": [*clouds, *clouds, np.int32(20)],
        "kpconv": [x, weights, clouds[0], clouds[0], table, 0.07 * kernel, np.float32(0.08)],
        "batch_norm": [x, x[0], x[1], None, x[::-1], 0.2, 1e-6],
        **{op: [x.round(), table] for op in ("neighbor_max", "neighbor_mean", "upsample")},
    }


def _as_argument(value: Any) -> Any:
    """NumPy's values become tensors on the current device. Python's are an op's attributes."""
    return tf.constant(value) if isinstance(value, np.ndarray | np.generic) else value


def _results(op: Callable[..., Any], arguments: list[Any], learnt: int) -> list[np.ndarray]:
    """The outputs, and the gradients of the first `learnt` arguments."""
    tensors = [_as_argument(argument) for argument in arguments]
    with tf.GradientTape() as tape:
        tape.watch(tensors[:learnt])
        results = list(tf.nest.flatten(op(*tensors)))
    if learnt:
        upstream = np.random.default_rng(0).normal(size=results[0].shape).astype("f4")
        results += tape.gradient(results[0], tensors[:learnt], tf.constant(upstream))
    return [tf.convert_to_tensor(result).numpy() for result in results]


def passing_ops(device: str) -> Iterator[str]:
    """The twins run on the CPU."""
    with tf.device("CPU:0"):
        cases = _arguments()
    for op in gpu.OPS:
        twin = getattr(twin_features, op, None)
        learnt = _LEARNT_ARGUMENTS.get(op, 0)
        with tf.device("CPU:0"):
            expected = _results(twin or getattr(twin_geometry, op), cases[op], learnt)
        try:
            with tf.device(device):
                actual = _results(native.on_gpu(op), cases[op], learnt)
        except tf.errors.OpError as error:
            print(f"{op} failed: {' '.join(error.message.split())}", file=sys.stderr)
            continue
        if all(
            a.shape == b.shape and np.abs(a - b).max() <= _TOLERANCE * np.abs(b).max() * bool(twin)
            for a, b in zip(actual, expected, strict=True)
        ):
            yield op
        else:
            print(f"{op} differs from its twin", file=sys.stderr)


if __name__ == "__main__":
    native.library()
    tf.load_op_library(sys.argv[1])
    tf.config.set_soft_device_placement(False)  # A missing kernel must not pass as the CPU's.
    tf.config.experimental.enable_tensor_float_32_execution(False)  # It has only three digits.
    for name in passing_ops("GPU:0"):
        print(name, flush=True)
