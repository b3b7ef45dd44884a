"""Which citations would put a paper under another topic?

Usage: python examples/what_if.py DATA_FOLDER
"""

import sys

import torch
from torch_geometric.datasets import Planetoid
from torch_geometric.nn import GCN

import surrograph as sg

torch.manual_seed(0)
data, model = Planetoid(sys.argv[1], "Cora")[0], GCN(1433, 16, num_layers=2, out_channels=7)
optimizer = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-4)
for _ in range(50):
    optimizer.zero_grad()
    logits = model(data.x, data.edge_index)[data.train_mask]
    torch.nn.functional.cross_entropy(logits, data.y[data.train_mask]).backward()
    optimizer.step()

explainer, paper = sg.Explainer(model, data, rng=0), 2002
best = explainer.additions(paper).head(3)
print(best[["source", "target", "prediction", "coef"]])
print(explainer.what_if(paper, add=[(source, paper) for source in best.source]))

exp = explainer.explain(paper)
print(explainer.counterfactual(exp))
print(explainer.counterfactual(exp, add=True))
