"""Nodes and links whose outputs read a sum or an extreme over the whole graph."""

import dgl
import numpy as np
import pytest
import torch
from torch_geometric import nn

import surrograph as sg
from tests.fused.models import CLASSES, FEATURES, HIDDEN, Net, awkward_graph, between, randomised
from tests.fused.truth import KEEP, Case, on_graph, refusal
from tests.peers.models import ring

NORMS = {
    "BatchNorm": lambda: nn.BatchNorm(HIDDEN, track_running_stats=False),
    "GraphNorm": lambda: nn.GraphNorm(HIDDEN),
    "LayerNorm": lambda: nn.LayerNorm(HIDDEN),
    "MeanSubtractionNorm": nn.MeanSubtractionNorm,
    "PairNorm": nn.PairNorm,
}
STEPS = {
    "variances": lambda net, h, x: h / h.std() + h.var(0) - h.std(0, correction=2, keepdim=True),
    "extremes": lambda net, h, x: h / h.abs().max() - h.min(0)[0] + h.amax(-2, True),
    "softmax": lambda net, h, x: h.softmax(-2),
    "expanded": lambda net, h, x: torch.cat([h[:, :3], h.mean(0, True)[:, 3:].expand(24, -1)], 1),
    "repeated": lambda net, h, x: h * h.sum(0, True).tanh().repeat(len(h), 1),
    "of each layer": lambda net, h, x: (
        torch.stack([h, -h]).tanh().mean(1).sum(-1).softmax(0).view(2, 1, 1)
        * torch.stack([h, h.exp()])
    ).sum(0),
}


def normed(name):
    return randomised(between(lambda net, h, x: net.norm(h), norm=NORMS[name]()))


@pytest.mark.parametrize("name", NORMS)
def test_norm(name):
    case = Case(normed(name), awkward_graph())
    case.assert_exact(*map(case.task, (0, 7, 23)))


@pytest.mark.parametrize("name", STEPS)
def test_step(name):
    case = Case(randomised(between(STEPS[name])), awkward_graph())
    case.assert_exact(*map(case.task, (0, 7, 23)))


@pytest.mark.parametrize(
    "body",
    [
        lambda net, x, edges, w: net.a(x, edges) / edges.size(1),
        lambda net, x, edges, w: net.a(x, edges, w / w.sum()),
        lambda net, x, edges, w: net.a(x, edges, w.softmax(0)),
        lambda net, x, edges, w: net.a(x, edges, w / w.max()),
    ],
)
def test_over_all_edges(body):
    model = randomised(Net(body, a=nn.GCNConv(FEATURES, CLASSES)))
    case = Case(model, awkward_graph(edge_shape=()))
    case.assert_exact(*map(case.task, (0, 7, 23)), batch=case.samples(keep=KEEP[:-1]))


def test_targets_together_each_have_their_own_statistics():
    case = Case(normed("GraphNorm"), awkward_graph())
    items = [(case.shortcut(case.task(node)), case.samples(seed=node)) for node in (0, 7, 23)]
    together = items[0][0].run_many(items, 512e6)
    for found, node, (_, batch) in zip(together, (0, 7, 23), items, strict=True):
        np.testing.assert_allclose(found, case.truth(case.task(node), batch)[:, node], atol=1e-9)


def test_the_result_is_the_plain_models_with_the_same_players():
    model, graph = normed("LayerNorm"), awkward_graph(nodes=80)
    fused, plain = (
        sg.explain(model, graph, node=0, n_samples=60, rng=0, returns="values", shortcuts=allowed)
        for allowed in (True, False)
    )
    assert fused.path == "fused" and not fused.directed_edges.exact.any()
    assert any("looks farther" in note for note in fused.notes)
    np.testing.assert_allclose(fused.samples.raw_outputs, plain.samples.raw_outputs, atol=1e-9)


def test_a_graph_too_large_for_the_memory_is_left_to_the_plain_model():
    case = Case(normed("PairNorm"), awkward_graph(), memory=1e4)
    assert "too large for memory=" in case.shortcut(case.task(0))


@pytest.mark.parametrize(("n_nodes", "path"), [(50, "fused"), (20_000, "cropped and stacked")])
def test_a_maximum_that_never_moves_does_not_cost_a_large_graph_its_crop(n_nodes, path):
    graph, model = ring(n_nodes), randomised(nn.ChebConv(4, 3, K=2), torch.float32)
    assert sg.explain(model, graph, node=9, n_samples=20, returns="values").path == path


def test_a_dgl_readout_is_followed_for_one_graph_and_not_for_a_batch():
    def body(net, graph):
        graph = graph.local_var()
        graph.ndata["h"] = h = net.conv(graph, graph.ndata["x"])
        return h - dgl.broadcast_nodes(graph, dgl.mean_nodes(graph, "h"))

    data = awkward_graph()
    graph = dgl.graph(tuple(data.edge_index), num_nodes=24)
    graph.ndata["x"] = data.x
    model = randomised(Net(body, conv=dgl.nn.SAGEConv(FEATURES, CLASSES, "mean")))
    case = Case(model, graph, on_graph)
    case.assert_exact(case.task(0), case.task(7))
    assert "batch" in refusal(model, dgl.batch([graph, graph]), 0, forward=on_graph)
