"""Builds the CUDA kernels, and says which of them gave the right results on this machine."""

import functools
import json
import logging
import os
from pathlib import Path

import tensorflow as tf

from jsenet.ops import build, cards, checking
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
    """Whether TensorFlow has a GPU. The first call takes away one on which it cannot compute."""
    cards.hide_unless_working()
    return bool(tf.config.get_visible_devices("GPU"))


def say_where_training_runs() -> None:
    is_hidden = cards.hide_unless_working() or os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    count = len(tf.config.get_visible_devices("GPU"))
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
    """The ops that equal their twins, and what went wrong last. It is remembered, even a stall."""
    record = library.with_name(f"checked-{checking.machine_key()}.json")
    if not record.exists():
        outcome = checking.run_check("jsenet.ops.self_check", [str(library)], _CHECK_SECONDS)
        files.write_json(record, [outcome.passed, outcome.problem])
    names, problem = json.loads(record.read_bytes())
    return set(names) & set(OPS), f"{problem} (to check again, delete {record})"


def _load_best_kernels() -> tuple[set[str], list[str]]:
    """Tries each nvcc until all ops pass, and loads the library of which most did.

    Returns:
        The ops that passed, and what went wrong with each nvcc.
    """
    capabilities = [capability for _, capability in visible_cards()]
    best_library, most_passed, problems = None, set[str](), []
    for nvcc in build.nvcc_candidates():
        try:
            library = build.gpu_library_path(nvcc, capabilities)
        except (build.BuildError, OSError) as error:
            problems.append(str(error))
            continue
        passed, problem = _check(library)
        if len(passed) > len(most_passed):
            best_library, most_passed = library, passed
        if passed == set(OPS):
            break
        problems.append(f"with {nvcc}, {problem}")
    if best_library:
        tf.load_op_library(str(best_library))
    return most_passed, problems


@functools.cache
def trusted_ops() -> frozenset[str]:
    """Those of the `OPS` that may run on the GPU. The check is remembered for these cards."""
    try:
        passed, problems = _load_best_kernels()
    except (build.BuildError, OSError, tf.errors.OpError) as error:
        passed, problems = set(), [str(error)]
    if passed != set(OPS):
        _log.warning(
            "No CUDA kernel for %s: %s. Layers use their twins on the GPU, and searches the CPU",
            ", ".join(op for op in OPS if op not in passed),
            "; ".join(problems),
        )
    return frozenset(passed)
