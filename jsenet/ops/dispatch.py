"""Chooses between the native ops and their twins."""

import functools
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import ModuleType

import tensorflow as tf

from jsenet.errors import InputError
from jsenet.ops import native, twin_features, twin_geometry
from jsenet.ops.build import BuildError

_log = logging.getLogger(__name__)
_chosen: ContextVar[str | None] = ContextVar("backend", default=None)


def _checked(name: str) -> str:
    if name not in ("native", "tensorflow"):
        raise InputError(f"the backend (JSENET_BACKEND) is 'native' or 'tensorflow', not {name!r}")
    return name


@functools.cache
def _has_gpu() -> bool:
    return bool(tf.config.get_visible_devices("GPU"))


@functools.cache
def _default_backend() -> str:
    wanted = os.environ.get("JSENET_BACKEND", "").lower()
    if wanted and _checked(wanted) == "tensorflow":
        _log.info("Ops: stock TensorFlow, as JSENET_BACKEND asks")
        return wanted
    try:
        native.library()
    except (BuildError, OSError, tf.errors.NotFoundError) as error:
        if wanted:
            raise InputError(f"JSENET_BACKEND asks for the native ops, but {error}") from error
        _log.warning("Ops: stock TensorFlow, which is several times slower, because %s", error)
        return "tensorflow"
    _log.info("Ops: native%s", " geometry, with stock TensorFlow layers on the GPU" * _has_gpu())
    return "native"


def backend() -> str:
    """Which ops run: "native" or "tensorflow". The first call builds the native ones."""
    return _chosen.get() or _default_backend()


@contextmanager
def use_backend(name: str) -> Iterator[None]:
    """Ops that this thread calls or traces inside the block use the given backend."""
    token = _chosen.set(_checked(name))
    try:
        yield
    finally:
        _chosen.reset(token)


def geometry() -> ModuleType:
    return native if backend() == "native" else twin_geometry


def features() -> ModuleType:
    # The native kernels run on the CPU: a network on a GPU would cross over at every layer.
    return native if backend() == "native" and not _has_gpu() else twin_features
