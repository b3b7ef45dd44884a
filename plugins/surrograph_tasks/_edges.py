"""One edge's row, in the output of a model that has a row per edge."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from surrograph import Graph
from surrograph.extend import Task


@dataclass(frozen=True)
class EdgeTask(Task):
    edge: int = 0

    @property
    def own_edges(self) -> tuple[int, ...]:
        return (self.edge,)


def edge_task(graph: Graph, edge: Any) -> Task:
    """From an id or (source, target), after the edge type if the graph has types."""
    schema, kind = graph.schema, 0
    parts = list(edge) if isinstance(edge, tuple | list) else [edge]
    if len(parts) not in ((2, 3) if schema.heterogeneous else (1, 2)):
        typed = "(edge_type, id) or (edge_type, source, target)"
        form = typed if schema.heterogeneous else "its id or (source, target)"
        raise ValueError(f"An edge of this graph is {form}; got {edge!r}.")
    if schema.heterogeneous:
        kind = schema.edge_type(parts.pop(0))
    column = _column(graph, kind, *parts) if len(parts) == 1 else _between(graph, kind, parts)
    number = int(schema.edge_offsets[kind]) + column
    ends = tuple(graph.edge_index[:, number].tolist())
    source, target = map(graph.name, ends)
    if not schema.heterogeneous:
        return EdgeTask("edge", ends, column, f"edge {column} ({source} to {target})", edge=number)
    triple = schema.edge_types[kind]
    label = f"edge {column} ({source[0]} {source[1]} {triple[1]} {target[0]} {target[1]})"
    return EdgeTask("edge", ends, (triple, column), label, triple, edge=number)


def _column(graph: Graph, kind: int, given: Any) -> int:
    column = given.item() if getattr(given, "ndim", None) == 0 else given
    if isinstance(column, bool) or not isinstance(column, Integral):
        raise TypeError(f"An edge's id is a whole number; got {given!r}.")
    if not 0 <= int(column) < (count := graph.schema.edge_counts[kind]):
        raise ValueError(f"Edge {column} is out of range: ids are 0 to {count - 1}.")
    return int(column)


def _between(graph: Graph, kind: int, pair: list[Any]) -> int:
    schema, nodes = graph.schema, pair
    if schema.heterogeneous:
        nodes = list(zip(schema.edge_types[kind][::2], pair, strict=True))
    source, target = map(graph.position, nodes)
    leaving = graph.neighbours.edges_at(np.array([source]), "out")
    kinds, columns = schema.split_edges(leaving[graph.edge_index[1, leaving] == target])
    matches = columns[kinds == kind].tolist()
    if not matches:
        raise ValueError(f"The graph has no edge {tuple(pair)}. To score any pair, pass link=.")
    if len(matches) > 1:
        raise ValueError(f"Several edges join {tuple(pair)}. Pass the id of one: {matches[:10]}.")
    return matches[0]
