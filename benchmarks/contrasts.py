"""Are a contrast's samples the model's own gap, and what do they cost?

Test nodes, over five seeds, set their class against the runner-up. They also set a dot-product link
to one random node against a link to another. docs/benchmarks/questions.md has the results.
"""

import argparse
import warnings
from functools import partial

import numpy as np
import pandas as pd
import torch

import surrograph as sg
from benchmarks.speed_cases import citations
from benchmarks.speed_report import seconds

N_CHECKED = 5


def dot_product(model: torch.nn.Module, graph: object, pairs: torch.Tensor) -> torch.Tensor:
    embeddings = model(graph.x, graph.edge_index)
    return (embeddings[pairs[0]] * embeddings[pairs[1]]).sum(-1)


@torch.no_grad()
def measure(seed: int, n_targets: int, quick: bool) -> pd.DataFrame:
    """A node's class against its runner-up, and a link against one to a random node."""
    model, data, tested = citations("gcn", quick)
    rng, rows = np.random.default_rng(seed), []
    nodes = sg.Explainer(model, data, returns="logits", rng=seed)
    links = sg.Explainer(model, data, forward=dot_product, returns="logits", rng=seed)
    ranked = model(data.x, data.edge_index).argsort(dim=1, descending=True)

    def compare(explainer, target, versus, gap_in):
        contrast = explainer.explain(**target, versus=versus)
        errors = []
        for sample in rng.choice(len(contrast.samples), N_CHECKED):
            kept = torch.tensor(contrast.samples.adj_mask(sample))
            truth = gap_in(model(data.x, data.edge_index[:, kept]).double())
            errors.append(abs(contrast.samples.outputs[sample] - float(truth)))
        return {
            "kind": next(iter(target)),
            "error": max(errors),
            "fused": contrast.path == "fused",
            "contrast": seconds(lambda: explainer.explain(**target, versus=versus).edges),
            "one": seconds(lambda: explainer.explain(**target).edges),
        }

    for node in rng.permutation(tested)[:n_targets].tolist():
        first, second = ranked[node, :2].tolist()
        rows.append(
            compare(nodes, {"node": node}, second, partial(_class_gap, node, first, second))
        )
        item, other = rng.choice(data.num_nodes, 2, replace=False).tolist()
        gap = partial(_link_gap, node, item, other)
        rows.append(compare(links, {"link": (node, item)}, (node, other), gap))
    return pd.DataFrame(rows)


def _class_gap(node: int, first: int, second: int, logits: torch.Tensor) -> torch.Tensor:
    return logits[node, first] - logits[node, second]


def _link_gap(node: int, item: int, other: int, embeddings: torch.Tensor) -> torch.Tensor:
    return embeddings[node] @ (embeddings[item] - embeddings[other])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    quick = parser.parse_args().quick
    warnings.simplefilter("ignore", sg.StatisticsWarning)
    table = pd.concat(
        [measure(seed, 1 if quick else 20, quick) for seed in range(1 if quick else 5)]
    )
    print("| Target | Count | Fused | Largest error of a sample | Time over one explanation's |")
    print("|---|---|---|---|---|")
    for kind, rows in table.groupby("kind"):
        ratio = rows.contrast.sum() / rows.one.sum()
        fused, error = rows.fused.mean(), rows.error.max()
        print(f"| {kind} | {len(rows)} | {fused:.0%} | {error:.0e} | {ratio:.2f} |")


if __name__ == "__main__":
    main()
