"""Small trained models to try the library on."""

from pathlib import Path
from typing import Any

import torch
from torch_geometric.datasets import KarateClub
from torch_geometric.io import read_planetoid_data
from torch_geometric.nn.models import GCN

_GET_CORA = "To download it: torch_geometric.datasets.Planetoid(DIR, 'Cora')."


def karate_club() -> tuple[torch.nn.Module, Any]:
    """Zachary's karate club, which ships with PyG, and a GCN trained to find its four groups.

    Examples
    --------
    >>> from surrograph_pyg import karate_club
    >>> model, data = karate_club()
    >>> data.num_nodes
    34
    """
    data = KarateClub()[0]
    return _trained(data), data


def load(name: str, root: Path | None) -> tuple[torch.nn.Module, Any, int]:
    """A model, its graph and a node worth explaining, for `surrograph demo`."""
    if name == "karate":
        if root is not None:
            raise ValueError("The karate club needs no --root. Did you mean --dataset cora?")
        return (*karate_club(), 8)
    data = _cora(root)
    return _trained(data), data, 1708


def _cora(root: Path | None) -> Any:
    if root is None:
        raise ValueError(f"Cora needs --root DIR. {_GET_CORA}")
    for folder in (root / "Cora" / "raw", root / "raw", root):
        if (folder / "ind.cora.x").is_file():
            # `Planetoid` would write its processed files into the user's folder.
            return read_planetoid_data(str(folder), "cora")
    raise ValueError(f"There is no Cora/raw/ind.cora.x in {root}. {_GET_CORA}")


def _trained(data: Any) -> torch.nn.Module:
    with torch.random.fork_rng([]), torch.enable_grad():
        torch.default_generator.manual_seed(0)
        model = GCN(data.num_features, 16, 2, int(data.y.max()) + 1, dropout=0.5)
        optimizer = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-3)
        for _ in range(100):
            optimizer.zero_grad()
            logits = model(data.x, data.edge_index)[data.train_mask]
            torch.nn.functional.cross_entropy(logits, data.y[data.train_mask]).backward()
            optimizer.step()
    return model.eval()
