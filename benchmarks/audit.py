"""Does an audit of Cora find a leak that nobody points to, and leave noise alone?

A leaking feature: one word is replaced by the number of the paper's class, or by whether it is of
one class, and 100 others by noise.

A leaking relation: beside the citations and two relations of random edges, a fourth joins
papers of the same class. Models are trained on the usual 140 labels, and on all 1,708 that are not
tested.

A leaking feature goes to a GCN, a GraphSAGE or a GAT in turn, and a leaking relation to an R-GCN. A
noise feature counts as flagged at q < 0.05.
"""

import argparse
import time
import warnings

import numpy as np
import pandas as pd
import torch
from torch import nn
from torch_geometric.data import Data
from torch_geometric.nn import RGCNConv
from torch_geometric.utils import to_undirected

import surrograph as sg
from benchmarks.accuracy.models import trained
from benchmarks.common import cora, node_classifier

N_NOISE = 100
LEAKS = ("relation", "label", "class")
KINDS = ("gcn", "sage", "gat")


class RGCN(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Linear(1433, 16)
        self.first, self.second = RGCNConv(16, 16, 4), RGCNConv(16, 7, 4)

    def forward(self, x, edge_index, edge_type):
        x = nn.functional.dropout(self.embed(x).relu(), 0.5, self.training)
        return self.second(self.first(x, edge_index, edge_type).relu(), edge_index, edge_type)


def cora_with(n_labels: int) -> Data:
    data = cora()
    if n_labels > data.train_mask.sum():
        data.train_mask = ~data.test_mask
    return data


def leaking_feature(
    leaked: str, seed: int, n_labels: int, epochs: int, n_runs: int | None, thorough: bool
) -> dict:
    data, rng, kind = cora_with(n_labels), np.random.default_rng(seed), KINDS[seed % len(KINDS)]
    leak, *noise = rng.permutation(data.num_features)[: 1 + N_NOISE].tolist()
    data.x[:, noise] = torch.tensor(rng.random((data.num_nodes, N_NOISE)) < 0.05).float()
    data.x[:, leak] = (data.y if leaked == "label" else data.y == rng.integers(7)).float()
    model = node_classifier(kind, data, f"Cora-{leaked}-{seed}-{n_labels}", epochs)
    explainer = sg.Explainer(model, data, rng=seed, progress=False)
    start = time.process_time()
    audit = explainer.audit(nodes=data.test_mask, labels=data.y, n_samples=n_runs)
    table = audit.table.query("kind == 'feature'")
    row = {
        "first": table["name"].iloc[0] == leak,
        "first three": leak in list(table["name"][:3]),
        "seconds": time.process_time() - start,
    }
    of_noise = table[table["name"].isin(noise)]
    row["noise flagged"] = ((of_noise["qvalue"] < 0.05) & (of_noise["coef"] > 0)).sum() / N_NOISE
    if thorough:
        whole = explainer.audit(nodes=data.test_mask, labels=data.y, n_samples=1433).table
        whole = whole.query("kind == 'feature'")
        row["of the true ten"] = whole["name"][:10].isin(table["name"][:10]).mean()
        row["noise above 0"] = (whole[whole["name"].isin(noise)]["ci_low"] > 0).mean()
        start = time.process_time()
        explainer.explain_many(nodes=data.test_mask)
        row["seconds to explain"] = time.process_time() - start
    print(kind, seed, row, flush=True)
    return row


def leaking_relation(seed: int, n_labels: int, epochs: int) -> dict:
    data, rng = cora_with(n_labels), np.random.default_rng(seed)
    n_nodes, y = data.num_nodes, data.y.numpy()
    # Like the citations, each added relation has about two edges for every paper.
    papers = np.tile(np.arange(n_nodes), 2)
    alike = [rng.choice(np.flatnonzero(y == y[paper])) for paper in papers]
    added = [np.array([papers, alike]), *rng.integers(n_nodes, size=(2, 2, len(papers)))]
    relations = [data.edge_index, *(to_undirected(torch.tensor(ends)) for ends in added)]
    numbers = rng.permutation(4)
    types = torch.cat([torch.full(e.shape[1:], n) for e, n in zip(relations, numbers, strict=True)])
    graph = Data(data.x, torch.cat(relations, dim=1), edge_type=types)

    def scored(model: nn.Module, _: None) -> tuple[torch.Tensor, torch.Tensor]:
        logits = model(graph.x, graph.edge_index, types)
        return logits[data.train_mask], data.y[data.train_mask]

    torch.manual_seed(seed)
    name = f"Cora-relation-{seed}-{n_labels}-{epochs}"
    model = trained(RGCN(), name, lambda: [None] * epochs, 0.01, 5e-4, scored)
    audit = sg.Explainer(model, graph).audit(nodes=data.test_mask, labels=data.y, remove="edges")
    table = audit.table.query("kind == 'relation'")
    print(seed, numbers, dict(table[["name", "coef"]].round(3).values), flush=True)
    rank = list(table["name"]).index(f"relation {numbers[1]}")
    return {"first": rank == 0, "first two": rank < 2}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="one run of each, briefly trained")
    parser.add_argument("--leaks", nargs="+", choices=LEAKS, default=LEAKS)
    parser.add_argument("--labels", type=int, nargs="+", choices=(140, 1708), default=[140, 1708])
    parser.add_argument(
        "--thorough",
        type=int,
        default=0,
        help="so many seeds also measure every feature, and explain each node",
    )
    args = parser.parse_args()
    warnings.simplefilter("ignore", sg.SurrographWarning)
    seeds, epochs, n_runs = (range(1), 20, 100) if args.quick else (range(10), 100, None)
    for n_labels in args.labels[:1] if args.quick else args.labels:
        for leaked in args.leaks[:2] if args.quick else args.leaks:
            rows = [
                leaking_relation(seed, n_labels, epochs)
                if leaked == "relation"
                else leaking_feature(leaked, seed, n_labels, epochs, n_runs, seed < args.thorough)
                for seed in seeds
            ]
            means = pd.DataFrame(rows).mean().round(4).to_string()
            print(f"\n{n_labels} labels, a leaking {leaked}:\n{means}\n")


if __name__ == "__main__":
    main()
