"""A result's undirected edges in order of importance, and how they touch each other."""

import heapq
from collections import defaultdict
from functools import cached_property

import numpy as np
import pandas as pd

from surrograph._arrays import Bools, Floats, Ints
from surrograph._graph import Mask
from surrograph._players import HELD, ZERO, Edits
from surrograph._results import Result
from surrograph._results.naming import edge_positions

# Farther edges act only through those at the target, so they do less for a small subgraph.
_AT_TARGET = 4


class Ranking:
    """Edges are known by their rank: the position of their row in `exp.edges`."""

    def __init__(self, result: Result, fixed: Ints | None = None) -> None:
        """The edges with the `fixed` ids are not `live`."""
        if "edges" not in result.game.remove:
            raise ValueError(
                "This result has no effects for edges. Explain again with 'edges' in remove=."
            )
        self.result, self.all_outputs = result.for_output(), result.readout.output == "all"
        self.players, self.fixed = self.result.players, () if fixed is None else fixed
        self.rows: Ints = self.result.analysis.order("edges")
        self.importance: Floats = self.result.analysis.importance("edges")[self.rows]

    def __len__(self) -> int:
        return len(self.rows)

    def statistic(self, name: str) -> Floats:
        return self.result.analysis.statistics("edges")[name][self.rows, 0]

    @cached_property
    def live(self) -> Ints:
        """The ranks of the edges that may move the output."""
        free = self.mean_of(np.isin(self.players.edge_id, self.fixed)) == 0
        return np.flatnonzero(self.mean_of(self.players.edge_switch != ZERO) * free)

    @cached_property
    def by_size(self) -> Ints:
        """All ranks, the largest effect first. Under a named ranking, in its order."""
        if self.result.settings.rank_by != "dependence":
            return np.arange(len(self))
        return np.argsort(-np.abs(self.statistic("score")), kind="stable")

    @cached_property
    def by_fit(self) -> Ints:
        """All ranks, from the edge that should do most to reproduce the prediction."""
        result, whole = self.result, self.result.game.prediction[None]
        if result.settings.rank_by != "dependence" or not result.readout.classifier:
            return self.by_size
        label = int(result.readout.labels(whole)[0])
        if result.readout.exclusive(whole):
            support = result.for_output(label).analysis.statistics("edges")["coef"][self.rows, 0]
        else:
            support = self.statistic("coef") * (1 if label else -1)
        direct = np.isin(self._ends, self._anchors).any(axis=0)
        return np.argsort(-support * np.where(direct, _AT_TARGET, 1), kind="stable")

    def mean_of(self, values: Floats | Bools) -> Floats:
        """Each edge's mean over its directions, from a value for each of `players.edge_id`."""
        playing = self.players.edge_row != HELD
        totals = np.bincount(self.players.edge_row[playing], values[playing], len(self))
        return (totals / self.result.analysis.directions)[self.rows]

    def table(self, ranks: Ints) -> pd.DataFrame:
        return self.result.table("edges").iloc[ranks].reset_index(drop=True)

    def edits(self, sets: Ints, *, only: bool) -> Edits:
        """The graphs that keep `only` each set of ranks, or all but it."""
        kept = np.full((len(sets), len(self)), not only)
        kept[np.arange(len(sets))[:, None], self.rows[sets]] = only
        return self.players.keep_rows(kept)

    def adj_mask(self, ranks: Ints, *, only: bool) -> Mask:
        graph = self.edits(ranks[None], only=only)
        return self.players.schema.edge_mask(graph.edge_ids, graph.edges[0])

    def touching(self, ranks: Ints) -> Ints:
        """The other edges that share a node with these, or with the target."""
        reached = np.zeros(len(self.players.node_id), dtype=bool)
        reached[self._anchors] = reached[self._ends[:, ranks]] = True
        near: Bools = reached[self._ends[0]] | reached[self._ends[1]]
        near[ranks] = False
        return np.flatnonzero(near)

    def grown(self, k: int, among: Ints | None = None) -> Ints:
        """Up to `k` edges, each the first of `among` that touches the target or an earlier one.

        A graph-level result has no target, so it grows from the very first.
        """
        ranks = np.arange(len(self)) if among is None else among
        ends = dict(enumerate(self._ends[:, ranks].T.tolist()))
        waiting = defaultdict(list)
        for rank, pair in ends.items():
            for node in pair:
                waiting[node].append(rank)
        nodes = self._anchors.tolist() or self._ends[:, ranks[:1]].ravel().tolist()
        heap: list[int] = []
        chosen: list[int] = []
        while len(chosen) < k:
            for node in nodes:
                for rank in waiting.pop(node, ()):
                    heapq.heappush(heap, rank)
            if not heap:
                break
            nodes = ends.pop(rank := heapq.heappop(heap), [])
            if nodes:
                chosen.append(rank)
        return ranks[np.array(chosen, dtype=np.int64)]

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

    def is_connected(self, ranks: Ints) -> bool:
        """Whether the sorted `ranks` all hang together with the target."""
        pairs = self._ends[:, ranks].T.tolist()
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
        return np.searchsorted(self.players.node_id, self.result.task.anchors)
