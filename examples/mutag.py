"""Which atoms and bonds make a GIN call a molecule a mutagen?

Usage: python examples/mutag.py DATA_FOLDER
"""

import sys

import torch
from torch_geometric.data import Batch
from torch_geometric.datasets import TUDataset
from torch_geometric.nn import GIN, global_add_pool

import surrograph as sg

ELEMENTS = ["C", "N", "O", "F", "I", "Cl", "Br"]


class Classifier(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.gnn, self.head = GIN(7, 32, num_layers=2), torch.nn.Linear(32, 2)

    def forward(self, x, edge_index, batch):
        return self.head(global_add_pool(self.gnn(x, edge_index), batch))


torch.manual_seed(0)
molecules = TUDataset(sys.argv[1], "MUTAG").shuffle()
train, model = Batch.from_data_list(molecules[:150]), Classifier()
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
for _ in range(80):
    optimizer.zero_grad()
    logits = model(train.x, train.edge_index, train.batch)
    torch.nn.functional.cross_entropy(logits, train.y).backward()
    optimizer.step()

explainer = sg.Explainer(
    model, scale="margin", node_labels=lambda graph: [ELEMENTS[i] for i in graph.x.argmax(1)]
)
for exp in explainer.explain_many(graphs=molecules[150:152], rng=0):
    print(exp.summary(5))
