"""Runs a function of tensors as a graph, once that has become worth its tracing."""

import functools
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

import tensorflow as tf

from jsenet.ops import dispatch

F = TypeVar("F", bound=Callable[..., Any])


def traced_after(calls: int) -> Callable[[F], F]:
    """The first `calls` of each form run eagerly. In one form, only the tensors' lengths vary.

    Inside another graph, the function is simply part of that.
    """

    def decorate(function: F) -> F:
        counters: defaultdict[Any, Iterator[int]] = defaultdict(itertools.count)

        @functools.cache
        def graph(backend: str, specs: tuple[Any, ...]) -> Callable[..., Any]:
            return tf.function(function, autograph=False).get_concrete_function(*specs)

        @functools.wraps(function)
        def run(*arguments: Any) -> Any:
            if tf.inside_function():
                return function(*arguments)
            form = dispatch.backend(), tf.nest.map_structure(_spec_of, arguments)
            if next(counters[form]) < calls:
                return function(*arguments)
            with dispatch.on_cpu():
                return graph(*form)(*arguments)

        return cast(F, run)

    return decorate


def _spec_of(value: Any) -> Any:
    return tf.TensorSpec((None, *value.shape[1:]), value.dtype) if tf.is_tensor(value) else value
