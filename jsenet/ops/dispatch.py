"""Chooses between the native ops and their twins."""

import functools
import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import ModuleType
from typing import Any

import tensorflow as tf

from jsenet.ops import cards, gpu, native, twin_features, twin_geometry
from jsenet.ops.build import BuildError
from jsenet.utils.errors import InputError

_log = logging.getLogger(__name__)
_chosen: ContextVar[str | None] = ContextVar("backend", default=None)
_on_cpu = ContextVar("on_cpu", default=False)
_shared: ContextVar[Callable[..., Any] | None] = ContextVar("shared", default=None)


def _checked(name: str) -> str:
    if name not in ("native", "tensorflow"):
        raise InputError(f"the backend (JSENET_BACKEND) is 'native' or 'tensorflow', not {name!r}")
    return name


@functools.cache
def _default_backend() -> str:
    cards.hide_unless_working()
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
    if gpu.is_visible() and gpu.trusted_ops():
        _log.info("Ops: native, with CUDA kernels for %s", ", ".join(sorted(gpu.trusted_ops())))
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


@contextmanager
def on_cpu() -> Iterator[None]:
    """Ops that this thread calls inside the block stay off any GPU, as suits many small ones."""
    token = _on_cpu.set(True)
    try:
        with tf.device("CPU:0"):
            yield
    finally:
        _on_cpu.reset(token)


@contextmanager
def sharing_graphs() -> Iterator[None]:
    """Twins that are traced inside the block with the same shapes share one function.

    A SavedModel then holds each such graph once, and is quicker to write.
    """
    token = _shared.set(functools.cache(lambda twin: tf.function(twin, autograph=False)))
    try:
        yield
    finally:
        _shared.reset(token)


def _twin(module: ModuleType, op: str) -> Callable[..., Any]:
    twin, share = getattr(module, op), _shared.get()
    return share(twin) if share else twin


def _native(op: str) -> Callable[..., Any] | None:
    """None on a GPU for which the op has no kernel."""
    if _on_cpu.get() or not gpu.is_visible():
        return getattr(native, op)
    return native.on_gpu(op) if op in gpu.trusted_ops() else None


def geometry(op: str) -> Callable[..., Any]:
    """Without its GPU kernel, a search runs on the CPU: once a batch, and faster than its twin."""
    if backend() != "native":
        return _twin(twin_geometry, op)
    return _native(op) or on_cpu()(getattr(native, op))


def features(op: str) -> Callable[..., Any]:
    """Without its GPU kernel, a layer takes its twin, and so never crosses over to the CPU."""
    return (backend() == "native" and _native(op)) or _twin(twin_features, op)
