"""A result's undirected edges in order of importance, and how they touch each other."""

import heapq
from collections import defaultdict
from functools import cached_property

import numpy as np
import pandas as pd

from surrograph._arrays import Bools, Floats, Ints
from surrograph._explanation import Explanation
from surrograph._explanation.naming import edge_positions
from surrograph._graph import Mask
from surrograph._players import HELD, ZERO


class Ranking:
    """Edges are known by their place: the position of their row in `exp.edges`."""

    def __init__(self, exp: Explanation) -> None:
        if not isinstance(exp, Explanation):
            raise TypeError(f"Expected an Explanation; got {type(exp).__name__}.")
        if "edges" not in exp._provenance.remove:
            raise ValueError(
                "This result has no effects for edges. Explain again with 'edges' in remove=."
            )
        self.exp, self.all_outputs = exp.for_output(), exp.output == "all"
        self.players = self.exp._analysis.players
        self.rows: Ints = self.exp._analysis.order("edges")
        self.importance: Floats = self.exp._analysis.importance("edges")[self.rows]

    def __len__(self) -> int:
        return len(self.rows)

    def statistic(self, name: str) -> Floats:
        return self.exp._analysis.statistics("edges")[name][self.rows, 0]

    @cached_property
    def live(self) -> Ints:
        """The places of the edges that may move the output."""
        return np.flatnonzero(self.mean_of(self.players.edge_switch != ZERO))

    def mean_of(self, values: Floats | Bools) -> Floats:
        """Each edge's mean over its directions, from a value for each of `players.edge_id`."""
        playing = self.players.edge_row != HELD
        totals = np.bincount(self.players.edge_row[playing], values[playing], len(self))
        return (totals / self.exp._analysis.directions)[self.rows]

    def table(self, places: Ints) -> pd.DataFrame:
        return self.exp.edges.iloc[places].reset_index(drop=True)

    def keep(self, sets: Ints, *, only: bool) -> Bools:
        """Masks over the players' rows that keep `only` each set of places, or all but it."""
        masks = np.full((len(sets), len(self)), not only)
        masks[np.arange(len(sets))[:, None], self.rows[sets]] = only
        return masks

    def adj_mask(self, places: Ints, *, only: bool) -> Mask:
        change = self.players.keep_rows(self.keep(places[None], only=only))
        return self.players.schema.edge_mask(change.edge_ids, change.edges[0])

    def touching(self, places: Ints) -> Ints:
        """The other edges that share a node with these, or with the target."""
        reached = np.zeros(len(self.players.node_id), dtype=bool)
        reached[self._anchors] = reached[self._ends[:, places]] = True
        near: Bools = reached[self._ends[0]] | reached[self._ends[1]]
        near[places] = False
        return np.flatnonzero(near)

    def grown(self, k: int, among: Ints | None = None) -> Ints:
        """Up to `k` edges, each the most important that touches the target or an earlier one.

        A graph-level result has no target, so it grows from its most important edge.
        """
        places = np.arange(len(self)) if among is None else np.sort(among)
        ends = dict(zip(places.tolist(), self._ends[:, places].T.tolist(), strict=True))
        waiting = defaultdict(list)
        for place, pair in ends.items():
            for node in pair:
                waiting[node].append(place)
        nodes = self._anchors.tolist() or self._ends[:, places[:1]].ravel().tolist()
        heap: list[int] = []
        chosen: list[int] = []
        while len(chosen) < k:
            for node in nodes:
                for place in waiting.pop(node, ()):
                    heapq.heappush(heap, place)
            if not heap:
                break
            nodes = ends.pop(place := heapq.heappop(heap), [])
            if nodes:
                chosen.append(place)
        return np.array(chosen, dtype=np.int64)

    def linked(self, k: int, among: Ints) -> Ints:
        """Up to `k` edges: each leading one that fits, after a shortest path from the target."""
        ends, depth = self._ends[:, among], np.full(len(self.players.node_id), k)
        depth[self._anchors if len(self._anchors) else ends[:, :1]] = 0
        inward = np.full(len(depth), -1)  # each node's most important edge towards the target
        for ring in range(1, k):
            seen = depth[ends] < ring
            crossing = np.flatnonzero(seen[0] != seen[1])
            if not len(crossing):
                break
            nodes, first = np.unique(ends[seen[0, crossing].astype(int), crossing], True)
            depth[nodes], inward[nodes] = ring, crossing[first]
        chosen: dict[int, None] = {}
        for edge in np.flatnonzero(depth[ends].min(axis=0) < k)[: 4 * k].tolist():
            path = []
            while edge >= 0 and edge not in chosen:
                path.append(edge)
                edge = int(inward[min(ends[:, edge], key=depth.__getitem__)])
            if len(chosen) + len(path) <= k:
                chosen |= dict.fromkeys(path[::-1])
        return among[list(chosen)]

    def is_connected(self, places: Ints) -> bool:
        """Whether the sorted `places` all hang together with the target."""
        pairs = self._ends[:, places].T.tolist()
        reached = set(self._anchors.tolist() or (pairs[0] if pairs else ()))
        while pairs:
            apart = []
            for pair in pairs:
                if reached.isdisjoint(pair):
                    apart.append(pair)
                else:
                    reached.update(pair)
            if len(apart) == len(pairs):
                return False
            pairs = apart
        return True

    @cached_property
    def _ends(self) -> Ints:
        return self.players.edge_ends[:, edge_positions(self.players, "edges")[self.rows]]

    @cached_property
    def _anchors(self) -> Ints:
        return np.searchsorted(self.players.node_id, self.exp._provenance.task.anchors)
