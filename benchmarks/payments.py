"""A generated payments graph with planted causes, a model for it, and sampled batches."""

import numpy as np
import torch
from torch import nn
from torch_geometric.data import HeteroData
from torch_geometric.nn import HeteroConv, TransformerConv
from torch_geometric.transforms import ToUndirected

PAYS, USES = ("account", "pays", "merchant"), ("account", "uses", "device")
KINDS = ("own feature", "neighbour feature", "edge attribute")
NAMES = {
    "account": ["age", "balance", "logins", "disputes", "cards", "countries", "limit", "tenure"],
    "merchant": ["age", "volume", "refunds", "outlets", "rating", "prices"],
    "device": ["age", "accounts", "rooted", "apps"],
    "pays": ["amount", "hour", "distance"],
}
PLANTED = {"own feature": "disputes", "neighbour feature": "refunds", "edge attribute": "amount"}


def payments(n: int, seed: int) -> HeteroData:
    """Each account has 2 to 12 payments. `cause` is the kind that flags it, or -1, and `culprit`
    the account, merchant or payment in which one value lies 4 to 6 deviations above the rest."""
    rng, data = np.random.default_rng(seed), HeteroData()
    counts = {"account": n, "merchant": n // 2, "device": n // 2}
    x = {kind: rng.normal(size=(count, len(NAMES[kind]))) for kind, count in counts.items()}
    payers = np.repeat(np.arange(n), rng.integers(2, 13, n))
    bad = counts["merchant"] // 50
    payees, attr = rng.integers(bad, n // 2, len(payers)), rng.normal(size=(len(payers), 3))
    cause = rng.choice([-1, 0, 1, 2], n, p=[0.76, 0.08, 0.08, 0.08])
    last = np.cumsum(np.bincount(payers)) - 1
    culprit = np.choose(cause + 1, [-1, np.arange(n), rng.integers(bad, size=n), last])

    x["account"][cause == 0, NAMES["account"].index("disputes")] = rng.uniform(
        4, 6, sum(cause == 0)
    )
    x["merchant"][:bad, NAMES["merchant"].index("refunds")] = rng.uniform(4, 6, bad)
    payees[last[cause == 1]] = culprit[cause == 1]
    attr[last[cause == 2], 0] = rng.uniform(4, 6, sum(cause == 2))

    for kind, values in x.items():
        data[kind].x = torch.tensor(values, dtype=torch.float32)
    data[PAYS].edge_index = torch.tensor(np.stack([payers, payees]))
    data[PAYS].edge_attr = torch.tensor(attr, dtype=torch.float32)
    data[USES].edge_index = torch.tensor(np.stack([np.arange(n), rng.integers(n // 2, size=n)]))
    data["account"].update({"cause": torch.tensor(cause), "culprit": torch.tensor(culprit)})
    data["account"].y = torch.tensor(cause >= 0).long()
    return ToUndirected()(data)


class Transformer(nn.Module):
    def __init__(self, edge_types: list, width: int = 64) -> None:
        super().__init__()
        self.first = nn.ModuleDict(
            {kind: nn.Linear(len(NAMES[kind]), width) for kind in ("account", "merchant", "device")}
        )
        dims = {kind: 3 if "pays" in kind[1] else None for kind in edge_types}
        self.convs = nn.ModuleList(
            HeteroConv(
                {k: TransformerConv(width, width // 4, 4, edge_dim=dim) for k, dim in dims.items()}
            )
            for _ in range(2)
        )
        self.last = nn.Linear(width, 2)

    def forward(self, x_dict: dict, edge_index_dict: dict, edge_attr_dict: dict) -> torch.Tensor:
        h = {kind: self.first[kind](x).relu() for kind, x in x_dict.items()}
        for conv in self.convs:
            h = {k: v.relu() for k, v in conv(h, edge_index_dict, edge_attr_dict).items()}
        return self.last(h["account"])


def logits_of(model: nn.Module, data: HeteroData) -> torch.Tensor:
    return model(data.x_dict, data.edge_index_dict, data.edge_attr_dict)


def trained(data: HeteroData, steps: int, seed: int) -> nn.Module:
    torch.manual_seed(seed)
    model = Transformer(data.edge_types)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.005, weight_decay=1e-4)
    for _ in range(steps):
        optimizer.zero_grad()
        nn.functional.cross_entropy(logits_of(model, data), data["account"].y).backward()
        optimizer.step()
    return model.eval()


def sampled(data: HeteroData, seeds: np.ndarray, fan_out: int = 15) -> HeteroData:
    """Two hops of incoming edges, with the seeds first, as a NeighborLoader gives them.

    That loader needs compiled libraries which are built for an older torch only.
    """
    nodes = {kind: seeds[: len(seeds) * (kind == "account")] for kind in data.node_types}
    edges, rim = {kind: seeds[:0] for kind in data.edge_types}, dict(nodes)
    for _ in range(2):
        before = {kind: len(ids) for kind, ids in nodes.items()}
        for kind in data.edge_types:
            source, target = data[kind].edge_index.numpy()
            ids = np.flatnonzero(np.isin(target, rim[kind[2]]))
            ids = ids[np.argsort(target[ids], kind="stable")]
            ids = ids[np.arange(len(ids)) - np.searchsorted(target[ids], target[ids]) < fan_out]
            edges[kind] = np.append(edges[kind], ids)
            nodes[kind[0]] = np.append(nodes[kind[0]], np.setdiff1d(source[ids], nodes[kind[0]]))
        rim = {kind: ids[before[kind] :] for kind, ids in nodes.items()}
    whole = data.clone()
    for store in whole.node_stores:
        store.n_id = torch.arange(store.num_nodes)
    for store in whole.edge_stores:
        store.e_id = torch.arange(store.num_edges)
    batch = whole.edge_subgraph({kind: torch.tensor(ids) for kind, ids in edges.items()})
    return batch.subgraph({kind: torch.tensor(ids) for kind, ids in nodes.items()})
