"""Corrects what a model says by a few labels, with a kernel logistic regression.

A label counts for the points that are near it along a surface, and less for all that look like it.
Some of the model's own predictions count as weak labels, and hold back what nobody has corrected.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import softmax
from sklearn.metrics.pairwise import euclidean_distances

from jsenet.teaching.surface import Surface

_MOST_LABELS, _ANCHORS = 1000, 300  # in the regression
_TRUST = 0.7, 0.3  # the factor on the model's logits, if none of its classes has labels, or all
_LIKENESS = 0.6  # the weight of looking alike, where that of being near is 1
_UNLIKELY, _UNKNOWN = 1e-3, 0.03  # the least probability of a class, and that of a new one
_PENALTY, _ROUNDS = 0.01, 500
_ROWS_AT_ONCE = 10_000


class Piece(NamedTuple):
    surface: Surface
    labels: np.ndarray  # (N,): indices into the classes, or negative
    prior: np.ndarray  # (N, K) float32: a model's probabilities, and 0 for a class that it lacks


def _fairly_chosen(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Rising rows that have a label. If there are too many, the common classes give way."""
    rows = np.flatnonzero(labels >= 0)
    if len(rows) <= _MOST_LABELS:
        return rows
    odds = 1 / np.bincount(labels[rows])[labels[rows]]
    return np.sort(rng.choice(rows, _MOST_LABELS, replace=False, p=odds / odds.sum()))


def _anchors(
    prior: np.ndarray, nearness: sparse.csr_matrix, rng: np.random.Generator
) -> np.ndarray:
    """Rows where the model is sure, and no label is near."""
    odds = prior.max(axis=1).astype(np.float64) ** 2 * (nearness.max(axis=1).toarray()[:, 0] < 0.4)
    count = min(_ANCHORS, int(np.count_nonzero(odds)))
    return rng.choice(len(odds), count, False, odds / odds.sum()) if count else np.empty(0, int)


def _anchor_weights(labels: np.ndarray, prior: np.ndarray, is_new: np.ndarray) -> np.ndarray:
    """(K,), by the model's class. It gives way where `labels` (M,) show it, or overrule it.

    It gives way most to a class that `is_new` (K,), which the model could not have said.
    """
    said, weights = prior.argmax(axis=1), np.ones(len(is_new))
    for classes, weight in (
        (said[said != labels], 0.15),
        (labels, 0.05),
        (said[is_new[labels]], 0.02),
    ):
        weights[np.bincount(classes, minlength=len(weights)) >= 3] = weight
    return weights


def _coefficients(
    kernel: np.ndarray, logits: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """(M, K), so that `logits + kernel @ coefficients` fits the `targets` (M, K)."""
    curvature = np.linalg.eigvalsh(kernel * np.sqrt(weights * weights[:, None]))[-1] / 4
    found, momentum = np.zeros_like(targets), np.zeros_like(targets)
    for _ in range(_ROUNDS):
        errors = weights[:, None] * (targets - softmax(logits + kernel @ found, axis=1))
        momentum = 0.9 * momentum + (errors - _PENALTY * found) / (curvature + _PENALTY)
        found += momentum
    return found.astype(np.float32)


def spread(pieces: Sequence[Piece], rng: np.random.Generator) -> list[np.ndarray]:
    """For each of the pieces, (N,) a class for every point. Some piece has to have a label.

    No point gets a class that has no label and that the model does not know.
    """
    is_possible = np.any([piece.prior.any(axis=0) for piece in pieces], axis=0)
    for piece in pieces:
        is_possible[piece.labels[piece.labels >= 0]] = True
    possible = np.flatnonzero(is_possible)
    narrowed = [
        Piece(surface, np.where(labels >= 0, possible.searchsorted(labels), -1), prior[:, possible])
        for surface, labels, prior in pieces
    ]
    return [possible[labels] for labels in _regress(narrowed, rng)]


def _regress(pieces: Sequence[Piece], rng: np.random.Generator) -> list[np.ndarray]:
    labels = np.concatenate([piece.labels for piece in pieces])
    prior = np.concatenate([piece.prior for piece in pieces])
    descriptors = np.concatenate([piece.surface.descriptors for piece in pieces])
    starts = np.cumsum([len(piece.labels) for piece in pieces[:-1]], dtype=int)
    given, classes = _fairly_chosen(labels, rng), np.eye(prior.shape[1], dtype=np.float32)
    by_piece = zip(pieces, np.split(given, given.searchsorted(starts)), [0, *starts], strict=True)
    nearness = sparse.block_diag(
        [p.surface.nearness(rows - first) for p, rows, first in by_piece], "csr"
    )
    anchors = _anchors(prior, nearness, rng)
    examples, is_new = np.r_[given, anchors], prior.max(axis=0) == 0
    trust = np.interp(np.isin(prior.argmax(axis=1), labels[given]).mean(), (0, 1), _TRUST)
    logits = np.float32(trust) * np.log(prior + np.where(is_new, _UNKNOWN, _UNLIKELY).astype("f4"))

    def kernel(rows: np.ndarray | slice) -> np.ndarray:
        values = _LIKENESS * np.exp(-euclidean_distances(descriptors[rows], descriptors[examples]))
        if is_new[labels[given]].any():  # A model mostly takes a new class for one of its own.
            values += prior[rows] @ prior[examples].T
        values[:, : len(given)] += nearness[rows].toarray()
        return values

    guessed = prior[anchors] / prior[anchors].sum(axis=1, keepdims=True)
    weights = np.r_[
        np.ones(len(given)),
        _anchor_weights(labels[given], prior[given], is_new)[guessed.argmax(axis=1)],
    ]
    targets, among = np.r_[classes[labels[given]], guessed], kernel(examples)
    coefficients = _coefficients((among + among.T) / 2, logits[examples], targets, weights)
    for first in range(0, len(labels), _ROWS_AT_ONCE):
        rows = slice(first, first + _ROWS_AT_ONCE)
        logits[rows] += kernel(rows) @ coefficients

    is_given = labels[:, None] >= 0
    odds = np.where(is_given, classes[labels.clip(0)], softmax(logits, axis=1))
    firmness = np.where(is_given, 1e3, 0.05).astype(np.float32)
    parts = zip(pieces, np.split(odds, starts), np.split(firmness, starts), strict=True)
    return [piece.surface.smoothed(own, firm).argmax(axis=1) for piece, own, firm in parts]
