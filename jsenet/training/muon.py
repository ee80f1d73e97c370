"""Muon (Jordan et al., 2024): a matrix steps equally far in all directions of its gradient."""

import functools
import math
from collections.abc import Callable

import tensorflow as tf

# A quintic that, applied five times, takes singular values from 0..1 to about 1.
_A, _B, _C = 3.4445, -4.775, 2.0315
_ROUNDS = 5
_MOST_PRODUCTS = 2**22  # Larger kernels lie on levels of few points, and would take most of a step.


def is_cheap(kernel: tf.Variable) -> bool:
    size, columns = math.prod(kernel.shape), kernel.shape[-1]
    return size * min(columns, size // columns) <= _MOST_PRODUCTS


def _lengths(matrices: tf.Tensor) -> tf.Tensor:
    return tf.sqrt(tf.reduce_sum(tf.square(matrices), axis=[1, 2], keepdims=True))


@functools.cache
def _rounds(is_tall: bool) -> Callable[[tf.Tensor], tf.Tensor]:
    """One graph for all shapes, so that it is traced only once."""

    @tf.function(input_signature=[tf.TensorSpec((None, None, None))], autograph=False)
    def rounds(matrices: tf.Tensor) -> tf.Tensor:
        x = tf.math.divide_no_nan(matrices, _lengths(matrices))
        diagonal = _A * tf.eye(tf.shape(x)[2 if is_tall else 1])
        for _ in range(_ROUNDS):
            gram = tf.matmul(x, x, adjoint_a=is_tall, adjoint_b=not is_tall)
            factor = _B * gram + _C * (gram @ gram) + diagonal
            x = x @ factor if is_tall else factor @ x
        return x

    return rounds


def orthogonalize(matrices: tf.Tensor) -> tf.Tensor:
    """(G, M, N), with the same singular vectors and singular values near 1."""
    return _rounds(matrices.shape[1] >= matrices.shape[2])(matrices)


def step(kernels: tf.Tensor, directions: tf.Tensor, share: tf.Tensor) -> tf.Tensor:
    """Moves `kernels` (G, M, N) against `directions` by a share of their length, and keeps it."""
    lengths, rank = _lengths(kernels), min(kernels.shape[1:])
    moved = kernels - orthogonalize(directions) * (share * lengths / math.sqrt(rank))
    return moved * tf.math.divide_no_nan(lengths, _lengths(moved))
