"""Which directed edges are the two directions of one undirected edge."""

from collections.abc import Sequence

import numpy as np

from surrograph._arrays import Ints
from surrograph._graph.graph import Graph


def pair_directions(graph: Graph, edges: Ints) -> tuple[Ints, Ints]:
    """Put the sorted ids `edges` in canonical order, and number their undirected edges.

    The order depends on the edges' ends, not on their columns, so sampling does not depend on how
    the caller sorted them. The n-th copy of an edge pairs with the n-th copy of its reverse.
    """
    if not len(edges):
        return edges, edges
    source, target = graph.edge_index[:, edges]
    kind, partner = _kinds(graph, edges)
    backward = np.where(partner == kind, source > target, partner < kind)
    family = np.minimum(kind, partner)
    first, second = np.where(backward, target, source), np.where(backward, source, target)

    # Number the copies of each directed edge: 0, 1, 2...
    by_direction = np.lexsort((backward, second, first, family))
    starts = _run_starts([key[by_direction] for key in (family, first, second, backward)])
    position = np.arange(len(edges))
    copy = np.empty_like(position)
    copy[by_direction] = position - np.maximum.accumulate(np.where(starts, position, 0))

    order = np.lexsort((backward, copy, second, first, family))
    rows = np.cumsum(_run_starts([key[order] for key in (family, first, second, copy)])) - 1
    return edges[order], rows


def _kinds(graph: Graph, edges: Ints) -> tuple[Ints, Ints]:
    """Each edge's type or relation, and the one in which its other direction would be."""
    if graph.one_way:
        return edges, edges
    if graph.relations is not None:
        numbers = graph.relations.numbers[edges]
        return numbers, graph.relations.inverse(numbers)
    types = graph.schema.split_edges(edges)[0]
    return types, np.asarray(graph.reverse_types)[types]


def _run_starts(keys: Sequence[Ints]) -> Ints:
    """Which places differ from the one before in any of the keys."""
    stacked = np.stack(keys)
    return np.concatenate([[True], (stacked[:, 1:] != stacked[:, :-1]).any(axis=0)])
