"""Several graphs laid side by side, as the spaces, maps and fixed values of one recording."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import wraps
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from surrograph import Graph
from surrograph.extend import to_numpy
from surrograph_torch.arrays import Ints
from surrograph_torch.fused.ir.maps import Chain, End, Inclusion, Joined, Map, Pool
from surrograph_torch.fused.ir.spaces import (
    EDGE,
    FEATURE,
    KINDS,
    NODE,
    ROW_BITS,
    Edges,
    Nodes,
    Space,
    Spaces,
    Subset,
    Union,
)
from surrograph_torch.fused.ir.values import (
    Concat,
    Gather,
    Kept,
    RowWise,
    Table,
    Value,
    known_rows,
    on_device,
    widened,
)
from surrograph_torch.fused.replay.masks import KEPT, Masks

_Found = TypeVar("_Found")


@dataclass(frozen=True)
class Member:
    graph: Graph
    inputs: Mapping[Hashable, Any]


def _remembered(method: Callable[[Any, Any], _Found]) -> Callable[[Any, Any], _Found]:
    @wraps(method)
    def remembering(graphs: "GraphBatch", key: Any) -> _Found:
        if (method, key) not in graphs.known:
            graphs.known[method, key] = method(graphs, key)
        return graphs.known[method, key]

    return remembering


class GraphBatch:
    """Rows of nodes and edges come graph by graph, and those of a union part by part."""

    def __init__(
        self, spaces: Spaces, values: Sequence[Value], members: Sequence[Member], masks: Masks
    ) -> None:
        self.device = spaces.device
        self.known: dict[Any, Any] = {}
        self._fixed = [value for value in values if not value.varies]
        self._members, self._masks = members, masks
        schemas = [member.graph.schema for member in members]
        kinds: list[Space] = [*spaces.nodes, *spaces.edges]
        counts = np.array([(*schema.node_counts, *schema.edge_counts) for schema in schemas])
        offsets = np.array(
            [(*schema.node_offsets[:-1], *schema.edge_offsets[:-1]) for schema in schemas]
        )
        # For each type, its count in each graph, and the id that its first has there.
        self._counts = dict(zip(kinds, counts.T, strict=True))
        self._counts[spaces.single] = np.ones(len(members), dtype=np.int64)
        self._offsets = dict(zip(kinds, offsets.T, strict=True))
        self._random = np.random.default_rng(0)

    def size(self, space: Space) -> int:
        return len(self._owners(space))

    def draw(self, count: int) -> Tensor:
        """Odd random numbers, whose products lose no bits."""
        drawn = self._random.bit_generator.random_raw(count).view(np.int64)
        return on_device(drawn | 1, self.device)

    @_remembered
    def map(self, along: Map) -> Tensor:
        return on_device(self._table(along), self.device)

    @_remembered
    def by_receiver(self, along: Map) -> list[Tensor]:
        """The messages sorted by receiver, where each receiver's begin, and how many they are."""
        degrees = np.bincount(self._table(along), minlength=self.size(along.target))
        arrays = self._table(along).argsort(kind="stable"), degrees.cumsum() - degrees, degrees
        return [on_device(rows, self.device) for rows in arrays]

    @_remembered
    def masks(self, of: Space | Kept) -> Tensor:
        """The mask of each row, or of each feature."""
        if isinstance(of, Space):
            return on_device(self._mask_rows(of), self.device)
        features = KINDS * (of.first + np.arange(of.width)) + FEATURE
        return on_device(self._masks.of(features), self.device)

    @_remembered
    def colours(self, space: Space) -> Tensor:
        """A number for each row, the same only for rows that are the same in every fixed value."""
        return on_device(self._colours(space), self.device)

    @_remembered
    def fixed(self, value: Value) -> Tensor:
        """All rows of a value that does not vary."""
        if isinstance(value, RowWise):
            return value.function(*map(self.fixed, value.operands))
        if isinstance(value, Gather):
            return self.fixed(value.operands[0]).index_select(0, self.map(value.map))
        if isinstance(value, Concat):
            return torch.cat([self.fixed(part) for part in value.operands])
        if isinstance(value, Table) and value.source:
            parts = [member.inputs[value.source].detach() for member in self._members]
            return widened(torch.cat([part.to(self.device) for part in parts])).unsqueeze(-1)
        return known_rows(value, np.arange(self.size(value.space)), self._table)

    def _inherited(self, space: Space, of: Callable[[Space], Ints]) -> Ints | None:
        """What the rows of a subset or a union have from the spaces that they come from."""
        if isinstance(space, Subset):
            return of(space.parent)[self._picked(space)]
        return np.concatenate(list(map(of, space.parts))) if isinstance(space, Union) else None

    @_remembered
    def _picked(self, space: Subset) -> Ints:
        return np.flatnonzero(to_numpy(self.fixed(space.mask)))

    @_remembered
    def _owners(self, space: Space) -> Ints:
        """The graph that each row is in."""
        if (inherited := self._inherited(space, self._owners)) is not None:
            return inherited
        return np.arange(len(self._members)).repeat(self._counts[space])

    def _shifts(self, space: Space) -> Ints:
        """By graph, a node's or an edge's row here less its id there."""
        return self._counts[space].cumsum() - self._counts[space] - self._offsets[space]

    @_remembered
    def _mask_rows(self, space: Space) -> Ints:
        if (inherited := self._inherited(space, self._mask_rows)) is not None:
            return inherited
        owners = self._owners(space)
        if not space.varies:
            return np.full(len(owners), KEPT)
        ids = np.arange(len(owners)) - self._shifts(space)[owners]
        kind = NODE if isinstance(space, Nodes) else EDGE
        return self._masks.of((owners << ROW_BITS) + KINDS * ids + kind)

    @_remembered
    def _table(self, along: Map) -> Ints:
        if isinstance(along, End):
            edges: Edges = along.source
            spans = zip(self._members, self._offsets[edges], self._counts[edges], strict=True)
            ends = [member.graph.edge_index[along.side, at : at + n] for member, at, n in spans]
            return np.concatenate(ends) + self._shifts(along.target)[self._owners(edges)]
        if isinstance(along, Chain):
            return self._table(along.second)[self._table(along.first)]
        if isinstance(along, Joined):
            return np.concatenate([self._table(part) for part in along.parts])
        if isinstance(along, Inclusion):
            return self._picked(along.source)
        owners = self._owners(along.source)
        return owners if isinstance(along, Pool) else np.arange(len(owners))

    @_remembered
    def _colours(self, space: Space) -> Ints:
        count = self.size(space)
        contents = [to_numpy(self.fixed(x)) for x in self._fixed if x.space is space]
        if (inherited := self._inherited(space, self._colours)) is not None:
            contents.append(inherited)
        if isinstance(space, Union):
            contents.append(np.arange(len(space.parts)).repeat(list(map(self.size, space.parts))))
        if not (contents and count):
            return np.zeros(count, dtype=np.int64)
        parts = [np.ascontiguousarray(x).reshape(count, -1).view(np.uint8) for x in contents]
        known: dict[bytes, int] = {}
        return np.array([known.setdefault(row.tobytes(), len(known)) for row in np.hstack(parts)])
