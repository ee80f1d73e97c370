"""Looks up and down from points, in square columns. All lengths are in metres."""

from typing import NamedTuple

import tensorflow as tf

FAR = 1e6
PRECISION = 0.02  # in z

_BITS = 20  # of a key, for each axis
_POINTS, _LENGTH = tf.TensorSpec((None, 3)), tf.TensorSpec(())


class Found(NamedTuple):
    """For each query, a support in each of the nine columns around it."""

    rows: tf.Tensor  # (N, 9) int32, or 0 where there is none
    gaps: tf.Tensor  # (N, 9) float32: how far down or up it is, or `FAR`

    def any(self) -> tf.Tensor:
        return tf.reduce_any(self.gaps < FAR, axis=1)


# It is called often, and its many small ops would cost more than their work.
@tf.function(input_signature=[_POINTS, _POINTS, _LENGTH, _LENGTH], autograph=False)
def below(queries: tf.Tensor, supports: tf.Tensor, least: tf.Tensor, width: tf.Tensor) -> Found:
    """The highest `supports` (M, 3) that lie at `least` so far below the `queries` (N, 3)."""

    def keys_of(points: tf.Tensor) -> tf.Tensor:
        indices = tf.cast(tf.floor(points / [width, width, PRECISION]), tf.int64)
        return tf.reduce_sum((indices + 2 ** (_BITS - 1)) * [4**_BITS, 2**_BITS, 1], axis=1)

    keys = tf.concat([keys_of(supports), [tf.int64.min]], 0)  # The last is below every query.
    order = tf.argsort(keys, stable=True)
    keys = tf.gather(keys, order)
    steps = [dx * 4**_BITS + dy * 2**_BITS for dx in (-1, 0, 1) for dy in (-1, 0, 1)]
    wanted = keys_of(queries - [0, 0, least])[:, None] + steps
    found = tf.reshape(tf.searchsorted(keys, tf.reshape(wanted, [-1]), "right") - 1, [-1, 9])
    is_in_column = tf.gather(keys, found) >= tf.bitwise.bitwise_and(wanted, -(2**_BITS))
    rows = tf.where(is_in_column, tf.gather(order, found), 0)
    z = tf.gather(tf.concat([supports[:, 2], [0]], 0), rows)
    return Found(rows, tf.where(is_in_column, queries[:, 2:] - z, FAR))


def above(queries: tf.Tensor, supports: tf.Tensor, least: float, width: float) -> Found:
    """The lowest `supports` (M, 3) that lie at `least` so far above the `queries` (N, 3)."""
    mirror = tf.constant([1.0, 1.0, -1.0])
    return below(queries * mirror, supports * mirror, least, width)
