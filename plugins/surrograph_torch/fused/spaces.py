"""What the rows of a tensor stand for, and the maps that lead from one kind of row to another.

Rows are numbered as in the untouched graph. No look-up costs more than what it returns.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import torch

from surrograph import Graph
from surrograph.extend import Bools, Ints, locate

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
    """By itself, the one row of a graph's or a link's result."""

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
        found = np.empty(len(rows), dtype=np.int64)
        for part, (inside, own) in zip(self.parts, self.split(rows), strict=True):
            found[inside] = part.elements(own)
        return found


class Spaces:
    """Those of one recording. Equal spaces are one object."""

    def __init__(self, graph: Graph, device: torch.device, pools: bool, drops_nodes: bool) -> None:
        schema = graph.schema
        self.device, self.pools, self.single = device, pools, Space(1, device)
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
        self.portable = drops_nodes
        self._made: dict[Hashable, Any] = {}

    def once(self, key: Hashable, make: Callable[[], _Space]) -> _Space:
        if key not in self._made:
            # What `make` refers to is held too, as a key may go by its address.
            self._made[key] = make(), make
        return self._made[key][0]


@dataclass(frozen=True)
class Map(ABC):
    """For each row of `source`, one of `target`."""

    source: Space
    target: Space

    @abstractmethod
    def __call__(self, rows: Ints) -> Ints: ...

    def preimage(self, rows: Ints) -> Ints:
        """All the rows that lead to the distinct `rows`."""
        return np.flatnonzero(np.isin(self.table(), rows))

    def table(self) -> Ints:
        return self(np.arange(self.source.size))


@dataclass(frozen=True)
class Identity(Map):
    def __call__(self, rows: Ints) -> Ints:
        return rows

    def preimage(self, rows: Ints) -> Ints:
        return rows


@dataclass(frozen=True)
class Prefix(Map):
    """From the `Leading` nodes to all of their type."""

    def __call__(self, rows: Ints) -> Ints:
        return rows


@dataclass(frozen=True)
class Pool(Map):
    """Every row belongs to the one graph."""

    def __call__(self, rows: Ints) -> Ints:
        return np.zeros_like(rows)


@dataclass(frozen=True)
class End(Map):
    """An edge's source (side 0) or target (side 1)."""

    source: Edges
    target: Nodes
    side: int

    def __call__(self, rows: Ints) -> Ints:
        edges = self.source
        return edges.graph.edge_index[self.side][rows + edges.offset] - self.target.offset

    def preimage(self, rows: Ints) -> Ints:
        edges = self.source
        ids = edges.graph.neighbours.edges_at(rows + self.target.offset, ("out", "in")[self.side])
        if edges.size == edges.graph.num_edges:
            return ids
        start, stop = ids.searchsorted([edges.offset, edges.offset + edges.size])
        return ids[start:stop] - edges.offset


@dataclass(frozen=True)
class PairEnd(Map):
    """One end of the link (u, v), whose row has the number `u * count + v`."""

    side: int
    count: int

    def __call__(self, rows: Ints) -> Ints:
        return rows % self.count if self.side else rows // self.count


@dataclass(frozen=True)
class Inclusion(Map):
    source: Subset

    def __call__(self, rows: Ints) -> Ints:
        return self.source.members[rows]

    def preimage(self, rows: Ints) -> Ints:
        at = locate(self.source.members, rows)
        return at[at >= 0]


@dataclass(frozen=True)
class Chain(Map):
    first: Map
    second: Map

    def __call__(self, rows: Ints) -> Ints:
        return self.second(self.first(rows))

    def preimage(self, rows: Ints) -> Ints:
        return self.first.preimage(self.second.preimage(rows))


@dataclass(frozen=True)
class Joined(Map):
    """A map for each part of a union."""

    source: Union
    parts: tuple[Map, ...]

    def __call__(self, rows: Ints) -> Ints:
        found = np.empty(len(rows), dtype=np.int64)
        for part, (inside, own) in zip(self.parts, self.source.split(rows), strict=True):
            found[inside] = part(own)
        return found

    def preimage(self, rows: Ints) -> Ints:
        start, found = 0, []
        for part in self.parts:
            found.append(part.preimage(rows) + start)
            start += part.source.size
        return np.concatenate(found)


def chained(first: Map, second: Map) -> Map:
    if isinstance(second, Identity):
        return first
    if isinstance(first, Identity):
        return second
    return Chain(first.source, second.target, first, second)
