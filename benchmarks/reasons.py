"""Are the reasons the right ones, and what do they cost? See docs/benchmarks/analyst.md.

The graph has accounts, merchants, devices and payments, and a fraud's planted value lies 4 to 6
deviations above the rest. A two-layer TransformerConv is trained on one graph, which is the
`background=`. It is explained on two-hop batches of 128 accounts, of about 13,000 edges, from
another. Every rightly flagged account in four batches counts, for seeds 0 to 4. The time of a
batch's first account includes the set-up.
"""

import argparse
import time
import timeit

import numpy as np
import pandas as pd
import torch
from torch_geometric.utils import k_hop_subgraph

import surrograph as sg
from benchmarks.payments import KINDS, NAMES, PLANTED, logits_of, payments, sampled, trained
from benchmarks.speed_cases import citations

BATCH = 128
CULPRITS = dict(zip(KINDS, ("n_id", "n_id", "e_id"), strict=True))


def measure(seed: int, size: int, steps: int, n_batches: int) -> pd.DataFrame:
    """The model is trained on one graph, which is the background, and explained on another."""
    train, data = payments(size, 1000 + seed), payments(10 * size, seed)
    model, rows = trained(train, steps, seed), []
    order = np.random.default_rng(seed).permutation(10 * size)
    for seeds in order[: n_batches * BATCH].reshape(n_batches, BATCH):
        batch = sampled(data, seeds)
        with torch.no_grad():
            flagged = logits_of(model, batch)[:BATCH].argmax(1).numpy()
            forward = np.median(
                timeit.repeat(lambda b=batch: logits_of(model, b), number=1, repeat=9)
            )
        causes, began = batch["account"].cause[:BATCH].numpy(), time.perf_counter()
        explainer = sg.Explainer(model, batch, feature_names=NAMES, background=train)
        for turn, account in enumerate(np.flatnonzero(flagged & (causes >= 0))):
            reasons, kind = explainer.reasons(("account", account)), KINDS[causes[account]]
            cost, first = (time.perf_counter() - began) / forward, reasons.table.head(1)
            wanted = {"kind": kind, "feature": PLANTED[kind]}
            wanted[CULPRITS[kind]] = batch["account"].culprit[account].item()
            is_planted = any(wanted.items() <= row.items() for row in first.to_dict("records"))
            row = {"kind": kind, "found": is_planted, "not_graph": reasons.graph_is_reason is False}
            sizes = {"edges": batch.num_edges, "accuracy": np.mean(flagged == (causes >= 0))}
            rows.append(row | sizes | {"cost": cost, "first": not turn, "calls": reasons.n_calls})
            began = time.perf_counter()
    return pd.DataFrame(rows)


def strongest_deletions(seed: int, n_nodes: int, quick: bool) -> pd.DataFrame:
    """For some Cora nodes, whether the reasons hold the edge whose deletion lowers the score most.

    That edge is found by deleting each one in turn from the smallest exact crop.
    """
    model, data, tested = citations("gcn", quick)
    explainer, rows = sg.Explainer(model, data, returns="logits"), []
    for node in np.random.default_rng(seed).permutation(tested)[:n_nodes].tolist():
        three, single = explainer.reasons(node), explainer.reasons(node, k=1)
        ids, edges, place, _ = k_hop_subgraph(node, 3, data.edge_index, relabel_nodes=True)
        near = k_hop_subgraph(place, 2, edges)[1]
        pairs = near[:, near[0] < near[1]].T

        def margin(kept: torch.Tensor) -> float:
            logits = model(data.x[ids], edges[:, kept])[place[0]].double()  # noqa: B023
            return float(torch.logit(logits.softmax(0)[three.output]))  # noqa: B023

        with torch.no_grad():
            margins = [margin(~torch.isin(edges, pair).all(dim=0)) for pair in pairs]
            if not margins or min(margins) >= margin(edges[0] >= 0):
                continue  # no deletion lowers the score
        strongest = set(ids[pairs[np.argmin(margins)]].tolist())
        listed = [row for row in three.table.to_dict("records") if row["kind"] == "edge"]
        is_listed = any({row["source"], row["target"]} == strongest for row in listed)
        rows.append({"listed": is_listed, "stable": single.sentences == three.sentences[:1]})
    return pd.DataFrame(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2, 3, 4])
    given = parser.parse_args()
    torch.set_num_threads(1)
    runs = [(0, 200, 30, 1)] if given.quick else [(seed, 2000, 150, 4) for seed in given.seeds]
    table = pd.concat([measure(*run) for run in runs])
    print(f"Accuracy {table.accuracy.mean():.3f}; {table.edges.mean():,.0f} edges in a batch\n")
    print('| Planted cause | Accounts | First reason is it | "The graph is not the reason" |')
    print("|---|---|---|---|")
    for kind, rows in table.groupby("kind"):
        print(f"| {kind} | {len(rows)} | {rows.found.mean():.1%} | {rows.not_graph.mean():.1%} |")
    for name, rows in ("with set-up", table[table["first"]]), ("after it", table[~table["first"]]):
        median, high = rows.cost.quantile([0.5, 0.9])
        print(f"Forward passes' time, {name}: median {median:.1f}, 90th percentile {high:.1f}")
    print(f"Graphs asked about: median {table.calls.median():.0f}")
    n_nodes, seeds = (3, [0]) if given.quick else (40, given.seeds)
    cora = pd.concat([strongest_deletions(seed, n_nodes, given.quick) for seed in seeds])
    print(f"\nOf {len(cora)} Cora nodes, the first three reasons hold the strongest deletion for")
    print(f"{cora.listed.mean():.1%}, and k=1 gives the first of k=3 for {cora.stable.mean():.1%}.")


if __name__ == "__main__":
    main()
