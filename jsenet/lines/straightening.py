"""From chains of nodes to few straight segments, which meet in sharp corners."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from jsenet.lines.skeleton import Chain, degrees_of

_TOLERANCE = 1.4
_SCATTER = 0.2  # of the nodes along a straight edge
_FURTHEST_MOVE = 6.0  # of a vertex from its node
_STIFFNESS = 0.05  # with which it stays there, where a node's pull towards its segment is 1


def _deviations(points: np.ndarray) -> np.ndarray:
    """(N,): how far each of the `points` (N, 3) lies from the chord between the first and last."""
    offsets = points - points[0]
    chord = offsets[-1]
    shares = (offsets @ chord / max(chord @ chord, 1e-12)).clip(0, 1)
    return np.sqrt(np.square(offsets - shares[:, None] * chord).sum(axis=1))


def _bends(points: np.ndarray) -> list[int]:
    """The rising indices of the `points` (N, 3) that Douglas and Peucker's method keeps.

    Then those go that only a rounded corner has made it keep.
    """
    kept, pending = [0], [len(points) - 1]
    while pending:
        deviations = _deviations(points[kept[-1] : pending[-1] + 1])
        if deviations.max() > _TOLERANCE:
            pending.append(kept[-1] + int(deviations.argmax()))
            continue
        kept.append(pending.pop())
        inner = points[kept[-3] + 1 : kept[-1]] if len(kept) > 2 else points[:0]
        if len(inner) > 3 and _deviations(inner).max() < _TOLERANCE:
            del kept[-2]
    return kept


def _from_a_corner(nodes: np.ndarray, ring: Chain) -> Chain:
    first = int(np.linalg.norm(nodes[ring] - nodes[ring].mean(axis=0), axis=1).argmax())
    return ring[first:-1] + ring[: first + 1]


def _segments(nodes: np.ndarray, chain: Chain, is_free_ring: bool) -> list[Chain]:
    """The straight stretches. A short one that only cuts a corner is left out."""
    chain = _from_a_corner(nodes, chain) if is_free_ring else chain
    segments = [chain[first : last + 1] for first, last in pairwise(_bends(nodes[chain]))]
    chords = np.array([nodes[segment[-1]] - nodes[segment[0]] for segment in segments])
    lengths = np.linalg.norm(chords, axis=1).clip(1e-9)
    kept = []
    for i, segment in enumerate(segments):
        sides = [i - 1, (i + 1) % len(segments)]
        is_inner = is_free_ring or 0 < i < len(segments) - 1
        cosine = chords[sides[0]] @ chords[sides[1]] / lengths[sides].prod()
        is_short = lengths[i] < min(_FURTHEST_MOVE, lengths[sides].min() / 1.5)
        if not (is_inner and is_short and abs(cosine) < 0.7):
            kept.append(segment)
    return kept


def _fitted(points: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A line's middle (S, 3) and direction (S, 3, 1), for each run of so many `points` (N, 3).

    Points that lie off it, as where a corner is rounded, lose their weight.
    """
    starts, weights = np.cumsum(counts) - counts, np.ones((len(points), 1))
    for _ in range(4):
        middles = np.add.reduceat(weights * points, starts) / np.add.reduceat(weights, starts)
        offsets = points - middles.repeat(counts, axis=0)
        moments = np.add.reduceat((weights * offsets)[:, :, None] * offsets[:, None], starts)
        along = np.linalg.eigh(moments)[1][:, :, 2:]
        misses = np.cross(offsets, along[:, :, 0].repeat(counts, axis=0))
        weights = 1 / (_SCATTER**2 + np.square(misses).sum(axis=1, keepdims=True))
    return middles, along


def straightened(nodes: np.ndarray, chains: Sequence[Chain]) -> list[np.ndarray]:
    """For each of the chains of `nodes` (M, 3), its vertices (V, 3).

    A line is fitted to each segment. A vertex lies where those of its segments come nearest to
    meeting, so chains that share a fork still share its vertex.
    """
    degrees = degrees_of(chains)
    places, paths = nodes.copy(), []
    members: list[Chain] = []  # for each segment: the nodes that it is fitted to
    ends: list[tuple[int, int]] = []  # and its two vertices
    for chain in chains:
        is_free_ring = chain[0] == chain[-1] and degrees[chain[0]] == 2
        segments = _segments(nodes, chain, is_free_ring)
        path = [segment[0] for segment in segments]
        path.append(path[0] if is_free_ring else chain[-1])
        for segment, vertex in zip(segments, path[1:], strict=True):
            places[vertex] = (nodes[vertex] + nodes[segment[-1]]) / 2
        members += (segment[1:-1] if len(segment) > 3 else segment for segment in segments)
        ends += pairwise(path)
        paths.append(path)
    if not paths:
        return []

    counts = np.array([len(segment) for segment in members])
    middles, along = _fitted(nodes[np.concatenate(members)], counts)
    across = counts.clip(max=8)[:, None, None] * (np.eye(3) - along * along.transpose(0, 2, 1))
    matrices = np.tile(_STIFFNESS * np.eye(3), (len(nodes), 1, 1))
    pulls = np.zeros((len(nodes), 3, 1))
    for vertices in np.transpose(ends):
        np.add.at(matrices, vertices, across)
        np.add.at(pulls, vertices, across @ (middles - places[vertices])[..., None])
    moves = np.linalg.solve(matrices, pulls)[..., 0]
    places += moves / (np.linalg.norm(moves, axis=1, keepdims=True) / _FURTHEST_MOVE).clip(1)
    return [places[path] for path in paths]
