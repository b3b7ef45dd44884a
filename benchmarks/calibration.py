"""Are the intervals and q-values right? docs/benchmarks/calibration.md has the results.

    python -m benchmarks.calibration [--quick] [part ...]

The planted targets are an unsure classifier, a saturated one, logic gates and a rare event, each
with 40 null edges. Their true effects come by convolution, and their importance from 400,000 other
samples. Importance is covered worst on the logic gates. The real targets are random test nodes of a
two-layer GCN, with 11 to 400 sampled edges. Exact rows are left out, and targets count equally.
"""

import argparse
import itertools
import time
import tracemalloc
import warnings

import numpy as np
import pandas as pd

import surrograph as sg
from benchmarks import calibration_planted as planted
from benchmarks.calibration_targets import calibrate, planted_target, real_targets, score, trained

COLUMNS = ["coverage", "top 3", "FDR", "power", "samples"]


def show(title, table):
    print(f"\n{title}\n{table.round(3).to_string()}", flush=True)


def coverage(title, targets, seeds):
    scores = pd.concat([calibrate(target, seeds) for target in targets])
    by_target = scores.groupby(["method", "target"], sort=False)[COLUMNS].mean()
    pooled = by_target.groupby("method", sort=False).mean()
    pooled["lowest"] = by_target["coverage"].groupby("method").min()
    pooled["lowest top 3"] = by_target["top 3"].groupby("method").min()
    pooled["highest FDR"] = by_target["FDR"].groupby("method").max()
    show(f"{title}: {len(targets)} targets x {seeds} seeds", pooled)
    of_default = by_target.loc[["coef", "importance"], COLUMNS[:2]].unstack("method")
    of_default["prediction", ""] = scores.groupby("target")["prediction"].first()
    show("The default, by target", of_default)


def functions(quick):
    models = {
        "unsure classifier": planted.classifier(30, 40, margin=2),
        "saturated classifier": planted.classifier(30, 40, margin=8),
        "logic": planted.logic(40),
        "rare event": planted.rare(40),
    }
    targets = [planted_target(name, model) for name, model in models.items()]
    coverage("Planted functions", targets, 2 if quick else 200)


def cora(quick):
    coverage("Cora", real_targets("cora", 1 if quick else 12), 2 if quick else 200)


def facebook(quick):
    coverage("facebook", real_targets("facebook", 1 if quick else 10), 2 if quick else 200)


def nulls(quick):
    """Models in single precision whose null edges differ only by rounding."""
    rows = []
    for n_players, seed in itertools.product((30, 150), range(2 if quick else 50)):
        slopes = np.zeros(n_players, np.float32)
        slopes[:10] = np.random.default_rng(seed).normal(size=10)
        for name, weights in {"constant": 0 * slopes, "linear": slopes}.items():
            exp = planted.Planted([], weights, np.float32).explainer().explain(node=0, rng=seed)
            for surrogate in (
                ("auto", "ols") if weights.any() else ("auto", "ols", "ridge", "lasso")
            ):
                table = exp.refit(surrogate).directed_edges
                null = table[weights[table["edge_id"]] == 0]
                rows.append((name, surrogate, len(null), (null["pvalue"] <= 0.05).sum()))
    table = pd.DataFrame(rows, columns=["model", "surrogate", "null edges", "p <= 0.05"])
    show("Null edges", table.groupby(["model", "surrogate"]).sum())


def wide(quick):
    target, rows = planted_target("hub", planted.hub(5000)), []
    for seed in range(2 if quick else 100):
        exp = target.explain(n_samples=2000, rng=seed)
        rows.append({"method": "auto", **score(exp, target.effects)})
        if not quick and seed < 15:
            rows.append({"method": "lasso", **score(exp.refit("lasso"), target.effects)})
    show("5,000 players, 2,000 samples", pd.DataFrame(rows).groupby("method").mean())


def stability(quick):
    explainer, nodes = trained("cora")
    rows = []
    for name, options in {"default": {}, "poisson": {"sampler": "poisson"}}.items():
        every = [
            explainer.explain_many(nodes[: 2 if quick else 200], rng=s, **options) for s in range(3)
        ]
        for runs in zip(*every, strict=True):
            tops = [exp.top(5) for exp in runs]
            sets = [set(top["edge_id"]) for top in tops]
            jaccard = np.mean([len(a & b) / len(a | b) for a, b in itertools.combinations(sets, 2)])
            settled = np.mean([top["settled"].mean() for top in tops])
            rows.append((name, jaccard, settled, np.mean([len(exp.samples) for exp in runs])))
    table = pd.DataFrame(rows, columns=["option", "top-5 Jaccard", "settled", "samples"])
    show("Cora, between seeds", table.groupby("option", sort=False).mean())


def scaling(quick):
    """Sampling and fitting alone, with a model that costs nothing."""
    model, rows = planted.classifier(40, 0, margin=2), []
    for n_players in (1_140, 11_400) if quick else (1_140, 11_400, 114_000):
        tracemalloc.start()
        start = time.process_time()
        design = sg.Poisson().sample(n_players, 2000, np.random.default_rng(0))
        outputs = model.predict_batch(np.unpackbits(design.bits[:, :5], axis=1))
        sg.Auto().fit(design, outputs[:, None])
        seconds, peak = time.process_time() - start, tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        rows.append({"players": n_players, "CPU seconds": seconds, "peak MB": peak / 1e6})
    show("2,000 samples", pd.DataFrame(rows).set_index("players"))


def main():
    parts = {f.__name__: f for f in (functions, nulls, wide, scaling, cora, facebook, stability)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="part", help=f"of: {', '.join(parts)}")
    parser.add_argument("--quick", action="store_true", help="a few seeds, and no real data")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"no part {unknown.pop()!r}; choose from {', '.join(parts)}")
    warnings.simplefilter("ignore", sg.StatisticsWarning)
    for name in arguments.parts or list(parts)[: 4 if arguments.quick else None]:
        parts[name](arguments.quick)


if __name__ == "__main__":
    main()
