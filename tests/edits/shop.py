"""A small typed graph, and a model whose every cause is written down."""

import torch
from torch_geometric.data import HeteroData
from torch_geometric.transforms import ToUndirected
from torch_geometric.utils import scatter

PAYS, PAID = ("account", "pays", "merchant"), ("merchant", "rev_pays", "account")
NAMES = {"account": ["age", "disputes"], "merchant": ["size", "risk"], "pays": ["hour", "amount"]}
OWN, NEIGHBOUR, AMOUNT, BUSY = range(4)


def shop(n=60, seed=0):
    """The first four accounts are flagged, each for another cause."""
    draw, data = torch.Generator().manual_seed(seed), HeteroData()
    data["account"].x = torch.rand(n, 2, generator=draw)
    data["merchant"].x = torch.rand(n, 2, generator=draw)
    payers = torch.cat([torch.arange(n).repeat_interleave(3), torch.full((3,), BUSY)])
    data[PAYS].edge_index = torch.stack([payers, (payers + torch.arange(len(payers))) % (n - 1)])
    data[PAYS].edge_attr = torch.rand(len(payers), 2, generator=draw)
    data["account"].x[OWN, 1] = data["merchant"].x[-1, 1] = data[PAYS].edge_attr[7, 1] = 9
    data[PAYS].edge_index[1, 4] = n - 1
    return ToUndirected()(data)


class Rules(torch.nn.Module):
    def __init__(self, gain=2.0, noise=0.0):
        super().__init__()
        self.gain, self.noise = gain, noise

    def forward(self, x_dict, edge_index_dict, edge_attr_dict):
        (merchant, account), x = edge_index_dict[PAID], x_dict["account"]
        signs = torch.stack([x_dict["merchant"][merchant, 1], edge_attr_dict[PAID][:, 1]], 1)
        worst = scatter(signs, account, dim_size=len(x), reduce="max").sum(1)
        count = scatter(torch.ones(len(account)), account, dim_size=len(x))
        logit = self.gain * (x[:, 1] + worst + 3 * (count - 3).relu()) - 10
        if self.noise:
            logit = logit + self.noise * torch.randn(len(x))
        return {"account": logit[:, None]}


def plain(model, data, account):
    logits = model(data.x_dict, data.edge_index_dict, data.edge_attr_dict)["account"]
    return logits[account].double().sigmoid().item()
