"""The players of one explanation, with as much of the graph as is needed to read them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from operator import and_
from typing import Any

import numpy as np
from scipy.sparse import csc_array

from surrograph._arrays import Bools, Ints, locate
from surrograph._backend import NUMPY, Backend, keys_from
from surrograph._graph import Schema
from surrograph._players.edits import ALWAYS_ON, Edits, Wiring

# In place of a switch's number:
HELD = -1  # not a player
ZERO = -2  # a player that provably cannot reach the output, so is never sampled


@dataclass(frozen=True, eq=False)
class Players:
    """`n` switches, and the edges, nodes and features that each turns off.

    Listed are the edges that are players or can go with a removed node, and the nodes that are
    players, anchors or ends of those edges. It holds no `Graph`, so a result stays small.
    """

    schema: Schema
    n: int
    node_id: Ints  # sorted
    node_switch: Ints
    node_names: tuple[Any, ...] | None
    node_labels: tuple[str, ...] | None
    edge_id: Ints  # in canonical order
    edge_ends: Ints  # 2 x edges, positions in `node_id`
    edge_switch: Ints
    edge_row: Ints  # which undirected player edge, counting from 0, or HELD
    group_names: tuple[Any, ...]
    group_switch: Ints
    # Memberships, 2 x k: a listed edge or node above its group. A member's own switch is that of
    # its first group.
    group_edges: Ints
    group_nodes: Ints
    feature_switch: Ints  # one per feature column; empty unless features are players
    feature_names: tuple[Any, ...]  # one per feature switch; these are the last switches
    # Edges that are deleted in every sample, when a subgraph is explained on its own.
    absent: Ints = field(default_factory=lambda: np.empty(0, dtype=np.int64))

    # Further columns for the tables, with an entry for each listed node or edge.
    node_tags: Mapping[str, Any] = field(default_factory=dict)
    edge_tags: Mapping[str, Any] = field(default_factory=dict)

    @cached_property
    def n_rows(self) -> int:
        """The number of undirected player edges."""
        return int(self.edge_row.max(initial=-1)) + 1

    @cached_property
    def contrasts(self) -> dict[tuple[str, int], Any]:
        """The tables' contrasts so far, which all analyses of these players share."""
        return {}

    @cached_property
    def edge_group(self) -> Ints:
        """Each listed edge's first group, or HELD."""
        return first_groups(self.group_edges, len(self.edge_id))

    @cached_property
    def node_group(self) -> Ints:
        return first_groups(self.group_nodes, len(self.node_id))

    @cached_property
    def n_units(self) -> int:
        """The number of sampled players, when an edge's two directions count as one."""
        alone = (self.edge_switch >= 0) & (self.edge_group == HELD)
        twins = np.count_nonzero(np.bincount(self.edge_row[alone]) > 1)
        joint = len(np.unique(self.edge_switch[alone])) < alone.sum()
        return self.n if joint else self.n - int(twins)

    @property
    def playing_edges(self) -> Ints:
        """The ids of the directed edges that are players, in the order of their rows."""
        return self.edge_id[self.edge_row != HELD]

    @property
    def playing_nodes(self) -> Ints:
        """Likewise of the nodes."""
        return self.node_id[self.node_switch != HELD]

    @cached_property
    def incidence(self) -> Any:
        """A sparse matrix of listed nodes by undirected player edges, with a 1 for each end."""
        rows = self.edge_row[self.edge_row != HELD]
        ends = self.edge_ends[:, np.flatnonzero(np.diff(rows, prepend=-1))]
        starts, shape = np.arange(0, ends.size + 1, 2), (len(self.node_id), self.n_rows)
        return csc_array((np.ones(ends.size), ends.T.ravel(), starts), shape)

    @property
    def structure(self) -> bytes:
        """Equal for graphs of one shape."""
        return self.edge_ends[:, self.edge_row != HELD].astype("<i8").tobytes()

    @cached_property
    def keys(self) -> Ints:
        """A number for each switch that depends on what it turns off, and not on the others.

        So two models with one seed remove an edge in the same samples, whatever else they reach.
        """
        names = np.zeros(self.n + 2, dtype=np.int64)  # with room for HELD and ZERO
        kinds = self.schema.split_edges(self.edge_id)[0]
        edges = keys_from(kinds, *self.node_id[self.edge_ends])
        names[self.edge_switch[::-1]] = edges[::-1]
        names[self.node_switch] = self.node_id
        names[self.feature_switch] = -1 - np.arange(len(self.feature_switch))
        order = np.argsort(names := names[: self.n], kind="stable")
        copy = np.empty_like(order)  # among duplicate edges
        copy[order] = np.arange(self.n) - np.searchsorted(names[order], names[order])
        return keys_from(names, copy)

    def edits(self, switches: Bools) -> Edits:
        """The graphs for these settings (samples x n) of the switches."""
        return self.packed_edits(np.packbits(switches.T, axis=1), len(switches))

    def packed_edits(self, columns: Any, n_samples: int, backend: Backend = NUMPY) -> Edits:
        """Likewise from a packed row per switch, in an array of the backend's."""
        wiring, overlaps = self._wired
        further = [
            reduce(and_, (columns[switch] for switch in groups))[None] for groups in overlaps
        ]
        if further:
            columns = backend.xp.concatenate([columns, *further])
        return Edits.from_columns(columns, n_samples, wiring)

    def keep_rows(self, rows: Bools) -> Edits:
        """The graphs that keep these undirected edges (samples x n_rows), and all else."""
        return Edits.from_columns(np.packbits(rows.T, axis=1), len(rows), self._row_wiring)

    def reaching(self, edges: Ints | None) -> Players:
        """These players, less the switches that touch none of the sorted `edges`."""
        if edges is None:
            return self
        matters = locate(edges, self.edge_id) >= 0
        live = np.zeros(self.n + 2, dtype=bool)
        live[self.edge_switch[matters]] = True
        live[self.node_switch[self.edge_ends[:, matters]]] = True
        live[self.feature_switch] = True
        live[self.group_switch[self.group_edges[1, matters[self.group_edges[0]]]]] = True
        ends = np.isin(self.group_nodes[0], self.edge_ends[:, matters])
        live[self.group_switch[self.group_nodes[1, ends]]] = True
        live = live[: self.n]
        number = np.concatenate([np.where(live, np.cumsum(live) - 1, ZERO), [ZERO, HELD]])
        return replace(
            self,
            n=int(live.sum()),
            edge_switch=number[self.edge_switch],
            node_switch=number[self.node_switch],
            group_switch=number[self.group_switch],
            feature_switch=number[self.feature_switch],
        )

    @property
    def wiring(self) -> Wiring:
        return self._wired[0]

    @cached_property
    def _wired(self) -> tuple[Wiring, list[tuple[int, ...]]]:
        """A member of several groups gets a further switch, which is on while these all are."""
        edge, node = (
            np.maximum(self.edge_switch, ALWAYS_ON),
            np.maximum(self.node_switch, ALWAYS_ON),
        )
        overlaps: dict[tuple[int, ...], int] = {}
        for switch, (members, groups) in (edge, self.group_edges), (node, self.group_nodes):
            for member in np.flatnonzero(np.bincount(members) > 1):
                of_groups = self.group_switch[groups[members == member]]
                if len(of_groups := of_groups[of_groups >= 0]):
                    switch[member] = overlaps.setdefault(
                        tuple(of_groups.tolist()), self.n + len(overlaps)
                    )
        columns = np.vstack([edge, node[self.edge_ends]])
        varies, sampled = (columns >= 0).any(axis=0), node >= 0
        edges, nodes = (
            (self.edge_id[varies], columns[:, varies]),
            (self.node_id[sampled], node[sampled]),
        )
        return Wiring(*edges, *nodes, self.feature_switch, self.absent), list(overlaps)

    @cached_property
    def _row_wiring(self) -> Wiring:
        playing = self.edge_row != HELD
        switches = np.full((3, np.count_nonzero(playing)), ALWAYS_ON)
        switches[0] = self.edge_row[playing]
        return Wiring(self.edge_id[playing], switches, absent=self.absent)


def first_groups(memberships: Ints, count: int) -> Ints:
    """For each of `count` edges or nodes, the first group that it is in, or HELD."""
    first = np.full(count, HELD)
    first[memberships[0, ::-1]] = memberships[1, ::-1]
    return first
