"""Small graphs and models for the fused path."""

import numpy as np
import torch
import torch.nn.functional as F
from torch_geometric import nn
from torch_geometric.data import Data

FEATURES, HIDDEN, CLASSES = 9, 6, 3


def awkward_graph(seed=0, nodes=24, edges=60, dtype=torch.float64, edge_shape=None):
    """Directed and unsorted, with repeats, self-loops, a hub, and a last node with no edges.

    With `edge_shape`, each edge has positive numbers of that shape.
    """
    rng = np.random.default_rng(seed)
    ends = rng.integers(nodes - 1, size=(2, edges))
    ends = ends[:, ends[0] != ends[1]]
    hub = np.stack([rng.integers(1, nodes - 1, size=edges // 2), np.zeros(edges // 2, dtype=int)])
    ends = np.hstack([ends, ends[:, :4], hub, np.tile(np.arange(0, nodes - 1, 3), (2, 1))])
    ends = rng.permutation(ends, axis=1)
    x = torch.tensor(rng.normal(size=(nodes, FEATURES)), dtype=dtype)
    data = Data(x=x, edge_index=torch.tensor(ends))
    if edge_shape is not None:
        data.edge_attr = torch.tensor(
            rng.uniform(0.2, 3, (ends.shape[1], *edge_shape)), dtype=dtype
        )
    return data


def molecule(seed=0, atoms=9, edge_shape=None, dtype=torch.float64):
    """A ring with side chains and few kinds of atom and bond, so that neighbourhoods repeat."""
    rng = np.random.default_rng(seed)
    ring = np.stack([np.arange(5), np.roll(np.arange(5), 1)])
    bonds = np.hstack([ring, [np.arange(5, atoms), rng.integers(np.arange(5, atoms))]])
    x = torch.eye(FEATURES, dtype=dtype)[rng.choice(3, atoms, p=[0.6, 0.2, 0.2])]
    data = Data(x=x, edge_index=torch.tensor(np.hstack([bonds, bonds[::-1]])))
    if edge_shape is not None:
        kinds = torch.tensor(
            np.random.default_rng(0).uniform(0.2, 3, (2, *edge_shape)), dtype=dtype
        )
        data.edge_attr = kinds[np.tile(rng.integers(2, size=atoms), 2)]
    return data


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


def pooled(encoder, pool=nn.global_add_pool, width=CLASSES):
    """A graph-level model that takes its `Data`."""

    def body(net, data):
        batch = data.batch if "batch" in data else None
        return net.head(pool(net.encoder(*inputs_of(data)), batch).tanh())

    return Net(body, encoder=encoder, head=nn.Linear(width, 2))


def inputs_of(data):
    names = ("x", "edge_index", "adj_t", "edge_attr", "edge_type")
    return [data[name] for name in names if name in data]


def gin(inputs, outputs, **options):
    return nn.GINConv(nn.MLP([inputs, 5, outputs], act="tanh"), train_eps=True, **options)


def gine(inputs, outputs):
    return nn.GINEConv(nn.MLP([inputs, 5, outputs], act="tanh"), edge_dim=2)


def nn_conv(inputs, outputs, **options):
    return nn.NNConv(inputs, outputs, torch.nn.Linear(2, inputs * outputs), **options)


def label(item):
    """A parameter's part of a test's name."""
    if isinstance(item, dict):
        return ",".join(f"{key}={value}" for key, value in item.items())
    return getattr(item, "__name__", None)
