"""Sets of edges or nodes that switch together. A member of several goes with any of them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from surrograph._arrays import Ints, locate
from surrograph._graph import Graph
from surrograph._options import Options
from surrograph._players.lookup import by_kind, edge_ids, node_ids


class Groups(NamedTuple):
    """Memberships are 2 x k: a position among the playing edges or nodes, above a group's."""

    names: tuple[Any, ...]
    edges: Ints
    nodes: Ints


def kinds_grouped(options: Options) -> set[str]:
    """Whether `groups=` holds "edges", "nodes" or both. A plain list is of edges."""
    members = (options.groups or {}).values()
    return {kind for given in members for kind in (given if by_kind(given) else ["edges"])}


def read_groups(
    graph: Graph, options: Options, remove: Sequence[str], edges: Ints, rows: Ints, nodes: Ints
) -> Groups:
    for kind in sorted(kinds_grouped(options) - set(remove)):
        remedy = " For a group of nodes, give it as {'nodes': [...]}." if kind == "edges" else ""
        raise ValueError(f"groups= ties {kind} together, so remove= must include {kind!r}.{remedy}")
    names: list[Any] = []
    memberships: dict[str, list[Ints]] = {
        kind: [np.empty((2, 0), np.int64)] for kind in ("edges", "nodes")
    }
    for name, given in (options.groups or {}).items():
        given, inside = given if by_kind(given) else {"edges": given}, {}
        if "edges" in given:
            is_member = locate(edge_ids(graph, given["edges"], f"group {name!r}"), edges) >= 0
            inside["edges"] = (
                np.isin(rows, rows[is_member]) if options.directions == "joint" else is_member
            )
        if "nodes" in given:
            inside["nodes"] = locate(node_ids(graph, given["nodes"]), nodes) >= 0
        # One set of groups can serve many targets, each of which sees only some of them.
        if any(is_member.any() for is_member in inside.values()):
            for kind, is_member in inside.items():
                memberships[kind].append(
                    np.stack([np.flatnonzero(is_member), np.full(is_member.sum(), len(names))])
                )
            names.append(name)
    return Groups(tuple(names), np.hstack(memberships["edges"]), np.hstack(memberships["nodes"]))
