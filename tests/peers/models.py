"""Small untrained models and graphs."""

import torch
from torch_geometric import nn
from torch_geometric.data import Data, HeteroData
from torch_geometric.utils import to_undirected

WRITES, WRITTEN = ("author", "writes", "paper"), ("paper", "by", "author")


def ring(n=12, seed=0):
    """A ring with one chord."""
    torch.manual_seed(seed)
    ends = torch.tensor([[*range(n), 0], [*range(1, n), 0, 2]])
    return Data(x=torch.randn(n, 4), edge_index=to_undirected(ends), y=torch.arange(n) % 3)


def library():
    torch.manual_seed(0)
    data = HeteroData()
    data["author"].x, data["paper"].x = torch.randn(5, 4), torch.randn(7, 4)
    data["paper"].y = torch.arange(7) % 3
    data[WRITES].edge_index = torch.tensor([[0, 0, 1, 1, 2, 3, 4, 4], [0, 1, 1, 2, 3, 4, 5, 6]])
    data[WRITTEN].edge_index = data[WRITES].edge_index.flip(0)
    return data


class Pooled(torch.nn.Module):
    def __init__(self, width=3):
        super().__init__()
        self.first, self.second = nn.GraphConv(4, 6), nn.GraphConv(6, width)

    def forward(self, x, edge_index, batch=None, edge_weight=None):
        x = self.second(self.first(x, edge_index, edge_weight).relu(), edge_index, edge_weight)
        return nn.global_mean_pool(x, batch)


class Links(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder = nn.GraphSAGE(4, 6, 2)

    def forward(self, x, edge_index, edge_label_index):
        z = self.encoder(x, edge_index)
        return (z[edge_label_index[0]] * z[edge_label_index[1]]).sum(-1) - 0.5


class Typed(torch.nn.Module):
    """Classifies papers, or scores (author, paper) pairs."""

    def __init__(self, layer=nn.SAGEConv):
        super().__init__()
        self.convs = torch.nn.ModuleList(
            nn.HeteroConv({kind: layer(4, width) for kind in (WRITES, WRITTEN)}) for width in (4, 3)
        )

    def forward(self, x_dict, edge_index_dict, edge_label_index=None):
        z = {kind: h.tanh() for kind, h in self.convs[0](x_dict, edge_index_dict).items()}
        z = self.convs[1](z, edge_index_dict)
        if edge_label_index is None:
            return z["paper"]
        return (z["author"][edge_label_index[0]] * z["paper"][edge_label_index[1]]).sum(-1)


class Sum(torch.nn.Module):
    """A node's output is `squash` of the sum of its neighbours' first features."""

    def __init__(self, squash=lambda h: h):
        super().__init__()
        self.conv, self.squash = nn.SimpleConv("sum"), squash

    def forward(self, x, edge_index):
        return self.squash(self.conv(x[:, :1], edge_index))
