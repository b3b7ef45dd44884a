"""Measure surrograph against its peers. docs/benchmarks/accuracy.md has the results.

A run resumes where it was stopped. Seeds 0 to 4 set the graph, the training and the targets, and
`evaluate` judges every method by really deleting edges. The peers' settings are chosen on seeds 100
and 101, among six for GNNExplainer and four for PGExplainer, with up to 4,000 steps. A gradient is
read by its size, its sign, or the size of the sum of an edge's directions. Our one default was
chosen on seeds from 100 up.

- rules: nine rules of one to three SMARTS fragments, and models of three layers. Each is explained
  on up to 40 test molecules that it rightly finds to meet its rule. Every third rule, and
  GraphSAGE, were set aside before the importance was chosen, and run once. The lead's interval is
  over models.
- links: 20 rightly predicted links of new users a seed, under a typed GraphSAGE with a dot product.
  The gradients go by size, which suits them better than their sign.
- logp: the GINE of `benchmarks.chemistry`, with the atoms' degree features held in place.
- select: as many edges as the motif has, on eight nodes a seed.
- curves: 12 test graphs a seed, with the peers' settings for Mutagenicity.
"""

import argparse
import warnings
from dataclasses import replace
from pathlib import Path

import torch
from threadpoolctl import threadpool_limits

import surrograph as sg
from benchmarks.accuracy import parts, report
from benchmarks.accuracy.graphs import FOLDER
from benchmarks.accuracy.studies import QUICK, TUNING, Scale

METRICS = {
    "motifs": ("auc", "accuracy", "-fidelity"),
    "rules": ("auc",),
    "links": ("auc",),
    "logp": ("signed", "size"),
    "cora": ("characterization",),
    "deletions": ("top_10", "-lowest_30"),
    "select": ("-fidelity_100", "-fidelity"),
    "signs": ("positive", "negative", "in_order"),
    "curves": ("-fidelity",),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(METRICS)}; default: all")
    parser.add_argument("--quick", action="store_true", help="a short check, with no real data")
    parser.add_argument("--tuning", action="store_true", help="use the seeds meant for tuning")
    parser.add_argument("--gradients-only", action="store_true", help="no peers that train")
    parser.add_argument("--images", type=Path, default=FOLDER, help="the folder for the figure")
    given = parser.parse_args()
    if strange := set(given.parts) - set(METRICS):
        parser.error(f"there is no part {strange.pop()!r}")
    given.images.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)
    threadpool_limits(1)
    warnings.simplefilter("ignore", sg.SurrographWarning)

    scale = QUICK if given.quick else TUNING if given.tuning else Scale()
    scale = replace(scale, gradients_only=True) if given.gradients_only else scale
    for part in given.parts or (("motifs", "select") if given.quick else METRICS):
        rows = getattr(parts, part)(scale)
        print(f"\n## {part}\n")
        if "model_accuracy" in rows:
            print(report.markdown(rows.assign(method="Model"), "model_accuracy", 2))
        if part == "curves":
            report.draw_curves(rows, given.images / "accuracy-curves.png")
        for metric in METRICS[part]:
            print(report.markdown(rows, metric, 4 if part == "deletions" else 3), flush=True)


if __name__ == "__main__":
    main()
