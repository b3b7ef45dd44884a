"""The most common architectures, in the style of PyG's own examples."""

from functools import partial

import torch
import torch.nn.functional as F
import torch_geometric.transforms as T
from torch_geometric import nn
from torch_geometric.data import HeteroData

from tests.zoo.graphs import CLASSES, WIDTH, molecule, nodes, typed
from tests.zoo.kinds import FUSED, STACKED_CROP, UNLABELLED, Kind

HIDDEN, USERS, MOVIES = 8, 40, 50
RATES = ("user", "rates", "movie")


def ratings():
    """Each user has rated a few of the movies near their own number."""
    seeded, data = torch.Generator().manual_seed(0), HeteroData()
    data["user"].x, data["user"].node_id = torch.eye(USERS), torch.arange(USERS)
    data["movie"].x = torch.randn(MOVIES, WIDTH, generator=seeded)
    data["movie"].node_id = torch.arange(MOVIES)
    rated = [(user, user + step) for user in range(USERS) for step in (0, 1, 3 + user % 3)]
    data[RATES].edge_index = torch.tensor(rated).T.contiguous()
    return T.ToUndirected()(data)


class Encoder(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.conv1, self.conv2 = nn.SAGEConv((-1, -1), HIDDEN), nn.SAGEConv((-1, -1), HIDDEN)

    def forward(self, x, edge_index):
        return self.conv2(self.conv1(x, edge_index).relu(), edge_index)


def typed_encoder(widths):
    encoder = nn.to_hetero(Encoder(), ratings().metadata(), aggr="sum")
    inputs = {"user": torch.zeros(USERS, widths[0]), "movie": torch.zeros(MOVIES, widths[1])}
    encoder(inputs, ratings().edge_index_dict)
    return encoder


class RatingPredictor(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder = typed_encoder((USERS, WIDTH))
        self.lin1, self.lin2 = torch.nn.Linear(2 * HIDDEN, HIDDEN), torch.nn.Linear(HIDDEN, 1)

    def forward(self, x_dict, edge_index_dict, edge_label_index):
        z_dict = self.encoder(x_dict, edge_index_dict)
        row, col = edge_label_index
        z = torch.cat([z_dict["user"][row], z_dict["movie"][col]], dim=-1)
        return self.lin2(self.lin1(z).relu()).view(-1)


class EmbeddedRecommender(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.movie_lin = torch.nn.Linear(WIDTH, HIDDEN)
        self.user_emb = torch.nn.Embedding(USERS, HIDDEN)
        self.movie_emb = torch.nn.Embedding(MOVIES, HIDDEN)
        self.gnn = typed_encoder((HIDDEN, HIDDEN))

    def forward(self, data):
        x_dict = {
            "user": self.user_emb(data["user"].node_id),
            "movie": self.movie_lin(data["movie"].x) + self.movie_emb(data["movie"].node_id),
        }
        x_dict = self.gnn(x_dict, data.edge_index_dict)
        users, movies = data[RATES].edge_label_index
        return (x_dict["user"][users] * x_dict["movie"][movies]).sum(dim=-1)


def with_query(model, data, pairs):
    data = data.clone()
    data[RATES].edge_label_index = pairs
    return model(data)


class TableRecommender(torch.nn.Module):
    def __init__(self):
        super().__init__()
        sizes = {"user": USERS, "movie": MOVIES}
        self.tables = torch.nn.ModuleDict(
            {name: torch.nn.Embedding(size, HIDDEN) for name, size in sizes.items()}
        )
        self.convs = torch.nn.ModuleList(self.layer() for _ in range(2))

    def layer(self):
        make = partial(nn.GATConv, HIDDEN, HIDDEN, add_self_loops=False)
        return nn.HeteroConv({name: make() for name in ratings().edge_types})

    def forward(self, edge_index_dict, edge_label_index):
        x_dict = {name: table.weight for name, table in self.tables.items()}
        for conv in self.convs:
            x_dict = {name: x.tanh() for name, x in conv(x_dict, edge_index_dict).items()}
        users, movies = x_dict["user"][edge_label_index[0]], x_dict["movie"][edge_label_index[1]]
        return F.cosine_similarity(users, movies)


class TransformerRecommender(TableRecommender):
    def layer(self):
        return nn.HGTConv(HIDDEN, HIDDEN, ratings().metadata(), heads=2)


class HGT(torch.nn.Module):
    def __init__(self):
        super().__init__()
        metadata = typed().metadata()
        self.lin_dict = torch.nn.ModuleDict(
            {name: nn.Linear(WIDTH, HIDDEN) for name in metadata[0]}
        )
        self.convs = torch.nn.ModuleList(nn.HGTConv(HIDDEN, HIDDEN, metadata, 2) for _ in range(2))
        self.lin = nn.Linear(HIDDEN, CLASSES)

    def forward(self, x_dict, edge_index_dict):
        x_dict = {name: self.lin_dict[name](x).relu_() for name, x in x_dict.items()}
        for conv in self.convs:
            x_dict = conv(x_dict, edge_index_dict)
        return self.lin(x_dict["paper"])


class GCN(torch.nn.Module):
    def __init__(self, width=WIDTH, normalize=False):
        super().__init__()
        self.conv1 = nn.GCNConv(width, HIDDEN, normalize=normalize)
        self.conv2 = nn.GCNConv(HIDDEN, CLASSES, normalize=normalize)

    def forward(self, x, edge_index, edge_weight=None):
        x = self.conv1(F.dropout(x, 0.5, self.training), edge_index, edge_weight).relu()
        return self.conv2(F.dropout(x, 0.5, self.training), edge_index, edge_weight)


class GIN(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        sizes = [width, HIDDEN, HIDDEN]
        self.convs = torch.nn.ModuleList(nn.GINConv(nn.MLP([n, HIDDEN, HIDDEN])) for n in sizes)
        self.mlp = nn.MLP([HIDDEN, HIDDEN, CLASSES], norm=None, dropout=0.5)

    def forward(self, x, edge_index, batch=None):
        for conv in self.convs:
            x = conv(x, edge_index).relu()
        return self.mlp(nn.global_add_pool(x, batch))


def link(name, model, call, path=FUSED):
    return Kind(name, model, ratings, call, path, target={"link": (RATES, 20, 22)}, **UNLABELLED)


def transformed(name, model, transform, graph=nodes, **rest):
    def call(model, data):
        data = transform(data.clone())
        weights = [data.edge_weight] if "edge_weight" in data else []
        return model(data.x, data.edge_index, *weights)

    return Kind(name, model, graph, call, FUSED, options={"transform": transform}, **rest)


def by_type(model, data, *pairs):
    return model(data.x_dict, data.edge_index_dict, *pairs)


def on_edges(model, data, pairs):
    return model(data.edge_index_dict, pairs)


KINDS = [
    link("Rating prediction, to_hetero", RatingPredictor, by_type),
    link("Recommender, embeddings by node_id", EmbeddedRecommender, with_query),
    link("Recommender, tables and HeteroConv", TableRecommender, on_edges),
    link("Recommender, tables and HGT", TransformerRecommender, on_edges, STACKED_CROP),
    Kind("HGT classifier", HGT, typed, by_type, STACKED_CROP, target={"node": ("paper", 15)}),
    transformed("GCN after GCNNorm", GCN, T.Compose([T.NormalizeFeatures(), T.GCNNorm()])),
    transformed("GCN after OneHotDegree", lambda: GCN(WIDTH + 9, True), T.OneHotDegree(8)),
    transformed(
        "GCN after LocalDegreeProfile", lambda: GCN(WIDTH + 5, True), T.LocalDegreeProfile(), hops=3
    ),
    transformed(
        "GIN after OneHotDegree",
        lambda: GIN(9),
        T.OneHotDegree(8, cat=False),
        molecule,
        hops=None,
        target={},
    ),
]
