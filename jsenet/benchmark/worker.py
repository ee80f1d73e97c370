"""Measures one case, in a process of its own so that the peak memory is the case's."""

import json
import os
import platform
import sys
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

import psutil
import tensorflow as tf

from jsenet import ops
from jsenet.benchmark import cases, inputs
from jsenet.benchmark.labelling import labelling
from jsenet.ops import gpu
from jsenet.training import keras_data
from jsenet.utils import cache

_MATMUL_SIDE = 2048
_BATCHES = 200


def _best_seconds(work: Callable[[], Any]) -> float:
    """The best of at least three runs and three seconds, after one to warm up."""

    def finished() -> None:
        work()
        tf.test.experimental.sync_devices()  # A GPU goes on working after a call has returned.

    finished()
    times: list[float] = []
    while len(times) < 3 or sum(times) < 3:
        times.append(timeit.timeit(finished, number=1))
    return min(times)


def _peak_bytes_of_process() -> int:
    """Each system has its own call or unit for it."""
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset
    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def _peak_mib() -> float:
    """Of the GPU if there is one, and otherwise of the process."""
    if gpu.is_visible():
        return tf.config.experimental.get_memory_info("GPU:0")["peak"] / 2**20
    return _peak_bytes_of_process() / 2**20


def _device() -> str:
    if gpu.is_visible():
        kernels = ", ".join(sorted(gpu.trusted_ops())) or "no op"
        return f"{gpu.visible_cards()[0][0]}, with CUDA kernels for {kernels}"
    return f"{os.cpu_count()} cores of {platform.machine()}"


def _matmul() -> dict[str, float]:
    square = tf.random.normal((_MATMUL_SIDE, _MATMUL_SIDE))
    seconds = _best_seconds(lambda: tf.matmul(square, square))
    return {"seconds": seconds, "peak_mib": _peak_mib(), "gflops": 2e-9 * _MATMUL_SIDE**3 / seconds}


def _labelling(path: str, rooms: int, width: int) -> dict[str, float]:
    with cache.scratch_folder() as folder:
        work = labelling(path, rooms, width, folder)
        seconds, peak = _best_seconds(work.label), _peak_mib()
        passes = seconds / _best_seconds(work.one_pass)
    return {
        "seconds": seconds,
        "peak_mib": peak,
        "points_per_second": work.points / seconds,
        "passes": passes,
    }


def _batches(preset: str) -> dict[str, float]:
    """Of the demo's rooms, through `tf.data`, with nothing to wait for."""
    with cache.scratch_folder() as folder:
        batches = keras_data.crops("demo", "train", preset=preset, cache_dir=folder).take(_BATCHES)
        seconds = _best_seconds(lambda: sum(1 for _ in batches))
    return {"seconds": seconds / _BATCHES, "peak_mib": _peak_mib()}


def measure(work: str, path: str, crops: int, width: int, source: str | None) -> dict[str, float]:
    if work == "matmul":
        return _matmul()
    if work == "batch":
        return _batches(path)
    if work == "label":
        return _labelling(path, crops, width)
    batch = inputs.read_batch(Path(source)) if source else inputs.generate_batch()
    with ops.use_backend("tensorflow" if path == "twins" else "native"):
        run = cases.prepare(work, path, batch, crops, width)
        seconds = _best_seconds(run)
    result = {"seconds": seconds, "peak_mib": _peak_mib()}
    if work in ("forward", "step"):
        gflops = _matmul()["gflops"]
        # Going backward takes two products for each one going forward.
        gflop = cases.dense_flops(inputs.with_crops(batch, crops), width) / 1e9
        gflop *= 3 if work == "step" else 1
        result |= {"dense_gflop": gflop, "dense_ratio": seconds * gflops / gflop}
    return result


if __name__ == "__main__":
    print(json.dumps({**measure(*json.loads(sys.argv[1])), "device": _device()}))
