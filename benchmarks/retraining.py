"""Do the intervals hold what retraining gives? docs/benchmarks/retraining.md has the results.

    python -m benchmarks.retraining [--quick] [part ...]

The truth comes from 20,000 samples of 40 retrainings: of a two-layer GCN at Cora test nodes, and of
a three-layer GIN on MUTAG test molecules. For each target, 15 random sets of models are explained
with fresh samples. The cost of five models is timed on 200 Cora nodes, with set-up and tables.
"""

import argparse
import time
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch

import surrograph as sg
from benchmarks.accuracy.graphs import graph_set
from benchmarks.accuracy.models import (
    CitationModel,
    MotifGCN,
    cora_model,
    graph_model,
    motif_model,
)
from surrograph.extend import result_of

RETRAININGS = 40
Explain = Callable[..., sg.Explanation]


def coverage(quick: bool) -> pd.DataFrame:
    generator, tables = np.random.default_rng(0), {}
    seeds, count = range(8 if quick else RETRAININGS), 1 if quick else 20
    if quick:
        sets = {"Tree-Cycles": [motif_model("Tree-Cycles", seed, 20)[0] for seed in seeds]}
        targets = {"Tree-Cycles": [(motif_model("Tree-Cycles", 0, 20)[1], {"node": 520})]}
    else:
        sets = {
            "Cora": [cora_model("gcn", seed)[0] for seed in seeds],
            "MUTAG": [graph_model("MUTAG", "gin", seed) for seed in seeds],
        }
        data, molecules = cora_model("gcn", 0)[1], graph_set("MUTAG")[1]
        nodes = generator.permutation(np.flatnonzero(data.test_mask))[:count].tolist()
        targets = {
            "Cora": [(data, {"node": node}) for node in nodes],
            "MUTAG": [(molecules[i], {}) for i in generator.permutation(len(molecules))[:count]],
        }
    for name, models in sets.items():
        rows = [
            row
            for graph, target in targets[name]
            for row in _one_target(models, graph, target, generator, 1 if quick else 15)
        ]
        tables[name] = pd.DataFrame(rows).groupby(["interval", "models"]).mean()
    return pd.concat(tables, axis=1)


def _one_target(
    models: Sequence[Any], graph: Any, target: dict, generator: np.random.Generator, draws: int
) -> list[dict[str, Any]]:
    def explain(chosen: Sequence[int], **options: Any) -> sg.Explanation:
        options |= {"returns": "logits", "progress": False, "rng": generator.integers(2**31)}
        return sg.explain([models[i] for i in chosen], graph, **target, **options)

    def table(exp: sg.Explanation) -> pd.DataFrame:
        return exp.edges.set_index("edge_id").sort_index()

    everyone = explain(range(len(models)), n_samples=20_000, memory=4e9)
    truth, rows = table(everyone), []
    live = ~truth["exact"] | (truth["coef"] != 0)

    def score(interval: str, m: int, low: pd.Series, high: pd.Series, true: pd.Series) -> None:
        held = ((low <= true) & (true <= high))[live]
        top = truth["importance" if interval == "importance" else "coef"].abs()[live].nlargest(3)
        rows.append(
            {"interval": interval, "models": m, "all": held.mean(), "top 3": held[top.index].mean()}
        )

    for m in (5, 3) * draws:
        *chosen, further = generator.permutation(len(models))[: m + 1]
        of_chosen = table(explain(chosen, output=everyone.output))
        other = table(explain([further], output=everyone.output))
        score("coef", m, of_chosen["ci_low"], of_chosen["ci_high"], truth["coef"])
        ends = of_chosen["importance_ci_low"], of_chosen["importance_ci_high"]
        score("importance", m, *ends, truth["importance"])
        score("prediction", m, of_chosen["pred_low"], of_chosen["pred_high"], other["coef"])
        score("coef", 1, other["ci_low"], other["ci_high"], truth["coef"])
    return rows


def agreement(quick: bool) -> pd.DataFrame:
    """Do five models together find what each finds? The other models say what is false."""
    generator, rows = np.random.default_rng(0), []
    seeds = range(8 if quick else RETRAININGS)
    made = [motif_model("Tree-Cycles", s, 20) if quick else cora_model("gcn", s) for s in seeds]
    models, data = [model for model, _ in made], made[0][1]
    options: dict[str, Any] = {"returns": "logits", "progress": False, "memory": 4e9}
    for node in generator.permutation(np.flatnonzero(data.test_mask))[: 1 if quick else 40]:
        order = generator.permutation(len(models))
        five = sg.explain([models[i] for i in order[:5]], data, node=node, rng=0, **options)
        options_of_rest = {"output": five.output, "sampler": "poisson", "rng": 1, **options}
        rest = result_of(
            sg.explain([models[i] for i in order[5:]], data, node=node, **options_of_rest)
        )
        joint = result_of(five)
        in_each = np.all([joint.for_model(i).matters("edges") for i in range(5)], axis=0)
        found, scale = joint.matters("edges"), "margin" if joint.log_odds else "probability"
        own, true = (r.on_scale(scale).statistics("edges")["coef"][:, 0] for r in (joint, rest))
        false_share = (found & (own * true <= 0)).sum() / max(1, found.sum())
        rows.append((in_each.sum(), (in_each & found).sum(), false_share))
    in_each, in_both, false_share = np.mean(rows, axis=0)
    return pd.DataFrame({"found together": [in_both / max(in_each, 1e-9)], "FDR": [false_share]})


def sanity(quick: bool) -> pd.DataFrame:
    """Every model meets fresh copies of its own, so the rates do not hang on one set of them."""
    rows = []
    for name in ["Tree-Cycles"] if quick else ["BA-Shapes", "Cora"]:
        for seed in range(1 if quick else 5):
            if name == "Cora":
                trained, data = cora_model("gcn", seed)
                fresh: Any = lambda: CitationModel("gcn", data.num_features, 7)  # noqa: E731, B023
            else:
                trained, data = motif_model(name, seed, 20 if quick else 1000)
                fresh = lambda: MotifGCN(data.num_features, int(data.y.max()) + 1)  # noqa: E731, B023
            generator = np.random.default_rng(seed)
            torch.manual_seed(1000 + seed)
            kinds = [("trained", trained, 12), *(("untrained", fresh(), 4) for _ in range(3))]
            for kind, model, count in kinds[: 2 if quick else None]:
                nodes = generator.permutation(np.flatnonzero(data.test_mask))[
                    : 1 if quick else count
                ]
                explainer = sg.Explainer(model, data, returns="logits", progress=False, rng=seed)
                for check in explainer.sanity(explainer.explain_many(nodes), rng=generator):
                    rejected, overlap = (check.pvalues <= 0.05).mean(), check.layers["top_overlap"]
                    rows.append((name, kind, check.passed, rejected, overlap.iloc[-1]))
    columns = ["data", "model", "passed", "edges at p <= 0.05", "top five kept"]
    return pd.DataFrame(rows, columns=columns).groupby(columns[:2]).mean()


def cost(quick: bool) -> pd.DataFrame:
    """Processor time, with set-up and tables."""
    made = [motif_model("Tree-Cycles", s, 20) if quick else cora_model("gcn", s) for s in range(5)]
    models, data = [model for model, _ in made], made[0][1]
    nodes = np.flatnonzero(data.test_mask)[: 2 if quick else 200]

    def seconds(model: Any) -> float:
        start = time.process_time()
        for exp in sg.Explainer(model, data, rng=0, progress=False).explain_many(nodes):
            exp.edges  # noqa: B018
        return time.process_time() - start

    seconds(models[0])
    ratios = [seconds(models) / np.mean([seconds(model) for model in models]) for _ in range(3)]
    return pd.DataFrame({"five models over one": [np.median(ratios)]})


def main() -> None:
    parts = {part.__name__: part for part in (coverage, agreement, sanity, cost)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="part", help=f"of: {', '.join(parts)}")
    parser.add_argument("--quick", action="store_true", help="a short check, with no real data")
    given = parser.parse_args()
    if strange := set(given.parts) - set(parts):
        parser.error(f"there is no part {strange.pop()!r}")
    torch.set_num_threads(1)
    warnings.simplefilter("ignore", sg.SurrographWarning)
    for name in given.parts or parts:
        print(f"\n{name}\n{parts[name](given.quick).round(3).to_string()}", flush=True)


if __name__ == "__main__":
    main()
