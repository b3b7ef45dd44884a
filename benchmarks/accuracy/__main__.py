"""Measure surrograph against its peers. docs/benchmarks/accuracy.md has the method."""

import argparse
import shutil
import warnings
from dataclasses import replace
from pathlib import Path

import torch
from threadpoolctl import threadpool_limits

import surrograph as sg
from benchmarks.accuracy import parts, report
from benchmarks.accuracy.graphs import FOLDER
from benchmarks.accuracy.protocol import QUICK, Scale

METRICS = {
    "motifs": ("auc", "auc_pooled", "accuracy", "fidelity"),
    "mutagenicity": ("auc", "auc_pooled"),
    "cora": ("characterization", "fid_plus", "fid_minus"),
    "timing": ("seconds",),
    "sentence": (),
    "signs": ("share",),
    "curves": ("fidelity",),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(METRICS)}; default: all")
    parser.add_argument("--quick", action="store_true", help="a short check, with no real data")
    parser.add_argument("--fresh", action="store_true", help="forget results, but keep the models")
    parser.add_argument("--images", type=Path, default=FOLDER, help="the folder for the figures")
    parser.add_argument("--times", type=int, default=1, help="take this many times the targets")
    given = parser.parse_args()
    if strange := set(given.parts) - set(METRICS):
        parser.error(f"there is no part {strange.pop()!r}")
    if given.fresh:
        shutil.rmtree(FOLDER / "results", ignore_errors=True)
    given.images.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)
    threadpool_limits(1)
    warnings.simplefilter("ignore", sg.SurrographWarning)

    sizes = ("nodes", "molecules", "graphs", "timed")
    scale = replace(Scale(), **{name: given.times * getattr(Scale, name) for name in sizes})
    for part in given.parts or (("motifs", "timing") if given.quick else METRICS):
        rows = getattr(parts, part)(QUICK if given.quick else scale)
        print(f"\n## {part}\n")
        if "model_accuracy" in rows:
            models = rows.drop_duplicates(["data", "seed"]).assign(method="Model")
            print(report.markdown(models, "model_accuracy", 2))
        if part == "sentence":
            report.draw_sentence(rows, given.images / "accuracy-sentence.png")
            print(rows.pivot_table("coef", ["seed", "prediction"], "phrase", "sum").round(2))
        if part == "curves":
            report.draw_curves(rows, given.images / "accuracy-curves.png")
            rows = rows.groupby(["method", "data", "seed"], sort=False, as_index=False).mean()
        for metric in METRICS[part]:
            print(report.markdown(rows, metric, 1 if metric == "seconds" else 3), flush=True)


if __name__ == "__main__":
    main()
