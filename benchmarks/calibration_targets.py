"""Predictions whose true effects are known, and how one explanation scores against them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

import surrograph as sg

REFERENCE_SAMPLES = 400_000
REFERENCE_SEED = 10**6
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
    found = []
    for node in nodes:
        if explainer.explain(node=node, n_samples=20, rng=0).samples.design.n_players in PLAYERS:
            truths = [_reference(explainer, name, node, kind) for kind in ("poisson", "shapley")]
            found.append(Target(f"{name} {node}", explainer, node, *truths))
            if len(found) == count:
                break
    return found


def _reference(explainer, name, node, sampler):
    from benchmarks.common import CACHE

    # The prediction stands for the weights, so that a retrained model gets a new reference.
    stamp = f"{explainer.explain(node=node, n_samples=20, rng=0).prediction:.6f}"
    path = CACHE / f"truth-{name}-{node}-{stamp}-{sampler}-{REFERENCE_SAMPLES}.csv"
    if not path.exists():
        exp = explainer.explain(
            node=node, sampler=sampler, n_samples=REFERENCE_SAMPLES, rng=REFERENCE_SEED
        )
        exp.directed_edges.to_csv(path, columns=["edge_id", "coef"], index=False)
    return pd.read_csv(path, index_col="edge_id")["coef"]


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
    found = table["qvalue"] <= 0.05
    right = np.sign(table["coef"]) == np.sign(true)
    leaders = true.abs().sort_index().nlargest(10).index
    return {
        "coverage": covered.mean(),
        "top 3": covered[leaders[:3]].mean(),
        "FDR": (found & ~right).sum() / max(1, found.sum()),
        "power": (found & right)[true != 0].mean(),
        "top 10 found": leaders.isin(table.index[:10]).sum(),
        "samples": len(exp.samples),
    }


def methods(target, seed, width):
    """Each method's explanation of the target, with the truth that it aims at."""
    default = target.explain(rng=seed)
    ols = target.explain(surrogate="ols", rng=seed)
    yield "auto", default, target.effects
    yield "ols", ols, target.effects
    yield "ridge", default.refit("ridge"), target.effects
    yield "lasso", default.refit("lasso"), target.effects
    yield "shapley", target.explain(sampler="shapley", rng=seed), target.shapley
    yield "precision=", target.explain(precision=width, rng=seed), target.effects
    yield "textbook OLS", ols.refit(Textbook()), target.effects


def calibrate(target, seeds):
    """A row of scores per method and seed. `precision=` asks for half the default's width."""
    edges = target.explain(rng=REFERENCE_SEED + 1).edges
    width = (edges["ci_high"] - edges["ci_low"]).max() / 2
    return pd.DataFrame(
        {"target": target.name, "method": method, **score(exp, truth)}
        for seed in range(seeds)
        for method, exp, truth in methods(target, seed, width)
    )
