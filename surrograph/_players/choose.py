"""From a target and the options to its players."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from surrograph._arrays import Ints, distinct, locate
from surrograph._graph import Graph, pair_directions
from surrograph._options import Options
from surrograph._players.groups import read_groups
from surrograph._players.lookup import by_kind, edge_ids, node_ids
from surrograph._players.players import HELD, Players, first_groups
from surrograph._players.task import Task

_NONE: Ints = np.empty(0, dtype=np.int64)


def choose_players(
    graph: Graph,
    task: Task,
    options: Options,
    *,
    remove: Sequence[str],
    hops: int | None,
    pinned: Ints,
    also_read: Ints,
    features: tuple[Ints, tuple[Any, ...]],
) -> Players:
    """Number the switches: edges first, then groups, nodes and features.

    `pinned` nodes are never removed, and those that are `also_read` have players around them as
    the target has. `features` has each column's player, and the players' names.
    """
    region = task.region(graph, hops)
    if len(also_read) and hops is not None:
        region = np.union1d(region, graph.neighbours.within(also_read, hops))
    edge_choice, node_choice = _candidates(graph, options.candidates, remove)
    edges = nodes = _NONE
    if "edges" in remove:
        edges = graph.neighbours.edges_among(region)
        edges = edges[graph.edge_index[0, edges] != graph.edge_index[1, edges]]
        if edge_choice is not None:
            edges = edges[locate(edge_choice, edges) >= 0]
    if "nodes" in remove:
        nodes = np.setdiff1d(region, np.concatenate([task.anchors, pinned])).astype(np.int64)
        if node_choice is not None:
            nodes = nodes[locate(node_choice, nodes) >= 0]

    at_nodes = np.setdiff1d(graph.neighbours.edges_at(nodes), edges) if len(nodes) else _NONE
    edges, rows = pair_directions(graph, edges)
    groups = read_groups(graph, options, remove, edges, rows, nodes)
    group, node_group = (
        first_groups(groups.edges, len(edges)),
        first_groups(groups.nodes, len(nodes)),
    )
    alone = group == HELD
    unit = rows if options.directions == "joint" else np.arange(len(edges))
    singles, single = np.unique(unit[alone], return_inverse=True)
    switch = len(singles) + group
    switch[alone] = single
    first_node = len(singles) + len(groups.names)
    of_node = np.where(
        node_group == HELD,
        first_node + np.cumsum(node_group == HELD) - 1,
        len(singles) + node_group,
    )
    listed = np.concatenate([edges, at_nodes])
    ends = graph.edge_index[:, listed]
    shown = np.array(task.anchors, dtype=np.int64) if task.is_local else region
    node_id = distinct(np.concatenate([ends.ravel(), nodes, shown]))
    node_switch = np.full(len(node_id), HELD)
    node_switch[(places := locate(node_id, nodes))] = of_node
    first_feature = first_node + int((node_group == HELD).sum())
    held = np.full(len(at_nodes), HELD)

    def of_nodes(values: tuple[Any, ...] | None) -> tuple[Any, ...] | None:
        return None if values is None else tuple(values[i] for i in node_id.tolist())

    return Players(
        schema=graph.schema,
        n=first_feature + len(features[1]),
        node_id=node_id,
        node_switch=node_switch,
        node_names=of_nodes(graph.node_names),
        node_labels=of_nodes(graph.node_labels),
        edge_id=listed,
        edge_ends=np.searchsorted(node_id, ends),
        edge_switch=np.concatenate([switch, held]),
        edge_row=np.concatenate([rows, held]),
        group_names=groups.names,
        group_switch=len(singles) + np.arange(len(groups.names)),
        group_edges=groups.edges,
        group_nodes=np.stack([places[groups.nodes[0]], groups.nodes[1]]),
        feature_switch=first_feature + features[0],
        feature_names=features[1],
        node_tags={name: np.asarray(tags)[node_id] for name, tags in graph.node_tags.items()},
        edge_tags={name: np.asarray(tags)[listed] for name, tags in graph.edge_tags.items()},
    )


def _candidates(graph: Graph, given: Any, remove: Sequence[str]) -> tuple[Ints | None, Ints | None]:
    """The edges and the nodes that may play, sorted; None for no restriction."""
    if given is None:
        return None, None
    if not by_kind(given):
        given = {"edges" if "edges" in remove else "nodes": given}
    if not set(given) <= set(remove):
        raise ValueError(f"candidates= restricts {list(given)}, but remove= is {list(remove)}.")
    return (
        edge_ids(graph, given["edges"], "candidates=") if "edges" in given else None,
        node_ids(graph, given["nodes"]) if "nodes" in given else None,
    )
