"""Why were these accounts flagged? Reason codes on a made-up graph with three planted causes.

Usage: python examples/payments.py
"""

import torch
from torch_geometric.data import HeteroData
from torch_geometric.nn import TransformerConv

import surrograph as sg

PAYMENT = ("merchant", "payment", "account")
NAMES = {
    "account": ["age", "dispute rate"],
    "merchant": ["age", "refund rate"],
    "payment": ["amount"],
}


def payments(n):
    """Of every six accounts, the first three are frauds, each for a cause of its own."""
    data, account = HeteroData(), torch.arange(n)
    data["account"].x, data["merchant"].x = torch.randn(n, 2), torch.randn(n, 2)
    payees, amounts = torch.randint(10, n, (n, 4)), torch.randn(n, 4)
    data["account"].x[0::6, 1] = 5  # many disputes
    data["merchant"].x[:10, 1], payees[1::6, 0] = 5, account[1::6] % 10  # a merchant's refunds
    amounts[2::6, 0] = 5  # one large payment
    data[PAYMENT].edge_index = torch.stack([payees.flatten(), account.repeat_interleave(4)])
    data[PAYMENT].edge_attr, data["account"].y = amounts.view(-1, 1), (account % 6 < 3).long()
    return data


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.head = TransformerConv(2, 8, heads=4, edge_dim=1), torch.nn.Linear(32, 2)

    def forward(self, x_dict, edge_index_dict, edge_attr_dict):
        x = x_dict["merchant"], x_dict["account"]
        return self.head(self.conv(x, edge_index_dict[PAYMENT], edge_attr_dict[PAYMENT]).relu())


torch.manual_seed(0)
history, today, model = payments(3000), payments(60), Model()
optimizer = torch.optim.Adam(model.parameters(), lr=0.02, weight_decay=1e-3)
for _ in range(150):
    optimizer.zero_grad()
    logits = model(history.x_dict, history.edge_index_dict, history.edge_attr_dict)
    torch.nn.functional.cross_entropy(logits, history["account"].y).backward()
    optimizer.step()

explainer = sg.Explainer(model, today, feature_names=NAMES, background=history)
for account in range(3):
    print(explainer.reasons(("account", account)), end="\n\n")
print(explainer.what_if(("account", 0), set={("account", 0): {"dispute rate": 0}}))
