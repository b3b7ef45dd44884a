"""Models as they run in production: on sampled batches, events, hypergraphs, tables and so on."""

import torch
from torch_geometric import nn
from torch_geometric.nn.models import tgn
from torch_geometric.utils import scatter, trim_to_layer

from tests.zoo.graphs import CLASSES as C
from tests.zoo.graphs import WIDTH as W
from tests.zoo.pyg_models import H, Two, Typed, mlp


class Seeds(Two):
    def forward(self, batch):
        return super().forward(batch.x, batch.edge_index)[: batch.batch_size]


class Trims(torch.nn.Module):
    """For a graph or dicts by type."""

    def __init__(self, make):
        super().__init__()
        self.layers = torch.nn.ModuleList([make(W, H), make(H, C)])

    def forward(self, x, edge_index, num_sampled_nodes, num_sampled_edges):
        for depth, layer in enumerate(self.layers):
            counts = num_sampled_nodes, num_sampled_edges
            x, edge_index, _ = trim_to_layer(depth, *counts, x, edge_index)
            x = layer(x, edge_index)
        return x


class TypedSeeds(Typed):
    def forward(self, batch):
        out = super().forward(batch.x_dict, batch.edge_index_dict)
        return out["paper"][: batch["paper"].batch_size]


class RelationalEncoder(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.table = torch.nn.Parameter(torch.randn(60, W))
        self.one, self.two = nn.RGCNConv(W, H, 3), nn.RGCNConv(H, H, 3)

    def forward(self, edge_index, edge_type):
        return self.two(self.one(self.table, edge_index, edge_type).tanh(), edge_index, edge_type)


class DistMult(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.relations = torch.nn.Parameter(torch.randn(3, H) / 4)

    def forward(self, z, edge_index, edge_type):
        return (z[edge_index[0]] * self.relations[edge_type] * z[edge_index[1]]).sum(1)


class ClassifiesEdges(Two):
    def __init__(self):
        super().__init__(nn.SAGEConv)
        self.head = mlp(2 * C + 2, C)

    def forward(self, x, edge_index, edge_attr):
        z = super().forward(x, edge_index)
        return self.head(torch.cat([*z[edge_index], edge_attr], dim=1))


class ClassifiesTypedEdges(Typed):
    def forward(self, x_dict, edge_index_dict):
        z = super().forward(x_dict, edge_index_dict)
        author, paper = edge_index_dict["author", "writes", "paper"]
        return z["author"][author] * z["paper"][paper]


class Remembers(torch.nn.Module):
    """Takes events into a TGN memory ten time units at a time, then scores pairs."""

    def __init__(self):
        super().__init__()
        message, last = tgn.IdentityMessage(2, H, 4), tgn.LastAggregator()
        self.memory, self.score = tgn.TGNMemory(20, 2, H, 4, message, last), mlp(2 * H, H)
        with torch.no_grad():  # a past, with messages that are still pending
            self.memory.update_state(*torch.tensor([[4, 9], [5, 8], [0, 0]]), torch.randn(2, 2))

    def forward(self, events, edge_label_index):
        for period in (events.t // 10).unique():
            now = events.t // 10 == period
            self.memory.update_state(
                events.src[now], events.dst[now], events.t[now], events.msg[now]
            )
        z = [self.memory(ends)[0] for ends in edge_label_index]
        return self.score(torch.cat(z, dim=1))[:, 0]


class Forecasts(torch.nn.Module):
    """From batch x time x nodes x features to batch x nodes x steps ahead."""

    def __init__(self):
        super().__init__()
        self.space, self.time = nn.GCNConv(W, H), torch.nn.Linear(H, 2)

    def forward(self, x, edge_index):
        return self.time(self.space(x, edge_index).tanh().mean(dim=1))


class Diffuses(torch.nn.Module):
    """As Graph WaveNet: batch x features x nodes x time, and a row of a support for each sender."""

    def __init__(self):
        super().__init__()
        self.mix = torch.nn.Conv2d(3 * W, 2, (1, 5))

    def forward(self, x, supports):
        spread = [torch.einsum("bfvt,vw->bfwt", x, support) for support in supports]
        return self.mix(torch.cat([x, *spread], dim=1)).tanh()


class Hyper(Two):
    def __init__(self):
        super().__init__(nn.HypergraphConv)

    def forward(self, x, hyperedge_index, hyperedge_weight=None):
        x = self.one(x, hyperedge_index, hyperedge_weight).tanh()
        return self.two(x, hyperedge_index, hyperedge_weight)


class TwoLists(Two):
    def __init__(self, pools):
        super().__init__(nn.GraphConv)
        self.pools = pools

    def forward(self, data):
        h = self.one(data.x, data.ring_edge_index, data.ring_strength).tanh()
        h = self.two(h, data.edge_index)
        return nn.global_mean_pool(h, data.batch) if self.pools else h


class AlongBonds(torch.nn.Module):
    """A D-MPNN, in which no message goes straight back."""

    def __init__(self):
        super().__init__()
        self.first, self.step = torch.nn.Linear(W, C), torch.nn.Linear(C, C)

    def forward(self, data):
        source, target = data.edge_index
        h = start = self.first(data.x[source]).tanh()
        for _ in range(2):
            arriving = scatter(h, target, dim_size=len(data.x))
            h = (start + self.step(arriving[source] - h[data.opposite])).tanh()
        return nn.global_mean_pool(scatter(h, target, dim_size=len(data.x)), data.batch)


class AlongAngles(AlongBonds):
    """As DimeNet, with messages from edge k-j to edge j-i."""

    def forward(self, x, edge_index, idx_kj, idx_ji, angle, batch):
        h = self.first(x[edge_index[0]]).tanh()
        h = h + self.step(scatter(h[idx_kj] * angle[:, None], idx_ji, dim_size=len(h))).tanh()
        return nn.global_mean_pool(scatter(h, edge_index[1], dim_size=len(x)), batch)


def within_reach(pos, batch):
    """What `radius_graph` gives, which needs a compiled library."""
    distance = torch.cdist(pos, pos, compute_mode="donot_use_mm_for_euclid_dist")
    near = (distance < 1.5) & (batch[:, None] == batch) & ~torch.eye(len(pos), dtype=torch.bool)
    return near.nonzero().T, distance[near]


class FromPositions(Two):
    def forward(self, x, pos, batch):
        return super().forward(x, within_reach(pos, batch)[0])


def lightning(method):
    """A Lightning module that has only this method of its own."""
    import lightning

    def call(self, batch, batch_idx=None):
        return self.net(batch.x, batch.edge_index)

    def start(self):
        lightning.LightningModule.__init__(self)
        self.net = Two()

    return type("Module", (lightning.LightningModule,), {"__init__": start, method: call})()


class Tabular(Two):
    def __init__(self):
        super().__init__(nn.SAGEConv)
        self.categories = torch.nn.Embedding(3, 2)

    def forward(self, tf, edge_index):
        numbers, categories = tf.feat_dict.values()
        return super().forward(
            torch.cat([numbers, self.categories(categories[:, 0])], 1), edge_index
        )
