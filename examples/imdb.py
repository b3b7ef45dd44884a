"""Which actors and directors decide a film's predicted genre, and by which paths?

Usage: python examples/imdb.py DATA_FOLDER
"""

import sys

import torch
from torch_geometric.datasets import IMDB
from torch_geometric.nn import GraphSAGE, HeteroDictLinear, to_hetero

import surrograph as sg


class Classifier(torch.nn.Module):
    def __init__(self, data):
        super().__init__()
        self.project = HeteroDictLinear(data.num_node_features, 16)
        self.gnn = to_hetero(GraphSAGE(16, 16, num_layers=2, out_channels=3), data.metadata())

    def forward(self, x_dict, edge_index_dict):
        return self.gnn(self.project(x_dict), edge_index_dict)


torch.manual_seed(0)
data = IMDB(f"{sys.argv[1]}/IMDB")[0]
movies, model = data["movie"], Classifier(data)
optimizer = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=1e-3)
for _ in range(15):
    optimizer.zero_grad()
    logits = model(data.x_dict, data.edge_index_dict)["movie"][movies.train_mask]
    torch.nn.functional.cross_entropy(logits, movies.y[movies.train_mask]).backward()
    optimizer.step()

explainer = sg.Explainer(model, data, rng=0)
exp = explainer.explain(node=("movie", 7), scale="margin")
print(exp.summary(5))
print(exp.directed_edges.groupby("edge_type").coef.sum())

wording = {
    ("actor", "to", "movie"): "played in",
    ("movie", "to", "actor"): "stars",
    ("director", "to", "movie"): "directed",
    ("movie", "to", "director"): "is by",
}
print(explainer.paths(exp, k=5, wording=wording))
