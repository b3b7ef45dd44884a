"""Counterfactuals on Cora: how often one is found, its size, and how that compares to brute force.

python -m benchmarks.counterfactuals [--quick]

An edge changes with both its directions. Every answer is checked on the whole graph.
"""

import argparse
import time
import warnings
from itertools import combinations, islice

import numpy as np
import pandas as pd
import torch
from torch_geometric.utils import k_hop_subgraph

import surrograph as sg
from benchmarks.common import cora, node_classifier

MOST_EDGES = 100  # the default of counterfactual()
SMALL = 14  # every subset of this many edges can be tried
BRUTE_FORCE_SETS = 2**SMALL


class Reference:
    """The model called by hand on copies of a node's 3-hop subgraph, with no use of surrograph."""

    def __init__(self, model, data, node, edges):
        nodes, self.ends, place, inside = k_hop_subgraph(node, 3, data.edge_index, True)
        self.model, self.x, self.place = model, data.x[nodes], int(place)
        row = np.full(data.num_edges, len(edges))
        row[edges.edge_id] = row[edges.reverse_id] = np.arange(len(edges))
        self.row, self.m = row[inside.numpy()], len(edges)
        self.label = self.labels([()])[0]

    @torch.no_grad()
    def labels(self, deletions):
        keep = np.ones((len(deletions), self.m + 1), dtype=bool)
        for mask, rows in zip(keep, deletions, strict=True):
            mask[list(rows)] = False
        copy, edge = torch.tensor(keep[:, self.row]).nonzero().T
        n = len(self.x)
        logits = self.model(self.x.repeat(len(keep), 1), self.ends[:, edge] + n * copy)
        return logits[self.place :: n].argmax(1).numpy()

    def first_flip(self, deletions):
        """The size of the first of these sets that changes the class, or NaN."""
        deletions = iter(deletions)
        while batch := list(islice(deletions, max(1, 20_000 // len(self.x)))):
            if len(flips := np.flatnonzero(self.labels(batch) != self.label)):
                return len(batch[flips[0]])
        return np.nan

    def along(self, order):
        return self.first_flip(order[:k] for k in range(1, min(self.m, MOST_EDGES) + 1))

    def brute_force(self):
        sets = (rows for k in range(1, self.m + 1) for rows in combinations(range(self.m), k))
        return self.first_flip(islice(sets, BRUTE_FORCE_SETS))


def narrowed(model, data):
    """The same GCN with its first linear map already applied, which makes brute force cheap."""
    small = type(model)(16, 16, 2, model.out_channels).eval()
    weights = model.state_dict()
    first = weights["convs.0.lin.weight"]
    small.load_state_dict(weights | {"convs.0.lin.weight": torch.eye(16)})
    return small, type(data)(x=data.x @ first.T, edge_index=data.edge_index)


def measure(model, data, nodes):
    explainer, rng = sg.Explainer(model, data, progress=False), np.random.default_rng(0)
    small, rows = narrowed(model, data), []
    with torch.no_grad():
        labels = model(data.x, data.edge_index).argmax(1)
    for node in nodes:
        exp = explainer.explain(node=node, rng=0)
        began = time.process_time()
        counterfactual = explainer.counterfactual(exp)
        seconds = time.process_time() - began
        with torch.no_grad():
            label = model(data.x, data.edge_index[:, counterfactual.adj_mask])[node].argmax()
        if bool(label != labels[node]) != counterfactual.flipped:
            raise SystemExit(f"The model does not bear out the counterfactual of node {node}.")
        began = time.process_time()
        mixed = explainer.counterfactual(exp, add=True)
        seconds_adding = time.process_time() - began
        new = torch.tensor(mixed.added[["source", "target"]].to_numpy(np.int64)).T
        ends = torch.cat([data.edge_index[:, mixed.adj_mask], new, new.flip(0)], dim=1)
        with torch.no_grad():
            if bool(model(data.x, ends)[node].argmax() != labels[node]) != mixed.flipped:
                raise SystemExit(f"The model does not bear out the additions for node {node}.")
        edges = exp.edges
        reference = Reference(*small, node, edges)
        size = len(counterfactual.removed) if counterfactual else np.nan
        row = {"edges": len(edges), "counterfactual": size, "proved": counterfactual.exhaustive}
        row["add=True"] = len(mixed.removed) + len(mixed.added) if mixed else np.nan
        row["seconds adding"] = seconds_adding
        row["by effect"] = reference.along(np.argsort(-edges.coef.to_numpy()))
        row["at random"] = reference.along(rng.permutation(len(edges)))
        if len(edges) <= SMALL:
            # Such a neighbourhood is mostly enumerated, which says nothing of the search.
            hurried = explainer.counterfactual(exp, budget=50)
            row["budget=50"] = len(hurried.removed) if hurried else np.nan
        if len(edges) <= SMALL or size <= 3:
            row["brute force"] = reference.brute_force()
        rows.append(row | {"calls": counterfactual.n_calls, "seconds": seconds})
    return pd.DataFrame(rows)


def report(title, table, methods):
    print(f"\n{title}: {len(table)} nodes\n\n| Edits | Found | Mean size | Size where all do |")
    print("|---|---|---|---|")
    shared = table[[name for name in methods if name != "at random"]].notna().all(axis=1)
    for name in methods:
        sizes, alike = table[name], table[name][shared].mean()
        common = "" if name == "at random" else f"{alike:.2f}"
        print(f"| {name} | {sizes.notna().mean():.1%} | {sizes.mean():.2f} | {common} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    count = 12 if parser.parse_args().quick else 200
    warnings.simplefilter("ignore", sg.StatisticsWarning)
    data = cora()
    nodes = np.random.default_rng(0).permutation(data.test_mask.nonzero().flatten().numpy())
    table = measure(node_classifier("gcn", data, "cora"), data, nodes[:count].tolist())

    report("All", table, ["add=True", "counterfactual", "by effect", "at random"])
    small = table[table.edges <= SMALL]
    report(f"Up to {SMALL} edges", small, ["brute force", "counterfactual", "budget=50"])
    for name in ("counterfactual", "budget=50"):
        same = small[name].fillna(0) == small["brute force"].fillna(0)
        print(f"{name} agrees with brute force on {same.sum()} of {len(small)}")
    large = table[(table.edges > SMALL) & table["brute force"].notna()]
    same = large.counterfactual == large["brute force"]
    print(f"Larger, with a known least size: it is found on {same.sum()} of {len(large)}")
    print(f"Proved smallest, or proved absent: {table.proved.mean():.1%}")
    print(f"Median per node: {table.calls.median():.0f} graphs, {table.seconds.median():.2f} CPU s")
    print(f"With add=True: {table['seconds adding'].median():.2f} CPU s")


if __name__ == "__main__":
    main()
