"""Sorting edges and nodes into kinds: by labels, by type, by distance or by a key."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from surrograph._arrays import Bools, Ints
from surrograph._errors import unknown
from surrograph._findings.cases import Layout, geometry
from surrograph._findings.sources import by_value
from surrograph._graph.traversal import Neighbours
from surrograph._players import HELD
from surrograph._results import Result
from surrograph._results.naming import edge_positions, identify

Key = Callable[[pd.DataFrame, int], Any]

_NEEDS = {
    "labels": "node labels: explain with node_labels=",
    "type": "a heterogeneous graph",
    "distance": "node or link targets",
}


def resolve(by: str | Key, explanations: Iterable[Result]) -> str | Key:
    """`by`, checked. For "auto", the first way that all the explanations allow."""
    if callable(by):
        return by
    if not isinstance(by, str) or by not in ("auto", *_NEEDS):
        raise unknown("by=", by, ["auto", *_NEEDS, "a function key(edges, i)"])
    allowed = dict.fromkeys(("type", "labels", "distance"), True)
    for result in explanations:
        players = result.players
        allowed["type"] &= players.schema.heterogeneous
        allowed["labels"] &= players.node_labels is not None
        allowed["distance"] &= bool(result.task.anchors)
    if by == "auto":
        return next((way for way, fits in allowed.items() if fits), "nothing")
    if not allowed[by]:
        raise ValueError(f"by={by!r} needs {_NEEDS[by]}. A function key(edges, i) always works.")
    return by


def lay_out(result: Result, place: int, by: str | Key, table: str) -> Layout:
    players = result.players
    schema = players.schema
    ends, mutual, anchors = geometry(result, table)
    nodes, edges = [""] * len(players.node_id), [""] * len(mutual)
    node_types = schema.split_nodes(players.node_id)[0]
    if schema.heterogeneous:
        nodes = [schema.node_types[kind] for kind in node_types]
        types = schema.split_edges(players.edge_id[edge_positions(players, table)])[0]
        edges = [schema.edge_types[kind][1] for kind in types]
    if players.node_labels is not None and by not in ("type", "distance"):
        nodes = [f"{a} {b}" if a else b for a, b in zip(nodes, players.node_labels, strict=True)]

    kinds: list[Hashable]
    node_kinds = [text or "any node" for text in nodes]
    if callable(by):
        kinds = _keys(by, result, place, table)
        edges = ["" if kind is None else str(kind) for kind in kinds]
    elif by == "distance":
        steps = _steps(result, anchors)
        node_kinds = ["further off" if step < 0 else f"hop {step}" for step in steps]
        pairs = np.where(mutual, np.sort(steps[ends], axis=0), steps[ends]).T.tolist()
        kinds = [
            "further off" if a < 0 else f"hop {a} {bond('', True, both)} hop {b}"
            for (a, b), both in zip(pairs, mutual, strict=True)
        ]
    elif by == "nothing":
        kinds = ["any edge"] * len(mutual)
    else:
        kinds = _between(ends, mutual, nodes, edges, node_types)
    removed: list[Hashable] = [node_kinds[i] for i in np.flatnonzero(players.node_switch != HELD)]
    groups = list(players.group_names)
    if (named := result.game.context.get("group_kinds")) is not None:
        # The atoms of a molecule's group share its effect, and have none of their own.
        groups, removed = list(named), [None] * len(removed)
    of = {"groups": groups, "edges": kinds, "nodes": removed}
    return Layout(table, ends, mutual, anchors, nodes, edges, of)


def bond(text: str, forward: bool, backward: bool) -> str:
    """An edge between two names: "-", "->", "<-", or with its text, as in "-[cites]->"."""
    line = f"-[{text}]-" if text else "-"
    return line if forward == backward else f"{line}>" if forward else f"<{line}"


def _between(
    ends: Ints, mutual: Bools, nodes: list[str], edges: list[str], node_types: Ints
) -> list[Hashable]:
    kinds: list[Hashable] = []
    # A relation between two node types already has its ends in one order.
    unordered = mutual & (node_types[ends[0]] == node_types[ends[1]])
    for (a, b), both, free, text in zip(ends.T.tolist(), mutual, unordered, edges, strict=True):
        source, target = sorted([nodes[a], nodes[b]]) if free else (nodes[a], nodes[b])
        kinds.append(f"{source} {bond(text, True, both)} {target}")
    return kinds


def _steps(result: Result, anchors: Ints) -> Ints:
    """Each listed node's distance from the target along the listed edges, or -1."""
    players = result.players
    steps = np.full(len(players.node_id), -1)
    for step, ring in enumerate(Neighbours(players.edge_ends, len(steps)).rings(anchors)):
        steps[ring] = step
    return steps


def _keys(key: Key, result: Result, place: int, table: str) -> list[Hashable]:
    # The key sees no effects: kinds that were drawn around them would void the tests.
    edges = pd.DataFrame(identify(result.players, table))
    if not len(edges):
        return []
    given = key(edges.copy(), place)
    if isinstance(given, pd.Series) and set(given.index) == set(edges.index):
        given = given.sort_index()
    keys = given.tolist() if hasattr(given, "tolist") else given
    if isinstance(keys, str) or not hasattr(keys, "__len__") or len(keys) != len(edges):
        raise ValueError(
            f"by= must return one key for each of the {len(edges)} rows of `edges`; "
            f"for explanation {place} it returned {given!r:.60}."
        )
    return [None if pd.isna(value) is True else value for value in map(by_value, keys)]
