"""The most common architectures, in the style of DGL's own tutorials."""

from functools import partial

import dgl
import torch
import torch.nn.functional as F
from dgl import nn

from benchmarks.recommender import Recommender, RelationalLayer
from tests.zoo import dgl_kinds
from tests.zoo.dgl_kinds import WRITES, alone, kind, link, pair_graph, usual, whole
from tests.zoo.dgl_models import H, Two, Weighted, sage
from tests.zoo.graphs import CLASSES, WIDTH, nodes, typed
from tests.zoo.kinds import STACKED_CROP

COUNTS = {"author": 15, "paper": 30}
RELATIONS = ("cites", "rev_writes", "writes")


class EntityClassifier(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = torch.nn.ParameterDict(
            {name: torch.nn.Parameter(torch.randn(count, H)) for name, count in COUNTS.items()}
        )
        self.layer1 = RelationalLayer(H, H, RELATIONS)
        self.layer2 = RelationalLayer(H, CLASSES, RELATIONS)

    def forward(self, G):
        hidden = {name: F.leaky_relu(h) for name, h in self.layer1(G, self.embed).items()}
        return self.layer2(G, hidden)["paper"]


class MLPPredictor(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.mlp = torch.nn.Sequential(
            torch.nn.Linear(2 * H, H), torch.nn.ReLU(), torch.nn.Linear(H, 1)
        )

    def score(self, edges):
        return {"score": self.mlp(torch.cat([edges.src["h"], edges.dst["h"]], 1)).squeeze(1)}

    def forward(self, g, h, etype=None):
        with g.local_scope():
            g.ndata["h"] = h
            g.apply_edges(self.score, etype=etype)
            return g.edges[etype].data["score"]


class LinkPredictor(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.sage, self.pred = Two(sage, H), MLPPredictor()

    def forward(self, g, neg_g, x):
        h = self.sage(g, x)
        return self.pred(g, h), self.pred(neg_g, h)


class TypedLinkPredictor(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.conv1, self.conv2 = (
            nn.HeteroGraphConv({name: sage(width, H) for name in RELATIONS}, aggregate="mean")
            for width in (WIDTH, H)
        )
        self.pred = MLPPredictor()

    def forward(self, g, neg_g, x, etype):
        h = self.conv2(g, {name: h.relu() for name, h in self.conv1(g, x).items()})
        return self.pred(g, h, etype), self.pred(neg_g, h, etype)


class KnowledgeGraph(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.emb, self.w_relation = torch.nn.Embedding(60, H), torch.nn.Parameter(torch.randn(3, H))
        make = partial(nn.RelGraphConv, H, H, 3, regularizer="bdd", num_bases=2, self_loop=True)
        self.conv1, self.conv2 = make(), make()

    def forward(self, g, pairs, relations):
        norm = dgl.norm_by_dst(g).unsqueeze(-1)
        h = self.conv1(g, self.emb(g.nodes()), g.edata["etype"], norm).relu()
        h = self.conv2(g, h, g.edata["etype"], norm)
        return (h[pairs[0]] * self.w_relation[relations] * h[pairs[1]]).sum(1)


class Attention(torch.nn.Module):
    """With its own reduce function, as in the first tutorial on attention."""

    def __init__(self, n_in, n_out):
        super().__init__()
        self.fc, self.attend = torch.nn.Linear(n_in, n_out), torch.nn.Linear(2 * n_out, 1)

    def message(self, edges):
        score = F.leaky_relu(self.attend(torch.cat([edges.src["z"], edges.dst["z"]], 1)))
        return {"z": edges.src["z"], "e": score}

    def reduce(self, nodes):
        return {"h": (nodes.mailbox["e"].softmax(1) * nodes.mailbox["z"]).sum(1)}

    def forward(self, g, h):
        with g.local_scope():
            g.ndata["z"] = self.fc(h)
            g.update_all(self.message, self.reduce)
            return g.ndata["z"] + g.ndata.get("h", 0)


class EmbeddedAttention(Two):
    def __init__(self):
        super().__init__(Attention)
        self.table = torch.nn.Embedding(60, WIDTH)

    def forward(self, g):
        return super().forward(g, self.table.weight)


class GIN(torch.nn.Module):
    def __init__(self):
        super().__init__()
        mlps = (
            torch.nn.Sequential(torch.nn.Linear(n, H), torch.nn.BatchNorm1d(H), torch.nn.ReLU())
            for n in (WIDTH, H)
        )
        self.layers = torch.nn.ModuleList(nn.GINConv(mlp, learn_eps=False) for mlp in mlps)
        self.heads = torch.nn.ModuleList(torch.nn.Linear(n, CLASSES) for n in (WIDTH, H, H))
        self.pool = nn.SumPooling()

    def forward(self, g, h):
        hidden = [h]
        for layer in self.layers:
            hidden.append(layer(g, hidden[-1]))
        score = 0
        for head, h in zip(self.heads, hidden, strict=True):
            score += head(self.pool(g, h))
        return score


def with_loops(model, g):
    return usual(model, dgl.AddSelfLoop()(g))


def negatives(model, g, pairs, *etype):
    return model(g, pair_graph(g, pairs), g.ndata["feat"], *etype)[1]


KINDS = [
    link(
        "Recommender, HeteroEmbedding and EdgePredictor",
        lambda: Recommender(COUNTS, RELATIONS, ("author", "paper"), H),
        lambda model, g, pairs: model(*pairs, g),
        (WRITES, 7, 20),
        data=typed,
    ),
    link(
        "Typed links, MLPPredictor",
        TypedLinkPredictor,
        lambda model, g, pairs: negatives(model, g, pairs, WRITES),
        (WRITES, 7, 20),
        data=typed,
    ),
    link("GraphSAGE links, MLPPredictor", LinkPredictor, negatives),
    link(
        "R-GCN links, DistMult",
        KnowledgeGraph,
        lambda model, g, pairs, relations: model(g, pairs, relations),
        (1, 30, 33),
        data=partial(nodes, extra=["edge_type"]),
    ),
    kind(
        "R-GCN entities, ParameterDict", EntityClassifier, alone, data=typed, target=dgl_kinds.paper
    ),
    kind("GAT by mailbox, with a table", EmbeddedAttention, alone, STACKED_CROP),
    kind(
        "GCN after AddSelfLoop",
        Two,
        with_loops,
        data=partial(nodes, duplicates=True),
        options={"transform": dgl.AddSelfLoop()},
    ),
    kind(
        "Weighted GCN after AddSelfLoop",
        lambda: Weighted(nn.GraphConv),
        lambda model, g: usual(model, looped := dgl.AddSelfLoop()(g), looped.edata["w"]),
        data=partial(nodes, extra=["edge_weight"], loops=True),
        options={"transform": dgl.AddSelfLoop()},
    ),
    whole("GIN, a readout per layer", GIN),
]
