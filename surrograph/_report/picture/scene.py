"""Which nodes and edges a picture shows, which of them stand out, and what it says of the rest.

A "node" is an index into the view's nodes, and a "rank" is a row of a table, by importance. Within
a scene, `ends`, `targets` and `members` index the scene's own `nodes`.
"""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from surrograph._arrays import Bools, Floats, Ints
from surrograph._players import HELD
from surrograph._report.forest import is_clear
from surrograph._report.view import NO_RANK, View

# More rows than these would be slow to lay out, and impossible to read.
_MOST_ROWS = 100
_LONGEST_PATH = 4
_DEFAULT_ROWS = 25
_DEFAULT_GROUPS = 8


def _no_ranks() -> Ints:
    return np.empty(0, dtype=np.int64)


@dataclass(frozen=True, eq=False)
class Focus:
    """Ranks in the tables of edges and of nodes, to be drawn in colour while the rest is grey."""

    edges: Ints = field(default_factory=_no_ranks)
    nodes: Ints = field(default_factory=_no_ranks)
    added: Ints = field(default_factory=lambda: np.empty((2, 0), dtype=np.int64))
    """Pairs of nodes, 2 x n, that are no edges of the graph."""
    is_deleted: bool = False


@dataclass(frozen=True, eq=False)
class Marks:
    """How the drawn edges, nodes or groups stand out."""

    rank: Ints
    """NO_RANK for what is not a player."""
    effect: Floats
    weight: Floats
    """Importance, as a share of the largest."""
    is_chosen: Bools
    is_coloured: Bools
    """Chosen, and with a clear effect."""


@dataclass(frozen=True, eq=False)
class Scene:
    nodes: Ints
    ends: Ints
    is_one_way: Bools
    targets: Ints
    added: Ints
    asked: Ints
    """The ends of the links that are explained, which need not be edges."""
    members: list[Ints]
    """Of each drawn group."""
    edge_marks: Marks
    node_marks: Marks
    group_marks: Marks
    colour_limit: float
    """The size of effect that gets the deepest colour."""
    focus: Focus | None
    caption: str

    @property
    def pairs(self) -> Ints:
        """The ends of the edges, and then of the pairs that are drawn dashed."""
        return np.hstack([self.ends, self.added, self.asked])


@dataclass(frozen=True, eq=False)
class _Part:
    """What is drawn of the graph. `edges` index what `_known_edges` gives."""

    edges: Ints
    nodes: Ints
    caption: str = ""


def fits_whole(view: View, most_edges: int) -> bool:
    n_edges = _known_edges(view)[0].shape[1]
    return n_edges <= most_edges and view.n_nodes <= most_edges + 2


def leading_scene(view: View, most_edges: int, k: int | None, q: float) -> Scene:
    """The first `k` rows are chosen, and coloured if their q-value is at most `q`.

    A graph of more than `most_edges` is cut to those rows and their paths to the target.
    """
    part = _whole(view)
    if not fits_whole(view, most_edges):
        part = _leading_part(view, min(k or _DEFAULT_ROWS, _MOST_ROWS), most_edges)

    def marks(table: str, ranks: Ints) -> Marks:
        is_chosen = ranks != NO_RANK
        if k is not None:
            is_chosen &= ranks < k
        is_chosen |= np.isin(ranks, view.result.opponents(table))
        return _marks(view, table, ranks, is_chosen, q)

    members = _members_by_rank(view, part.nodes)
    group_ranks = np.array(list(members)[: k or _DEFAULT_GROUPS], dtype=np.int64)
    # A member has no effect of its own to show, only a share of its group's.
    is_member = np.isin(part.nodes, view.players.group_nodes[0])
    return _scene(
        view,
        part,
        marks("edges", _edge_ranks(view, part)),
        marks("nodes", np.where(is_member, NO_RANK, view.node_ranks[part.nodes])),
        marks("groups", group_ranks),
        [members[rank] for rank in group_ranks.tolist()],
    )


def focused_scene(view: View, most_edges: int, focus: Focus) -> Scene:
    """Likewise with the rows of `focus` chosen, and all of them coloured."""
    part = _whole(view)
    if not fits_whole(view, most_edges):
        part = _focused_part(view, focus, most_edges)

    def marks(table: str, ranks: Ints, chosen: Ints) -> Marks:
        return _marks(view, table, ranks, np.isin(ranks, chosen), q=1)

    return _scene(
        view,
        part,
        marks("edges", _edge_ranks(view, part), focus.edges),
        marks("nodes", view.node_ranks[part.nodes], focus.nodes),
        marks("groups", _no_ranks(), _no_ranks()),
        members=[],
        focus=focus,
    )


def steps_to_target(view: View) -> Ints:
    """Each node's next node on a short path to the target, or -1."""
    return _shortest_paths(view)[0]


def _scene(
    view: View,
    part: _Part,
    edge_marks: Marks,
    node_marks: Marks,
    group_marks: Marks,
    members: list[Ints],
    focus: Focus | None = None,
) -> Scene:
    ends, is_one_way = _known_edges(view)
    effects = np.concatenate([edge_marks.effect, node_marks.effect, group_marks.effect])
    colour_limit = float(np.abs(effects).max(initial=0))
    if colour_limit:
        # Effects too small to matter stay pale, even if they are the largest.
        colour_limit = max(colour_limit, view.result.least_effect)
    return Scene(
        nodes=part.nodes,
        ends=np.searchsorted(part.nodes, ends[:, part.edges]),
        is_one_way=is_one_way[part.edges],
        targets=np.searchsorted(part.nodes, view.target_nodes),
        added=np.searchsorted(part.nodes, (focus or Focus()).added),
        asked=np.searchsorted(part.nodes, np.reshape(view.asked_pairs, (-1, 2)).T),
        members=members,
        edge_marks=edge_marks,
        node_marks=node_marks,
        group_marks=group_marks,
        colour_limit=colour_limit,
        focus=focus,
        caption=part.caption,
    )


def _whole(view: View) -> _Part:
    return _Part(np.arange(_known_edges(view)[0].shape[1]), np.arange(view.n_nodes))


def _leading_part(view: View, k: int, most_edges: int) -> _Part:
    def leading(table: str, n_rows: int) -> Ints:
        first = np.arange(min(n_rows, view.n_rows(table)))
        return np.union1d(first, view.result.opponents(table))

    # Nodes get half of the room when they share it with edges.
    n_nodes = (k + 1) // 2 if view.n_rows("edges") else k
    focus = Focus(leading("edges", k), leading("nodes", n_nodes))
    table, n_drawn = _larger_table(focus)
    words = f"the {n_drawn:,} most important of {view.n_rows(table):,} {table}"
    return _joined_up(view, focus, most_edges, words)


def _focused_part(view: View, focus: Focus, most_edges: int) -> _Part:
    table, n_chosen = _larger_table(focus)
    words = f"{n_chosen:,} of {view.n_rows(table):,} {table}"
    if n_chosen > _MOST_ROWS:
        words = f"the {_MOST_ROWS} most important of the {n_chosen:,} {table}"
    drawn = Focus(focus.edges[:_MOST_ROWS], focus.nodes[:_MOST_ROWS], focus.added)
    return _joined_up(view, drawn, most_edges, words)


def _larger_table(focus: Focus) -> tuple[str, int]:
    if len(focus.nodes) > len(focus.edges):
        return "nodes", len(focus.nodes)
    return "edges", len(focus.edges)


def _joined_up(view: View, focus: Focus, most_edges: int, words: str) -> _Part:
    """The rows of `focus`, with their paths to the target or else the edges among them."""
    ends = _known_edges(view)[0]
    wanted = [
        np.flatnonzero(np.isin(view.node_ranks, focus.nodes)),
        view.target_nodes,
        ends[:, focus.edges].ravel(),
        focus.added.ravel(),
    ]
    nodes = np.unique(np.concatenate(wanted))
    if not view.task.is_local:
        context = np.flatnonzero(np.isin(ends, nodes).all(axis=0))[:most_edges]
    else:
        context = _edges_towards_target(view, nodes)
        words += ", and short paths to the target"
    edges = np.union1d(focus.edges, context)
    return _Part(edges, np.union1d(nodes, ends[:, edges]), f"Drawn: {words}.")


def _known_edges(view: View) -> tuple[Ints, Bools]:
    """The ends of the player edges by rank, then of the other edges, and which are one-way."""
    players, rows = view.players, view.edge_rows("edges")
    held = players.edge_ends[:, players.edge_row == HELD]
    held = held[:, held[0] != held[1]]
    held = np.unique(np.sort(held, axis=0), axis=1)
    is_one_way = np.concatenate([rows.is_one_way, np.zeros(held.shape[1], dtype=bool)])
    return np.hstack([rows.ends, held]), is_one_way


def _edge_ranks(view: View, part: _Part) -> Ints:
    return np.where(part.edges < view.n_rows("edges"), part.edges, NO_RANK)


def _members_by_rank(view: View, nodes: Ints) -> dict[int, Ints]:
    """Of the groups that hold any of `nodes`."""
    member, group = view.players.group_nodes
    members = {}
    for rank, row in enumerate(view.order("groups")):
        inside = np.flatnonzero(np.isin(nodes, member[group == row]))
        if len(inside):
            members[rank] = inside
    return members


def _shortest_paths(view: View) -> tuple[Ints, Ints]:
    """Each node's next node towards the target, or -1, and the known edge that leads there."""
    ends, n_nodes = _known_edges(view)[0], view.n_nodes
    if not view.task.is_local or not ends.size:
        return np.full(n_nodes, -1), np.full(n_nodes, -1)
    low, high = np.sort(ends, axis=0)
    pair_keys, first_edge = np.unique(low * n_nodes + high, return_index=True)
    # Of two paths with as many steps, the one by more important edges is a little shorter.
    lengths = 1 + 0.02 * np.log1p(first_edge)
    pairs = (low[first_edge].astype(np.int32), high[first_edge].astype(np.int32))
    adjacency = csr_array((lengths, pairs), shape=(n_nodes, n_nodes))
    _, predecessors, _ = dijkstra(
        adjacency,
        directed=False,
        indices=view.target_nodes,
        min_only=True,
        return_predecessors=True,
    )
    next_node = np.maximum(predecessors.astype(np.int64), -1)
    low, high = np.sort([np.arange(n_nodes), next_node], axis=0)
    return next_node, first_edge[np.searchsorted(pair_keys, low * n_nodes + high)]


def _edges_towards_target(view: View, nodes: Ints) -> Ints:
    next_node, next_edge = _shortest_paths(view)
    edges: list[int] = []
    for node in nodes:
        path = []
        while next_node[node] >= 0:
            path.append(next_edge[node])
            node = next_node[node]
        if len(path) <= _LONGEST_PATH:
            edges += path
    return np.array(edges, dtype=np.int64)


def _marks(view: View, table: str, ranks: Ints, is_chosen: Bools, q: float) -> Marks:
    rows = view.statistics(table)[["coef", "qvalue", "importance"]].reindex(ranks, fill_value=0.0)
    effect = rows["coef"].to_numpy(float)
    weight = _share_of_largest(rows["importance"].to_numpy(float))
    # What opposes a whole graph's class has no importance, and must still be seen.
    opposes = np.isin(ranks, view.result.opponents(table))
    weight[opposes] = _share_of_largest(effect)[opposes]
    return Marks(ranks, effect, weight, is_chosen, is_chosen & is_clear(rows, q))


def _share_of_largest(values: Floats) -> Floats:
    return np.abs(values) / (np.abs(values).max(initial=0) or 1)
