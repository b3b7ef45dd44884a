"""The models and graphs that `benchmarks.speed` times. With `quick`, small made-up ones."""

from dataclasses import dataclass

import torch
from torch_geometric import nn
from torch_geometric.data import Data, HeteroData
from torch_geometric.datasets import IMDB, MoleculeNet, TUDataset
from torch_geometric.loader import DataLoader

from benchmarks.common import CACHE, cora, data_root, facebook, node_classifier

NAMES = {"gcn": "GCN", "sage": "GraphSAGE", "gat": "GAT"}
WIDTH = 64


def random_graph(nodes: int, degree: int, features: int = 16) -> Data:
    """Uniformly random and undirected, with `nodes * degree` directed edges."""
    generator = torch.Generator().manual_seed(0)
    ends = torch.randint(nodes, (2, nodes * degree // 2), generator=generator)
    x = torch.randn(nodes, features, generator=generator)
    return Data(x=x, edge_index=torch.cat([ends, ends.flip(0)], 1), y=torch.arange(nodes) % 4)


def untrained_gcn(classes: int = 4, features: int = 16) -> torch.nn.Module:
    torch.manual_seed(0)
    return nn.GCN(features, 16, 2, classes).eval()


def citations(
    kind: str, quick: bool, name: str = "cora"
) -> tuple[torch.nn.Module, Data, list[int]]:
    """A trained node classifier, its graph and its test nodes."""
    if quick:
        return untrained_gcn(), random_graph(200, 3), [10, 11, 12]
    data = {"cora": cora, "facebook": facebook}[name]()
    return node_classifier(kind, data, name), data, data.test_mask.nonzero().view(-1).tolist()


def other_layers(features: int) -> dict[str, torch.nn.Module]:
    """Untrained, with two layers of 16 units."""

    def twice(layer: type, **options: int) -> torch.nn.Module:
        first, second = layer(features, 16, **options), layer(16, 7, **options)
        steps = [(first, "x, edge_index -> x"), torch.nn.ReLU(), (second, "x, edge_index -> x")]
        return nn.Sequential("x, edge_index", steps).eval()

    torch.manual_seed(0)
    return {
        "ARMAConv, three stacks of depth 2": twice(nn.ARMAConv, num_stacks=3, num_layers=2),
        "ChebConv, K=2": twice(nn.ChebConv, K=2),
        "TAGConv, K=3": twice(nn.TAGConv, K=3),
        "GCN with GraphNorm": nn.GCN(features, 16, 2, 7, norm="graph_norm").eval(),
    }


class Pooled(torch.nn.Module):
    """Three GIN layers, or GINE layers if the bonds have features, and a sum over the atoms."""

    def __init__(self, atom_features: int, bond_features: int, outputs: int) -> None:
        super().__init__()
        self.layers, self.head = torch.nn.ModuleList(), torch.nn.Linear(WIDTH, outputs)
        for inputs in (atom_features, WIDTH, WIDTH):
            mlp = nn.MLP([inputs, WIDTH, WIDTH], norm=None)
            layer = nn.GINEConv(mlp, edge_dim=bond_features) if bond_features else nn.GINConv(mlp)
            self.layers.append(layer)

    def forward(self, x, edge_index, edge_attr=None, batch=None):
        for layer in self.layers:
            x = layer(x, edge_index, *([] if edge_attr is None else [edge_attr])).relu()
        return self.head(nn.global_add_pool(x, batch))


@dataclass(frozen=True)
class Molecules:
    title: str
    model: torch.nn.Module
    graphs: list[Data]
    returns: str


def molecules(name: str, quick: bool) -> Molecules:
    """A GINE for esol, or a GIN for MUTAG or Mutagenicity, trained on all of the set."""
    regression = name == "esol"
    if quick:
        graphs = [random_graph(nodes, 2) for nodes in (6, 7, 8)]
        for graph in graphs if regression else ():
            graph.edge_attr = torch.ones(graph.num_edges, 3)
    else:
        root = str(data_root(name))
        dataset = MoleculeNet(root, "ESOL") if regression else TUDataset(root, name)
        graphs = [
            Data(
                graph.x.float(),
                graph.edge_index,
                graph.edge_attr.float() if regression else None,
                graph.y,
            )
            for graph in dataset
        ]
    torch.manual_seed(0)
    model = Pooled(graphs[0].num_features, 3 * regression, 1 if regression else 2)
    if not quick:
        _train(model, graphs, name, regression)
    title = f"{name}, {'GINE' if regression else 'GIN'}"
    return Molecules(title, model.eval(), graphs, "values" if regression else "logits")


def _train(model: torch.nn.Module, graphs: list[Data], name: str, regression: bool) -> None:
    weights = CACHE / f"speed-{name}.pt"
    if not weights.exists():
        loss = torch.nn.MSELoss() if regression else torch.nn.CrossEntropyLoss()
        optimizer = torch.optim.Adam(model.parameters(), lr=0.002)
        for _ in range(30):
            for batch in DataLoader(graphs, batch_size=64, shuffle=True):
                optimizer.zero_grad()
                out = model(batch.x, batch.edge_index, batch.edge_attr, batch.batch)
                loss(out, batch.y).backward()
                optimizer.step()
        torch.save(model.state_dict(), weights)
    model.load_state_dict(torch.load(weights, weights_only=True))


def films(quick: bool) -> HeteroData:
    if not quick:
        return IMDB(str(data_root("IMDB") / "IMDB"))[0]
    data, graph = HeteroData(), random_graph(30, 2)
    data["movie"].x, data["actor"].x = graph.x, graph.x.flip(0)
    data["movie", "to", "actor"].edge_index = graph.edge_index
    data["actor", "to", "movie"].edge_index = graph.edge_index.flip(0)
    return data
