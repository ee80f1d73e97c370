"""Muon (Jordan et al., 2024): a matrix steps equally far in all directions of its gradient."""

import functools
import math
from collections import defaultdict
from collections.abc import Callable, Sequence

import tensorflow as tf

from jsenet.ops import gpu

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


def _is_wide(matrices: tf.Tensor) -> bool:
    return matrices.shape[1] < matrices.shape[2]


def _orthogonalize_padded(stacks: Sequence[tf.Tensor]) -> list[tf.Tensor]:
    """Stacks whose shorter sides are equal, in one go. Rows of zeros do not affect the others."""
    tall = [tf.linalg.matrix_transpose(s) if _is_wide(s) else s for s in stacks]
    height = max(stack.shape[1] for stack in tall)
    padded = [tf.pad(stack, [[0, 0], [0, height - stack.shape[1]], [0, 0]]) for stack in tall]
    parts = tf.split(orthogonalize(tf.concat(padded, 0)), [stack.shape[0] for stack in stacks])
    results = []
    for stack, part in zip(stacks, parts, strict=True):
        unpadded = part[:, : max(stack.shape[1:])]
        results.append(tf.linalg.matrix_transpose(unpadded) if _is_wide(stack) else unpadded)
    return results


def orthogonalize_each(stacks: Sequence[tf.Tensor]) -> list[tf.Tensor]:
    """`orthogonalize` of each stack. A GPU takes several at once, which saves it launches."""
    if not gpu.is_visible():
        return [orthogonalize(stack) for stack in stacks]
    by_shorter_side = defaultdict(list)
    for number, stack in enumerate(stacks):
        by_shorter_side[min(stack.shape[1:])].append(number)
    results: dict[int, tf.Tensor] = {}
    for numbers in by_shorter_side.values():
        together = _orthogonalize_padded([stacks[number] for number in numbers])
        results.update(zip(numbers, together, strict=True))
    return [results[number] for number in range(len(stacks))]


def step(kernels: tf.Tensor, orthogonal: tf.Tensor, share: tf.Tensor) -> tf.Tensor:
    """`kernels` (G, M, N), moved against `orthogonal` directions by a share of their length.

    They keep that length.
    """
    lengths, rank = _lengths(kernels), min(kernels.shape[1:])
    moved = kernels - orthogonal * (share * lengths / math.sqrt(rank))
    return moved * tf.math.divide_no_nan(lengths, _lengths(moved))
