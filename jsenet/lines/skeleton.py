"""Thins bands of points to chains of nodes along their middles.

A band is cut into slices by the distance along it from one of its ends. Each connected piece of a
slice is a node, so a fork in the band is a fork in the graph, and a ring stays a ring.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph
from scipy.spatial import KDTree

_GAP = 3.5  # A wider one is not bridged.
_SLICE = 3.6
_SMALLEST_RING = 16.0
# A chain with a loose end is as long as this, where each step counts by how far its strength is
# above the _DOUBTFUL one.
_SHORTEST_SPUR, _SHORTEST_LINE, _DOUBTFUL = 4.0, 5.0, 0.6

Chain = list[int]  # of nodes. That of a ring ends where it begins.


def _graph(count: int, pairs: np.ndarray, lengths: np.ndarray | float = 1.0) -> sparse.csr_matrix:
    return sparse.csr_matrix((np.broadcast_to(lengths, len(pairs)), pairs.T), (count, count))


def _nodes(points: np.ndarray, strengths: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(M, 3) nodes for `points` (N, 3), (M,) their strengths, and (L, 2) their links."""
    pairs = KDTree(points, balanced_tree=False).query_pairs(_GAP, output_type="ndarray")
    steps = np.linalg.norm(points[pairs[:, 0]] - points[pairs[:, 1]], axis=1)
    graph = _graph(len(points), pairs, steps + 1e-6)
    bands, along = csgraph.connected_components(graph, False)[1], np.zeros(len(points))
    for _ in range(2):  # The point furthest from any other is an end.
        order = np.lexsort((-along, bands))
        ends = order[np.unique(bands[order], return_index=True)[1]]
        along = csgraph.dijkstra(graph, False, ends, min_only=True)
    slices = (along // _SLICE)[pairs]
    is_within = slices[:, 0] == slices[:, 1]
    count, node = csgraph.connected_components(_graph(len(points), pairs[is_within]), False)
    links = np.unique(np.sort(node[pairs[~is_within]]).astype(np.int64) @ (count, 1))
    links = np.transpose(np.divmod(links, count))
    weights, strongest = strengths**2, np.zeros(count)
    nodes = np.transpose([np.bincount(node, weights * column) for column in points.T])
    nodes = nodes / np.bincount(node, weights)[:, None]
    np.maximum.at(strongest, node, strengths)
    return nodes, strongest, links


def _chains(links: list[list[int]]) -> list[Chain]:
    """Each runs between two ends or forks, or is a ring."""
    around = defaultdict(set)
    for a, b in links:
        around[a].add(b)
        around[b].add(a)
    stops, chains = {node for node, others in around.items() if len(others) != 2}, []
    for start in [*sorted(stops), *around]:
        while around[start]:
            chain = [start]
            while len(chain) == 1 or (chain[-1] not in stops and chain[-1] != start):
                chain.append(around[chain[-1]].pop())
                around[chain[-1]].remove(chain[-2])
            chains.append(chain)
    return chains


def degrees_of(chains: Sequence[Chain]) -> np.ndarray:
    """By node: how many ends of the chains lie there."""
    return np.bincount([end for chain in chains for end in (chain[0], chain[-1])], minlength=1)


def _pruned(nodes: np.ndarray, strengths: np.ndarray, chains: list[Chain]) -> list[Chain]:
    """Less specks, spurs, and the longer ways around small holes."""
    degrees = degrees_of(chains)
    steps = [np.linalg.norm(np.diff(nodes[chain], axis=0), axis=1) for chain in chains]
    worths = ((strengths - _DOUBTFUL) / (1 - _DOUBTFUL)).clip(max=1.5)
    shortest: dict[frozenset[int], float] = {}
    kept = []
    for length, chain in sorted(zip(map(np.sum, steps), chains, strict=True)):
        ends = [chain[0], chain[-1]]
        least = (-np.inf, _SHORTEST_SPUR, _SHORTEST_LINE)[int(np.sum(degrees[ends] == 1))]
        way_back = 0 if ends[0] == ends[1] else shortest.get(frozenset(ends), np.inf)
        if length * worths[chain].mean() < least or length + way_back < _SMALLEST_RING:
            np.subtract.at(degrees, ends, degrees[ends] > 2)
        else:
            shortest.setdefault(frozenset(ends), length)
            kept.append(chain)
    return kept


def skeleton(points: np.ndarray, strengths: np.ndarray) -> tuple[np.ndarray, list[Chain]]:
    """(M, 3) nodes for edge `points` (N, 3) of these `strengths` (N,), and their chains."""
    nodes, strengths, links = _nodes(points.astype(np.float64), strengths)
    chains = _chains(links.tolist())
    for _ in range(3):
        chains = _chains(
            [[*link] for chain in _pruned(nodes, strengths, chains) for link in pairwise(chain)]
        )
    return nodes, chains
