"""A GCN does suspiciously well on Cora. One of its 1,433 words has leaked the label.

Usage: python examples/audit.py DATA_FOLDER
"""

import sys

import torch
from torch_geometric.datasets import Planetoid
from torch_geometric.nn import GCN

import surrograph as sg

torch.manual_seed(0)
data, model = Planetoid(sys.argv[1], "Cora")[0], GCN(1433, 16, 2, 7, dropout=0.5)
data.x[:, 700] = (data.y == 3).float()
optimizer = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-4)
for _ in range(60):
    optimizer.zero_grad()
    logits = model(data.x, data.edge_index)[data.train_mask]
    torch.nn.functional.cross_entropy(logits, data.y[data.train_mask]).backward()
    optimizer.step()

# The whole job.
audit = sg.Explainer(model, data, rng=0).audit(nodes=data.test_mask, labels=data.y)
print(audit.summary(4))
