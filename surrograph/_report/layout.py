"""Where nodes go: by their links, in word order, as a molecule, or where the caller says."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse.csgraph import shortest_path

from surrograph._arrays import Floats, Ints, to_numpy
from surrograph._errors import unknown
from surrograph._report import molecule
from surrograph._report.view import View

# How many edges each style can show in full and stay legible.
ROOM = {"network": 80, "sentence": 300, "molecule": 10**6, "given": 3000}


@dataclass(frozen=True, eq=False)
class Layout:
    style: str
    xy: Floats | None = None  # for each of the players' nodes; y points up
    formula: molecule.Formula | None = None
    caption: str = ""


def resolve(view: View, layout: Any) -> Layout:
    layout = "auto" if layout is None else layout
    if not isinstance(layout, str):
        return Layout("given", _given(view, layout))
    if layout not in ("auto", "network", "sentence", "molecule"):
        raise unknown("layout", layout, ("auto", "network", "sentence", "molecule"))
    if layout in ("auto", "molecule") and view.molecule is not None:
        known = view.smiles_molecule is not None
        formula = molecule.formula(view.molecule, skeletal=known)
        return Layout("molecule", None, formula, "" if known else "Bond orders are not shown.")
    if layout == "molecule":
        if not molecule.available():
            raise ImportError("Drawing a molecule needs RDKit: pip install rdkit.")
        raise ValueError(
            "This graph is not a known molecule. It needs a `smiles` attribute whose atoms are its "
            "nodes in order, or element symbols as node_labels= when the whole graph is explained."
        )
    if layout == "auto":
        layout = "sentence" if _reads_as_text(view) else "network"
    return Layout(layout)


def spread(n: int, ends: Ints, lengths: Floats) -> Floats:
    """Positions whose distances follow the graph's with these edge lengths, the long way across."""
    if n < 3:
        return np.column_stack([np.arange(n), np.zeros(n)]).astype(float)
    import networkx as nx

    adjacency = np.zeros((n, n))
    np.maximum.at(adjacency, tuple(np.sort(ends, axis=0)), lengths)
    steps = shortest_path(adjacency, directed=False)
    apart = np.isinf(steps)
    steps[apart] = max(2, 0.7 * steps[~apart].max() + 0.7)
    # Classical scaling gives a start without tangles; the jitter parts nodes that are twins.
    centring = np.eye(n) - 1 / n
    values, vectors = np.linalg.eigh(-0.5 * centring @ steps**2 @ centring)
    start = vectors[:, -2:] * np.sqrt(np.abs(values[-2:]))
    start += np.random.default_rng(0).normal(0, 0.05, start.shape)
    distances = {i: dict(enumerate(row)) for i, row in enumerate(steps.tolist())}
    found = nx.kamada_kawai_layout(nx.empty_graph(n), distances, dict(enumerate(start)))
    xy = np.array([found[i] for i in range(n)])
    xy = xy @ np.linalg.svd(xy - xy.mean(axis=0), full_matrices=False)[2].T
    pairs = np.triu_indices(n, 1)
    return xy / np.median(np.linalg.norm(xy[pairs[0]] - xy[pairs[1]], axis=1) / steps[pairs])


def fan(n: int, ends: Ints, anchors: Ints) -> Floats:
    """A tree that opens left and right from the anchors: one unit to a side, and one a row.

    Every node has a row to itself, so that a hub's many neighbours all have room for their names.
    """
    import networkx as nx

    graph = nx.empty_graph(n)
    graph.add_edges_from(ends.T.tolist())
    roots = list(dict.fromkeys(anchors.tolist()))
    paths = nx.multi_source_dijkstra_path(graph, roots)
    graph.remove_nodes_from(roots)
    tree = nx.empty_graph(n, nx.DiGraph)
    # Depth first, so that siblings with an edge between them are next to each other.
    for node in nx.dfs_preorder_nodes(graph):
        tree.add_edge(paths[node][-2] if node in paths else roots[0], node)

    columns: dict[int, list[int]] = {-1: [], 1: []}
    for root, own_side in zip(roots, (-1, 1), strict=False):
        for child in tree[root]:
            side = own_side if len(roots) == 2 else -1 if len(columns[-1]) < (n - 2) / 2 else 1
            columns[side] += nx.dfs_preorder_nodes(tree, child)
    xy, apart = np.zeros((n, 2)), 0.3 * (len(roots) == 2)
    for side, column in columns.items():
        rows = (len(column) - 1) / 2 - np.arange(len(column))
        indents = np.array([len(paths[node]) - 2 if node in paths else 0 for node in column])
        # A rounded column keeps the edges to its far rows from lying along each other.
        reach = 1 - 0.3 * (2 * rows / max(len(column), 1)) ** 2 + 0.22 * indents
        xy[column] = np.column_stack([side * (reach + apart), rows])
    xy[roots, 0] = [-apart, apart][: len(roots)]
    return xy


def separate(xy: Floats, radius: Floats) -> Floats:
    """Push apart the discs that overlap."""
    xy, needed = xy.copy(), radius[:, None] + radius
    np.fill_diagonal(needed, 0)
    for _ in range(60):
        offsets = xy[:, None] - xy
        distances = np.linalg.norm(offsets, axis=2)
        overlap = np.maximum(needed - distances, 0)
        if overlap.max(initial=0) < 0.5:
            break
        xy += 0.4 * (offsets * (overlap / np.maximum(distances, 1e-9))[..., None]).sum(axis=1)
    return xy


def _reads_as_text(view: View) -> bool:
    """Whether a whole graph's labels are mostly different words in lower case."""
    labels = view.players.node_labels
    if labels is None or view.players.node_names is not None or view.players.schema.heterogeneous:
        return False
    if view.task.anchors or not 2 <= len(labels) <= 120:
        return False
    words = [w for w in labels if w == w.lower() and re.fullmatch(r"[^\W\d_]+", w)]
    return len(set(words)) >= 0.4 * len(labels) and not any(" " in label for label in labels)


def _given(view: View, layout: Any) -> Floats:
    players = view.players
    if isinstance(layout, Mapping):
        keys = view.node_keys
        if absent := [key for key in keys if key not in layout]:
            raise ValueError(f"layout= has no position for node {absent[0]!r}.")
        xy = np.array([to_numpy(layout[key]) for key in keys], dtype=float)
    else:
        xy, n = to_numpy(layout).astype(float), sum(players.schema.node_counts)
        if xy.shape != (n, 2):
            raise ValueError(f"layout= must hold x and y for each of {n} nodes; got {xy.shape}.")
        xy = xy[players.node_id]
    if xy.shape != (len(players.node_id), 2) or not np.isfinite(xy).all():
        raise ValueError("Each position in layout= must be two finite numbers.")
    return xy
