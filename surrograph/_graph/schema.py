"""Node and edge types, and the single numbering that the core uses across them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from surrograph._arrays import Bools, Ints, to_numpy
from surrograph._errors import unknown

EdgeType = tuple[str, str, str]
Mask = Bools | dict[Any, Bools]


@dataclass(frozen=True)
class Schema:
    """How many nodes and edges each type has. Ids run through the types in order.

    A homogeneous graph has one count of each kind and no type names.

    Examples
    --------
    >>> sg.Graph([[1, 2], [0, 0]]).schema.node_counts
    (3,)
    """

    node_counts: tuple[int, ...]
    edge_counts: tuple[int, ...]
    node_types: tuple[str, ...] = ()
    edge_types: tuple[EdgeType, ...] = ()

    @property
    def heterogeneous(self) -> bool:
        return bool(self.node_types)

    @cached_property
    def node_offsets(self) -> Ints:
        return np.cumsum([0, *self.node_counts])

    @cached_property
    def edge_offsets(self) -> Ints:
        return np.cumsum([0, *self.edge_counts])

    @cached_property
    def end_types(self) -> list[tuple[int, int]]:
        """For each edge type, the positions of its source and target node types."""
        if not self.heterogeneous:
            return [(0, 0)]
        return [
            (self.node_type(source), self.node_type(target))
            for source, _, target in self.edge_types
        ]

    def node_type(self, name: str) -> int:
        if name not in self.node_types:
            raise unknown("node type", name, self.node_types)
        return self.node_types.index(name)

    def edge_type(self, name: object) -> int:
        """The position of a (source, relation, target) triple, or of an unambiguous relation."""
        wanted = tuple(name) if isinstance(name, list) else name
        matching = [i for i, triple in enumerate(self.edge_types) if wanted in (triple, triple[1])]
        if len(matching) != 1:
            raise unknown("edge type", name, self.edge_types)
        return matching[0]

    def split_nodes(self, ids: Any) -> tuple[Ints, Ints]:
        """Each node's type, and its position within that type."""
        return _split(self.node_offsets, ids)

    def split_edges(self, ids: Any) -> tuple[Ints, Ints]:
        """Each edge's type, and its column within that type."""
        return _split(self.edge_offsets, ids)

    def edge_mask(self, ids: Ints, keep: Bools) -> Mask:
        """The caller's form of a mask that keeps every edge but those of `ids` not in `keep`."""
        return _full_mask(self.edge_offsets, self.edge_types, ids, keep)

    def node_mask(self, ids: Ints, keep: Bools) -> Mask:
        return _full_mask(self.node_offsets, self.node_types, ids, keep)

    def flatten_edges(self, values: Any) -> Any:
        """One value per edge, from an array or from a dict of arrays by edge type."""
        parts = [values[name] for name in self.edge_types] if self.heterogeneous else [values]
        flat = np.concatenate([to_numpy(part) for part in parts])
        if flat.shape != (self.edge_offsets[-1],):
            raise ValueError(
                f"Expected one value for each of {self.edge_offsets[-1]} edges, "
                f"got shape {flat.shape}."
            )
        return flat


def _split(offsets: Ints, ids: Any) -> tuple[Ints, Ints]:
    kinds = np.searchsorted(offsets, ids, side="right") - 1
    return kinds, ids - offsets[kinds]


def _full_mask(offsets: Ints, types: tuple[Any, ...], ids: Ints, keep: Bools) -> Mask:
    mask = np.ones(offsets[-1], dtype=bool)
    mask[ids] = keep
    return dict(zip(types, np.split(mask, offsets[1:-1]), strict=True)) if types else mask
