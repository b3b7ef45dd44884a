"""The explainers that `benchmarks.speed` is timed against, each as a function of a target."""

from collections.abc import Callable

import torch
from torch_geometric.data import Data
from torch_geometric.explain import CaptumExplainer, Explainer, GNNExplainer
from torch_geometric.utils import k_hop_subgraph

Peer = Callable[[int], object]


def _explainer(model: torch.nn.Module, algorithm: object, level: str, returns: str) -> Explainer:
    """An edge mask and no feature mask, which is the least work for the same kind of answer."""
    mode = "regression" if returns == "values" else "multiclass_classification"
    config = {"mode": mode, "task_level": level, "return_type": "raw"}
    return Explainer(model, algorithm, "model", config, edge_mask_type="object")


def _peer(model: torch.nn.Module, data: Data, algorithm: object, hops: int | None) -> Peer:
    explainer = _explainer(model, algorithm, "node", "logits")

    def explain(node: int) -> object:
        if hops is None:
            return explainer(data.x, data.edge_index, index=node)
        nodes, edges, place, _ = k_hop_subgraph(
            node, hops, data.edge_index, relabel_nodes=True, num_nodes=data.num_nodes
        )
        return explainer(data.x[nodes], edges, index=int(place))

    return explain


def gnn_explainer(model: torch.nn.Module, data: Data, hops: int | None, epochs: int) -> Peer:
    """On the whole graph, as shipped, or with `hops` on a graph cropped for it."""
    return _peer(model, data, GNNExplainer(epochs=epochs), hops)


def captum_shapley(model: torch.nn.Module, data: Data, hops: int, permutations: int) -> Peer:
    algorithm = CaptumExplainer("ShapleyValueSampling", n_samples=permutations)
    return _peer(model, data, algorithm, hops)


def graph_explainer(model: torch.nn.Module, returns: str, epochs: int) -> Callable[[Data], object]:
    """GNNExplainer for a molecule."""
    explainer = _explainer(model, GNNExplainer(epochs=epochs), "graph", returns)
    return lambda graph: explainer(graph.x, graph.edge_index, edge_attr=graph.edge_attr)
