"""What a user's module might hold. Each model is linear, so its effects are known."""

import numpy as np

import surrograph as sg

RING = np.array([np.arange(12), (np.arange(12) + 1) % 12])
NAMES = ["ann", "7", "all", "../x", "Ann", "=1+1", *"ghijkl"]
calls = []


def _predict(mask):
    """Edge i has the effect i + 1."""
    return mask @ np.arange(1.0, len(mask) + 1)


def ring():
    calls.append("ring")
    return _predict, sg.Graph(RING), {"hops": 1}


def named():
    return _predict, sg.Graph(RING, node_names=NAMES), {"hops": 1}


def numbered():
    return _predict, sg.Graph(RING, node_names=range(100, 112)), {"hops": 1}


def typed():
    edges = {
        ("user", "buys", "item"): [[0, 1], [0, 1]],
        ("user", "views", "item"): [[0], [1]],
        ("user", "knows", "user"): [[0], [1]],
    }
    graph = sg.Graph.from_types(edges, {"user": 2, "item": 2})
    return lambda mask: _predict(np.concatenate(list(mask.values()))), graph


def paths():
    return _predict, [sg.Graph(RING[:, :n]) for n in (1, 2, 3)]


def fragile():
    return lambda mask: _predict(mask) if mask[0] else np.nan, sg.Graph(RING), {"hops": 1}


def crashes():
    raise FileNotFoundError("weights.pt\nis missing")


def interrupted():
    raise KeyboardInterrupt


def model_only():
    return _predict


def labelled_paths():
    predict, graphs = paths()
    return predict, [(graph, 0) for graph in graphs]


def molecules():
    """A PyG data set and an untrained model."""
    import torch
    from torch_geometric.data import Data, InMemoryDataset
    from torch_geometric.nn import GCNConv, Sequential, global_add_pool

    dataset = InMemoryDataset()
    dataset.data, dataset.slices = dataset.collate(
        [
            Data(x=torch.ones(n + 1, 1), edge_index=torch.tensor(RING[:, :n]), num_nodes=n + 1)
            for n in (1, 2, 3)
        ]
    )
    layers = [(GCNConv(1, 1), "x, edge_index -> x"), (global_add_pool, "x, batch -> x")]
    return Sequential("x, edge_index, batch", layers), dataset, {"returns": "values"}


def retrained():
    return [lambda mask, s=s: s * _predict(mask) for s in (1, 2, 3)], sg.Graph(RING), {"hops": 1}


def per_edge():
    """Each edge's output is the summed effect of all."""
    return lambda mask: np.full((len(mask), 1), _predict(mask)), sg.Graph(RING), {"hops": 1}


def chains():
    """Graph n has n + 1 edges. The model fails on graph 5."""
    graphs = [sg.Graph([range(n + 1), range(1, n + 2)]) for n in range(14)]
    return lambda mask: np.nan if len(mask) == 6 else _predict(mask), graphs


def classes():
    """Class c has c times the ring's effects."""
    return (
        lambda mask: np.arange(3) * _predict(mask) / 100,
        sg.Graph(RING),
        {"hops": 1, "returns": "logits"},
    )
