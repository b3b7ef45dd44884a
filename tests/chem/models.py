"""Featurisers as users write them, and untrained models that feel every feature."""

import dgl
import torch
from rdkit import Chem
from torch import nn
from torch_geometric.data import Batch, Data
from torch_geometric.nn import GINEConv, global_add_pool


def tensors(mol):
    atoms = [
        [a.GetAtomicNum() / 8, a.GetDegree(), a.GetTotalNumHs(), a.GetFormalCharge()]
        for a in mol.GetAtoms()
    ]
    bonds = [(b.GetBeginAtomIdx(), b.GetEndAtomIdx()) for b in mol.GetBonds()]
    orders = [b.GetBondTypeAsDouble() for b in mol.GetBonds()]
    ends = torch.tensor(bonds + [pair[::-1] for pair in bonds], dtype=torch.long)
    return torch.tensor(atoms), ends.reshape(-1, 2).T, torch.tensor(orders * 2).reshape(-1, 1)


def of_mol(mol):
    x, edge_index, edge_attr = tensors(mol)
    return Data(x=x, edge_index=edge_index, edge_attr=edge_attr)


def of_text(smiles):
    return of_mol(Chem.MolFromSmiles(smiles))


def with_hydrogens(smiles):
    return of_mol(Chem.AddHs(Chem.MolFromSmiles(smiles)))


def canonical(smiles):
    return of_text(Chem.CanonSmiles(smiles))


def for_dgl(smiles):
    x, edge_index, _ = tensors(Chem.MolFromSmiles(smiles))
    graph = dgl.graph(tuple(edge_index), num_nodes=len(x))
    graph.ndata["h"] = x
    return dgl.add_self_loop(graph)


class Net(nn.Module):
    def __init__(self, seed=0, outputs=1, sizes=(4, 1)):
        super().__init__()
        torch.manual_seed(seed)
        self.embed, self.head = nn.Linear(sizes[0], 8), nn.Linear(8, outputs)
        self.conv = GINEConv(nn.Sequential(nn.Linear(8, 8), nn.Tanh()), edge_dim=sizes[1])

    def forward(self, data):
        x = self.conv(self.embed(data.x.float()), data.edge_index, data.edge_attr.float())
        return self.head(torch.tanh(global_add_pool(x, data.batch) / 4))

    @torch.no_grad()
    def by_hand(self, graph):
        return self(Batch.from_data_list([graph]))[0].double().numpy()


class DGLNet(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.conv, self.head = dgl.nn.GraphConv(4, 8), nn.Linear(8, 1)

    def forward(self, g, h):
        pooled = dgl.nn.SumPooling()(g, torch.tanh(self.conv(g, h)))
        return self.head(torch.tanh(pooled / 4))

    @torch.no_grad()
    def by_hand(self, graph):
        return self(graph, graph.ndata["h"])[0].double().numpy()


def two_effects(both, first, second, neither):
    """Each of two players' mean effect, while the other is there four times in five."""
    return [
        0.8 * (both - second) + 0.2 * (first - neither),
        0.8 * (both - first) + 0.2 * (second - neither),
    ]
