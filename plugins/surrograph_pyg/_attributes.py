"""Whether each attribute of a PyG graph is per node, per edge, an index or for the whole graph."""

import re
from typing import Any

import numpy as np
import torch

from surrograph_pyg._edges import KEYS
from surrograph_torch.inputs import is_index

# The adapter makes these anew for each stack. Counts per hop would be stale after a deletion.
_REBUILT = {*KEYS, "num_nodes", "ptr", "num_sampled_nodes", "num_sampled_edges"}
# A split would pin most nodes, and a graph's number in its data set is no node.
_INDEX = re.compile(r"(?!train|val|test|graph|mol|sample|data).+(index|idx)|root|face")
_PER_NODE = re.compile(r"x|y|z|pos|batch|n_id|.*(node|atom).*|(train|val|test)_mask")
_PER_EDGE = re.compile(r"e_id|.*(edge|bond).*")


def kind_of(name: str, value: Any, n_nodes: int | None, n_edges: int | None) -> str | None:
    """None for what the model is not to be given. A count is None where the store has no such."""
    if name in _REBUILT or "edge_label" in name:
        return None
    indexes = n_nodes is not None and _INDEX.fullmatch(name)
    if not isinstance(value, torch.Tensor | np.ndarray | list):
        whole = indexes and type(value) is int and is_index(value, n_nodes or 0)
        return "index" if whole else "graph"
    rows = len(value) if isinstance(value, list) or value.ndim else -1
    if rows == n_edges and _PER_EDGE.fullmatch(name) and "index" not in name:
        return "edge"
    dense = isinstance(value, torch.Tensor) and value.layout == torch.strided
    if indexes and dense and (rows != n_nodes or "index" in name) and is_index(value, n_nodes or 0):
        return "index"
    if rows == n_nodes:
        return "node"
    if rows == n_edges and (rows != 1 or n_nodes is None or "weight" in name):
        return "edge"
    return "graph"


def could_be_per_edge(name: str, kind: str, n_nodes: int | None, n_edges: int | None) -> bool:
    """Whether only a guess made this a node attribute, in a graph with as many edges as nodes."""
    return kind == "node" and n_nodes == n_edges != 1 and not _PER_NODE.fullmatch(name)
