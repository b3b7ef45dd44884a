"""Scores for atoms, ours and the peers', against their true contributions to logP."""

import copy
import warnings
from collections.abc import Callable
from functools import cache, partial

import numpy as np
import pandas as pd
import torch
from captum.attr import DeepLift, IntegratedGradients, Saliency
from scipy.stats import spearmanr
from torch_geometric.data import Batch, Data
from torch_geometric.explain import Explainer, GNNExplainer

import surrograph as sg
from benchmarks import crippen
from benchmarks.accuracy.studies import TUNING
from benchmarks.cache import cached

_CODE = ("benchmarks/accuracy/atoms.py", "benchmarks/crippen.py")
Scorer = Callable[[torch.nn.Module, Data], np.ndarray]


class _OnFeatures(torch.nn.Module):
    """Captum's view of one molecule: a batch of feature matrices in, an output for each out."""

    def __init__(self, model: torch.nn.Module, graph: Data) -> None:
        super().__init__()
        self.model, self.graph = model, graph

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        many = Batch.from_data_list([self.graph] * len(x))
        return self.model(x.flatten(0, 1), many.edge_index, many.edge_attr, many.batch)[:, 0]


def _captum(method: type, mean: bool, model: torch.nn.Module, graph: Data) -> np.ndarray:
    x, explain = graph.x[None].clone().requires_grad_(), method(_OnFeatures(model, graph)).attribute
    start = (_mean_atom() * mean).expand_as(x)
    with warnings.catch_warnings(action="ignore"):  # DeepLIFT announces its hooks
        attributions = (
            explain(x, abs=False) * (x - start) if method is Saliency else explain(x, start)
        )
    return attributions[0].sum(1).detach().numpy()


def _gnnexplainer(settings: dict, model: torch.nn.Module, graph: Data) -> np.ndarray:
    config = {"mode": "regression", "task_level": "graph", "return_type": "raw"}
    explain = Explainer(copy.deepcopy(model), GNNExplainer(**settings), "model", config, "object")
    return explain(graph.x, graph.edge_index, edge_attr=graph.edge_attr).node_mask[:, 0].numpy()


_CAPTUM = {"Gradient": Saliency, "Integrated Gradients": IntegratedGradients, "DeepLIFT": DeepLift}
_GRID: dict[str, list[Scorer]] = {
    **{
        name: [partial(_captum, how, mean) for mean in (False, True)]
        for name, how in _CAPTUM.items()
    },
    "GNNExplainer": [
        partial(_gnnexplainer, settings)
        for settings in ({}, {"epochs": 300}, {"node_feat_size": 0.1}, {"node_feat_size": 10.0})
    ],
}


def correlations(seed: int) -> pd.DataFrame:
    """Spearman's rho within a test molecule, with sign and by size, averaged over molecules."""
    model, graphs = crippen.logp_model(seed), _sample(crippen.molecules()[1], 60, seed)

    def peer(name: str) -> list[np.ndarray]:
        scorer = _GRID[name][cached("logp-tuning", None, _CODE, _tuned)[name]]
        torch.manual_seed(seed)
        return [scorer(model, graph) for graph in graphs]

    # The atoms' degrees are among their features. The peers leave those in place, and so do we.
    explainer = sg.Explainer(model, transform=lambda graph: graph, progress=False, rng=seed)
    results = explainer.explain_many(graphs=graphs)
    by_method = {"surrograph": [exp.nodes.sort_values("node").coef.to_numpy() for exp in results]}
    by_method |= {name: cached(f"logp-{name}", seed, _CODE, partial(peer, name)) for name in _GRID}
    return pd.DataFrame(
        {"method": name, **_rho(scores, graphs)} for name, scores in by_method.items()
    )


def _tuned() -> dict[str, int]:
    def merit(scorer: Scorer) -> float:
        total = 0.0
        for seed in TUNING.seeds:
            model, graphs = crippen.logp_model(seed), _sample(crippen.molecules()[0], 25, seed)
            torch.manual_seed(seed)
            total += sum(_rho([scorer(model, graph) for graph in graphs], graphs).values())
        return total

    return {name: grid.index(max(grid, key=merit)) for name, grid in _GRID.items()}


def _sample(pool: list[Data], count: int, seed: int) -> list[Data]:
    """Molecules with three or more different contributions, so that there is an order to find."""
    pool = [g for g in pool if len(set(crippen.contributions(g.smiles).round(4))) >= 3]
    return [pool[i] for i in np.random.default_rng(seed).permutation(len(pool))[:count]]


def _rho(scores: list[np.ndarray], graphs: list[Data]) -> dict[str, float]:
    pairs = [(s, crippen.contributions(g.smiles)) for s, g in zip(scores, graphs, strict=True)]
    ways = {"signed": np.asarray, "size": np.abs}
    return {
        name: np.nan_to_num([spearmanr(way(a), way(b)).statistic for a, b in pairs]).mean()
        for name, way in ways.items()
    }


@cache
def _mean_atom() -> torch.Tensor:
    return torch.cat([graph.x for graph in crippen.molecules()[0]]).mean(0)
