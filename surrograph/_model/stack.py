"""Perturbed copies of part of a graph, laid side by side as one graph."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from surrograph._arrays import Bools, Ints
from surrograph._graph import Graph, Schema
from surrograph._players import Added, Edits, Patch, Task

Orders = Sequence[Ints]


@dataclass(frozen=True)
class Stack:
    """A graph for an adapter to build. Lists run over node types or edge types.

    Within a type, nodes and edges come copy by copy and keep their original order.

    Examples
    --------
    >>> from surrograph.extend import Crop, Edits, Task
    >>> two = Edits(np.array([0]), np.array([[True], [False]]))
    >>> Crop(sg.Graph([[1, 2], [0, 0]])).stack(Task("node", (0,), 0, "node 0"), two).edge_index
    [array([[1, 2, 5],
           [0, 0, 3]])]
    """

    n_copies: int
    nodes: list[Ints]  # each node's position in the original graph, within its type
    node_copy: list[Ints]
    edges: list[Ints]  # each edge's column in the original graph, within its type
    edge_copy: list[Ints]
    edge_index: list[Ints]  # 2 x edges, numbered as in this stack
    anchors: Ints  # copies x the task's anchors, numbered as in this stack
    features: Bools | None  # copies x features, False where the baseline goes
    # Whether to tell the model which copy each node is in, where that is optional.
    labelled: bool
    # True for each node that was removed and stays as a row without edges; None if there is none.
    removed: list[Bools] | None = None
    # Values to write over the attributes that were gathered for these nodes and edges.
    patches: tuple[Patch, ...] = ()
    # As `edges`, where a new edge has a number of its own in place of the edge that it is like.
    edge_numbers: list[Ints] | None = None

    def reordered(self, schema: Schema, task: Task, nodes: Orders, edges: Orders) -> "Stack":
        """The same graph with each type's nodes and edges in these orders."""
        places = [np.argsort(order) for order in nodes]
        ends = [
            np.stack([places[a][index[0, order]], places[b][index[1, order]]])
            for index, order, (a, b) in zip(self.edge_index, edges, schema.end_types, strict=True)
        ]
        anchors = self.anchors.copy()
        for column, kind in enumerate(schema.split_nodes(task.anchors)[0]):
            anchors[:, column] = places[kind][anchors[:, column]]
        return replace(
            self,
            nodes=_taken(self.nodes, nodes),
            node_copy=_taken(self.node_copy, nodes),
            edges=_taken(self.edges, edges),
            edge_copy=_taken(self.edge_copy, edges),
            edge_index=ends,
            anchors=anchors,
            removed=None if self.removed is None else _taken(self.removed, nodes),
            edge_numbers=self.edge_numbers and _taken(self.edge_numbers, edges),
        )

    def row_ids(self, schema: Schema, task: Task) -> Ints:
        """In an output that has a row per node or edge, the original position of each row's."""
        return (self.edges if task.own_edges else self.nodes)[task.output_row(schema)[0]]

    def target_rows(self, schema: Schema, task: Task) -> Ints:
        """Which row of the model's output is the target's, in each copy that has it."""
        if task.own_edges:
            return np.flatnonzero(self.row_ids(schema, task) == task.output_row(schema)[1])
        return self.anchors[:, 0] if task.shares_output else np.arange(self.n_copies)


def _taken(parts: list[Any], orders: Orders) -> list[Any]:
    return [part[order] for part, order in zip(parts, orders, strict=True)]


class Crop:
    """Some nodes and edges of a graph (sorted ids; by default all), ready to be copied.

    Examples
    --------
    >>> from surrograph.extend import Crop
    >>> Crop(sg.Graph([[1, 2], [0, 0]]), nodes=np.array([0, 2]), edges=np.array([1])).edges.tolist()
    [1]
    """

    def __init__(self, graph: Graph, nodes: Ints | None = None, edges: Ints | None = None) -> None:
        schema = self._schema = graph.schema
        self.nodes = np.arange(graph.num_nodes) if nodes is None else nodes
        self.edges = np.arange(graph.num_edges) if edges is None else edges
        ends = graph.edge_index if edges is None else graph.edge_index[:, edges]
        self._ends = ends if nodes is None else np.searchsorted(nodes, ends)
        self._node_spans = list(pairwise(np.searchsorted(self.nodes, schema.node_offsets)))
        self._edge_spans = list(pairwise(np.searchsorted(self.edges, schema.edge_offsets)))

    def empties_a_type(self, stack: Stack) -> bool:
        """Whether `stack` has lost every edge of some type."""
        spans = zip(self._edge_spans, stack.edges, strict=True)
        return any(stop > start and not len(kept) for (start, stop), kept in spans)

    def stack(
        self, task: Task, batch: Edits, labelled: bool = False, takes_out: bool = False
    ) -> Stack:
        """One copy for each graph of `batch`. Removed nodes stay, unless it `takes_out` them."""
        kept = batch.nodes_over(self.nodes)
        takes_out = takes_out or task.is_pooled
        present = kept if takes_out else np.ones_like(kept)
        number = np.empty(present.shape, dtype=np.int64)
        nodes, node_copy, removed = [], [], []
        for (start, stop), offset in zip(self._node_spans, self._schema.node_offsets, strict=False):
            part = present[:, start:stop]
            number[:, start:stop] = np.cumsum(part).reshape(part.shape) - 1
            copy, column = _true_entries(part)
            nodes.append(self.nodes[start + column] - offset)
            node_copy.append(copy)
            removed.append(~kept[:, start:stop].ravel())

        keep = batch.edges_over(self.edges)
        # One copy of all the nodes keeps their numbers, which spares a large graph a slow look-up.
        same_numbers = len(batch) == len(nodes) == 1 and len(nodes[0]) == len(self.nodes)
        edges, edge_copy, edge_index = [], [], []
        for (start, stop), offset in zip(self._edge_spans, self._schema.edge_offsets, strict=False):
            copy, column = _true_entries(keep[:, start:stop])
            column += start
            edges.append(self.edges[column] - offset)
            edge_copy.append(copy)
            ends = self._ends.take(column, 1)
            edge_index.append(ends if same_numbers else number.take(ends + copy * len(self.nodes)))

        stack = Stack(
            len(batch),
            nodes,
            node_copy,
            edges,
            edge_copy,
            edge_index,
            number[:, np.searchsorted(self.nodes, task.anchors)],
            batch.features,
            labelled or task.is_pooled,
            None if takes_out or batch.nodes is None else removed,
            batch.patches,
        )
        return stack if batch.added is None else self._with_added(stack, batch.added, number, kept)

    def _with_added(self, stack: Stack, added: Added, number: Ints, kept: Bools) -> Stack:
        """Each new edge comes right after the one that it is like."""
        copy, new = np.nonzero(added.present)
        ends = np.searchsorted(self.nodes, added.ends[:, new])
        stays = kept[copy, ends].all(axis=0)
        kinds, like = added.types[new], added.like[new]
        parts = []
        for kind, count in enumerate(self._schema.edge_counts):
            of_type = stays & (kinds == kind)
            old = (
                stack.edges[kind],
                stack.edge_copy[kind],
                stack.edge_index[kind],
                stack.edges[kind],
            )
            more = (
                like[of_type],
                copy[of_type],
                number[copy[of_type], ends[:, of_type]],
                count + new[of_type],
            )
            joined = [np.concatenate(pair, axis=-1) for pair in zip(old, more, strict=True)]
            order = np.lexsort(joined[:2])
            parts.append([part.take(order, axis=-1) for part in joined])
        edges, copies, index, numbers = map(list, zip(*parts, strict=True))
        return replace(stack, edges=edges, edge_copy=copies, edge_index=index, edge_numbers=numbers)


def _true_entries(mask: Bools) -> tuple[Any, ...]:
    if len(mask) > 1:
        return np.nonzero(mask)
    columns = np.flatnonzero(mask)
    return np.zeros(len(columns), dtype=np.int64), columns
