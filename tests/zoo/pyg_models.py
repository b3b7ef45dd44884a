"""PyG models, written in the many ways that people write them."""

import torch
import torch.nn.functional as F
from torch import Tensor
from torch_geometric import nn
from torch_geometric.utils import scatter, to_dense_adj, to_dense_batch

from tests.zoo.graphs import CLASSES as C
from tests.zoo.graphs import WIDTH as W

H = 8


class Two(torch.nn.Module):
    """Two layers from `make(in, out)`, with anything between them and after them."""

    def __init__(self, make=nn.GCNConv, between=None, last=None, out=C):
        super().__init__()
        self.one, self.two = make(W, H), make(H, out)
        self.between = between or torch.nn.Identity()
        self.last = last or torch.nn.Identity()

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        x = self.between(self.one(x, edge_index)).tanh()
        return self.last(self.two(F.dropout(x, 0.5, self.training), edge_index))


def two(layer, **settings):
    return lambda: Two(lambda a, b: layer(a, b, **settings))


def mlp(a, b):
    return torch.nn.Sequential(torch.nn.Linear(a, b), torch.nn.ReLU(), torch.nn.Linear(b, b))


class Weighted(Two):
    def forward(self, x, edge_index, edge_weight=None):
        return self.two(self.one(x, edge_index, edge_weight).tanh(), edge_index, edge_weight)


class Attributed(Two):
    def forward(self, x, edge_index, edge_attr):
        return self.two(self.one(x, edge_index, edge_attr).tanh(), edge_index, edge_attr)


class Relational(Two):
    def forward(self, x, edge_index, edge_type):
        return self.two(self.one(x, edge_index, edge_type).tanh(), edge_index, edge_type)


class Positional(Two):
    def forward(self, x, pos, edge_index):
        return self.two(self.one(x, pos, edge_index).tanh(), pos, edge_index)


class Adjacency(Two):
    def forward(self, x, adj_t):
        return self.two(self.one(x, adj_t).tanh(), adj_t)


class Batched(Two):
    def forward(self, x, edge_index, batch=None):
        return self.two(self.between(self.one(x, edge_index), batch).tanh(), edge_index)


class TakesData(Two):
    def forward(self, data):
        data.x = self.one(data.x, data.edge_index, data.edge_weight).relu()
        return F.log_softmax(self.two(data.x, data.edge_index, data.edge_weight), dim=1)


class WritesToInput(Two):
    def forward(self, x, edge_index):
        x.mul_(2).add_(0.1)
        return super().forward(x, edge_index)


class Context(Two):
    def forward(self, x, edge_index):
        x = self.one(x, edge_index).tanh()
        return self.two(x + 10 * nn.global_mean_pool(x, None), edge_index)


class Rooted(Two):
    def forward(self, x, edge_index, root_index):
        return super().forward(x, edge_index) + x[root_index[:1], :C]


class Embedded(Two):
    def __init__(self):
        super().__init__()
        self.table = torch.nn.Embedding(60, W)

    def forward(self, edge_index):
        return super().forward(self.table.weight, edge_index)


class LooksUp(Embedded):
    def forward(self, n_id, edge_index):
        return Two.forward(self, self.table(n_id), edge_index)


class Returning(Two):
    """Returns `pack(logits, hidden)`."""

    def __init__(self, pack):
        super().__init__()
        self.pack = pack

    def forward(self, x, edge_index):
        hidden = self.one(x, edge_index).tanh()
        return self.pack(self.two(hidden, edge_index), hidden)


class OddNames(Two):
    def forward(self, feats, connections, verbose=False):
        return super().forward(feats, connections)


class Wrapper(torch.nn.Module):
    """Like a Lightning module, which hands whatever it gets to its network."""

    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, *args, **kwargs):
        return self.model(*args, **kwargs)


class Once(torch.nn.Module):
    """A linear layer, then one layer run `times` times, then another linear layer."""

    def __init__(self, layer, times=1):
        super().__init__()
        self.first, self.last = torch.nn.Linear(W, H), torch.nn.Linear(H, C)
        self.layer, self.times = layer, times

    def forward(self, x, edge_index):
        x = start = self.first(x)
        for _ in range(self.times):
            given = (x, start) if isinstance(self.layer, nn.GCN2Conv | nn.FAConv) else (x,)
            x = self.layer(*given, edge_index).tanh()
        return self.last(x)


class Transformer(Once):
    def __init__(self):
        super().__init__(nn.GPSConv(H, nn.SAGEConv(H, H), heads=2))

    def forward(self, x, edge_index, batch=None):
        x = self.layer(self.first(x), edge_index, batch)
        return self.last(self.layer(x, edge_index, batch))


class Branches(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.left, self.right = Two(nn.SAGEConv), Two(nn.GATConv)

    def forward(self, x, edge_index):
        return self.left(x, edge_index) + self.right(x, edge_index.flip(0))


class Scatter(torch.nn.Linear):
    """Message passing with no `propagate`."""

    def forward(self, x, edge_index):
        return super().forward(x + scatter(x[edge_index[0]], edge_index[1], 0, len(x), "mean"))


class OwnCache(torch.nn.Linear):
    """Keeps the first graph that it sees."""

    def __init__(self, a, b):
        super().__init__(a, b)
        self.matrix = None

    def forward(self, x, edge_index):
        if self.matrix is None:
            self.matrix = to_dense_adj(edge_index, max_num_nodes=len(x))[0].T
        return super().forward(x + self.matrix @ x)


class Matmul(torch.nn.Linear):
    def forward(self, x, adj_t):
        return adj_t @ super().forward(x)


class OwnLayer(nn.MessagePassing):
    """Reads its senders' out-degrees."""

    def __init__(self, a, b):
        super().__init__(aggr="max")
        self.linear = torch.nn.Linear(a, b)

    def forward(self, x, edge_index):
        degree = torch.bincount(edge_index[0], minlength=len(x))[:, None]
        return self.propagate(edge_index, x=self.linear(x) / (1 + degree))

    def message(self, x_i, x_j):
        return x_j - x_i / 2


class Autoencoder(Two):
    def encode(self, x, edge_index):
        return self(x, edge_index)

    def decode(self, z, edge_label_index):
        return (z[edge_label_index[0]] * z[edge_label_index[1]]).sum(dim=-1)


class PositivesAndNegatives(Autoencoder):
    def decode(self, z, pos_edge_index, neg_edge_index):
        return super().decode(z, torch.cat([pos_edge_index, neg_edge_index], dim=-1))


class ScoresPairs(Two):
    def __init__(self, make=nn.SAGEConv):
        super().__init__(make)
        self.score = mlp(2 * C, H).append(torch.nn.Linear(H, 1))

    def forward(self, x, edge_index, edge_label_index):
        source, target = edge_label_index
        z = super().forward(x, edge_index)
        return self.score(torch.cat([z[source], z[target]], dim=-1)).view(-1)


class ScoresEnds(ScoresPairs):
    def forward(self, x, edge_index, src, dst):
        return super().forward(x, edge_index, (src, dst)).sigmoid()


class Pools(Two):
    def __init__(self, make=nn.GCNConv, pool=nn.global_mean_pool, out=C):
        super().__init__(make, out=out)
        self.pool = pool

    def forward(self, x, edge_index, batch):
        return self.pool(super().forward(x, edge_index), batch)


class Averages(Two):
    def forward(self, x, edge_index):
        return super().forward(x, edge_index).mean(dim=0)


class Coarsens(Two):
    def forward(self, x, edge_index, batch):
        x = self.one(x, edge_index).tanh()
        if isinstance(self.between, nn.EdgePooling):
            x, edge_index, batch, _ = self.between(x, edge_index, batch)
        else:
            x, edge_index, _, batch, *_ = self.between(x, edge_index, batch=batch)
        return nn.global_mean_pool(self.two(x, edge_index), batch)


class DiffPool(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.assign = nn.DenseSAGEConv(W, H), nn.DenseSAGEConv(W, 3)
        self.last = nn.DenseSAGEConv(H, C)

    def forward(self, x, edge_index, batch):
        (x, mask), adj = to_dense_batch(x, batch), to_dense_adj(edge_index, batch)
        z, s = self.embed(x, adj, mask), self.assign(x, adj, mask)
        x, adj, link_loss, entropy = nn.dense_diff_pool(z, adj, s, mask)
        return self.last(x, adj).mean(dim=1).log_softmax(dim=-1), link_loss, entropy


class Molecular(torch.nn.Module):
    """As on OGB: categories for atoms and bonds, and a virtual node."""

    def __init__(self, out):
        super().__init__()
        self.atoms, self.bonds = torch.nn.Embedding(5, H), torch.nn.Embedding(3, H)
        self.layers = torch.nn.ModuleList(nn.GINEConv(mlp(H, H)) for _ in range(2))
        self.norm, self.last = torch.nn.BatchNorm1d(H), torch.nn.Linear(H, out)

    def forward(self, batched_data):
        h, batch = self.atoms(batched_data.x).sum(dim=1), batched_data.batch
        virtual = h.new_zeros(batch[-1].item() + 1, H)
        for layer in self.layers:
            bonds = self.bonds(batched_data.edge_attr).sum(dim=1)
            h = self.norm(layer(h + virtual[batch], batched_data.edge_index, bonds)).tanh()
            virtual = virtual + nn.global_add_pool(h, batch)
        return self.last(nn.global_mean_pool(h, batch))


class Typed(torch.nn.Module):
    """Two layers on dicts. With `only`, it returns that type's rows alone."""

    def __init__(self, make, only=None):
        super().__init__()
        self.one, self.two, self.only = make(W, H), make(H, C), only

    def forward(self, x_dict, edge_index_dict):
        x_dict = {name: x.tanh() for name, x in self.one(x_dict, edge_index_dict).items()}
        x_dict = self.two(x_dict, edge_index_dict)
        return x_dict[self.only] if self.only else x_dict


class TypedPools(Typed):
    def forward(self, x_dict, edge_index_dict, batch_dict):
        out = super().forward(x_dict, edge_index_dict)
        size = 1 + max(int(batch.max()) for batch in batch_dict.values() if len(batch))
        return sum(nn.global_add_pool(x, batch_dict[name], size) for name, x in out.items())


class Recommends(Typed):
    def forward(self, data):
        out = super().forward(data.x_dict, data.edge_index_dict)
        author, paper = data["author", "writes", "paper"].edge_label_index
        return (out["author"][author] * out["paper"][paper]).sum(dim=-1)
