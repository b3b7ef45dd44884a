"""Tests that involve more than one row: groups, differences, and places in the ranking."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, vstack

from surrograph._arrays import Bools, Ints
from surrograph._players import HELD
from surrograph._players.lookup import by_kind
from surrograph._results.analysis import Analysis
from surrograph._results.naming import identify, spelt

_REPORTED = ("coef", "std_err", "ci_low", "ci_high", "pvalue")


def group_test(analysis: Analysis, edges: Any, nodes: Any) -> pd.Series:
    if by_kind(edges) and nodes is None:
        edges, nodes = edges.get("edges"), edges.get("nodes")
    edges, nodes = (
        [] if given is None else given.tolist() if hasattr(given, "tolist") else list(given)
        for given in (edges, nodes)
    )
    if not edges and not nodes:
        raise ValueError("Name at least one edge to test, or nodes with nodes=.")
    none, players = np.empty(0, dtype=np.int64), analysis.players
    of_edges = np.unique(np.concatenate([none, *(_directed_rows(analysis, e) for e in edges)]))
    of_nodes = np.unique(np.concatenate([none, *(_node_rows(analysis, node) for node in nodes)]))
    parts = analysis.contrasts("directed_edges")[of_edges], analysis.contrasts("nodes")[of_nodes]
    members = csr_array(vstack(parts))
    (name,) = spelt(players, [(of_edges, np.flatnonzero(players.node_switch != HELD)[of_nodes])])
    statistic, df, pvalue = (v[analysis.lead] for v in analysis.joint_test(members))
    result = _test(analysis, csr_array(np.ones((1, members.shape[0]))) @ members)
    return pd.Series(result | {"wald": statistic, "wald_df": df, "wald_pvalue": pvalue}, name=name)


def difference_test(analysis: Analysis, first: Any, second: Any) -> pd.Series:
    contrasts = analysis.contrasts("directed_edges")
    weights = np.zeros((1, contrasts.shape[0]))
    weights[0, _directed_rows(analysis, first)] += 1
    weights[0, _directed_rows(analysis, second)] -= 1
    return pd.Series(_test(analysis, csr_array(weights) @ contrasts))


def _test(analysis: Analysis, contrast: Any) -> dict[str, float]:
    columns = analysis.test(contrast)
    return {name: float(columns[name][0, analysis.lead]) for name in _REPORTED}


def _directed_rows(analysis: Analysis, edge: Any) -> Ints:
    """The rows of an edge id, or of both directions of a (source, target) pair.

    On a heterogeneous graph either comes after its edge type.
    """
    players = analysis.players
    columns = identify(players, "directed_edges")
    parts = list(edge) if isinstance(edge, tuple | list) else [edge]
    matches = np.ones(len(columns["edge_id"]), dtype=bool)
    if players.schema.heterogeneous:
        kind = players.schema.edge_types[players.schema.edge_type(parts.pop(0))]
        matches = _equal(columns["edge_type"], kind)
    if len(parts) == 2:
        ahead = _equal(columns["source"], parts[0]) & _equal(columns["target"], parts[1])
        if not players.schema.heterogeneous:
            ahead |= _equal(columns["source"], parts[1]) & _equal(columns["target"], parts[0])
        rows = players.edge_row[players.edge_row != HELD]
        matches = np.isin(rows, rows[matches & ahead])
    else:
        matches &= len(parts) == 1 and _equal(columns["edge_id"], parts[0])
    if not matches.any():
        raise ValueError(
            f"The edge {edge!r} is not among this result's players. "
            "Give an edge_id or a (source, target) pair from .directed_edges."
        )
    return np.flatnonzero(matches)


def _node_rows(analysis: Analysis, node: Any) -> Ints:
    """The row of a node, which on a heterogeneous graph comes after its type."""
    columns, typed = identify(analysis.players, "nodes"), analysis.players.schema.heterogeneous
    matches = _equal(columns["node"], node[1] if typed else node)
    if typed:
        matches &= _equal(columns["node_type"], node[0])
    if not matches.any():
        raise ValueError(
            f"The node {node!r} is not among this result's players. Give one from .nodes, which "
            "has rows only if remove= includes 'nodes'."
        )
    return np.flatnonzero(matches)


def _equal(column: Any, value: Hashable) -> Bools:
    return np.array([item == value for item in column.tolist()], dtype=bool)
