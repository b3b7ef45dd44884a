"""What leads from one kind of row to another, such as from an edge to its source.

For a node or a link, no look-up costs more than what it returns.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from surrograph.extend import locate
from surrograph_torch.arrays import Ints
from surrograph_torch.fused.ir.spaces import Edges, Nodes, Space, Subset, Union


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
        targets = np.empty(len(rows), dtype=np.int64)
        for part, (inside, part_rows) in zip(self.parts, self.source.split(rows), strict=True):
            targets[inside] = part(part_rows)
        return targets

    def preimage(self, rows: Ints) -> Ints:
        start, sources = 0, []
        for part in self.parts:
            sources.append(part.preimage(rows) + start)
            start += part.source.size
        return np.concatenate(sources)


@dataclass(frozen=True)
class Restricted(Map):
    """Another map, from only some of its rows."""

    whole: Map
    member_bytes: bytes
    """Held as bytes, so that maps with the same members are equal."""

    @classmethod
    def of(cls, whole: Map, members: Ints) -> "Restricted":
        return cls(whole.source, whole.target, whole, members.tobytes())

    def __call__(self, rows: Ints) -> Ints:
        return self.whole(rows)

    def preimage(self, rows: Ints) -> Ints:
        members = np.frombuffer(self.member_bytes, dtype=np.int64)
        return members[np.isin(self.whole(members), rows)]


def chained(first: Map, second: Map) -> Map:
    if isinstance(second, Identity):
        return first
    if isinstance(first, Identity):
        return second
    return Chain(first.source, second.target, first, second)
