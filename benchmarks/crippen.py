"""The esol molecules with Crippen's logP, which is a sum over atoms, and a GINE that learns it."""

from functools import cache

import numpy as np
import pandas as pd
import torch
from rdkit import Chem
from rdkit.Chem import Crippen, rdMolDescriptors
from torch import nn
from torch_geometric.data import Batch, Data
from torch_geometric.nn import GINEConv, global_add_pool

from benchmarks.common import CACHE, DATA

ELEMENTS = ("C", "N", "O", "S", "F", "Cl", "Br", "I", "P")
BOND_ORDERS = (1.0, 1.5, 2.0, 3.0)


def bonds_of(molecule: Chem.Mol) -> dict[str, torch.Tensor]:
    """The `edge_index` of both directions, and the one-hot bond order as `edge_attr`."""
    ends, bonds = [], []
    for bond in molecule.GetBonds():
        pair = bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()
        ends += [pair, pair[::-1]]
        bonds += [[bond.GetBondTypeAsDouble() == order for order in BOND_ORDERS]] * 2
    return {
        "edge_index": torch.tensor(ends, dtype=torch.long).reshape(-1, 2).T.contiguous(),
        "edge_attr": torch.tensor(bonds).float().reshape(-1, len(BOND_ORDERS)),
    }


def featurise(smiles: str) -> Data:
    """One-hot element, degree and hydrogen count, and aromaticity; one-hot bond order."""
    molecule = Chem.MolFromSmiles(smiles)
    atoms = [
        [atom.GetSymbol() == element for element in ELEMENTS]
        + [atom.GetDegree() == count for count in range(5)]
        + [atom.GetTotalNumHs() == count for count in range(5)]
        + [atom.GetIsAromatic()]
        for atom in molecule.GetAtoms()
    ]
    return Data(
        x=torch.tensor(atoms).float(),
        **bonds_of(molecule),
        y=torch.tensor([[Crippen.MolLogP(molecule)]]),
        smiles=smiles,
    )


def contributions(smiles: str) -> np.ndarray:
    """Each heavy atom's part of logP, with that of its hydrogens."""
    molecule = Chem.AddHs(Chem.MolFromSmiles(smiles))
    owners = [
        (atom.GetNeighbors()[0] if atom.GetAtomicNum() == 1 else atom).GetIdx()
        for atom in molecule.GetAtoms()
    ]
    return np.bincount(owners, np.array(rdMolDescriptors._CalcCrippenContribs(molecule))[:, 0])


@cache
def molecules() -> tuple[list[Data], list[Data]]:
    """For training and for testing, split 80 to 20."""
    smiles = pd.read_csv(DATA / "esol" / "raw" / "delaney-processed.csv").smiles.str.strip()
    graphs = [featurise(text) for text in smiles.sample(frac=1, random_state=0)]
    return graphs[: round(0.8 * len(graphs))], graphs[round(0.8 * len(graphs)) :]


class GINE(nn.Module):
    """Three layers of 64 units, and a sum over atoms."""

    def __init__(self) -> None:
        super().__init__()
        self.embed, self.head = nn.Linear(len(ELEMENTS) + 11, 64), nn.Linear(64, 1)
        inner = (nn.Sequential(nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 64)) for _ in range(3))
        self.convs = nn.ModuleList(GINEConv(layers, edge_dim=len(BOND_ORDERS)) for layers in inner)
        self.relus = nn.ModuleList(nn.ReLU() for _ in self.convs)

    def forward(self, x, edge_index, edge_attr, batch=None):
        x = self.embed(x)
        for conv, relu in zip(self.convs, self.relus, strict=True):
            x = relu(conv(x, edge_index, edge_attr))
        return self.head(global_add_pool(x, batch))


def logp_model(seed: int = 0, epochs: int = 100) -> GINE:
    torch.manual_seed(seed)
    model, path, train = GINE(), CACHE / f"logp-{seed}-{epochs}.pt", molecules()[0]
    if not path.exists():
        parts = torch.randperm(len(train)).split(32)
        batches = [Batch.from_data_list([train[i] for i in part]) for part in parts]
        optimizer = torch.optim.Adam(model.parameters())
        rate = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.003, epochs * len(batches))
        for i in torch.cat([torch.randperm(len(batches)) for _ in range(epochs)]):
            batch = batches[i]
            optimizer.zero_grad()
            out = model(batch.x, batch.edge_index, batch.edge_attr, batch.batch)
            nn.functional.mse_loss(out, batch.y).backward()
            optimizer.step()
            rate.step()
        CACHE.mkdir(exist_ok=True)
        torch.save(model.state_dict(), path)
    model.load_state_dict(torch.load(path, weights_only=True))
    return model.eval()
