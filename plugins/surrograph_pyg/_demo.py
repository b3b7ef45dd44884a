"""Small trained models to try the library on."""

from pathlib import Path
from typing import Any

import torch
from torch_geometric.datasets import KarateClub, Planetoid
from torch_geometric.nn.models import GCN


def karate_club() -> tuple[torch.nn.Module, Any]:
    """Zachary's karate club, which ships with PyG, and a GCN trained to find its four groups."""
    data = KarateClub()[0]
    return _trained(data), data


def cora(root: str | Path) -> tuple[torch.nn.Module, Any]:
    """Cora from `root/Cora`, where PyG downloads it if need be, and a GCN trained on it."""
    data = Planetoid(str(root), "Cora")[0]
    return _trained(data), data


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
