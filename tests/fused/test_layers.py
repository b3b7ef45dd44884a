"""Each supported layer, with each of its options, against really deleting the edges."""

import numpy as np
import pytest
import torch
from torch_geometric import nn

from tests.fused.models import (
    CLASSES,
    FEATURES,
    HIDDEN,
    Net,
    assert_exact,
    awkward_graph,
    randomised,
    traced,
    two_layers,
    whole_graph,
)

BACKWARD = {"flow": "target_to_source"}


def gin(inputs, outputs, **options):
    return nn.GINConv(nn.MLP([inputs, 5, outputs], act="tanh"), train_eps=True, **options)


class Renamed(nn.GCNConv):
    """A subclass that changes nothing about the messages."""


WEIGHTED = [
    (nn.GCNConv, {}),
    (nn.GCNConv, {"improved": True}),
    (nn.GCNConv, {"add_self_loops": False}),
    (nn.GCNConv, {"normalize": False, "bias": False}),
    (nn.GCNConv, {"normalize": False, "aggr": "mean"}),
    (nn.GCNConv, BACKWARD),
    (Renamed, {}),
    (nn.SGConv, {"K": 2}),
    *[(nn.GraphConv, {"aggr": aggr}) for aggr in ("add", "mean", "max", "min")],
    (nn.GraphConv, BACKWARD),
]
UNWEIGHTED = [
    *[(nn.SAGEConv, {"aggr": aggr}) for aggr in ("mean", "sum", "max")],
    (nn.SAGEConv, {"project": True, "normalize": True}),
    (nn.SAGEConv, {"root_weight": False, **BACKWARD}),
    (gin, {}),
    (gin, {"aggr": "max", **BACKWARD}),
    *[
        (kind, options)
        for kind in (nn.GATConv, nn.GATv2Conv)
        for options in (
            {},
            {"heads": 3, "hidden": 3 * HIDDEN, "residual": True, "dropout": 0.5},
            {"heads": 2, "concat": False, "negative_slope": 0.05},
            {"add_self_loops": False},
            BACKWARD,
        )
    ],
    (nn.GATv2Conv, {"share_weights": True}),
    (lambda inputs, outputs: nn.GATConv((inputs, inputs), outputs), {}),
]


def label(item):
    return getattr(item, "__name__", None) or ",".join(f"{k}={v}" for k, v in item.items())


@pytest.mark.parametrize(("kind", "options"), WEIGHTED + UNWEIGHTED, ids=label)
def test_layer(kind, options):
    assert_exact(randomised(two_layers(kind, **options)), *awkward_graph()[:2])


@pytest.mark.parametrize(("kind", "options"), WEIGHTED, ids=label)
def test_layer_with_edge_weights(kind, options):
    assert_exact(randomised(two_layers(kind, **options)), *awkward_graph())


@pytest.mark.parametrize("jk", [None, "last", "cat", "max"])
@pytest.mark.parametrize("kind", [nn.GCN, nn.GraphSAGE, nn.GIN, nn.GAT])
def test_ready_made_models(kind, jk):
    norm = {"norm": "layer_norm", "norm_kwargs": {"mode": "node"}} if jk else {"norm": "batch_norm"}
    model = kind(FEATURES, HIDDEN, 3, CLASSES, dropout=0.3, jk=jk, **norm)
    assert_exact(randomised(model), *awkward_graph()[:2], step=3)


def test_appnp():
    def body(net, x, *graph):
        return net.spread(net.lin(x), *graph)

    model = Net(body, lin=nn.Linear(FEATURES, CLASSES), spread=nn.APPNP(K=4, alpha=0.1))
    assert_exact(randomised(model), *awkward_graph())


@pytest.mark.parametrize("kind", [nn.GCNConv, nn.SAGEConv, nn.GATConv])
def test_float32_on_a_graph_with_uneven_degrees(kind):
    graph = awkward_graph(nodes=150, edges=700, dtype=torch.float32)[:2]
    assert_exact(randomised(two_layers(kind), torch.float32), *graph, tolerance=2e-5, step=10)


def test_attention_whose_weights_underflow():
    x, edge_index, _ = awkward_graph()
    model = Net(lambda net, *graph: net.a(*graph), a=nn.GATConv(FEATURES, CLASSES, heads=2))
    assert_exact(randomised(model), 1000 * x, edge_index)


def test_tiny_weights_beside_self_loops():
    x, edge_index, weight = awkward_graph(dtype=torch.float32)
    model = randomised(two_layers(nn.GCNConv), torch.float32)
    assert_exact(model, x, edge_index, weight * 1e-6, tolerance=2e-5)


@pytest.mark.parametrize(
    ("kind", "options", "inputs"),
    [
        (nn.GCNConv, {}, 2),
        (nn.GCNConv, {}, 3),
        (nn.GraphConv, {}, 3),
        (nn.SAGEConv, {"root_weight": False}, 2),
        (nn.GATConv, BACKWARD, 2),
    ],
)
def test_plan_edges_are_those_that_move_the_output(kind, options, inputs):
    x, edge_index, weight = awkward_graph(nodes=30, edges=20)
    # A ring gives each node an edge from another. Without one, a lone loop's weight would cancel.
    ring = torch.stack([torch.arange(30), torch.arange(30).roll(1)])
    graph = (x, torch.cat([edge_index, ring], 1), torch.cat([weight, torch.ones(30)]))[:inputs]
    model = randomised(two_layers(kind, **options))
    count = graph[1].shape[1]
    program = traced(model, *graph)
    outputs = whole_graph(model, ~np.eye(count + 1, count, dtype=bool), *graph)
    moved = np.abs(outputs[:-1] - outputs[-1]).max(2) > 1e-13
    for node in range(30):
        assert program.plan(node).edges.tolist() == np.flatnonzero(moved[:, node]).tolist()


class Declared(torch.nn.Module):
    """A layer from another package, which brings its own rule."""

    def forward(self, x, edge_index):
        return x - torch.zeros_like(x).index_add_(0, edge_index[1], x[edge_index[0]])

    def surrograph_rule(self, ops, x, edge_index):
        return x - ops.aggregate(x, edge_index)


def test_a_layer_can_declare_its_rule():
    def body(net, x, edge_index):
        h = net.layer(x.view(-1, 3, 3), edge_index).tanh()
        return net.layer(torch.einsum("nfi,fio->nfo", h, net.mix), edge_index).sum(1)

    model = Net(body, layer=Declared(), mix=torch.nn.Parameter(torch.empty(3, 3, 2)))
    assert_exact(randomised(model), *awkward_graph()[:2])
