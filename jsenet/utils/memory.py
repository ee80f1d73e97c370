"""Reusing memory, and what to say when it runs out."""

import ctypes
import functools
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import tensorflow as tf

from jsenet.utils.errors import InputError

# M_TRIM_THRESHOLD, M_TOP_PAD and M_MMAP_MAX of malloc.h. TensorFlow pins M_MMAP_THRESHOLD itself.
_KEEPING = {-1: 2**30, -2: 2**26, -4: 0}


@functools.cache
def keep_freed_memory() -> None:
    """Has glibc keep what one pass of a network frees, for the next.

    Otherwise a third of the time can go into fetching the same pages from the system.
    """
    if platform.libc_ver()[0] == "glibc":
        for option, size in _KEEPING.items():
            ctypes.CDLL(None).mallopt(option, size)


def release_freed_memory() -> None:
    """Gives it back to the system."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


@contextmanager
def advising(subject: str | Path, remedy: str) -> Iterator[None]:
    try:
        yield
    except (tf.errors.ResourceExhaustedError, MemoryError):
        raise InputError(f"{subject}: out of memory; {remedy}") from None
