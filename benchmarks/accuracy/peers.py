"""The other explainers' scores. Each peer is tuned for each data set, on the tuning seeds."""

import math
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch_geometric.nn import GCNConv

import surrograph as sg
from benchmarks.accuracy.studies import TUNING, Study, study
from benchmarks.cache import cached
from surrograph_pyg._peers import peer_scores

_CODE = ("plugins/surrograph_pyg/_peers*.py", "benchmarks/accuracy/peers.py")
_LIGHT = {"edge_size": 0.005, "edge_ent": 0.01}
GRID: dict[str, list[dict[str, Any]]] = {
    "Gradient": [{}],
    "Integrated Gradients": [{}],
    "DeepLIFT": [{}],
    "Adjacency gradient": [{}],
    "Attention": [{}, {"reduce": "max"}],
    "GNNExplainer": [
        {},
        {"epochs": 300},
        {"epochs": 30},
        {"edge_size": 0.05},
        {"edge_ent": 0.1},
        {"edge_size": 0.0005, "edge_ent": 0.1, "lr": 0.05},
    ],
    "PGExplainer": [
        {"steps": 1000},
        {"steps": 1000, **_LIGHT},
        {"steps": 1000, "edge_size": 0.0003, "edge_ent": 0.3},
        {"steps": 4000, **_LIGHT},
    ],
}
SIGNED = ("Gradient", "Integrated Gradients", "DeepLIFT", "Adjacency gradient")
# How a signed score is read: each direction's size, that of the directions' sum, or with its sign.
READINGS = ("size", "net", "signed")
_NEEDS = {"Adjacency gradient": "GCNConv", "Attention": "GATConv"}
Variant = tuple[str, int, str]  # a peer, its place in the grid, and a reading


def variants(on: Study, gradients_only: bool = False) -> list[Variant]:
    layers = {type(layer).__name__ for layer in on.model.modules()}
    return [
        (peer, place, reading)
        for peer, grid in GRID.items()
        if peer not in _NEEDS or _NEEDS[peer] in layers
        if peer in SIGNED or not gradients_only
        for place in range(len(grid))
        for reading in (READINGS if peer in SIGNED else READINGS[:1])
    ]


@cache
def tuned(name: str, metric: str, gradients_only: bool = False) -> dict[str, Variant]:
    """Each peer's best variant. A metric that starts with "-" is better when lower."""
    tables = []
    for seed in TUNING.seeds:
        on = study(name, seed, TUNING)
        every = {repr(variant): variant for variant in variants(on, gradients_only)}
        by_setting = {label: scores(on, variant) for label, variant in every.items()}
        tables.append(on.explainer.evaluate(on.targets, scores=by_setting, **on.how).table)
    means = pd.concat(tables).groupby("method")[metric.lstrip("-")].mean()[list(every)]
    # Later entries win, so the best goes last; among equals, the first in the grid.
    ranked = means.sort_values(ascending=metric.startswith("-"), kind="stable").index[::-1]
    best = {every[label][0]: every[label] for label in ranked}
    return {peer: best[peer] for peer in GRID if peer in best}


def scores(on: Study, variant: Variant, quick: bool = False) -> list[np.ndarray]:
    """For each target, a score for every edge of its graph."""
    peer, place, reading = variant
    settings = dict(GRID[peer][place])
    if "steps" in settings:
        settings["epochs"] = math.ceil(settings.pop("steps") / len(on.targets))
    if quick and peer.endswith("Explainer"):
        settings["epochs"] = 3

    def compute() -> list[np.ndarray]:
        if peer == "Adjacency gradient":
            graphs = on.graphs or [on.graph] * len(on.targets)
            return [_slopes(on.model, *pair) for pair in zip(graphs, on.targets, strict=True)]
        return peer_scores(
            peer.lower().replace(" ", "_"), on.model, on.targets, on.seed, **settings
        )

    outcome = (
        compute() if quick else cached(f"{on.name}-{peer}", [on.key, settings], _CODE, compute)
    )
    if reading == "net":
        return [_net(*pair) for pair in zip(outcome, on.targets, strict=True)]
    return outcome if reading == "signed" else list(map(np.abs, outcome))


def _net(scores: np.ndarray, exp: sg.Explanation) -> np.ndarray:
    both, net = exp.edges[["edge_id", "reverse_id"]].to_numpy(), np.append(scores, 0)
    net[both] = np.abs(net[both].sum(axis=1, keepdims=True))
    return net[:-1]


def _slopes(model: torch.nn.Module, graph: Any, exp: sg.Explanation) -> np.ndarray:
    """The paper's "Grad": the slope in a GCN's edge weights, which also set the degrees."""
    weights = torch.ones(graph.num_edges, requires_grad=True)
    convs = [layer for layer in model.modules() if isinstance(layer, GCNConv)]
    hooks = [conv.register_forward_pre_hook(lambda _, args: (*args, weights)) for conv in convs]
    logits = model(graph.x, graph.edge_index)[exp.target or 0]
    for hook in hooks:
        hook.remove()
    is_explained = torch.arange(len(logits)) == exp.output
    return torch.autograd.grad(logits[is_explained] - logits[~is_explained].logsumexp(0), weights)[
        0
    ].numpy()
