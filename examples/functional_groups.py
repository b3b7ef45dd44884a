"""What does each functional group add to a GINE's logP? Needs the chem extra.

Usage: python examples/functional_groups.py DATA_FOLDER
"""

import sys

import torch
from rdkit import Chem
from rdkit.Chem import Crippen
from torch import nn
from torch_geometric.data import Batch
from torch_geometric.datasets import MoleculeNet
from torch_geometric.nn import MLP, GINEConv, global_add_pool
from torch_geometric.utils import from_smiles

import surrograph as sg
import surrograph_chem as chem


class GINE(nn.Module):
    def __init__(self):
        super().__init__()
        # Element, degree, hydrogens and aromaticity, out of the columns that from_smiles gives.
        self.columns, self.atoms = [0, 2, 4, 7], nn.EmbeddingBag(4 * 119, 32)
        self.bonds, self.head = nn.Embedding(22, 32), nn.Linear(32, 1)
        self.convs = nn.ModuleList(GINEConv(MLP([32, 64, 32], norm=None)) for _ in range(2))

    def forward(self, x, edge_index, edge_attr, batch):
        x = self.atoms(x[:, self.columns] + 119 * torch.arange(4))
        for conv in self.convs:
            x = conv(x, edge_index, self.bonds(edge_attr[:, 0])).relu()
        return self.head(global_add_pool(x, batch))


def logp(smiles):
    return Crippen.MolLogP(Chem.MolFromSmiles(smiles))


torch.manual_seed(0)
molecules, model = MoleculeNet(sys.argv[1], "ESOL").shuffle(), GINE()
batches = [Batch.from_data_list(molecules[at : at + 32]) for at in range(100, len(molecules), 32)]
labels = [torch.tensor([[logp(smiles)] for smiles in batch.smiles]) for batch in batches]
optimizer = torch.optim.Adam(model.parameters())
rate = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, 50 * len(batches))
for batch, y in 50 * list(zip(batches, labels, strict=True)):
    optimizer.zero_grad()
    out = model(batch.x, batch.edge_index, batch.edge_attr, batch.batch)
    nn.functional.mse_loss(out, y).backward()
    optimizer.step()
    rate.step()

# The whole job: one molecule, and then the hundred that the model has not seen.
smiles = "COc1cc(Cl)c(O)cc1C#N"
exp = chem.explain(model, smiles, from_smiles, returns="values")
print(exp.summary(4))
results = chem.explain_many(
    model, [m.smiles for m in molecules[:100]], from_smiles, returns="values"
)
print(sg.aggregate(results).groups[["kind", "coef", "ci_low", "ci_high", "n_clusters"]].head(6))

without = {
    "methoxy": "c1cc(Cl)c(O)cc1C#N",
    "chloro": "COc1ccc(O)cc1C#N",
    "nitrile": "COc1cc(Cl)c(O)cc1",
}
for name, rest in without.items():
    print(f"The true effect of {name}: {logp(smiles) - logp(rest):+.3f}")
