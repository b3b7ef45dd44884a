"""Model-level findings on Mutagenicity and BA-Shapes, and how often their intervals hold."""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from scipy import stats
from torch_geometric.data import Batch

import surrograph as sg
from benchmarks.accuracy.graphs import graph_set
from benchmarks.accuracy.models import accuracy, graph_model, motif_model
from surrograph._inference.clusters import cluster_means

ATOMS = ["C", "O", "Cl", "H", "N", "F", "Br", "S", "P", "I", "Na", "K", "Li", "Ca"]


def elements(molecule):
    return [ATOMS[atom] for atom in molecule.x.argmax(1)]


def mutagenicity(kind, args):
    model, molecules = graph_model("Mutagenicity", kind), graph_set("Mutagenicity")[1]
    print(f"\n## Mutagenicity, {kind.upper()}: test accuracy {accuracy(model, molecules):.3f}\n")
    molecules = molecules[:400]
    explainer = sg.Explainer(model, returns="logits", node_labels=elements, rng=0)
    store = args.store and args.store / kind
    results = explainer.explain_many(graphs=molecules, store=store)
    findings = timed_findings(results, class_names=["mutagen", "non-mutagen"])
    mutagens = [
        molecule for molecule, exp in zip(molecules, results, strict=True) if exp.output == 0
    ]
    print(f"\nCutting one N-O bond on the model itself: {nitro_effect(model, mutagens):+.3f}")
    if args.out:
        findings.to_html(args.out / f"findings-{kind}.html", k=5, title="What drives mutagenicity")
    return results


@torch.no_grad()
def nitro_effect(model, molecules):
    """The mean fall in the mutagen's probability when one N-O bond alone is deleted."""
    falls = []
    for molecule in molecules:
        ends, names = molecule.edge_index, elements(molecule)
        bonds = [(a, b) for a, b in ends.T.tolist() if (names[a], names[b]) == ("N", "O")]
        cut = [molecule.edge_subgraph(~torch.isin(ends, torch.tensor(b)).all(0)) for b in bonds]
        if cut:
            batch = Batch.from_data_list([molecule, *cut])
            mutagen = model(batch.x, batch.edge_index, batch.batch).softmax(1)[:, 0]
            falls.append(float(mutagen[0] - mutagen[1:].mean()))
    return np.mean(falls)


def ba_shapes(args):
    model, data = motif_model("BA-Shapes", epochs=100 if args.quick else 1000)
    print(f"\n## BA-Shapes: test accuracy {accuracy(model, data):.3f}\n")
    nodes = torch.nonzero(data.motif >= 0)[:: 8 if args.quick else 1, 0]
    results = sg.Explainer(model, data, rng=0).explain_many(nodes=nodes)
    findings = timed_findings(results, class_names=["base", "top", "middle", "bottom"])
    motifs = findings.motifs
    print("\nRows that are the whole house, with their rank in their class:")
    motifs.insert(1, "rank", motifs.groupby("output").cumcount() + 1)
    print(motifs[motifs["motif"].str.startswith("house")].round(3).to_string(index=False))
    if args.out:
        findings.to_html(args.out / "findings-ba-shapes.html", k=6)
    return results


def timed_findings(results, **options):
    start = time.process_time()
    findings = sg.aggregate(results, **options)
    print(f"aggregate took {time.process_time() - start:.1f} CPU seconds\n\n{findings.summary(8)}")
    return findings


def by_target(edges, i):
    """Kinds that each belong to one target, so that their means are the targets' own."""
    if "source_label" not in edges:
        return [(i, "edge")] * len(edges)
    return [
        (i, "-".join(sorted(ends)))
        for ends in zip(edges.source_label, edges.target_label, strict=True)
    ]


def coverage(results, sizes, repeats):
    """Draw targets from the explained ones, whose mean is then the truth."""
    by_kind = sg.aggregate(results, motif_size=0, by=by_target).edges
    target, kind = zip(*by_kind["kind"], strict=True)
    rows = pd.DataFrame(
        {"row": by_kind["output"].astype(str) + list(kind), "value": by_kind["coef"]}
    )
    rows.index = list(target)
    truth, rng = rows.groupby("row")["value"].mean(), np.random.default_rng(0)
    print("\ntargets  rows tested  all intervals hold  (plain t)  any wrong sign")
    for size in sizes:
        outcomes = []
        for _ in range(repeats):
            drawn = pd.DataFrame({"target": rng.integers(len(results), size=size)})
            drawn = drawn.assign(cluster=range(size), model=0).join(
                rows[["row", "value"]], on="target"
            )
            table = cluster_means(
                drawn, min_clusters=10, confidence=0.95, correction="bonferroni"
            ).dropna()
            true = truth[table.index]
            plain = stats.t.isf(0.025 / len(table), table["n_clusters"] - 1) * table["std_err"]
            outcomes.append(
                [
                    len(table),
                    true.between(table["ci_low"] - 1e-12, table["ci_high"] + 1e-12).all(),
                    ((table["coef"] - true).abs() <= plain + 1e-12).all(),
                    ((table["qvalue"] < 0.05) & (table["coef"] * true <= 0)).any(),
                ]
            )
        print(
            "{:7}  {:11.1f}  {:18.1%}  {:9.1%}  {:14.1%}".format(size, *np.mean(outcomes, axis=0))
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a little of BA-Shapes only")
    parser.add_argument("--out", type=Path, help="a folder for the reports")
    parser.add_argument("--store", type=Path, help="a folder that keeps the molecules' results")
    args = parser.parse_args()
    if args.out:
        args.out.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore", sg.StatisticsWarning)
    results = ba_shapes(args)
    if args.quick:
        coverage(results, [100], 10)
        return
    for kind in ("gcn", "gin"):
        coverage(mutagenicity(kind, args), [30, 100, 400], 300)


if __name__ == "__main__":
    main()
