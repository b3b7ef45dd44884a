"""Small connected subgraphs: their canonical form, and how candidates are picked."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from surrograph._arrays import Ints
from surrograph._findings.cases import Case, Layout

MAX_EDGES = 8
_CANDIDATES_PER_SIZE = 4
_STARTS_PER_GRAPH = 3
# A motif stops growing at edges this much weaker than its strongest.
_TRIVIAL = 0.05


class Tie(NamedTuple):
    """An edge from a motif's node to an `earlier` one."""

    earlier: int
    text: str
    forward: bool  # earlier -> this node
    backward: bool


class Node(NamedTuple):
    anchor: bool
    text: str
    ties: tuple[Tie, ...]


Motif = tuple[Node, ...]
"""Nodes in canonical order, each but the first tied to an earlier one. Equal if isomorphic."""

Colour = tuple[bool, str]
"""What a node must be to stand for a motif's: whether it is the target's, and its text."""
_Edge = tuple[int, int, str, bool]  # source, target, text, mutual


def size(motif: Motif) -> int:
    return sum(len(node.ties) for node in motif)


def leading(case: Case, max_edges: int) -> set[Motif]:
    """The motifs of 2 to `max_edges` edges that a case's most important edges grow into."""
    layout, motifs = case.layout, set()
    if len(layout.anchors):
        can_start, n_starts = np.isin(layout.ends, layout.anchors).sum(axis=0) > 0, 1
    else:
        can_start, n_starts = np.ones(len(case.importance), dtype=bool), _STARTS_PER_GRAPH
    for _ in range(n_starts):
        rows = list(_grow(case, np.flatnonzero(can_start), max_edges))
        motifs |= {motif_of(layout, rows[:n_edges]) for n_edges in range(2, len(rows) + 1)}
        can_start[rows] = False
    return motifs


def candidates(cases: Sequence[Case], max_edges: int) -> list[Motif]:
    """Of each size, the motifs that lead in the most clusters, and in at least two."""
    seen = {(case.cluster, motif) for case in cases for motif in leading(case, max_edges)}
    n_clusters = Counter(motif for _, motif in seen)
    by_size = defaultdict(list)
    for motif in sorted(n_clusters, key=lambda motif: (size(motif), -n_clusters[motif], motif)):
        if n_clusters[motif] > 1:
            by_size[size(motif)].append(motif)
    return [motif for ranked in by_size.values() for motif in ranked[:_CANDIDATES_PER_SIZE]]


def motif_of(layout: Layout, rows: Sequence[int]) -> Motif:
    """The canonical form of some connected rows, no two of which join the same nodes."""
    ends = layout.ends[:, list(rows)].T.tolist()
    number = {node: i for i, node in enumerate(dict.fromkeys(n for pair in ends for n in pair))}
    anchors = layout.anchors.tolist()
    nodes = tuple((node in anchors, layout.node_texts[node]) for node in number)
    edges = tuple(
        (number[a], number[b], layout.edge_texts[row], bool(layout.mutual[row]))
        for (a, b), row in zip(ends, rows, strict=True)
    )
    return _canonical(nodes, edges)


def extended(
    motif: Motif, start: int, text: str, ways: tuple[bool, bool], end: int | Colour
) -> Motif:
    """The motif with one more edge, from its node `start` to its node `end` or to a new node.

    `ways` says whether the edge runs forward, and whether it runs backward.
    """
    nodes = [(node.anchor, node.text) for node in motif]
    ties = [(place, tie) for place, node in enumerate(motif) for tie in node.ties]
    if not isinstance(end, int):
        nodes.append(end)
        end = len(motif)
    ties.append((end, Tie(start, text, *ways)))
    edges = []
    for place, tie in ties:
        source, target = (tie.earlier, place) if tie.forward else (place, tie.earlier)
        edges.append((source, target, tie.text, tie.forward and tie.backward))
    return _canonical(tuple(nodes), tuple(edges))


def _grow(case: Case, frontier: Ints, max_edges: int) -> Iterator[int]:
    """Rows, each the most important that touches those before it."""
    ends, importance = case.layout.ends, case.importance
    is_inside = np.zeros(len(case.layout.node_texts), dtype=bool)
    is_free = np.ones(len(importance), dtype=bool)
    floor = 0.0
    for _ in range(max_edges):
        if not len(frontier):
            return
        row = int(frontier[importance[frontier].argmax()])
        if importance[row] <= floor:
            return
        yield row
        floor = max(floor, _TRIVIAL * importance[row])
        source, target = ends[:, row]
        is_inside[[source, target]] = True
        is_parallel = (ends == source).any(axis=0) & (ends == target).any(axis=0)
        is_free &= ~is_parallel
        frontier = np.flatnonzero(is_free & is_inside[ends].any(axis=0))


@lru_cache(maxsize=4096)
def _canonical(nodes: tuple[Colour, ...], edges: tuple[_Edge, ...]) -> Motif:
    """The best description over all connected orders of the nodes, built node by node.

    Best puts a target first and closes cycles early, which is also the quickest order to match in.
    """
    joins = {}
    for source, target, text, mutual in edges:
        joins[source, target] = text, True, mutual
        joins[target, source] = text, mutual, True
    orders: list[tuple[int, ...]] = [()]
    motif: list[Node] = []
    for _ in nodes:
        options = defaultdict(list)
        for order in orders:
            for new, (anchor, text) in enumerate(nodes):
                ties = [
                    Tie(i, *joins[old, new]) for i, old in enumerate(order) if (old, new) in joins
                ]
                if new not in order and (ties or not order):
                    options[Node(anchor, text, tuple(ties))].append((*order, new))
        motif.append(min(options, key=lambda node: (not node.anchor, -len(node.ties), node)))
        orders = options[motif[-1]]
    return tuple(motif)
