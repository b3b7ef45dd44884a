"""Tasks: which part of the graph a target is about, and how to read its output."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from surrograph._arrays import Ints
from surrograph._graph import EdgeType, Graph


@dataclass(frozen=True)
class Task:
    """One prediction to explain. A plugin may subclass it to change `region` or `read`.

    `level` says what the model is asked for: the output of the node `anchors[0]`, the score of the
    pair `anchors`, or one output for the graph. Anchors are node positions and are never removed.
    `target` is the caller's name for it, and `label` a phrase such as "node 42".
    """

    level: Literal["node", "link", "graph"]
    anchors: tuple[int, ...]
    target: Any
    label: str
    edge_type: EdgeType | None = None

    def region(self, graph: Graph, hops: int | None) -> Ints:
        """The sorted nodes among which the players lie."""
        if hops is None or not self.anchors:
            return np.arange(graph.num_nodes)
        return graph.neighbours.within(self.anchors, hops)

    def read(self, outputs: Any) -> Any:
        """The raw outputs to explain (samples x outputs), from the model's."""
        return outputs


def node_task(graph: Graph, node: Any) -> Task:
    position = graph.position(node)
    name = graph.name(position)
    label = f"{name[0]} {name[1]}" if graph.schema.heterogeneous else f"node {name}"
    return Task("node", (position,), name, label)
