"""Which citations decide a paper's topic, for a DGL model? PyG only reads the files.

Usage: python examples/dgl_cora.py DATA_FOLDER
"""

import sys

import dgl
import torch
from dgl.nn import GraphConv
from torch_geometric.datasets import Planetoid

import surrograph as sg


class GCN(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.one, self.two = GraphConv(1433, 16, activation=torch.relu), GraphConv(16, 7)

    def forward(self, g, features):
        return self.two(g, self.one(g, features))


torch.manual_seed(0)
cora = Planetoid(sys.argv[1], "Cora")[0]
g, model = dgl.add_self_loop(dgl.graph(tuple(cora.edge_index))), GCN()
g.ndata.update({"feat": cora.x, "label": cora.y})
optimizer = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-4)
for _ in range(30):
    optimizer.zero_grad()
    logits = model(g, g.ndata["feat"])[cora.train_mask]
    torch.nn.functional.cross_entropy(logits, cora.y[cora.train_mask]).backward()
    optimizer.step()

print(sg.explain(model, g, node=2000, rng=0).summary(5))
