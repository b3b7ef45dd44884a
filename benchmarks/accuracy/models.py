"""The trained models that every method explains, cached by data set and seed."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import nn
from torch.nn import functional as F
from torch_geometric.data import Batch, Data
from torch_geometric.nn import GATConv, GCNConv, GINConv, GraphConv, global_max_pool

from benchmarks.accuracy.graphs import FOLDER, graph_set, infection, synthetic
from benchmarks.common import cora

# Each activation is a module of its own, as Captum's DeepLIFT needs.


class MotifGCN(nn.Module):
    """The three-layer GCN of the GNNExplainer and PGExplainer papers."""

    def __init__(self, n_features: int, n_classes: int, layer: type = GCNConv) -> None:
        super().__init__()
        self.convs = nn.ModuleList(layer(width, 20) for width in (n_features, 20, 20))
        self.relus = nn.ModuleList(nn.ReLU() for _ in self.convs)
        self.head = nn.Linear(60, n_classes)

    def forward(self, x, edge_index):
        layers = []
        for conv, relu in zip(self.convs, self.relus, strict=True):
            x = relu(F.normalize(conv(x, edge_index), dim=1))
            layers.append(x)
        return self.head(torch.cat(layers, dim=1))


class GraphClassifier(nn.Module):
    """Three "gcn" or "gin" layers of 32 units, max pooling and a linear layer."""

    def __init__(self, kind: str, n_features: int, n_classes: int) -> None:
        super().__init__()
        layer = {"gcn": GCNConv, "gin": _gin}[kind]
        self.convs = nn.ModuleList(layer(width, 32) for width in (n_features, 32, 32))
        self.relus = nn.ModuleList(nn.ReLU() for _ in self.convs)
        self.head = nn.Linear(32, n_classes)

    def forward(self, x, edge_index, batch=None):
        for conv, relu in zip(self.convs, self.relus, strict=True):
            x = relu(conv(x, edge_index))
        return self.head(global_max_pool(x, batch))


class CitationModel(nn.Module):
    """Two "gcn" or "gat" layers with 16 hidden units."""

    def __init__(self, kind: str, n_features: int, n_classes: int) -> None:
        super().__init__()
        gcn = kind == "gcn"
        self.first = GCNConv(n_features, 16) if gcn else GATConv(n_features, 8, heads=2)
        self.between = nn.Sequential(nn.ReLU(), nn.Dropout(0.5))
        self.second = (GCNConv if gcn else GATConv)(16, n_classes)

    def forward(self, x, edge_index):
        return self.second(self.between(self.first(x, edge_index)), edge_index)


def motif_model(name: str, seed: int = 0, epochs: int = 1000) -> tuple[nn.Module, Data]:
    """A synthetic graph, such as "BA-Shapes", made from `seed`, and a GCN trained on it."""
    data = synthetic(name, seed)
    torch.manual_seed(seed)
    model = MotifGCN(data.num_features, int(data.y.max()) + 1)
    return trained(model, f"{name}-{seed}-{epochs}", lambda: [data] * epochs, 0.005), data


def infection_model(seed: int = 0) -> nn.Module:
    """Sums of neighbours beside a node's own state, which can count hops where a GCN cannot."""
    data = infection(seed)[0]
    torch.manual_seed(seed)
    return trained(MotifGCN(2, 5, GraphConv), f"Infection-{seed}", lambda: [data] * 400, 0.01)


def cora_model(kind: str, seed: int = 0) -> tuple[nn.Module, Data]:
    data = cora()
    torch.manual_seed(seed)
    model = CitationModel(kind, data.num_features, int(data.y.max()) + 1)
    return trained(model, f"Cora-{kind}-{seed}", lambda: [data] * 100, 0.01, 5e-4), data


def graph_model(name: str, kind: str = "gcn", seed: int = 0) -> nn.Module:
    """A classifier trained on the first part of `graph_set(name)`."""
    train = graph_set(name)[0]
    epochs = {"MUTAG": 200, "Mutagenicity": 40}.get(name, 6)
    torch.manual_seed(seed)
    model = GraphClassifier(kind, train[0].num_features, max(int(g.y) for g in train) + 1)

    def steps() -> list[Data]:
        parts = torch.randperm(len(train)).split(64)
        batches = [Batch.from_data_list([train[i] for i in part]) for part in parts]
        return [batches[i] for _ in range(epochs) for i in torch.randperm(len(batches))]

    return trained(model, f"{name}-{kind}-{seed}", steps, 0.005)


@torch.no_grad()
def accuracy(model: nn.Module, data: Data | list[Data]) -> float:
    """On the test nodes of a graph, or on a list of graphs."""
    if isinstance(data, list):
        data = Batch.from_data_list(data)
        return (
            (model(data.x, data.edge_index, data.batch).argmax(1) == data.y).float().mean().item()
        )
    right = model(data.x, data.edge_index).argmax(1) == data.y
    return right[data.test_mask].float().mean().item()


def _gin(n_inputs: int, width: int) -> GINConv:
    return GINConv(nn.Sequential(nn.Linear(n_inputs, width), nn.ReLU(), nn.Linear(width, width)))


def _logits_and_labels(model: nn.Module, data: Data) -> tuple[torch.Tensor, torch.Tensor]:
    if isinstance(data, Batch):
        return model(data.x, data.edge_index, data.batch), data.y
    return model(data.x, data.edge_index)[data.train_mask], data.y[data.train_mask]


def trained(
    model: nn.Module,
    name: str,
    steps: Callable[[], Iterable[Any]],
    lr: float,
    decay: float = 0,
    scored: Callable[[nn.Module, Any], tuple[torch.Tensor, torch.Tensor]] = _logits_and_labels,
) -> nn.Module:
    """`model` after a step of Adam on each of `steps()`, with its weights cached under `name`."""
    path = FOLDER / f"model-{name}.pt"
    if not path.exists():
        optimizer = torch.optim.Adam(model.parameters(), lr=lr, weight_decay=decay)
        for data in steps():
            optimizer.zero_grad()
            F.cross_entropy(*scored(model, data)).backward()
            nn.utils.clip_grad_norm_(model.parameters(), 2.0)
            optimizer.step()
        FOLDER.mkdir(parents=True, exist_ok=True)
        torch.save(model.state_dict(), path)
    model.load_state_dict(torch.load(path, weights_only=True))
    model.zero_grad()
    return model.eval()
