"""Which nodes and edges a picture shows, and what it says of the rest."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from surrograph._arrays import Bools, Floats, Ints
from surrograph._players import HELD
from surrograph._report.forest import clear
from surrograph._report.view import View

# More than these would be slow to lay out, and impossible to read.
_MOST_LEADING = 100
_LONGEST_PATH = 4


@dataclass(frozen=True, eq=False)
class Marks:
    """The drawn edges, or the drawn nodes."""

    rank: Ints  # the row in their table, or -1 for what is not a player
    effect: Floats
    lit: Bools  # whether it is coloured


@dataclass(frozen=True, eq=False)
class Scene:
    node: Ints  # places in the players' list, sorted
    ends: Ints  # 2 x edges, positions in `node`
    one_way: Bools
    anchors: Ints  # positions in `node`
    edges: Marks
    nodes: Marks
    caption: str

    @property
    def limit(self) -> float:
        """The size of effect that gets the deepest colour."""
        return float(np.abs([*self.edges.effect, *self.nodes.effect]).max(initial=0))


def choose(view: View, *, room: int, leading: int, k: int | None, q: float) -> Scene:
    """Everything if there are at most `room` edges; else the `leading` rows, joined to the target.

    Of those drawn, the `k` leading rows are coloured if their q-value is at most `q`.
    """
    ends, one_way = _links(view)
    n_rows, n_nodes = view.players.n_rows, len(view.players.node_id)
    edge, node = np.arange(ends.shape[1]), np.arange(n_nodes)
    whole = len(edge) <= room and n_nodes <= room + 2
    if not whole:
        leading = min(leading, _MOST_LEADING)
        edge = np.arange(min(leading, n_rows))
        # Nodes get half the room when they share it with edges.
        most = (leading + 1) // 2 if n_rows else leading
        node = np.flatnonzero((view.node_ranks >= 0) & (view.node_ranks < most))
        node = np.union1d(np.union1d(node, ends[:, edge]), view.anchors)
        edge = np.union1d(edge, _paths(ends, n_nodes, view.anchors, node))
        node = np.union1d(node, ends[:, edge])
        if not n_rows and not len(view.anchors):
            edge = np.flatnonzero(np.isin(ends, node).all(axis=0))[:room]
    edges = _marks(view, "edges", np.where(edge < n_rows, edge, -1), k, q)
    nodes = _marks(view, "nodes", view.node_ranks[node], k, q)

    caption = ""
    if not whole:
        total = n_rows or int((view.node_ranks >= 0).sum())
        shown = f"{min(leading, total):,} leading of {total:,} {'edges' if n_rows else 'nodes'}"
        caption = (
            f"Drawn: the {shown}{', and short paths to the target' * bool(len(view.anchors))}."
        )
    places = np.searchsorted(node, ends[:, edge])
    anchors = np.searchsorted(node, view.anchors)
    return Scene(node, places, one_way[edge], anchors, edges, nodes, caption)


def _links(view: View) -> tuple[Ints, Bools]:
    """The player edges by rank, then the other edges that the result knows, each pair once."""
    players = view.players
    source, target, one_way, _ = view.edge_parts("edges")
    held = players.edge_ends[:, players.edge_row == HELD]
    held = np.unique(np.sort(held[:, held[0] != held[1]], axis=0), axis=1)
    ends = np.hstack([np.stack([source, target]), held])
    return ends, np.concatenate([one_way, np.zeros(held.shape[1], dtype=bool)])


def _paths(ends: Ints, n_nodes: int, anchors: Ints, wanted: Ints) -> Ints:
    """The edges of shortest paths from `wanted` to an anchor, through leading edges if possible."""
    if not len(anchors) or not ends.size:
        return np.empty(0, dtype=np.int64)
    low, high = np.sort(ends, axis=0)
    keys, best = np.unique(low * n_nodes + high, return_index=True)
    lengths = 1 + 0.02 * np.log1p(best)
    pairs = (low[best].astype(np.int32), high[best].astype(np.int32))
    matrix = csr_array((lengths, pairs), shape=(n_nodes, n_nodes))
    parents = dijkstra(
        matrix, directed=False, indices=anchors, min_only=True, return_predecessors=True
    )[1].tolist()
    steps: set[int] = set()
    for node in wanted.tolist():
        path = []
        while (parent := parents[node]) >= 0:
            path.append(min(node, parent) * n_nodes + max(node, parent))
            node = parent
        steps.update(path if len(path) <= _LONGEST_PATH else ())
    return best[np.searchsorted(keys, sorted(steps))]


def _marks(view: View, table: str, rank: Ints, k: int | None, q: float) -> Marks:
    rows = view.statistics(table)
    # Rank -1 picks the padding.
    effect = np.append(rows["coef"].to_numpy(), 0)[rank]
    lit = np.append(clear(rows, q), False)[rank]
    return Marks(rank, effect, lit if k is None else lit & (rank < k))
