"""Reusing memory, and what to say when it runs out."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import tensorflow as tf

from jsenet.utils.errors import InputError

# M_TRIM_THRESHOLD, M_TOP_PAD and M_MMAP_MAX of malloc.h. TensorFlow pins M_MMAP_THRESHOLD itself.
_KEEPING = {-1: 2**30, -2: 2**26, -4: 0}


def reuse_if_small(needed: int) -> None:
    """Has glibc keep what a step of so many bytes frees, for the next one.

    Otherwise a small step spends a third of its time on fetching the same pages from the system.
    A large one has huge pages, and would only gain a higher peak.
    """
    if needed < 2**29 and platform.libc_ver()[0] == "glibc":
        for option, size in _KEEPING.items():
            ctypes.CDLL(None).mallopt(option, size)


@contextmanager
def advising(subject: str | Path, remedy: str) -> Iterator[None]:
    try:
        yield
    except (tf.errors.ResourceExhaustedError, MemoryError):
        raise InputError(f"{subject}: out of memory; {remedy}") from None
