"""Small graphs and models for the fused path, and the whole-graph truth to compare it with."""

import numpy as np
import torch
import torch.nn.functional as F
from torch_geometric import nn

from surrograph_pyg._fused import trace

FEATURES, HIDDEN, CLASSES = 9, 6, 3


def awkward_graph(seed=0, nodes=24, edges=60, dtype=torch.float64):
    """Directed and unsorted, with repeats, self-loops, a hub, and a last node with no edges."""
    rng = np.random.default_rng(seed)
    ends = rng.integers(nodes - 1, size=(2, edges))
    ends = ends[:, ends[0] != ends[1]]
    hub = np.stack([rng.integers(1, nodes - 1, size=edges // 2), np.zeros(edges // 2, dtype=int)])
    ends = np.hstack([ends, ends[:, :4], hub, np.tile(np.arange(0, nodes - 1, 3), (2, 1))])
    ends = rng.permutation(ends, axis=1)
    x = torch.tensor(rng.normal(size=(nodes, FEATURES)), dtype=dtype)
    weight = torch.tensor(rng.uniform(0.2, 3, ends.shape[1]), dtype=dtype)
    return x, torch.tensor(ends), weight


class Net(torch.nn.Module):
    """A model whose forward is `body(self, x, edge_index, ...)`."""

    def __init__(self, body, **parts):
        super().__init__()
        self.body = body
        for name, part in parts.items():
            setattr(self, name, part)

    def forward(self, *inputs):
        return self.body(self, *inputs)


def two_layers(kind, hidden=HIDDEN, **options):
    def body(net, x, *graph):
        return net.b(F.elu(net.a(x, *graph)), *graph)

    return Net(body, a=kind(FEATURES, HIDDEN, **options), b=kind(hidden, CLASSES, **options))


def between(step, width=HIDDEN, **parts):
    """Two GCN layers with `step(net, hidden, x)` between them."""

    def body(net, x, edge_index):
        return net.b(step(net, net.a(x, edge_index), x), edge_index)

    return Net(body, a=nn.GCNConv(FEATURES, HIDDEN), b=nn.GCNConv(width, CLASSES), **parts)


def randomised(model, dtype=torch.float64):
    """`model` in eval mode, with no bias left at zero and no norm left as the identity."""
    generator = torch.Generator().manual_seed(0)
    for name, tensor in model.state_dict().items():
        if tensor.is_floating_point():
            tensor.copy_(0.5 * torch.randn(tensor.shape, generator=generator))
            if name.endswith("running_var"):
                tensor.abs_().add_(0.5)
    return model.to(dtype).eval()


def traced(model, x, edge_index, *edge_data):
    return trace(model, lambda: model(x, edge_index, *edge_data), edge_index, len(x), edge_data)


@torch.no_grad()
def whole_graph(model, keep, x, edge_index, *edge_data):
    """Samples x nodes x outputs, by really deleting the edges."""
    runs = [
        model(x.clone(), edge_index[:, row], *(data[row] for data in edge_data))
        for row in torch.as_tensor(keep)
    ]
    return torch.stack(runs).reshape(len(keep), len(x), -1).numpy()


def assert_exact(model, *graph, tolerance=1e-9, step=1):
    """Every node's plan gives the whole-graph output, from no edge deleted to all of them."""
    program = traced(model, *graph)
    rng = np.random.default_rng(1)
    edge_ids = np.arange(graph[1].shape[1])
    keep = rng.random((7, len(edge_ids))) < np.array([[1], [0.9], [0.8], [0.6], [0.4], [0.2], [0]])
    truth = whole_graph(model, keep, *graph)
    assert np.ptp(truth, axis=0).max() > 1e-3
    order = rng.permutation(edge_ids)
    for node in range(0, len(graph[0]), step):
        found = program.plan(node).run(order, keep[:, order])
        assert found.dtype == truth.dtype
        np.testing.assert_allclose(found, truth[:, node], atol=tolerance, rtol=tolerance)
