"""Graph-level models, where a removed node leaves the graph and the pooling."""

import copy

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch_geometric import nn, utils

import surrograph as sg
from surrograph_gam import GAMGCN
from surrograph_torch.fused.replay.pooled.refinement import grouped
from tests.fused.models import (
    CLASSES,
    FEATURES,
    Net,
    awkward_graph,
    gin,
    gine,
    molecule,
    pooled,
    randomised,
    two_layers,
)
from tests.fused.truth import Case, on_graph, refusal

BOTH = ("edges", "nodes")


def batch_of(data, h):
    return data.batch if "batch" in data else h.new_zeros(h.size(0), dtype=torch.long)


def virtual_node(net, h, data):
    batch = batch_of(data, h)
    centre = nn.global_mean_pool(h, batch).tanh()
    return nn.global_add_pool(net.conv(h + centre[batch], data.edge_index), batch)


def with_the_edges(net, h, data):
    source, target = data.edge_index
    bonds = utils.scatter((h[source] * h[target]).tanh(), batch_of(data, h)[source], 0, 1)
    return bonds + h.amax(0)


def as_on_ogb(net, h, data):
    batch = batch_of(data, h)
    centre = net.table[torch.zeros(batch[-1].item() + 1, dtype=torch.long)]
    return nn.global_mean_pool((h + centre[batch]).tanh() * net.table.new_ones(h.size(0), 1), batch)


READOUTS = {
    "as on OGB": as_on_ogb,
    "mean": lambda net, h, data: nn.global_mean_pool(h, batch_of(data, h)),
    "max": lambda net, h, data: nn.global_max_pool(h, batch_of(data, h)),
    "no batch": lambda net, h, data: nn.global_max_pool(h, None) + nn.global_mean_pool(h, None),
    "vector": lambda net, h, data: net.lin(h.sum(0) / h.size(0)).log_softmax(0).squeeze(),
    "num_nodes": lambda net, h, data: h.sum(0, keepdim=True) / data.num_nodes,
    "softmax": lambda net, h, data: (h.softmax(0) * h).sum(0)[1:].outer(h.mean(0)).view(1, -1),
    "centred": lambda net, h, data: (h - h.mean(0)).relu().sum(0) + data.x.mean(0)[:CLASSES],
    "standardised": lambda net, h, data: ((h - h.mean()) / (1 + h.var(0, False))).tanh().sum(0),
    "weighted layers": lambda net, h, data: (torch.stack([h, h.tanh()]).softmax(0) * h).sum(1)[1],
    "graph norm": lambda net, h, data: net.norm(h, batch_of(data, h)).tanh().sum(0),
    "attention": lambda net, h, data: net.attention(h, batch_of(data, h)),
    "several": lambda net, h, data: net.several(h),
    "virtual node": virtual_node,
    "edges": with_the_edges,
}


def reading_out(readout):
    def body(net, data):
        return readout(net, net.encoder(data.x, data.edge_index), data)

    return randomised(
        Net(
            body,
            encoder=two_layers(gin),
            conv=nn.GCNConv(CLASSES, CLASSES),
            lin=torch.nn.Linear(CLASSES, 2),
            norm=nn.GraphNorm(CLASSES),
            attention=nn.AttentionalAggregation(torch.nn.Linear(CLASSES, 1)),
            several=nn.MultiAggregation(["sum", "min", "std"]),
            table=torch.nn.Parameter(torch.empty(9, CLASSES)),
        )
    )


@pytest.mark.parametrize("remove", [("edges",), ("nodes",), BOTH], ids="+".join)
@pytest.mark.parametrize("name", READOUTS)
def test_readout(name, remove):
    case = Case(reading_out(READOUTS[name]), molecule(), on_graph)
    case.assert_exact(case.task(), remove=remove, tolerance=1e-8)


@pytest.mark.parametrize(
    ("readout", "reason"),
    [
        (lambda net, h, data: h.sum(0) / len(h), "number of nodes"),
        (lambda net, h, data: h.sum(0) * (1 + (data.num_nodes > 3)), "branches"),
        (lambda net, h, data: h.sum(0) * (1 + (h.size(0) == 1)), "branches"),
        (lambda net, h, data: (h * net.table).sum(0), "lose a row with each node"),
        (lambda net, h, data: h.sum(0) * float(data.x.sum()), "float"),
    ],
)
def test_what_holds_only_while_no_node_is_removed(readout, reason):
    case = Case(reading_out(readout), molecule(), on_graph)
    case.assert_exact(case.task())
    assert reason in refusal(case.model, case.given, forward=on_graph, remove=BOTH)


@pytest.mark.parametrize(
    "readout",
    [
        lambda net, h, data: h[0],
        lambda net, h, data: h.topk(1, dim=0)[0],
        lambda net, h, data: h[h.max(0)[1][0]],
        lambda net, h, data: h[h[:, 0] > 0].sum(0),
        lambda net, h, data: utils.to_dense_batch(h, data.batch)[0].sum(1),
        lambda net, h, data: h.sum(0) / data.ptr[1:],
    ],
)
def test_other_readouts_are_refused(readout):
    refusal(reading_out(readout), molecule(), forward=on_graph, remove=BOTH)


def test_one_recording_serves_other_graphs_until_the_model_changes():
    calls = []
    model = reading_out(lambda net, h, data: calls.append(type(h)) or net.scale[0] * h.sum(0))
    model.scale = [1.0]
    cases = [Case(model, molecule(seed, 6 + seed), on_graph) for seed in range(3)]
    for case in cases[:2]:
        case.assert_exact(case.task(), remove=BOTH)
    assert len(calls) - calls.count(torch.Tensor) == 1
    model.scale[0] = 2.0
    result = sg.explain(model, cases[2].given, forward=on_graph, returns="values", n_samples=20)
    assert result.path == "fused"
    assert len(calls) - calls.count(torch.Tensor) == 2


@pytest.mark.parametrize(
    "readout",
    [
        lambda net, h, data: h.sum(0) * data.heat,
        lambda net, h, data: h.sum(0) * len(data.get("name")[0]) ** 0 * float(data["heat"]),
    ],
)
def test_a_recording_that_has_read_a_graphs_own_numbers_serves_no_other(readout):
    model, graphs = reading_out(readout), [molecule(), molecule()]
    for heat, graph in enumerate(graphs, 1):
        graph.heat, graph.name = torch.tensor([float(heat)]), "benzene"
    for case in [Case(model, graph, on_graph) for graph in graphs]:
        case.assert_exact(case.task(), remove=BOTH)


def test_an_additive_model():
    def forward(model, data):
        return model(data.x, data.edge_index)

    case = Case(randomised(GAMGCN(FEATURES, 2, pooling="mean")), molecule(), forward)
    case.assert_exact(case.task())


@settings(max_examples=15)
@given(st.integers(0, 1000), st.integers(6, 14), st.booleans())
def test_many_samples_with_neighbourhoods_that_repeat(seed, atoms, regular):
    graph = (
        molecule(seed, atoms, (2,)) if regular else awkward_graph(seed, atoms, 9, edge_shape=(2,))
    )
    case = Case(randomised(pooled(two_layers(gine), nn.global_mean_pool)), graph, on_graph)
    batch = case.samples(BOTH, np.linspace(0.4, 1, 30)[:, None], seed)
    case.assert_exact(case.task(), remove=BOTH, batch=batch)


@given(st.integers(0, 1000), st.sampled_from([1, 50, 20_000]), st.sampled_from([3, 2**62]))
def test_keys_are_grouped_exactly(seed, count, spread):
    keys = torch.tensor(np.random.default_rng(seed).integers(-spread, spread, count)).repeat(2)
    firsts, numbers = grouped(keys)
    assert torch.equal(keys[firsts][numbers], keys)
    assert len(firsts) == len(keys.unique())


def test_a_graph_that_borrows_its_profile_is_explained_as_it_is_alone():
    model = randomised(pooled(two_layers(gin)))
    graphs = [molecule(atoms=atoms) for atoms in (9, 11, 12)]
    options = {"forward": lambda model, graph: model(graph)[:, :1].sigmoid(), "rng": 0}
    together = sg.Explainer(model, **options).explain_many(graphs=graphs)
    for graph, exp in zip(graphs, together, strict=True):
        alone = sg.explain(copy.deepcopy(model), graph, **options)
        assert (exp.path, exp.returns, exp.notes) == ("fused", "probs", alone.notes)
        np.testing.assert_allclose(exp.prediction, alone.prediction)
