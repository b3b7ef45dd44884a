"""Whether each attribute of a PyG graph is per node, per edge, an index or for the whole graph."""

import re
from typing import Any

import numpy as np
import torch

from surrograph_pyg._edges import KEYS

# The adapter makes these anew for each stack. Counts per hop would be stale after a deletion.
_REBUILT = {*KEYS, "num_nodes", "ptr", "num_sampled_nodes", "num_sampled_edges"}
_INDEX = re.compile(r"^(?!train|val|test).*(index|idx)$|^(root|face)$")


def kind_of(name: str, value: Any, n_nodes: int | None, n_edges: int | None) -> str | None:
    """None for what the model is not to be given. A count is None where the store has no such."""
    if name in _REBUILT or "edge_label" in name:
        return None
    if not isinstance(value, torch.Tensor | np.ndarray | list):
        return "index" if type(value) is int and _INDEX.match(name) and n_nodes else "graph"
    rows = len(value) if isinstance(value, list) or value.ndim else None
    if rows is not None and rows == n_edges and "edge" in name and "index" not in name:
        return "edge"
    whole = isinstance(value, torch.Tensor) and value.dtype in (torch.int64, torch.int32)
    if (
        whole
        and _INDEX.match(name)
        and n_nodes is not None
        and (rows != n_nodes or "index" in name)
    ):
        return "index"
    if rows is not None and rows == n_nodes:
        return "node"
    if rows is not None and rows == n_edges and (rows != 1 or n_nodes is None):
        return "edge"
    return "graph"
