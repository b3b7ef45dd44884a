"""What rule has a GIN learned for mutagenic molecules?

Usage: python examples/rules.py DATA_FOLDER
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
        self.gnn, self.head = GIN(len(ELEMENTS), 16, 2), torch.nn.Linear(16, 2)

    def forward(self, x, edge_index, batch=None):
        return self.head(global_add_pool(self.gnn(x, edge_index), batch))


torch.manual_seed(0)
molecules, model = TUDataset(sys.argv[1], "MUTAG").shuffle(), Classifier()
batch, optimizer = Batch.from_data_list(molecules), torch.optim.Adam(model.parameters(), 0.01)
for _ in range(100):
    optimizer.zero_grad()
    logits = model(batch.x, batch.edge_index, batch.batch)
    torch.nn.functional.cross_entropy(logits, batch.y).backward()
    optimizer.step()


# The whole job.
def elements(molecule):
    return [ELEMENTS[column] for column in molecule.x.argmax(1)]


explainer = sg.Explainer(model, returns="logits", node_labels=elements, n_samples=200, rng=0)
results = explainer.explain_many(graphs=molecules[:100])
rules = sg.aggregate(results, class_names=["harmless", "mutagenic"]).rules(output=1)
print(rules)
print("A new molecule matches:", rules.matches(molecules[-1]))
