"""Why does an autoencoder expect a citation that it was never shown?

Usage: python examples/cora_links.py DATA_FOLDER
"""

import sys

import torch
from torch_geometric import seed_everything
from torch_geometric.datasets import Planetoid
from torch_geometric.nn import GAE, GCN
from torch_geometric.transforms import RandomLinkSplit

import surrograph as sg

seed_everything(0)
split = RandomLinkSplit(is_undirected=True, split_labels=True)
train, _, test = split(Planetoid(sys.argv[1], "Cora")[0])
model = GAE(GCN(train.num_features, 32, num_layers=2, out_channels=16))
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
for _ in range(40):
    optimizer.zero_grad()
    z = model.encode(train.x, train.edge_index)
    model.recon_loss(z, train.pos_edge_label_index).backward()
    optimizer.step()

held_out = test.pos_edge_label_index[:, 0]
print(sg.explain(model, test, link=held_out, rng=0).summary(5))
