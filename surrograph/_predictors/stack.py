"""Perturbed copies of part of a graph, laid side by side as one graph."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from surrograph._arrays import Bools, Ints
from surrograph._graph import Graph
from surrograph._players import Perturbations, Task


@dataclass(frozen=True)
class Stack:
    """A graph for an adapter to build. Lists run over node types or edge types.

    Within a type, nodes and edges come copy by copy and keep their original order.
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


class Crop:
    """Some nodes and edges of a graph (sorted ids; by default all), ready to be copied."""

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

    def stack(self, task: Task, batch: Perturbations, labelled: bool = False) -> Stack:
        # Only a graph-level output loses the node itself; elsewhere it stays, without its edges.
        present = np.ones((len(batch), len(self.nodes)), dtype=bool)
        if task.level == "graph":
            present = batch.nodes_over(self.nodes)
        number = np.empty(present.shape, dtype=np.int64)
        nodes, node_copy = [], []
        for (start, stop), offset in zip(self._node_spans, self._schema.node_offsets, strict=False):
            part = present[:, start:stop]
            number[:, start:stop] = np.cumsum(part).reshape(part.shape) - 1
            copy, column = np.nonzero(part)
            nodes.append(self.nodes[start + column] - offset)
            node_copy.append(copy)

        keep = batch.edges_over(self.edges)
        edges, edge_copy, edge_index = [], [], []
        for (start, stop), offset in zip(self._edge_spans, self._schema.edge_offsets, strict=False):
            copy, column = np.nonzero(keep[:, start:stop])
            column += start
            edges.append(self.edges[column] - offset)
            edge_copy.append(copy)
            edge_index.append(number.take(self._ends.take(column, 1) + copy * len(self.nodes)))

        anchors = number[:, np.searchsorted(self.nodes, task.anchors)]
        return Stack(
            len(batch),
            nodes,
            node_copy,
            edges,
            edge_copy,
            edge_index,
            anchors,
            batch.features,
            labelled or task.level == "graph",
        )
