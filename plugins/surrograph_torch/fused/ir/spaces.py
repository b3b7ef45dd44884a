"""What the rows of a tensor stand for. They are numbered as in the untouched graph."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import torch

from surrograph import Graph
from surrograph_torch.arrays import Bools, Ints

# What can be deleted is an element, numbered `KINDS * id + kind`.
EDGE, NODE, FEATURE, KINDS = 0, 1, 2, 3
ALWAYS = -1
# Several targets are computed together, each with its own copy of the rows and elements that it
# needs. A key holds the number of the target above that of the row or element.
ROW_BITS = 55
ROW = (1 << ROW_BITS) - 1

_Space = TypeVar("_Space", bound="Space")


@dataclass(eq=False)
class Space:
    """By itself, one row: that of the whole graph, or of a link."""

    size: int
    device: torch.device
    varies: bool = False
    """Whether deletions take rows away."""

    def elements(self, rows: Ints) -> Ints:
        """The element that each row goes with, or `ALWAYS`."""
        return np.full(len(rows), ALWAYS)


@dataclass(eq=False, kw_only=True)
class Nodes(Space):
    offset: int

    def elements(self, rows: Ints) -> Ints:
        return KINDS * (rows + self.offset) + NODE if self.varies else super().elements(rows)


@dataclass(eq=False, kw_only=True)
class Leading(Space):
    """The first of some nodes, such as the seeds of a sampled batch."""

    nodes: Nodes


@dataclass(eq=False, kw_only=True)
class Messages(Space):
    """Edges, or rows that the model has made of them. `ends` are the nodes that they join."""

    varies: bool = True
    ends: tuple[Nodes, Nodes]


@dataclass(eq=False, kw_only=True)
class Edges(Messages):
    graph: Graph
    offset: int

    def elements(self, rows: Ints) -> Ints:
        return KINDS * (rows + self.offset) + EDGE


@dataclass(eq=False, kw_only=True)
class Subset(Messages):
    """The rows that a fixed mask picks, such as the edges of one relation."""

    parent: Messages
    mask: Any
    """The value that says which they are."""
    members: Ints

    def elements(self, rows: Ints) -> Ints:
        return self.parent.elements(self.members[rows])


@dataclass(eq=False, kw_only=True)
class Union(Messages):
    """Spaces laid end to end, such as the edges and then a self-loop for each node."""

    parts: tuple[Space, ...]

    def split(self, rows: Ints) -> Iterator[tuple[Bools, Ints]]:
        """For each part: which of `rows` lie in it, and their numbers there."""
        start = 0
        for part in self.parts:
            inside = (rows >= start) & (rows < start + part.size)
            yield inside, rows[inside] - start
            start += part.size

    def elements(self, rows: Ints) -> Ints:
        elements = np.empty(len(rows), dtype=np.int64)
        for part, (inside, part_rows) in zip(self.parts, self.split(rows), strict=True):
            elements[inside] = part.elements(part_rows)
        return elements


class Spaces:
    """Those of one recording. Equal spaces are one object."""

    def __init__(self, graph: Graph, device: torch.device, pools: bool, drops_nodes: bool) -> None:
        schema = graph.schema
        self.device, self.pools = device, pools
        """Whether the output is for the whole graph."""
        self.whole = Space(1, device)
        """The one row of what is pooled over the graph."""
        self.single = self.whole if pools else Space(1, device)
        """The one row of a graph's or a link's result."""
        self.nodes = [
            Nodes(size, device, drops_nodes, offset=int(offset))
            for size, offset in zip(schema.node_counts, schema.node_offsets, strict=False)
        ]
        self.edges = [
            Edges(size, device, ends=(self.nodes[a], self.nodes[b]), graph=graph, offset=int(at))
            for size, at, (a, b) in zip(
                schema.edge_counts, schema.edge_offsets, schema.end_types, strict=False
            )
        ]
        # Whether the recording so far would be the same for any other graph of this kind.
        self.is_reusable = drops_nodes
        self._made: dict[Hashable, Any] = {}

    def has_one_row(self, space: Space) -> bool:
        return space is self.whole or space is self.single

    def nodes_counting(self, count: object) -> Nodes | None:
        """The one type of node that always has so many rows, if there is one."""
        fitting = [nodes for nodes in self.nodes if not nodes.varies and nodes.size == count]
        return fitting[0] if len(fitting) == 1 else None

    def once(self, key: Hashable, make: Callable[[], _Space]) -> _Space:
        if key not in self._made:
            # What `make` refers to is held too, as a key may go by its address.
            self._made[key] = make(), make
        return self._made[key][0]
