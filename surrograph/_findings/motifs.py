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
_SEEDS_PER_GRAPH = 3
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

_Edge = tuple[int, int, str, bool]  # source, target, text, mutual


def size(motif: Motif) -> int:
    return sum(len(node.ties) for node in motif)


def leading(case: Case, most: int) -> set[Motif]:
    """The motifs of 2 to `most` edges that a case's most important edges grow into."""
    layout, found = case.layout, set()
    seeds, rounds = np.ones(len(case.importance), dtype=bool), _SEEDS_PER_GRAPH
    if len(layout.anchors):
        seeds[:], rounds = np.isin(layout.ends, layout.anchors).any(axis=0), 1
    for _ in range(rounds):
        rows: list[int] = []
        for row in _grow(case, np.flatnonzero(seeds), most):
            rows.append(row)
            if len(rows) > 1:
                found.add(motif_of(layout, rows))
        seeds[rows] = False
    return found


def candidates(cases: Sequence[Case], most: int) -> list[Motif]:
    """Of each size, the motifs that lead in the most clusters, and in at least two."""
    seen = {(case.cluster, motif) for case in cases for motif in leading(case, most)}
    by_size = defaultdict(list)
    for motif, count in Counter(motif for _, motif in seen).items():
        if count > 1:
            by_size[size(motif)].append((-count, motif))
    return [m for n in sorted(by_size) for _, m in sorted(by_size[n])[:_CANDIDATES_PER_SIZE]]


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


def _grow(case: Case, frontier: Ints, most: int) -> Iterator[int]:
    """Rows, each the most important that touches those before it."""
    ends, importance = case.layout.ends, case.importance
    inside = np.zeros(len(case.layout.node_texts), dtype=bool)
    free = np.ones(len(importance), dtype=bool)
    floor = 0.0
    for _ in range(most):
        if not len(frontier):
            return
        row = int(frontier[importance[frontier].argmax()])
        if importance[row] <= floor:
            return
        yield row
        floor = max(floor, _TRIVIAL * importance[row])
        inside[ends[:, row]] = True
        a, b = ends[:, row]
        free &= ~((ends == a).any(axis=0) & (ends == b).any(axis=0))
        frontier = np.flatnonzero(free & inside[ends].any(axis=0))


@lru_cache(maxsize=4096)
def _canonical(nodes: tuple[tuple[bool, str], ...], edges: tuple[_Edge, ...]) -> Motif:
    """The best description over all connected orders of the nodes, built node by node.

    Best puts a target first and closes cycles early, which is also the quickest order to match in.
    """
    joins = {}
    for a, b, text, mutual in edges:
        joins[a, b], joins[b, a] = (text, True, mutual), (text, mutual, True)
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
