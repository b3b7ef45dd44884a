"""The black-box baselines and the table cells that the GAM-GCN benchmarks share."""

import copy
import math

import numpy as np
import torch
from torch.nn.functional import cross_entropy
from torch_geometric.data import Batch
from torch_geometric.nn import MLP, global_add_pool, global_mean_pool
from torch_geometric.nn.models import GAT, GCN


class Baseline(torch.nn.Module):
    """Three GCN or GAT layers with batch norm; a small MLP reads all three layers' outputs."""

    def __init__(
        self, kind: str, features: int, classes: int, pooling: str, width: int = 32
    ) -> None:
        super().__init__()
        self.pool = {"mean": global_mean_pool, "sum": global_add_pool}[pooling]
        body, extra = {"GCN": (GCN, {}), "GAT": (GAT, {"heads": 4})}[kind]
        self.body = body(features, width, 3, width, norm="batch_norm", jk="cat", **extra)
        self.head = MLP([width, width, classes], norm=None)

    def forward(self, x, edge_index, batch=None):
        h = self.body(x, edge_index)
        return self.head(h if batch is None else self.pool(h, batch))


def train_baseline(
    kind, steps, val, classes, epochs, seed, learning_rate=0.01, weight_decay=0.0, pooling="mean"
):
    """Adam with a cosine schedule, keeping the best epoch by validation loss, as `fit` does.

    `steps()` gives an epoch's pairs of a graph and its training rows; `val` is one such pair.
    """
    torch.manual_seed(seed)
    model = Baseline(kind, val[0].num_features, classes, pooling)
    optimizer = torch.optim.Adam(model.parameters(), learning_rate, weight_decay=weight_decay)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, epochs)

    def loss(graph, rows):
        out = model(graph.x, graph.edge_index, batch=graph.batch)
        return cross_entropy(out[rows], graph.y[rows])

    lowest, best = math.inf, None
    for _ in range(epochs):
        model.train()
        for step in steps():
            optimizer.zero_grad()
            loss(*step).backward()
            optimizer.step()
        schedule.step()
        model.eval()
        with torch.no_grad():
            if (now := loss(*val)) < lowest:
                lowest, best = now, copy.deepcopy(model.state_dict())
    model.load_state_dict(best)
    return model


@torch.no_grad()
def accuracy(model, graph: Batch, rows=slice(None)) -> float:
    out = model(graph.x, graph.edge_index, batch=graph.batch)
    return 100 * (out.argmax(1) == graph.y)[rows].double().mean().item()


def cell(values, digits: int = 1) -> str:
    """The mean, with the standard deviation in brackets."""
    spread = f" ({np.std(values, ddof=1):.{digits}f})" if len(values) > 1 else ""
    return f"{np.mean(values):.{digits}f}{spread}"


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(title: str, *cells: str) -> None:
    print(f"\n{title}\n")
    row(*cells)
    row(*["---"] * len(cells))
