"""A target as a rule sees it. An explained target and a new one are read in the same way."""

from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from surrograph._arrays import Floats, Ints, locate
from surrograph._findings.cases import Layout
from surrograph._findings.kinds import group_kinds, texts_of_edges, texts_of_nodes
from surrograph._findings.matching import plain_colours
from surrograph._findings.motifs import Colour
from surrograph._graph import Graph, Neighbours
from surrograph._players import HELD, Task
from surrograph._results import Result
from surrograph._results.naming import edge_positions

_NO_IDS: Ints = np.empty(0, dtype=np.int64)


class Outline(NamedTuple):
    layout: Layout
    """The whole graph, or the target's neighbourhood. It is empty if that is not known in full."""
    groups: frozenset[Hashable]


def outline_of_graph(
    graph: Graph, task: Task, hops: int | None, groups: Iterable[Hashable]
) -> Outline:
    nodes = task.region(graph, hops)
    edges = graph.neighbours.edges_among(nodes)
    labels = None if graph.node_labels is None else [graph.node_labels[node] for node in nodes]
    relations = graph.edge_tags["relation"][edges] if "relation" in graph.edge_tags else None
    layout = _layout(
        locate(nodes, graph.edge_index[:, edges].ravel()).reshape(2, -1),
        locate(nodes, np.array(task.anchors, dtype=np.int64)),
        texts_of_nodes(graph.schema, nodes, labels),
        texts_of_edges(graph.schema, edges, relations),
    )
    return Outline(layout, frozenset(groups))


def outline_of_groups(groups: Iterable[Hashable]) -> Outline:
    return Outline(_layout(_NO_IDS.reshape(2, 0), _NO_IDS, [], []), frozenset(groups))


def outline_of_result(result: Result) -> Outline:
    players, nodes = result.players, outlined_nodes(result)
    ends = locate(nodes, players.edge_ends.ravel()).reshape(2, -1)
    edges = np.flatnonzero((ends >= 0).all(axis=0))
    node_texts = texts_of_nodes(players.schema, players.node_id, players.node_labels)
    edge_texts = texts_of_edges(players.schema, players.edge_id, players.edge_tags.get("relation"))
    layout = _layout(
        ends[:, edges],
        np.flatnonzero(np.isin(players.node_id[nodes], result.task.anchors)),
        [node_texts[node] for node in nodes],
        [edge_texts[edge] for edge in edges],
    )
    return Outline(layout, frozenset(group_kinds(result)))


def node_importance(result: Result) -> Floats:
    """For each node of a result's outline, the size of its importance, or of its edges' largest."""
    players = result.players
    sizes = np.zeros(len(players.node_id))
    if "nodes" in result.game.remove:
        sizes[players.node_switch != HELD] = np.abs(result.analysis.importance("nodes"))
    else:
        for ends in players.edge_ends[:, edge_positions(players, "edges")]:
            np.maximum.at(sizes, ends, np.abs(result.analysis.importance("edges")))
    return sizes[outlined_nodes(result)]


def group_importance(result: Result) -> dict[Hashable, float]:
    """For each kind of group, the size of its largest importance."""
    largest: dict[Hashable, float] = {}
    sizes = np.abs(result.analysis.importance("groups")).tolist()
    for kind, size in zip(group_kinds(result), sizes, strict=True):
        largest[kind] = max(size, largest.get(kind, 0.0))
    return largest


def colours_of(layout: Layout) -> list[list[Colour]]:
    """For each node, all that it may stand for in a rule's motif.

    The target may go without its text. In a whole graph, a node with one neighbour is also a
    "terminal" one, which tells a carbonyl's oxygen from an ether's.
    """
    colours = [[colour] for colour in plain_colours(layout)]
    for anchor in layout.anchors.tolist():
        if layout.node_texts[anchor]:
            colours[anchor].append((True, ""))
    if not len(layout.anchors):
        pairs = np.unique(np.sort(layout.ends, axis=0), axis=1)
        for node in np.flatnonzero(np.bincount(pairs.ravel()) == 1).tolist():
            colours[node].append((False, f"terminal {layout.node_texts[node]}".strip()))
    return colours


def outlined_nodes(result: Result) -> Ints:
    """Positions among the listed nodes. There are none if the result lists only some edges."""
    players, game = result.players, result.game
    if "candidates" in result.run.options or game.remove == ("features",):
        return _NO_IDS
    if game.hops is None or not game.task.anchors:
        return np.arange(len(players.node_id))
    anchors = locate(players.node_id, np.array(game.task.anchors, dtype=np.int64))
    return Neighbours(players.edge_ends, len(players.node_id)).within(anchors, game.hops)


def _layout(
    directed_ends: Ints, anchors: Ints, node_texts: list[str], edge_texts: Sequence[str]
) -> Layout:
    """Loops and duplicates go, and an edge that has both directions becomes one row."""
    edges = set(zip(*directed_ends.tolist(), edge_texts, strict=True))
    pairs, mutual, texts = [], [], []
    for source, target, text in sorted(edges):
        is_mutual = (target, source, text) in edges
        if source < target or not is_mutual:
            pairs.append((source, target))
            mutual.append(is_mutual)
            texts.append(text)
    ends = np.array(pairs, dtype=np.int64).reshape(-1, 2).T
    return Layout("edges", ends, np.array(mutual, dtype=bool), anchors, node_texts, texts, {})
