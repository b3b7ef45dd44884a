"""Predictions whose true effects are known, and how one explanation scores against them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

import surrograph as sg
from benchmarks.cache import cached

REFERENCE_SAMPLES = 400_000
REFERENCE_SEED = 10**6
_DEFINITIONS = ("surrograph/_results/importance.py", "surrograph/_results/moves.py")
PLAYERS = range(11, 401)
"""Fewer are enumerated, and more make the reference costly."""


@dataclass(frozen=True)
class Target:
    name: str
    explainer: sg.Explainer
    node: int
    effects: pd.Series
    """By `edge_id`."""
    shapley: pd.Series

    @cached_property
    def importance(self):
        return _reference(self.explainer, self.name, self.node, "auto")["importance"]

    def explain(self, **options):
        return self.explainer.explain(node=self.node, **options)


def planted_target(name, model):
    return Target(
        name, model.explainer(), 0, pd.Series(model.effects()), pd.Series(model.shapley())
    )


def trained(name):
    """An explainer of a two-layer GCN, and the test nodes in a fixed random order."""
    from benchmarks import common

    data = getattr(common, name)()
    explainer = sg.Explainer(common.node_classifier("gcn", data, name), data, progress=False)
    nodes = np.random.default_rng(0).permutation(np.flatnonzero(data.test_mask.numpy()))
    return explainer, nodes.tolist()


def real_targets(name, count):
    """The first `count` test nodes with a number of sampled edges in PLAYERS."""
    explainer, nodes = trained(name)
    targets_made = []
    for node in nodes:
        if explainer.explain(node=node, n_samples=20, rng=0).samples.design.n_players in PLAYERS:
            label = f"{name} {node}"
            truths = [_reference(explainer, label, node, s)["coef"] for s in ("poisson", "shapley")]
            targets_made.append(Target(label, explainer, node, *truths))
            if len(targets_made) == count:
                break
    return targets_made


def _reference(explainer, name, node, sampler):
    def compute():
        many = {"n_samples": REFERENCE_SAMPLES, "rng": REFERENCE_SEED}
        table = explainer.explain(node=node, sampler=sampler, **many).directed_edges
        return table.set_index("edge_id")[["coef", "importance"]]

    # The prediction stands for the weights, so that a retrained model gets a new reference.
    stamp = f"{explainer.explain(node=node, n_samples=20, rng=0).prediction:.5f}"
    return cached(f"truth-{name}", [stamp, sampler, REFERENCE_SAMPLES], _DEFINITIONS, compute)


class Textbook:
    """Least squares with the errors of a first course, which assume equal noise everywhere."""

    def fit(self, design, outputs):
        x = np.column_stack([np.ones(design.n_samples), design.masks])
        inverse = np.linalg.inv(x.T @ x)
        coef = inverse @ (x.T @ outputs)
        noise = ((outputs - x @ coef) ** 2).sum(axis=0) / (len(x) - len(coef))
        covariance = noise[:, None, None] * inverse[1:, 1:]
        return sg.Estimates(coef[1:], covariance=covariance, r2=np.full(len(noise), np.nan))


def score(exp, truth):
    """Coverage, false discoveries and power of one explanation, leaving out exact rows."""
    table = exp.directed_edges.set_index("edge_id").query("not exact")
    if table.empty:
        return {}
    true = truth[table.index]
    covered = (table["ci_low"] <= true) & (true <= table["ci_high"])
    is_discovery = table["qvalue"] <= 0.05
    right = np.sign(table["coef"]) == np.sign(true)
    leaders = true.abs().sort_index().nlargest(10).index
    return {
        "coverage": covered.mean(),
        "top 3": covered[leaders[:3]].mean(),
        "FDR": (is_discovery & ~right).sum() / max(1, is_discovery.sum()),
        "power": (is_discovery & right)[true != 0].mean(),
        "top 10 found": leaders.isin(table["coef"].abs().nlargest(10).index).sum(),
        "samples": len(exp.samples),
    }


def score_importance(exp, truth):
    table = exp.directed_edges.set_index("edge_id").query("not exact")
    true = truth[table.index]
    covered = (table["importance_ci_low"] <= true) & (true <= table["importance_ci_high"])
    return {"coverage": covered.mean(), "top 3": covered[true.nlargest(3).index].mean()}


def other_methods(target, seed, width):
    """Each one's explanation of the target, with the truth that it aims at."""
    plain = target.explain(sampler="poisson", rng=seed)
    ols = target.explain(sampler="poisson", surrogate="ols", rng=seed)
    yield "precision=", target.explain(precision=width, rng=seed), target.effects
    yield "poisson", plain, target.effects
    yield "ols", ols, target.effects
    yield "ridge", plain.refit("ridge"), target.effects
    yield "lasso", plain.refit("lasso"), target.effects
    yield "shapley", target.explain(sampler="shapley", rng=seed), target.shapley
    yield "textbook OLS", ols.refit(Textbook()), target.effects


def calibrate(target, seeds):
    """A row of scores per method and seed. `precision=` asks for half the default's width."""
    edges, rows = target.explain(rng=REFERENCE_SEED + 1).edges, []
    width = (edges["ci_high"] - edges["ci_low"]).max() / 2
    for seed in range(seeds):
        exp = target.explain(rng=seed)
        rows.append({"method": "coef", **score(exp, target.effects)})
        rows.append({"method": "importance", **score_importance(exp, target.importance)})
        for method, exp, truth in other_methods(target, seed, width) if seed % 4 == 0 else ():
            rows.append({"method": method, **score(exp, truth)})
    return pd.DataFrame(rows).assign(target=target.name, prediction=exp.prediction)
