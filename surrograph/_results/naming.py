"""The columns that say what each row of a table is, in the caller's ids and names."""

from typing import Any

import numpy as np

from surrograph._arrays import Ints
from surrograph._players import HELD, Players
from surrograph._results.contrasts import switches


def identify(players: Players, table: str, pairs: Ints | None = None) -> dict[str, Any]:
    """A table's leading columns, with rows in the players' order."""
    if table == "nodes":
        nodes = np.flatnonzero(players.node_switch != HELD)
        named = _node_columns(players, nodes, "node")
        return named | _group_column(players, players.node_group[nodes], players.group_nodes)
    if table == "features":
        return {"feature": _column(players.feature_names)}
    if table == "groups":
        count, both = len(players.group_names), (players.group_edges, players.group_nodes)
        n_edges, n_nodes = (np.bincount(memberships[1], minlength=count) for memberships in both)
        sizes = {"n_edges": n_edges, "n_nodes": n_nodes, "members": _objects(members(players))}
        return {"group": _column(players.group_names), **sizes}
    if table == "interactions":
        assert pairs is not None
        names = _column(switch_names(players))
        return {"first": names[pairs[:, 0]], "second": names[pairs[:, 1]]}

    edges = edge_positions(players, table)
    kinds, ids = players.schema.split_edges(players.edge_id)
    columns: dict[str, Any] = {"edge_id": ids[edges]}
    if table == "edges":
        paired = np.diff(edges, append=np.count_nonzero(players.edge_row != HELD)) > 1
        columns["reverse_id"] = np.where(paired, ids[edges + paired], -1)
    if players.schema.heterogeneous:
        columns["edge_type"] = _column(players.schema.edge_types)[kinds[edges]]
    for end, nodes in zip(("source", "target"), players.edge_ends[:, edges], strict=True):
        columns |= _node_columns(players, nodes, end)
    columns |= {name: tags[edges] for name, tags in players.edge_tags.items()}
    return columns | _group_column(players, players.edge_group[edges], players.group_edges)


def members(players: Players) -> list[str]:
    """Each group's members in words, which say whether they are edges or nodes."""
    (edges, of_edge), (nodes, of_node) = players.group_edges, players.group_nodes
    return spelt(
        players,
        [(edges[of_edge == g], nodes[of_node == g]) for g in range(len(players.group_names))],
    )


def spelt(players: Players, sets: list[tuple[Ints, Ints]]) -> list[str]:
    """Sets of listed edges and nodes, such as "edges 3 - 7, 7 -> 8; node 4"."""
    texts, spellings = node_texts(players) if sets else [], []
    for edges, nodes in sets:
        _, first, counts = np.unique(players.edge_row[edges], return_index=True, return_counts=True)
        pairs = zip(players.edge_ends[:, edges[first]].T.tolist(), counts.tolist(), strict=True)
        parts = {
            "edge": [
                f"{texts[a]} {'-' if count > 1 else '->'} {texts[b]}" for (a, b), count in pairs
            ],
            "node": [texts[node] for node in nodes],
        }
        spellings.append("; ".join(_listing(noun, names) for noun, names in parts.items() if names))
    return spellings


def _listing(noun: str, names: list[str]) -> str:
    return f"{noun}s {', '.join(names)}" if len(names) > 1 else f"{noun} {names[0]}"


def _group_column(players: Players, first: Ints, memberships: Ints) -> dict[str, Any]:
    return {"group": _objects([*players.group_names, None])[first]} if memberships.size else {}


def edge_positions(players: Players, table: str) -> Ints:
    """Where each row's edge is in the players' arrays; for "edges", its first direction."""
    rows = players.edge_row[players.edge_row != HELD]
    return np.flatnonzero(np.diff(rows, prepend=-1)) if table == "edges" else np.arange(len(rows))


def node_texts(players: Players) -> list[str]:
    """Each listed node in words: its type, label and name, as far as it has them."""
    columns = _node_columns(players, np.arange(len(players.node_id)), "node")
    texts = [str(name) for name in columns["node"]]
    if "node_label" in columns:
        labels = zip(columns["node_label"], texts, strict=True)
        texts = [text if label == text else f"{label} ({text})" for label, text in labels]
    if "node_type" in columns:
        texts = [f"{kind} {text}" for kind, text in zip(columns["node_type"], texts, strict=True)]
    return texts


def row_names(players: Players, table: str, pairs: Ints | None = None) -> list[str]:
    """Each row in words, such as "3 - 7" for an edge with both directions, or "3 -> 7"."""
    columns = identify(players, table, pairs)
    if table == "interactions":
        return [f"({a}) x ({b})" for a, b in zip(*columns.values(), strict=True)]
    if table in ("features", "groups"):
        return [_text(name) for name in columns[table[:-1]]]
    nodes = node_texts(players)
    if table == "nodes":
        return [nodes[i] for i in np.flatnonzero(players.node_switch != HELD)]
    ends = players.edge_ends[:, edge_positions(players, table)].T.tolist()
    both = columns.get("reverse_id", np.full(len(ends), -1)) >= 0
    return [
        f"{nodes[a]} {'-' if two else '->'} {nodes[b]}"
        for (a, b), two in zip(ends, both, strict=True)
    ]


def switch_names(players: Players) -> list[str]:
    """Each sampled player in words."""
    names = [""] * (players.n + 2)  # with room for HELD and ZERO
    first = edge_positions(players, "edges")
    directed = players.edge_switch[: len(edge_positions(players, "directed_edges"))]
    joint = np.bincount(directed + 2)[players.edge_switch[first] + 2] > 1
    named = [
        (directed, row_names(players, "directed_edges")),
        (players.edge_switch[first][joint], _column(row_names(players, "edges"))[joint]),
        (switches(players, "nodes"), [f"node {name}" for name in row_names(players, "nodes")]),
        (switches(players, "features"), [f"feature {n}" for n in row_names(players, "features")]),
        (switches(players, "groups"), row_names(players, "groups")),
    ]
    for numbers, texts in named:
        for number, text in zip(numbers, texts, strict=True):
            names[number] = text
    return names[: players.n]


def _node_columns(players: Players, nodes: Ints, name: str) -> dict[str, Any]:
    kinds, ids = players.schema.split_nodes(players.node_id[nodes])
    columns = {name: ids if players.node_names is None else _column(players.node_names)[nodes]}
    if players.schema.heterogeneous:
        columns[f"{name}_type"] = _column(players.schema.node_types)[kinds]
    if players.node_labels is not None:
        columns[f"{name}_label"] = _column(players.node_labels)[nodes]
    prefix = "" if name == "node" else f"{name}_"
    return columns | {f"{prefix}{tag}": tags[nodes] for tag, tags in players.node_tags.items()}


def _column(values: Any) -> Any:
    whole = all(type(value) is int and abs(value) < 2**63 for value in values)
    return np.array(values, dtype=np.int64) if whole else _objects(values)


def _objects(values: Any) -> Any:
    # `np.array` would make tuples into rows.
    return np.fromiter(values, dtype=object, count=len(values))


def _text(name: Any) -> str:
    return " ".join(map(str, name)) if isinstance(name, tuple) else str(name)
