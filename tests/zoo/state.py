"""Everything about a model, its graph and the process that explaining must leave as it was."""

import random

import numpy as np
import torch


def state_of(model, graph):
    state = {
        "torch": torch.get_rng_state().tolist(),
        "numpy": np.random.get_state()[1].tolist() + list(np.random.get_state()[2:]),  # noqa: NPY002
        "random": random.getstate(),
        "grad": torch.is_grad_enabled(),
        "graph": _frozen(graph.to_dict() if hasattr(graph, "to_dict") else _dgl(graph)),
        "weights": _frozen(dict(model.state_dict())),
    }
    for name, layer in model.named_modules():
        if isinstance(layer, torch.jit.ScriptModule):
            names = ("training", "cached", "_cached_edge_index")
            state[name] = _frozen({n: getattr(layer, n, None) for n in names})
        else:
            state[name] = _frozen({**vars(layer), "grads": [p.grad for p in layer.parameters()]})
    return state


def _dgl(graph):
    if isinstance(graph, list):
        return [(dict(block.srcdata), dict(block.dstdata), dict(block.edata)) for block in graph]
    edges = [(graph.edges(etype=t), dict(graph.edges[t].data)) for t in graph.canonical_etypes]
    return type(graph), edges, [dict(graph.nodes[t].data) for t in graph.ntypes]


def _frozen(value):
    if isinstance(value, torch.Tensor):
        return value.dtype, value.layout, value.shape, repr(value.to_dense().tolist())
    if hasattr(value, "feat_dict"):
        return _frozen(value.feat_dict)
    if isinstance(value, dict):
        return {key: _frozen(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_frozen(item) for item in value]
    return value if isinstance(value, int | float | str | None) else id(value)
