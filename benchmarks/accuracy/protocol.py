"""What every part shares: our one configuration, the peers' variants, and the cache of results."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import joblib
import numpy as np
import pandas as pd
import torch
from torch_geometric.nn import GCNConv

import surrograph as sg
from benchmarks.accuracy.graphs import FOLDER
from surrograph_pyg._peers import SIGNED, peer_scores

# Chosen on graphs and models made from seeds 100 and 101, which no reported figure uses.
OURS = {"rate": 0.04, "rank_by": "influence", "n_samples": 3000, "remove": "edges"}
# Chosen on training molecules and on development sentences, with models from seeds 100 and up.
MOLECULES = {"rate": 0.65, "rank_by": "with_nodes", "n_samples": 3000, "remove": ("edges", "nodes")}
WORDS = {"rate": 0.8, "remove": "nodes", "scale": "margin", "output": 1}
# The paper leaves the number of samples open.
ALGORITHM_1 = {"sampler": "poisson-count", "rate": 0.2, "surrogate": "ridge", "n_samples": 2000}

# A name in brackets marks a variant: the same peer with other settings, or read another way.
PEERS = {
    "Gradient": ("gradient", {}),
    "Integrated Gradients": ("integrated_gradients", {}),
    "DeepLIFT": ("deeplift", {}),
    "GNNExplainer": ("gnnexplainer", {}),
    "PGExplainer": ("pgexplainer", {"epochs": 30}),
    "PGExplainer (light penalty)": (
        "pgexplainer",
        {"epochs": 30, "edge_size": 0.005, "edge_ent": 0.01},
    ),
    "Attention": ("attention", {}),
}


@dataclass(frozen=True)
class Scale:
    """Seeds, and targets per seed. A target is drawn from its pool by `sample`."""

    seeds: tuple[int, ...] = (0, 1, 2)
    epochs: int = 1000
    nodes: int = 60
    molecules: int = 75
    graphs: int = 15
    timed: int = 10
    quick: bool = False


QUICK = Scale(seeds=(0,), epochs=60, nodes=2, timed=1, quick=True)


@dataclass(frozen=True)
class Study:
    """A model and its targets: `nodes` of `graph`, or else `graphs`."""

    name: str
    seed: int
    model: torch.nn.Module
    scale: Scale
    graph: Any = None
    nodes: list[int] | None = None
    graphs: list[Any] | None = None

    def explain(self, options: dict[str, Any]) -> tuple[sg.Explainer, list[sg.Explanation]]:
        explainer = sg.Explainer(self.model, self.graph, progress=False, **options)
        results = explainer.explain_many(self.nodes, graphs=self.graphs, rng=self.seed)
        for result in results:
            if not result:
                raise result.error
        return explainer, results

    def measure(self, others: dict[str, dict[str, Any]], goal: str, **how: Any) -> pd.DataFrame:
        """`evaluate`'s table for our configuration, our `others` and every peer."""

        def ours(name: str, options: dict[str, Any], goal: str | None = None) -> pd.DataFrame:
            explainer, results = self.explain(options)
            table = explainer.evaluate(results, goal=goal, rng=self.seed, **how).table
            return table[table.method != "random"].replace({"method": {"surrograph": name}})

        def peers() -> pd.DataFrame:
            # These results only say what the targets and their edges are.
            explainer, results = self.explain({"remove": "edges", "n_samples": 200})
            scores = self._scores(results)
            table = explainer.evaluate(results, scores=scores, rng=self.seed, **how).table
            return table[table.method != "surrograph"].replace({"method": {"random": "Random"}})

        sizes = [how.get(name) for name in ("k", "sparsity")]
        parts = [self._cached([OURS, goal, sizes], lambda: ours("surrograph", OURS, goal))]
        for name, options in others.items():
            parts.append(self._cached([options, sizes], lambda n=name, o=options: ours(n, o)))
        parts.append(self._cached([PEERS, sizes], peers))
        return pd.concat(parts).assign(data=self.name, seed=self.seed)

    def _cached(self, key: Any, compute: Callable[[], pd.DataFrame]) -> pd.DataFrame:
        count = len(self.nodes or self.graphs)
        return cached(f"{self.name}-{self.seed}", [key, count], self.scale, compute)

    def _scores(self, results: list[sg.Explanation]) -> dict[str, list[np.ndarray]]:
        graphs = self.graphs or [self.graph] * len(results)
        layers = {type(layer).__name__ for layer in self.model.modules()}
        scores, signed = {}, {}
        for name, (peer, settings) in PEERS.items():
            if peer != "attention" or "GATConv" in layers:
                settings = brief(peer, settings) if self.scale.quick else settings
                found = peer_scores(peer, self.model, results, self.seed, **settings)
                (signed if peer in SIGNED else scores)[name] = found
        if "GCNConv" in layers:
            slopes = [
                _adjacency_gradient(self.model, *p) for p in zip(graphs, results, strict=True)
            ]
            signed["Adjacency gradient"] = slopes
        for name, found in signed.items():
            scores[name] = [np.abs(values) for values in found]
            scores[f"{name} (signed)"] = found
            scores[f"{name} (net)"] = [_net(*pair) for pair in zip(found, results, strict=True)]
        return scores


def brief(peer: str, settings: dict[str, Any]) -> dict[str, Any]:
    """Settings under which a peer merely shows that it runs."""
    short = {"gnnexplainer": "epochs", "pgexplainer": "epochs", "integrated_gradients": "n_steps"}
    return settings | ({short[peer]: 3} if peer in short else {})


def sample(pool: Any, count: int, seed: int) -> list[Any]:
    return [pool[i] for i in np.random.default_rng(seed).permutation(len(pool))[:count]]


def cached(name: str, key: Any, scale: Scale, compute: Callable[[], pd.DataFrame]) -> pd.DataFrame:
    """A table from the last run with the same `key`. A quick run always computes."""
    if scale.quick:
        return compute()
    path = FOLDER / "results" / f"{name}-{joblib.hash(repr(key))[:8]}.csv"
    if not path.exists():
        start = time.process_time()
        path.parent.mkdir(parents=True, exist_ok=True)
        compute().to_csv(path, index=False)
        print(f"[{name}: {time.process_time() - start:.0f} s]", flush=True)
    return pd.read_csv(path)


def _net(scores: np.ndarray, exp: sg.Explanation) -> np.ndarray:
    """The size of the sum of each edge's two directions, which is how surrograph ranks."""
    both, net = exp.edges[["edge_id", "reverse_id"]].to_numpy(), np.zeros_like(scores)
    net[both] = np.abs(scores[both].sum(axis=1, keepdims=True))
    return net


def _adjacency_gradient(model: torch.nn.Module, graph: Any, exp: sg.Explanation) -> np.ndarray:
    """The paper's "Grad": the slope in a GCN's edge weights, which also set the degrees."""
    weights = torch.ones(graph.num_edges, requires_grad=True)
    convs = [layer for layer in model.modules() if isinstance(layer, GCNConv)]
    hooks = [conv.register_forward_pre_hook(lambda _, args: (*args, weights)) for conv in convs]
    logits = model(graph.x, graph.edge_index)[exp.target or 0]
    for hook in hooks:
        hook.remove()
    own = torch.arange(len(logits)) == exp.output
    return torch.autograd.grad(logits[own] - logits[~own].logsumexp(0), weights)[0].numpy()
