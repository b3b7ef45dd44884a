"""Each row of each table as a linear combination of the switches' coefficients."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from surrograph._arrays import Ints
from surrograph._players import HELD, Players

TABLES = ("edges", "directed_edges", "nodes", "features", "groups", "interactions")


def contrasts(players: Players, table: str, n_pairs: int = 0) -> Any:
    """Rows by (switches + interaction terms), in the players' own order."""
    if (table, n_pairs) not in players.contrasts:
        players.contrasts[table, n_pairs] = _contrasts(players, table, n_pairs)
    return players.contrasts[table, n_pairs]


def _contrasts(players: Players, table: str, n_pairs: int) -> Any:
    width = players.n + n_pairs
    if table == "nodes":
        playing, members, first = (
            players.node_switch != HELD,
            players.group_nodes,
            players.node_group,
        )
        switch, row = players.node_switch, np.cumsum(playing) - 1
    elif table in ("edges", "directed_edges"):
        playing, members, first = players.edge_row != HELD, players.group_edges, players.edge_group
        switch = players.edge_switch
        row = players.edge_row if table == "edges" else np.arange(len(switch))
    else:
        switch = switches(players, table, n_pairs)
        return _matrix(np.arange(len(switch)), switch, np.ones(len(switch)), width)
    alone = playing & (first == HELD)
    rows, switch = row[alone], switch[alone]
    # What shares a switch shares its effect equally, so every table has the same total.
    _, of_switch, n_sharing = np.unique(switch, return_inverse=True, return_counts=True)
    share = 1 / n_sharing[of_switch]
    if members.size:
        sizes = np.bincount(np.append(players.group_edges[1], players.group_nodes[1]))
        order = np.argsort(rows := np.append(rows, row[members[0]]), kind="stable")
        rows, share = rows[order], np.append(share, 1 / sizes[members[1]])[order]
        switch = np.append(switch, players.group_switch[members[1]])[order]
    matrix = _matrix(rows, switch, share, width)
    if (share < 1).any():
        matrix.sum_duplicates()
    return matrix


def directions(players: Players) -> Ints:
    """How many directed edges make up each undirected one."""
    return np.bincount(players.edge_row[players.edge_row != HELD])


def switches(players: Players, table: str, n_pairs: int = 0) -> Ints:
    """The one switch behind each row of a table that is not of edges."""
    if table == "nodes":
        return players.node_switch[players.node_switch != HELD]
    if table == "features":
        return np.arange(players.n - len(players.feature_names), players.n)
    if table == "interactions":
        return players.n + np.arange(n_pairs)
    return players.group_switch


def _matrix(row: Ints, switch: Ints, weight: Any, width: int) -> Any:
    n_rows, sampled = int(row.max(initial=-1)) + 1, switch >= 0
    starts = np.concatenate([[0], np.cumsum(np.bincount(row[sampled], minlength=n_rows))])
    return csr_array((weight[sampled], switch[sampled], starts), shape=(n_rows, width))
