"""DGL models, written in the many ways that people write them."""

import dgl
import dgl.function as fn
import torch
from dgl import nn

from tests.zoo.graphs import CLASSES as C
from tests.zoo.graphs import WIDTH as W

H = 8


def as_dgl(data, idtype=torch.int64):
    """The same graph as a PyG `Data` or `HeteroData`."""
    if hasattr(data, "metadata"):
        edges = {name: tuple(ends) for name, ends in data.edge_index_dict.items()}
        graph = dgl.heterograph(edges, data.num_nodes_dict, idtype)
        graph.ndata["feat"], graph.nodes["paper"].data["label"] = data.x_dict, data["paper"].y
        return graph
    graph = dgl.graph(tuple(data.edge_index), num_nodes=data.num_nodes).astype(idtype)
    graph.ndata["feat"] = data.x
    if len(data.y) == data.num_nodes:
        graph.ndata["label"] = data.y
    for theirs, ours in {"edge_weight": "w", "edge_attr": "feat", "edge_type": "etype"}.items():
        if theirs in data:
            graph.edata[ours] = data[theirs]
    return graph


class Two(torch.nn.Module):
    def __init__(self, make=nn.GraphConv, out=C):
        super().__init__()
        self.layers = torch.nn.ModuleList([make(W, H), make(H, out)])
        self.dropout = torch.nn.Dropout(0.5)

    def forward(self, g, features, *more, **named):
        h = self.layers[0](g, features, *more, **named).flatten(1).tanh()
        return self.layers[1](g, self.dropout(h), *more, **named).flatten(1)


def sage(a, b):
    return nn.SAGEConv(a, b, "mean")


class Weighted(Two):
    def forward(self, graph, x, eweight):
        return super().forward(graph, x, edge_weight=eweight)


class Attributed(Two):
    def forward(self, g, h, e):
        return super().forward(g, h, e)


class Relational(Two):
    def forward(self, g, feat, etypes):
        return super().forward(g, feat, etypes)


class ReadsGraph(Two):
    def forward(self, g):
        g.ndata["feat"] = 2 * g.ndata["feat"]
        return super().forward(g, g.ndata["feat"]).log_softmax(1)


class AddsLoops(Two):
    def forward(self, g, x):
        return super().forward(dgl.add_self_loop(g), x)


class Reverses(Two):
    def forward(self, g, x):
        return super().forward(dgl.reverse(g), x)


class HoldsGraph(Two):
    g = None

    def forward(self, features):
        return super().forward(self.g, features)


class Blocks(Two):
    def forward(self, blocks, x):
        for depth, (layer, block) in enumerate(zip(self.layers, blocks, strict=True)):
            x = layer(block, (x, x[: block.num_dst_nodes()]))
            x = x if depth == len(blocks) - 1 else x.relu()
        return x


class TypedBlocks(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = Typed()

    def forward(self, blocks, x):
        hidden = {name: h.tanh() for name, h in self.layers.one(blocks[0], x).items()}
        return self.layers.two(blocks[1], hidden)


class ClassifiesEdges(Two):
    def forward(self, g, x):
        g.ndata["h"] = super().forward(g, x)
        g.apply_edges(fn.u_mul_v("h", "h", "score"))
        return g.edata["score"]


class Embedded(Two):
    def __init__(self):
        super().__init__()
        self.table = torch.nn.Embedding(60, W)

    def forward(self, g):
        return super().forward(g, self.table(g.nodes()))


class Once(torch.nn.Module):
    def __init__(self, layer):
        super().__init__()
        self.first, self.layer, self.last = torch.nn.Linear(W, H), layer, torch.nn.Linear(H, C)

    def forward(self, g, x):
        return self.last(self.layer(g, self.first(x)).tanh())


class OwnFunctions(torch.nn.Linear):
    """As in DGL's first tutorials. On a graph with no edges at all, "h" keeps its old value."""

    def forward(self, g, h):
        g.ndata["h"] = super().forward(h)
        g.update_all(lambda e: {"m": e.src["h"]}, lambda n: {"h": n.mailbox["m"].mean(1)})
        return g.ndata.pop("h") + self.bias


class Pools(Two):
    def forward(self, g, h):
        with g.local_scope():
            g.ndata["h"] = super().forward(g, h)
            return dgl.mean_nodes(g, "h")


class LoopsThenPools(Pools):
    def forward(self, g, h):
        return super().forward(dgl.add_self_loop(g), h)


class Attends(Two):
    def __init__(self):
        super().__init__(sage, 1)
        self.pool = nn.GlobalAttentionPooling(torch.nn.Linear(1, 1))

    def forward(self, bg, node_feats):
        return self.pool(bg, super().forward(bg, node_feats))


def dot_on(graph, h, etype=None):
    with graph.local_scope():
        graph.ndata["h"] = h
        graph.apply_edges(fn.u_dot_v("h", "h", "score"), etype=etype)
        return graph.edges[etype].data["score"]


class Negatives(Two):
    def forward(self, g, neg_g, x):
        h = super().forward(g, x)
        return dot_on(g, h), dot_on(neg_g, h)


class PairGraphs(Blocks):
    def forward(self, pair_graph, neg_pair_graph, blocks, x):
        h = super().forward(blocks, x)
        return dot_on(pair_graph, h), dot_on(neg_pair_graph, h)


class Autoencoder(Two):
    def encode(self, g, x):
        return self(g, x)

    def decode(self, z, pairs):
        return (z[pairs[0]] * z[pairs[1]]).sum(-1).sigmoid()


class Typed(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.one, self.two = (
            nn.HeteroGraphConv({r: nn.GraphConv(a, b) for r in ("writes", "cites", "rev_writes")})
            for a, b in [(W, H), (H, C)]
        )

    def forward(self, graph, inputs):
        return self.two(graph, {name: h.tanh() for name, h in self.one(graph, inputs).items()})


class TypedByHand(torch.nn.Linear):
    def forward(self, G):
        for name in G.ntypes:
            G.nodes[name].data["h"] = super().forward(G.nodes[name].data["feat"])
        for _ in range(2):
            functions = {r: (fn.copy_u("h", "m"), fn.mean("m", "h")) for r in G.etypes}
            G.multi_update_all(functions, "sum")
        return G.nodes["paper"].data["h"]


class TypedNegatives(Typed):
    def forward(self, g, neg_g, x, etype):
        h = super().forward(g, x)
        return dot_on(g, h, etype), dot_on(neg_g, h, etype)


class TypedPools(Typed):
    def forward(self, g):
        g.ndata["h"] = super().forward(g, g.ndata["feat"])
        return sum(dgl.sum_nodes(g, "h", ntype=name) for name in g.ntypes)
