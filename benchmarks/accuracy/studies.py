"""A trained model with its targets, and the right explanation where it is known."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import joblib
import numpy as np
import torch

import surrograph as sg
from benchmarks.accuracy.graphs import SYNTHETIC, graph_set, infection
from benchmarks.accuracy.models import (
    accuracy,
    cora_model,
    graph_model,
    infection_model,
    motif_model,
)


@dataclass(frozen=True)
class Scale:
    """A seed sets the graph, the training, the sample of targets and each method's own draws."""

    seeds: tuple[int, ...] = (0, 1, 2, 3, 4)
    epochs: int = 1000
    share: float = 1.0
    """Of the usual number of targets."""
    quick: bool = False
    gradients_only: bool = False
    """Whether to leave out the peers that train, which take most of the time."""


TUNING = Scale(seeds=(100, 101), share=0.25)
QUICK = Scale(seeds=(0, 1), epochs=60, share=0.05, quick=True)


@dataclass(frozen=True)
class Study:
    """The targets are `nodes` of `graph`, or else `graphs`. `how` is for `evaluate`."""

    name: str
    seed: int
    model: torch.nn.Module
    model_accuracy: float
    graph: Any = None
    nodes: list[int] | None = None
    graphs: list[Any] | None = None
    how: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def key(self) -> str:
        graphs = [(g.x.numpy(), g.edge_index.numpy()) for g in self.graphs or [self.graph]]
        weights = [weight.numpy() for weight in self.model.state_dict().values()]
        return joblib.hash([weights, graphs, self.nodes, self.seed])

    @cached_property
    def explainer(self) -> sg.Explainer:
        return sg.Explainer(self.model, self.graph, returns="logits", progress=False, rng=self.seed)

    @cached_property
    def targets(self) -> list[sg.Explanation]:
        """Results that only say what the targets and their edges are."""
        return self.explain(remove="edges", n_samples=20)

    def explain(self, **options: Any) -> list[sg.Explanation]:
        results = self.explainer.explain_many(self.nodes, graphs=self.graphs, **options)
        for result in results:
            if not result:
                raise result.error
        return results


def study(name: str, seed: int, scale: Scale) -> Study:
    def sample(pool: Any, count: int) -> list[Any]:
        order = np.random.default_rng(seed).permutation(len(pool))
        return [pool[i] for i in order[: round(count * scale.share)]]

    if name in SYNTHETIC:
        model, data = motif_model(name, seed, scale.epochs)
        pool = (data.test_mask & (data.motif >= 0)).nonzero()[:, 0].tolist()
        # Peers take twice as long on BA-Community as on any other set.
        nodes, owner = (
            sample(pool, 24 if name == "BA-Community" else 48),
            data.motif[data.edge_index[0]],
        )
        truth = [data.edge_truth & (owner == data.motif[node]) for node in nodes]
        how = {"k": SYNTHETIC[name][1], "truth": truth}
    elif name == "Infection":
        (data, paths), model = infection(seed), infection_model(seed)
        nodes = sample([node for node in paths if data.test_mask[node]], 40)
        how = {"truth": [paths[node] for node in nodes]}
    elif name.startswith("Cora"):
        model, data = cora_model(name[-3:].lower(), seed)
        nodes, how = sample(data.test_mask.nonzero()[:, 0].tolist(), 100), {"k": 10}
    else:
        corpus, _, kind = name.partition(", ")
        model, (train, test) = graph_model(corpus, kind.lower() or "gcn", seed), graph_set(corpus)
        pool = train if seed in TUNING.seeds else test
        if corpus == "Mutagenicity":
            graphs = sample(
                [graph for graph in pool if graph.y == 0 and graph.edge_truth.any()], 64
            )
            how = {"truth": [graph.edge_truth for graph in graphs]}
        else:  # ten edges or more, so that every sparsity keeps one
            graphs = sample([graph for graph in pool if graph.num_edges >= 20], 12)
            how = {"sparsity": [0.5, 0.7, 0.9]}
        return Study(name, seed, model, accuracy(model, test), graphs=graphs, how=how)
    return Study(name, seed, model, accuracy(model, data), data, nodes, how=how)
