"""A batch of changed graphs, described by how each differs from the original."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from surrograph._arrays import Bools, Floats, Ints, locate, to_numpy

ALWAYS_ON = -1
"""In place of a switch's number, for a part of the graph that nothing removes."""

Rows = Any
"""Whatever numpy takes to pick rows: a slice, positions or a mask."""


def _no_ids() -> Ints:
    return np.empty(0, dtype=np.int64)


@dataclass(frozen=True, eq=False)
class Attribute:
    """Numbers that the model gets for each node, or each edge, of one type."""

    name: str
    kind: str
    """Either "node" or "edge"."""
    type: int
    width: int
    read: Callable[[Ints], Floats]
    """These rows, by position within the type, as a matrix."""
    baseline: Callable[[], tuple[Floats, bool]]
    """A typical row, and whether it comes from the user, not from this graph."""
    is_features: bool = False
    """Whether it is the type's matrix of features, which `feature_names` is for."""
    is_whole: bool = False
    """Whether it holds whole numbers."""
    n_rows: float = np.inf
    """Later ones of the type have no values, as hyperedges have none among the nodes."""


@dataclass(frozen=True, eq=False)
class Patch:
    """Other `values` (rows x columns) for the sorted `rows` of an attribute.

    `replaced` is graphs x rows x columns, and True where a graph takes the other value. The rows of
    new edges follow those of their type.
    """

    attribute: Attribute
    rows: Ints
    values: Floats
    replaced: Bools

    def __getitem__(self, graphs: Rows) -> Patch:
        return replace(self, replaced=self.replaced[graphs])


@dataclass(frozen=True, eq=False)
class Added:
    """New directed edges, each with the attributes of the row of its type that it is `like`."""

    ends: Ints
    types: Ints
    like: Ints
    present: Bools
    """Graphs x new edges."""

    def __getitem__(self, graphs: Rows) -> Added:
        return replace(self, present=self.present[graphs])

    @property
    def nodes(self) -> Ints:
        """The ends of those that some graph has."""
        return np.unique(self.ends[:, self.present.any(axis=0)])


@dataclass(frozen=True, eq=False)
class Wiring:
    """The edges, nodes and features that can be removed, each with the switches that it needs."""

    edge_ids: Ints
    edge_switches: Ints
    """3 x edges: its own switch and those of its two ends, or -1. It stays while all are on."""
    node_ids: Ints = field(default_factory=_no_ids)
    node_switches: Ints = field(default_factory=_no_ids)
    feature_switches: Ints = field(default_factory=_no_ids)
    """One per feature column; empty unless features are players."""
    absent: Ints = field(default_factory=_no_ids)
    """Edges that are deleted in every graph."""


class _Masks(NamedTuple):
    edge_ids: Ints
    edges: Bools
    node_ids: Ints | None
    nodes: Bools | None
    features: Bools | None


class Edits:
    """Some changed copies of a graph. Whatever is not listed stays as it is.

    They can be read in two forms, each made from the other when it is first asked for. A model is
    given masks, with a row per graph. Samples are drawn, and replayed by a fused model, as packed
    `columns` with a row per switch, and a `wiring` that says what each switch removes.

    Parameters
    ----------
    edge_ids, edges
        Graphs x listed edges, True for kept. The edges of removed nodes must be False already.
    node_ids, nodes
        Likewise for nodes, if any are removed.
    features
        Graphs x all feature columns, False where the baseline takes a column's place.
    complete
        Says that `edge_ids` is every edge in order, so a part can be read without a search.
    patches, added
        Other values, and new edges. Only an adapter that lists `attributes`, or passes
        `check_addition`, is given these.

    Examples
    --------
    >>> from surrograph.extend import Edits
    >>> Edits(np.array([2]), np.array([[False]])).edges_over(np.arange(3))
    array([[ True,  True, False]])
    """

    def __init__(
        self,
        edge_ids: Ints,
        edges: Bools,
        node_ids: Ints | None = None,
        nodes: Bools | None = None,
        features: Bools | None = None,
        complete: bool = False,
        patches: tuple[Patch, ...] = (),
        added: Added | None = None,
    ) -> None:
        self._masks = _Masks(edge_ids, edges, node_ids, nodes, features)
        self._n_graphs = len(edges)
        self.complete, self.patches, self.added = complete, patches, added

    @classmethod
    def intact(cls, n_graphs: int = 1) -> Edits:
        """Copies with nothing changed."""
        return cls(_no_ids(), np.ones((n_graphs, 0), dtype=bool))

    @classmethod
    def from_columns(cls, columns: Any, n_graphs: int, wiring: Wiring) -> Edits:
        """From a row of bits per switch, packed as by `numpy.packbits`, on any device."""
        edits = cls.__new__(cls)
        edits.columns, edits.wiring, edits._n_graphs = columns, wiring, n_graphs
        edits.complete, edits.patches, edits.added = False, (), None
        return edits

    def __len__(self) -> int:
        return self._n_graphs

    def __getitem__(self, graphs: Rows) -> Edits:
        if isinstance(graphs, slice) and not graphs.step and "_masks" not in vars(self):
            # A hub's samples would take gigabytes as masks, so only the bytes asked for are read.
            return self._packed_part(*graphs.indices(len(self))[:2])
        return self.changed(
            edges=self.edges[graphs],
            nodes=None if self.nodes is None else self.nodes[graphs],
            features=None if self.features is None else self.features[graphs],
            patches=tuple(patch[graphs] for patch in self.patches),
            added=self.added and self.added[graphs],
        )

    @property
    def edge_ids(self) -> Ints:
        return self._masks.edge_ids

    @property
    def edges(self) -> Bools:
        return self._masks.edges

    @property
    def node_ids(self) -> Ints | None:
        return self._masks.node_ids

    @property
    def nodes(self) -> Bools | None:
        return self._masks.nodes

    @property
    def features(self) -> Bools | None:
        return self._masks.features

    def edges_over(self, ids: Ints) -> Bools:
        """The masks over the sorted edges `ids`."""
        if self.complete:
            return self.edges.take(ids, 1)
        return _masks_over(ids, self.edge_ids, self.edges)

    def nodes_over(self, ids: Ints) -> Bools:
        """The masks over the sorted nodes `ids`."""
        if self.node_ids is None or self.nodes is None:
            return np.ones((len(self), len(ids)), dtype=bool)
        return _masks_over(ids, self.node_ids, self.nodes)

    def changed(self, **changes: Any) -> Edits:
        """A copy with other values for some of the constructor's arguments."""
        arguments: dict[str, Any] = self._masks._asdict()
        arguments.update(complete=self.complete, patches=self.patches, added=self.added)
        return Edits(**(arguments | changes))

    def keeping(self, ids: tuple[int, ...]) -> Edits:
        """The same graphs, but with these edges in each."""
        if not ids:
            return self
        return self.changed(edges=self.edges | np.isin(self.edge_ids, ids))

    def narrowed(self, edge_ids: Ints | None) -> Edits:
        """For a reader of these sorted edges alone, which is spared a large graph's others."""
        if edge_ids is None or not self.complete:
            return self
        return Edits(edge_ids, self.edges_over(edge_ids), features=self.features)

    @cached_property
    def columns(self) -> Any:
        """uint8, a row of packed bits per switch, 1 for on."""
        masks = [mask for mask in (self.edges, self.nodes, self.features) if mask is not None]
        return np.packbits(np.hstack(masks).T, axis=1)

    @cached_property
    def wiring(self) -> Wiring:
        """Made from masks, it has a switch for each listed edge, node and feature."""
        node_ids = _no_ids() if self.node_ids is None else self.node_ids
        n_edges, n_nodes = len(self.edge_ids), len(node_ids)
        n_features = 0 if self.features is None else self.features.shape[1]
        edge_switches = np.full((3, n_edges), ALWAYS_ON)
        edge_switches[0] = np.arange(n_edges)
        node_switches = n_edges + np.arange(n_nodes)
        feature_switches = n_edges + n_nodes + np.arange(n_features)
        return Wiring(self.edge_ids, edge_switches, node_ids, node_switches, feature_switches)

    @cached_property
    def _masks(self) -> _Masks:
        wiring, n_switches = self.wiring, len(self.columns)
        # The last column is the one that ALWAYS_ON reads.
        is_on = np.ones((len(self), n_switches + 1), dtype=bool)
        if n_switches:
            is_on[:, :-1] = np.unpackbits(to_numpy(self.columns), axis=1, count=len(self)).T
        of_edge, of_source, of_target = wiring.edge_switches
        edge_ids, edges = wiring.edge_ids, is_on.take(of_edge, axis=1)
        node_ids = nodes = features = None
        if len(wiring.node_ids):
            node_ids, nodes = wiring.node_ids, is_on[:, wiring.node_switches]
            edges &= is_on[:, of_source] & is_on[:, of_target]
        if len(wiring.feature_switches):
            features = is_on[:, wiring.feature_switches]
        if len(wiring.absent):
            edge_ids = np.concatenate([edge_ids, wiring.absent])
            edges = np.pad(edges, ((0, 0), (0, len(wiring.absent))))
        return _Masks(edge_ids, edges, node_ids, nodes, features)

    def _packed_part(self, start: int, stop: int) -> Edits:
        columns = self.columns[:, start // 8 : (stop + 7) // 8]
        if start % 8 and len(columns):
            bits = np.unpackbits(to_numpy(columns), axis=1)
            columns = np.packbits(bits[:, start % 8 :][:, : stop - start], axis=1)
        return Edits.from_columns(columns, stop - start, self.wiring)


def _masks_over(ids: Ints, listed_ids: Ints, listed_masks: Bools) -> Bools:
    masks = np.ones((len(listed_masks), len(ids)), dtype=bool)
    positions = locate(ids, listed_ids)
    is_wanted = positions >= 0
    masks[:, positions[is_wanted]] = listed_masks[:, is_wanted]
    return masks
