"""How much does each atom add to a molecule's predicted solubility? Needs rdkit.

Usage: python examples/esol.py DATA_FOLDER
"""

import sys

import torch
from rdkit import Chem
from torch_geometric.data import Batch
from torch_geometric.datasets import MoleculeNet
from torch_geometric.nn import GraphSAGE, global_add_pool

import surrograph as sg


class Regressor(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.elements, self.gnn = torch.nn.Embedding(119, 16), GraphSAGE(16, 16, 2, 1)

    def forward(self, data):
        atoms = self.gnn(self.elements(data.x[:, 0]), data.edge_index)
        return global_add_pool(atoms, data.batch)


torch.manual_seed(0)
molecules = MoleculeNet(sys.argv[1], "ESOL")
train, model = Batch.from_data_list(molecules[100:]), Regressor()
optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
for _ in range(80):
    optimizer.zero_grad()
    torch.nn.functional.mse_loss(model(train), train.y).backward()
    optimizer.step()

molecule = molecules[1]
elements = [Chem.GetPeriodicTable().GetElementSymbol(n) for n in molecule.x[:, 0].tolist()]
print(f"{molecule.smiles}, measured log solubility {molecule.y.item():.2f}")
print(sg.explain(model, molecule, remove="nodes", node_labels=elements, rng=0).summary(5))
