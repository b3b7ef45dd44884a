"""What a zoo entry is, and the plain runs that its explanation is compared with."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import torch
from torch_geometric.data import Data, HeteroData

FUSED, STACKED_CROP = "fused", "cropped and stacked"
STACKED, EDGES_CROPPED = "stacked", "edges cropped"
PLAIN = "whole graph, one sample at a time"
# With no labels to go by, the model's own numbers are explained.
UNLABELLED = {"returns": "values", "warns": "a guess"}


@dataclass(frozen=True)
class Kind:
    name: str
    model: Callable
    graph: Callable
    # How its owner would call the model: `call(model, graph)`, plus `pairs` for a link.
    call: Callable
    path: str
    hops: int | None = 2
    returns: str = "logits"
    target: dict = field(default_factory=lambda: {"node": 30})
    options: dict = field(default_factory=dict)
    # Done to the model that is explained, and not to the one that gives the truth.
    prepare: Callable = lambda model, graph: model
    # Part of a warning that the explanation must give. It may give no other about the model.
    warns: str | None = None
    # `cut(graph, edges, nodes)` deletes, where the framework has no function that does it right.
    cut: Callable | None = None
    # Whether a removed node is taken out though the target is not the graph.
    loses_nodes: bool = False

    @property
    def task(self):
        return next(iter(self.target), "graph")

    def build(self):
        with torch.random.fork_rng([]):
            torch.manual_seed(0)
            return self.model(), self.graph()

    def output(self, model, graph, edges=None, nodes=None):
        """The target's row of what the model gives on `graph`, which these masks have made."""
        where = self.target.get(self.task)
        if self.task == "link":
            relation = (
                [torch.tensor(where[:1])] if len(where) == 3 and type(where[0]) is int else []
            )
            return self.call(model, graph, torch.tensor(where[-2:])[:, None], *relation).reshape(-1)
        output, kept = self.call(model, graph), edges if self.task == "edge" else nodes
        if isinstance(where, tuple):
            output = output[where[0]] if isinstance(output, dict) else output
            kept, where = None if kept is None else kept[where[0]], where[1]
        if where is None:
            return output.reshape(-1)
        return output[where if kept is None else int(kept[:where].sum())].reshape(-1)

    def truth(self, model, graph, edges, nodes=None):
        """The plain answer on the whole graph, less what the masks delete."""
        edges, nodes = _tensors(edges), _tensors(nodes)
        if self.task == "edge":  # its row is there in every sample
            *kind, column = (
                self.target["edge"] if isinstance(edges, dict) else [self.target["edge"]]
            )
            (edges[kind[0]] if kind else edges)[column] = True
        # A fresh model each time, so that no cache can carry over.
        model, graph = copy.deepcopy(model).eval(), (self.cut or without)(graph, edges, nodes)
        with torch.no_grad():
            return self.output(model, graph, edges, nodes).double().numpy()


def without(graph, edges, nodes=None):
    """A copy of a PyG or DGL graph with edges and nodes deleted by that library's own means."""
    edges, nodes = _tensors(edges), _tensors(nodes)
    if isinstance(graph, Data) and "adj_t" in graph:
        return _without_entries(graph, edges)
    if isinstance(graph, Data | HeteroData):
        graph = graph.clone().edge_subgraph(edges)
        return graph if nodes is None else graph.subgraph(nodes)
    graph = copy.deepcopy(graph)
    for remove, masks in [(graph.remove_edges, edges), (graph.remove_nodes, nodes)]:
        for name, mask in (masks if isinstance(masks, dict) else {None: masks}).items():
            if mask is not None:
                remove((~mask).nonzero()[:, 0].to(graph.idtype), name)
    return graph


def _without_entries(graph, keep):
    matrix = graph.adj_t.to_dense().clone()
    matrix[tuple(matrix.nonzero()[~keep].T)] = 0
    layout = graph.adj_t.layout
    matrix = matrix if layout == torch.strided else matrix.to_sparse(layout=layout)
    return graph.clone().update({"adj_t": matrix})


def _tensors(masks):
    if isinstance(masks, dict):
        return {name: _tensors(mask) for name, mask in masks.items()}
    return masks if masks is None or torch.is_tensor(masks) else torch.tensor(np.array(masks))
