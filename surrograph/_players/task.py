"""Tasks: which part of the graph a target is about, and how to read its output."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from surrograph._arrays import Ints
from surrograph._graph import EdgeType, Graph, Schema


@dataclass(frozen=True)
class Task:
    """One prediction to explain. A plugin may subclass it to change `region` or `read`.

    Parameters
    ----------
    level : {"node", "link", "edge", "graph"}
        What the model is asked for: the row of the node ``anchors[0]``, the score of the pair
        `anchors`, the row of the edge ``own_edges[0]``, or one output for the graph.
    anchors : tuple of int
        The positions of the target's nodes, which are never removed.
    target : object
        The caller's name for the target.
    label : str
        A phrase such as "node 42".
    edge_type : tuple of str, optional
        The type of a link or edge in a heterogeneous graph.

    Examples
    --------
    >>> import surrograph as sg
    >>> from surrograph.extend import Task
    >>> Task("node", (0,), 0, "node 0").region(sg.Graph([[0, 1, 2], [1, 2, 3]]), hops=2)
    array([0, 1, 2])
    """

    level: Literal["node", "link", "edge", "graph"]
    anchors: tuple[int, ...]
    target: Any
    label: str
    edge_type: EdgeType | None = None

    def region(self, graph: Graph, hops: int | None) -> Ints:
        """The sorted nodes among which the players lie."""
        if hops is None or not self.is_local:
            return np.arange(graph.num_nodes)
        return graph.neighbours.within(self.anchors, hops)

    def read(self, outputs: Any) -> Any:
        """The raw outputs to explain (samples x outputs), from the model's."""
        return outputs

    @property
    def parts(self) -> tuple["Task", ...]:
        """The predictions that the model is asked for. `read` gets their outputs side by side."""
        return (self,)

    @property
    def is_local(self) -> bool:
        """Whether the players lie around some nodes, and not all over the graph."""
        return bool(self.anchors)

    @property
    def is_pooled(self) -> bool:
        """Whether the output is the whole graph's."""
        return self.level == "graph"

    @property
    def scores_pairs(self) -> bool:
        """Whether the model must be told which pair of nodes to score."""
        return self.level == "link"

    @property
    def shares_output(self) -> bool:
        """Whether the model gives a row for every target of this kind at once."""
        return self.level in ("node", "edge")

    @property
    def own_edges(self) -> tuple[int, ...]:
        """The ids of edges that are never deleted, since the output is theirs."""
        return ()

    @property
    def own_relation(self) -> int | None:
        """The number of the relation to score, in a graph whose edges have relations."""
        return None

    def output_row(self, schema: Schema) -> tuple[int, int]:
        """In a shared output, the type of node or edge that has the rows, and the target's row."""
        number = (self.own_edges or self.anchors)[0]
        if not schema.heterogeneous:
            return 0, int(number)
        kind, row = schema.split_edges(number) if self.own_edges else schema.split_nodes(number)
        return int(kind), int(row)

    def n_output_rows(self, schema: Schema) -> int:
        """How many rows the model gives when it is asked for this target."""
        if not self.shares_output:
            return 1
        counts = schema.edge_counts if self.own_edges else schema.node_counts
        return counts[self.output_row(schema)[0]]

    def kind_of_target(self, schema: Schema) -> Hashable:
        """In the user's words: its type if it has one, or else "node", "link" and so on."""
        if len(self.anchors) == 1 and schema.heterogeneous:
            return schema.node_types[schema.split_nodes(self.anchors[0])[0]]
        return self.edge_type or self.level

    def output_kind(self, schema: Schema) -> Hashable:
        """What targets have in common if the model is called alike for them."""
        if self.shares_output:
            return self.level, self.output_row(schema)[0]
        return self.level, self.edge_type, self.own_relation is None


def node_task(graph: Graph, node: Any) -> Task:
    position = graph.position(node)
    name = graph.name(position)
    label = f"{name[0]} {name[1]}" if graph.schema.heterogeneous else f"node {name}"
    return Task("node", (position,), name, label)
