"""Builds the CUDA kernels, and says which of them gave the right results on this machine."""

import functools
import json
import logging
import os
import subprocess
import sys
from pathlib import Path

import tensorflow as tf

from jsenet.ops import build
from jsenet.utils import files

_log = logging.getLogger(__name__)

OPS = (
    "grid_subsample",
    "radius_neighbors",
    "knn",
    "kpconv",
    "neighbor_max",
    "neighbor_mean",
    "upsample",
    "batch_norm",  # TensorFlow's fused kernel, which is checked along with ours
)
_CHECK_SECONDS = 600
_DEVICES = Path("/dev")

# Otherwise TensorFlow takes all of a GPU's memory when it first uses it.
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")


@functools.cache
def is_visible() -> bool:
    return bool(tf.config.get_visible_devices("GPU"))


def say_where_training_runs() -> None:
    count = len(tf.config.get_visible_devices("GPU"))
    is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if not count and not is_hidden and any(_DEVICES.glob("nvidia[0-9]*")):
        _log.warning(
            "Training on the CPU, as TensorFlow does not see this machine's NVIDIA card. "
            'To give it the CUDA libraries: pip install "tensorflow[and-cuda]==%s"',
            tf.__version__,
        )
    else:
        _log.info("Training on %s", {0: "the CPU", 1: "the GPU"}.get(count, f"{count} GPUs"))


def visible_cards() -> list[tuple[str, tuple[int, int]]]:
    """The name and the compute capability of each kind of GPU."""
    details = map(tf.config.experimental.get_device_details, tf.config.get_visible_devices("GPU"))
    try:
        return sorted({(card["device_name"], card["compute_capability"]) for card in details})
    except KeyError:
        raise build.BuildError("this GPU is not one of NVIDIA's") from None


def _check(library: Path) -> tuple[set[str], str]:
    """The ops that equal their twins, and what went wrong last.

    It takes a process of its own, since a faulty kernel leaves its process without a GPU.
    """
    command = [sys.executable, "-m", "jsenet.ops.self_check", str(library)]
    result = subprocess.run(
        command, capture_output=True, text=True, errors="replace", timeout=_CHECK_SECONDS
    )
    problem = result.stderr.strip().rpartition("\n")[2] or f"status {result.returncode}"
    return set(result.stdout.split()) & set(OPS), problem


@functools.cache
def trusted_ops() -> frozenset[str]:
    """Those of the `OPS` that may run on the GPU. The check is remembered for these cards."""
    passed: set[str] = set()
    try:
        cards = visible_cards()
        library = build.gpu_library_path([capability for _, capability in cards])
        driver = Path("/proc/driver/nvidia/version")
        key = files.fingerprint([cards, driver.exists() and driver.read_text()])
        record = library.with_name(f"checked-{key}.json")
        if not record.exists():
            passed, problem = _check(library)
            files.write_json(record, [sorted(passed), problem])
        names, problem = json.loads(record.read_bytes())
        passed, problem = set(names), f"{problem} (to check again, delete {record})"
        if passed:
            tf.load_op_library(str(library))
        if passed == set(OPS):
            return frozenset(passed)
    except (build.BuildError, OSError, subprocess.TimeoutExpired, tf.errors.OpError) as error:
        passed, problem = set(), str(error)
    _log.warning(
        "No CUDA kernel for %s: %s. Layers use their twins on the GPU, and searches the CPU",
        ", ".join(op for op in OPS if op not in passed),
        problem,
    )
    return frozenset(passed)
