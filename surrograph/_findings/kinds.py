"""Sorting edges and nodes into kinds: by labels, by type, by distance or by a key."""

from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from surrograph._arrays import Bools, Ints
from surrograph._errors import unknown
from surrograph._findings.cases import Layout, geometry
from surrograph._findings.sources import by_value
from surrograph._graph import Neighbours, Schema
from surrograph._players import HELD
from surrograph._results import Result
from surrograph._results.naming import edge_positions, identify

Key = Callable[[pd.DataFrame, int], Any]

_NEEDS = {
    "labels": "node labels: explain with node_labels=",
    "type": "a heterogeneous graph, or edges with an edge_type",
    "distance": "node or link targets",
}


def resolve(by: str | Key, results: Collection[Result]) -> str | Key:
    """`by`, checked. For "auto", the first way that all the explanations allow."""
    if callable(by):
        return by
    if not isinstance(by, str) or by not in ("auto", *_NEEDS):
        raise unknown("by=", by, ["auto", *_NEEDS, "a function key(edges, i)"])
    has_node_types = all(result.players.schema.heterogeneous for result in results)
    has_relations = all("relation" in result.players.edge_tags for result in results)
    is_allowed = {
        "labels": all(result.players.node_labels is not None for result in results),
        "type": has_node_types or has_relations,
        "distance": all(result.task.anchors for result in results),
    }
    if by != "auto":
        if not is_allowed[by]:
            raise ValueError(
                f"by={by!r} needs {_NEEDS[by]}. A function key(edges, i) always works."
            )
        return by
    if has_node_types:
        return "type"
    # Kinds by label name an edge's relation too, so they say more than relations alone.
    return next((way for way, allowed in is_allowed.items() if allowed), "nothing")


def texts_of_nodes(schema: Schema, ids: Ints, labels: Sequence[str] | None) -> list[str]:
    """Each node's type and label, as far as it has them."""
    if not schema.heterogeneous:
        return [""] * len(ids) if labels is None else list(labels)
    types = [schema.node_types[kind] for kind in schema.split_nodes(ids)[0]]
    if labels is None:
        return types
    return [f"{kind} {label}" for kind, label in zip(types, labels, strict=True)]


def texts_of_edges(schema: Schema, ids: Ints, relations: Iterable[object] | None) -> list[str]:
    """Each edge's relation, if it has one."""
    if schema.heterogeneous:
        return [schema.edge_types[kind][1] for kind in schema.split_edges(ids)[0]]
    return [""] * len(ids) if relations is None else [str(name) for name in relations]


def lay_out(result: Result, place: int, by: str | Key, table: str) -> Layout:
    players, schema = result.players, result.players.schema
    ends, mutual, anchors = geometry(result, table)
    labels = None if by in ("type", "distance") else players.node_labels
    node_texts = texts_of_nodes(schema, players.node_id, labels)
    listed_texts = texts_of_edges(schema, players.edge_id, players.edge_tags.get("relation"))
    edge_texts = [listed_texts[edge] for edge in edge_positions(players, table)]

    edge_kinds: list[Hashable]
    node_kinds = [text or "any node" for text in node_texts]
    if callable(by):
        edge_kinds = _kinds_by_key(by, result, place, table)
        edge_texts = ["" if kind is None else str(kind) for kind in edge_kinds]
    elif by == "distance":
        hops = _hops_from(anchors, result)
        node_kinds = ["further off" if hop < 0 else f"hop {hop}" for hop in hops]
        edge_kinds = _kinds_by_distance(hops[ends], mutual)
    elif by == "nothing":
        edge_kinds = ["any edge"] * len(mutual)
    elif by == "type" and not schema.heterogeneous:
        edge_kinds = [f"relation {text}" if text.isdigit() else text for text in edge_texts]
    else:
        node_types = schema.split_nodes(players.node_id)[0]
        edge_kinds = _kinds_by_ends(ends, mutual, node_texts, edge_texts, node_types)

    kinds: dict[str, list[Hashable]] = {
        "groups": group_kinds(result),
        "edges": edge_kinds,
        "nodes": [node_kinds[node] for node in np.flatnonzero(players.node_switch != HELD)],
        "features": list(players.feature_names),
    }
    if "group_kinds" in result.game.context:
        # The atoms of a molecule's group share its effect, and have none of their own.
        kinds["nodes"] = [None] * len(kinds["nodes"])
    return Layout(table, ends, mutual, anchors, node_texts, edge_texts, kinds)


def group_kinds(result: Result) -> list[Hashable]:
    """Each group's name, or the kind that a plugin gave it: "hydroxyl" for "hydroxyl 2"."""
    return list(result.game.context.get("group_kinds", result.players.group_names))


def bond(text: str, forward: bool, backward: bool) -> str:
    """An edge between two names: "-", "->", "<-", or with its text, as in "-[cites]->"."""
    line = f"-[{text}]-" if text else "-"
    if forward == backward:
        return line
    return f"{line}>" if forward else f"<{line}"


def _kinds_by_ends(
    ends: Ints, mutual: Bools, node_texts: list[str], edge_texts: list[str], node_types: Ints
) -> list[Hashable]:
    kinds: list[Hashable] = []
    for (source, target), is_mutual, text in zip(ends.T.tolist(), mutual, edge_texts, strict=True):
        first, second = node_texts[source], node_texts[target]
        # A relation between two node types already has its ends in one order.
        if is_mutual and node_types[source] == node_types[target]:
            first, second = sorted([first, second])
        kinds.append(f"{first} {bond(text, True, is_mutual)} {second}")
    return kinds


def _kinds_by_distance(hops_of_ends: Ints, mutual: Bools) -> list[Hashable]:
    kinds: list[Hashable] = []
    for hops, is_mutual in zip(hops_of_ends.T.tolist(), mutual, strict=True):
        first, second = sorted(hops) if is_mutual else hops
        line = bond("", True, is_mutual)
        kinds.append("further off" if first < 0 else f"hop {first} {line} hop {second}")
    return kinds


def _hops_from(anchors: Ints, result: Result) -> Ints:
    """Each listed node's distance from the target along the listed edges, or -1."""
    players = result.players
    hops = np.full(len(players.node_id), -1)
    for hop, ring in enumerate(Neighbours(players.edge_ends, len(hops)).rings(anchors)):
        hops[ring] = hop
    return hops


def _kinds_by_key(key: Key, result: Result, place: int, table: str) -> list[Hashable]:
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
