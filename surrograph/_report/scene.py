"""Which nodes and edges a picture shows, and what it says of the rest."""

from __future__ import annotations

from dataclasses import dataclass, field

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
_MOST_GROUPS = 8


@dataclass(frozen=True, eq=False)
class Focus:
    """Rows of the edges' and the nodes' tables, to be drawn in colour while the rest is grey."""

    edges: Ints = field(default_factory=lambda: np.empty(0, dtype=np.int64))
    nodes: Ints = field(default_factory=lambda: np.empty(0, dtype=np.int64))
    # Pairs that are no edges, 2 x n, as places in the players' list.
    added: Ints = field(default_factory=lambda: np.empty((2, 0), dtype=np.int64))
    deleted: bool = False


@dataclass(frozen=True, eq=False)
class Choice:
    """A large graph is cut to its `leading` rows. The first `k` with q up to `q` are coloured."""

    leading: int
    k: int | None = None
    q: float = 1
    focus: Focus | None = None


@dataclass(frozen=True, eq=False)
class Marks:
    """The drawn edges, nodes or groups."""

    rank: Ints  # the row in their table, or -1 for what is not a player
    effect: Floats
    weight: Floats  # importance as a share of the largest
    chosen: Bools
    lit: Bools  # whether it is coloured


@dataclass(frozen=True, eq=False)
class Scene:
    node: Ints  # places in the players' list, sorted
    ends: Ints  # 2 x edges, positions in `node`
    one_way: Bools
    anchors: Ints  # positions in `node`
    added: Ints  # like `ends`
    edges: Marks
    nodes: Marks
    groups: Marks  # those that hold drawn nodes
    members: list[Ints]  # each group's positions in `node`
    limit: float  # the size of effect that gets the deepest colour
    whole: bool
    focus: Focus | None
    caption: str

    @property
    def pairs(self) -> Ints:
        return np.hstack([self.ends, self.added])


def choose(view: View, choice: Choice, room: int) -> Scene:
    """Everything if there are at most `room` edges; else some rows, joined to the target."""
    ends, one_way = _links(view)
    n_rows, n_nodes = view.players.n_rows, len(view.players.node_id)
    edge, node, caption = np.arange(ends.shape[1]), np.arange(n_nodes), ""
    if not (whole := len(edge) <= room and n_nodes <= room + 2):
        edge, node, caption = _part(view, choice, ends, room)
    edges = _marks(view, "edges", np.where(edge < n_rows, edge, -1), choice)

    (member, group), order = view.players.group_nodes, view.order("groups")
    inside = [np.flatnonzero(np.isin(node, member[group == row])) for row in order]
    shaded = [rank for rank, own in enumerate(inside) if len(own) and choice.focus is None]
    groups = _marks(view, "groups", np.array(shaded[: choice.k or _MOST_GROUPS], int), choice)
    # A member has no effect of its own to show, only a share of its group's.
    grouped = np.isin(node, member) & (choice.focus is None)
    nodes = _marks(view, "nodes", np.where(grouped, -1, view.node_ranks[node]), choice)

    largest = np.abs([*edges.effect, *nodes.effect, *groups.effect]).max(initial=0)
    return Scene(
        node,
        np.searchsorted(node, ends[:, edge]),
        one_way[edge],
        np.searchsorted(node, view.anchors),
        np.searchsorted(node, (choice.focus or Focus()).added),
        edges,
        nodes,
        groups,
        [inside[rank] for rank in groups.rank],
        # Effects too small to matter stay pale, even if they are the largest.
        largest and max(largest, view.result.least_effect),
        whole,
        choice.focus,
        caption,
    )


def ways_home(view: View) -> Ints:
    """Each node's next step towards the target, by important edges if possible; else negative."""
    return _tree(_links(view)[0], len(view.players.node_id), view.anchors)[0]


def _part(view: View, choice: Choice, ends: Ints, room: int) -> tuple[Ints, Ints, str]:
    """The edges and nodes to draw of a graph that is too large, and a caption that says so."""
    n_rows, n_playing = view.players.n_rows, int((view.node_ranks >= 0).sum())
    leading, focus = min(choice.leading, _MOST_LEADING), choice.focus
    if focus is None:
        # Nodes get half the room when they share it with edges.
        most = (leading + 1) // 2 if n_rows else leading
        focus = Focus(
            np.union1d(np.arange(min(leading, n_rows)), view.result.opponents("edges")),
            np.union1d(np.arange(min(most, n_playing)), view.result.opponents("nodes")),
        )
    edge, ranks = focus.edges[:_MOST_LEADING], focus.nodes[:_MOST_LEADING]
    noun, total = (
        ("edges", n_rows) if n_rows and not len(ranks) > len(edge) else ("nodes", n_playing)
    )
    caption = f"{len(edge if noun == 'edges' else ranks):,} of {total:,} {noun}"
    if choice.focus is None:
        caption = "the " + caption.replace(" of ", " most important of ")
    elif len(focus.edges) > _MOST_LEADING:
        caption = f"the {len(edge)} most important of the {len(focus.edges):,} edges"

    wanted = [np.flatnonzero(np.isin(view.node_ranks, ranks)), view.anchors]
    node = np.unique(np.concatenate([*wanted, ends[:, edge].ravel(), focus.added.ravel()]))
    edge = np.union1d(edge, _paths(ends, len(view.players.node_id), view.anchors, node))
    if len(view.anchors):
        caption += ", and short paths to the target"
    else:
        edge = np.union1d(edge, np.flatnonzero(np.isin(ends, node).all(axis=0))[:room])
    return edge, np.union1d(node, ends[:, edge]), f"Drawn: {caption}."


def _links(view: View) -> tuple[Ints, Bools]:
    """The player edges by rank, then the other edges that the result knows, each pair once."""
    players = view.players
    source, target, one_way, _ = view.edge_parts("edges")
    held = players.edge_ends[:, players.edge_row == HELD]
    held = np.unique(np.sort(held[:, held[0] != held[1]], axis=0), axis=1)
    ends = np.hstack([np.stack([source, target]), held])
    return ends, np.concatenate([one_way, np.zeros(held.shape[1], dtype=bool)])


def _tree(ends: Ints, n_nodes: int, anchors: Ints) -> tuple[Ints, Ints]:
    """Shortest paths to the anchors: each node's parent, and the edge that leads there."""
    if not len(anchors) or not ends.size:
        return np.full(n_nodes, -1), np.full(n_nodes, -1)
    low, high = np.sort(ends, axis=0)
    keys, best = np.unique(low * n_nodes + high, return_index=True)
    lengths = 1 + 0.02 * np.log1p(best)
    pairs = (low[best].astype(np.int32), high[best].astype(np.int32))
    matrix = csr_array((lengths, pairs), shape=(n_nodes, n_nodes))
    parent = dijkstra(
        matrix, directed=False, indices=anchors, min_only=True, return_predecessors=True
    )[1].astype(np.int64)
    low, high = np.sort([np.arange(n_nodes), parent], axis=0)
    return np.maximum(parent, -1), best[np.searchsorted(keys, low * n_nodes + high)]


def _paths(ends: Ints, n_nodes: int, anchors: Ints, wanted: Ints) -> Ints:
    """The edges of the short paths from `wanted` to an anchor."""
    parent, via = _tree(ends, n_nodes, anchors)
    steps: list[int] = []
    for node in wanted:
        path = []
        while parent[node] >= 0:
            path.append(via[node])
            node = parent[node]
        steps += path if len(path) <= _LONGEST_PATH else []
    return np.array(steps, dtype=np.int64)


def _marks(view: View, table: str, rank: Ints, choice: Choice) -> Marks:
    rows = view.statistics(table)
    chosen = rank >= 0 if choice.k is None else (rank >= 0) & (rank < choice.k)
    opposes = np.isin(rank, view.result.opponents(table))
    chosen |= opposes
    if choice.focus is not None:
        chosen = np.isin(rank, choice.focus.edges if table == "edges" else choice.focus.nodes)
    # Rank -1 picks the padding.
    effect, size = (np.append(rows[name].to_numpy(), 0)[rank] for name in ("coef", "importance"))
    weight = np.abs(size) / (np.abs(size).max(initial=0) or 1)
    weight[opposes] = np.abs(effect[opposes]) / (np.abs(effect).max(initial=0) or 1)
    return Marks(
        rank, effect, weight, chosen, chosen & np.append(clear(rows, choice.q), False)[rank]
    )
