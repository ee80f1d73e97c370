"""Decides which way is up. It is in TensorFlow ops, so that exports decide in the same way."""

import math
from collections.abc import Callable

import numpy as np
import tensorflow as tf

from jsenet.scans.orientation import landscapes, rooms
from jsenet.scans.orientation.rooms import Directions

# From a rotation (3, 3) to further evidence for it, which is added to its score.
UpScorer = Callable[[tf.Tensor], tf.Tensor]

# How much likelier a direction is before one has looked. Most files have z up, and many others y.
_LEVEL_PRIOR, _TILTED_PRIOR, _Y_PRIOR = 3.5, 1.5, 1.5
_MAJORITY = 3.0  # the evidence of all other files together
_CLOSE = 5.0
_SAME_DIRECTION = math.cos(math.radians(10))
_MAP_COORDINATES = 20_000  # metres. So far out in x and in y, a scan has been placed on a map.


def is_on_a_map(middle: tf.Tensor | np.ndarray) -> tf.Tensor:
    return tf.reduce_all(tf.abs(middle[:2]) > _MAP_COORDINATES)


def _closest(rotations: tf.Tensor, scores: tf.Tensor) -> Directions:
    is_close = scores > tf.reduce_max(scores) - _CLOSE
    return Directions(tf.boolean_mask(rotations, is_close), tf.boolean_mask(scores, is_close))


def _shortlist(found: Directions) -> Directions:
    """The likeliest of a room's directions, and any that come close. Only rooms are turned over."""
    is_level = tf.reduce_all(found.rotations[0] == tf.eye(3))
    priors = tf.one_hot(0, 6) * tf.where(is_level, _LEVEL_PRIOR, _TILTED_PRIOR)
    priors += tf.where(found.rotations[:, 1, 2] > _SAME_DIRECTION, _Y_PRIOR, 0.0)
    is_plain = is_level & (found.scores[0] >= tf.reduce_max(found.scores))  # That spares a scorer.
    is_allowed = (tf.range(6) == 0) | ((found.scores >= rooms.ROOM_SCORE) & ~is_plain)
    return _closest(found.rotations, tf.where(is_allowed, found.scores + priors, -math.inf))


def candidates(points: tf.Tensor, is_landscape: bool) -> Directions:
    """One or more, for `points` (N, 3) float32 in metres around the origin."""
    if is_landscape:
        return Directions(landscapes.rotation(points)[None], tf.zeros(1))
    return _shortlist(rooms.directions(points))


def rescored(close: Directions, scorer: UpScorer | None) -> Directions:
    """Those that are still close with the `scorer`'s evidence. It is asked only about several."""
    if not scorer:
        return close
    evidence = tf.cond(
        tf.size(close.scores) > 1,
        lambda: tf.map_fn(scorer, close.rotations, parallel_iterations=1),
        lambda: tf.zeros_like(close.scores),
    )
    return _closest(close.rotations, close.scores + evidence)


def best(close: Directions) -> tf.Tensor:
    """(3, 3) float32."""
    return close.rotations[tf.argmax(close.scores)]


def by_majority(scans: list[Directions]) -> UpScorer:
    """The files of a dataset mostly have the same direction up."""
    ups = tf.stack([best(close)[:, 2] for close in scans])

    def scorer(rotation: tf.Tensor) -> tf.Tensor:
        agree = tf.linalg.matvec(ups, rotation[:, 2]) > _SAME_DIRECTION
        return _MAJORITY * tf.reduce_mean(tf.cast(agree, tf.float32))

    return scorer


def describe(up: np.ndarray) -> str:
    """A direction (3,), as in "-z up" or "y up, tilted by 12 degrees"."""
    axis = np.abs(up).argmax()
    tilt = round(math.degrees(math.acos(min(abs(up[axis]), 1))))
    sign = "-" if up[axis] < 0 else ""
    text = f"{sign}{'xyz'[axis]} up"
    if tilt > 1:
        text += f", tilted by {tilt} degrees"
    return text
