"""The simple paths between a link's ends, or out from a node, along the player edges."""

from typing import NamedTuple

import numpy as np

from surrograph._arrays import Bools, Floats, Ints
from surrograph._graph import Neighbours

MOST_PATHS = 50_000
"""Of one length. Past that, those whose least important edge is the most important are kept."""


class Path(NamedTuple):
    nodes: tuple[int, ...]  # positions among the players' nodes, from the first anchor on
    rows: tuple[int, ...]  # the undirected edges between them


class Candidates(NamedTuple):
    paths: list[Path]
    promise: Floats
    """For each, the importance of its least important edge."""
    is_complete: bool


def list_paths(
    ends: Ints, is_usable: Bools, importance: Floats, anchors: Ints, max_length: int
) -> Candidates:
    """`ends` has the two nodes of each undirected edge, which a path may take either way."""
    usable = np.flatnonzero(is_usable)
    n_nodes = int(max(ends.max(initial=0), anchors.max())) + 1
    # Each edge is listed from both its ends, in the order of the nodes that it is left from.
    tails, heads = np.hstack([ends[:, usable], ends[::-1, usable]])
    order = np.argsort(tails, kind="stable")
    heads, step_rows = heads[order], np.tile(usable, 2)[order]
    first_step = np.searchsorted(tails[order], np.arange(n_nodes + 1))

    is_link, to_goal = len(anchors) > 1, np.zeros(n_nodes)
    if is_link:
        to_goal[:] = np.inf
        for distance, ring in enumerate(Neighbours(ends[:, usable], n_nodes).rings(anchors[1:])):
            to_goal[ring] = distance

    nodes, rows, promise = anchors[None, :1], np.empty((1, 0), np.int64), np.array([np.inf])
    paths: list[Path] = []
    promises, is_complete = [np.empty(0)], True
    for length in range(1, max_length + 1):
        can_arrive = to_goal[heads] <= max_length - length
        path, step = _steps_from(nodes[:, -1], first_step, can_arrive)
        is_simple = (nodes[path] != heads[step, None]).all(axis=1)
        path, step = path[is_simple], step[is_simple]
        promise = np.minimum(promise[path], importance[step_rows[step]])
        if len(path) > MOST_PATHS:
            kept = np.argsort(-promise, kind="stable")[:MOST_PATHS]
            path, step, promise, is_complete = path[kept], step[kept], promise[kept], False
        nodes = np.column_stack([nodes[path], heads[step]])
        rows = np.column_stack([rows[path], step_rows[step]])
        has_arrived = to_goal[nodes[:, -1]] == 0
        arrived = zip(nodes[has_arrived].tolist(), rows[has_arrived].tolist(), strict=True)
        paths += [Path(tuple(its_nodes), tuple(its_rows)) for its_nodes, its_rows in arrived]
        promises.append(promise[has_arrived])
        if is_link:
            nodes, rows, promise = nodes[~has_arrived], rows[~has_arrived], promise[~has_arrived]
    return Candidates(paths, np.concatenate(promises), is_complete)


def _steps_from(nodes: Ints, first_step: Ints, is_allowed: Bools) -> tuple[Ints, Ints]:
    """Pairs of a position in `nodes` and an allowed step that leaves that node."""
    allowed = np.flatnonzero(is_allowed)
    start, stop = np.searchsorted(allowed, [first_step[nodes], first_step[nodes + 1]])
    counts = stop - start
    position = np.repeat(np.arange(len(nodes)), counts)
    rank = np.arange(len(position)) - (np.cumsum(counts) - counts)[position]
    return position, allowed[start[position] + rank]
