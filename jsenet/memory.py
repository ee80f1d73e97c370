"""The memory that a step takes, and what to say when it runs out."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil
import tensorflow as tf

from jsenet.config import Config
from jsenet.errors import InputError
from jsenet.run import Run

# M_TRIM_THRESHOLD, M_TOP_PAD and M_MMAP_MAX of malloc.h. TensorFlow pins M_MMAP_THRESHOLD itself.
_KEEPING = {-1: 2**30, -2: 2**26, -4: 0}


def advice(config: Config) -> str:
    if config.crops == "spheres":
        return "lower batch_spheres, sphere_radius or width, or raise grid_size"
    return "lower batch_blocks, block_points or width"


def reuse_if_small(needed: int) -> None:
    """Has glibc keep what a step of so many bytes frees, for the next one.

    Otherwise a small step spends a third of its time on fetching the same pages from the system.
    A large one has huge pages, and would only gain a higher peak.
    """
    if needed < 2**29 and platform.libc_ver()[0] == "glibc":
        for option, size in _KEEPING.items():
            ctypes.CDLL(None).mallopt(option, size)


def require_room(run: Run, needed: int) -> None:
    """Refuses steps of so many bytes if the system would end the process without a word."""
    total = psutil.virtual_memory().total
    if needed > total and not tf.config.get_visible_devices("GPU"):
        raise InputError(
            f"{run.folder}: a batch of {run.record.point_budget:,} points needs about "
            f"{needed / 2**30:.0f} GiB, and there are {total / 2**30:.0f}; {advice(run.config)}"
        )


@contextmanager
def advising(subject: str | Path, remedy: str) -> Iterator[None]:
    try:
        yield
    except (tf.errors.ResourceExhaustedError, MemoryError):
        raise InputError(f"{subject}: out of memory; {remedy}") from None
