"""How a plan takes its masks, and what it costs."""

import numpy as np
import pytest
import torch
from torch.profiler import ProfilerActivity, profile
from torch_geometric import nn

from surrograph_pyg._fused import plan as plan_module
from tests.fused.models import Net, awkward_graph, randomised, traced, two_layers, whole_graph

KINDS = [nn.GCNConv, nn.SAGEConv, nn.GATConv]


@pytest.fixture(scope="module")
def case():
    graph = awkward_graph()
    model = randomised(two_layers(nn.GCNConv))
    return model, graph, traced(model, *graph)


def test_unlisted_edges_stay_and_a_plan_takes_one_list_after_another(case):
    model, graph, program = case
    rng = np.random.default_rng(0)
    plan, edge_ids = program.plan(5), np.zeros(20, dtype=np.int64)
    for order in "CFC":
        edge_ids[:] = rng.choice(len(graph[2]), 20, replace=False)
        keep = np.ones((5, len(graph[2])), dtype=bool)
        keep[:, edge_ids] = rng.random((5, 20)) < 0.5
        found = plan.run(edge_ids, np.asarray(keep[:, edge_ids], order=order))
        np.testing.assert_allclose(found, whole_graph(model, keep, *graph)[:, 5])


def test_no_edges_or_no_samples(case):
    model, graph, program = case
    plan = program.plan(5)
    whole = model(*graph)[5].detach()
    np.testing.assert_allclose(plan.run([], np.ones((2, 0), dtype=bool)), [whole, whole])
    assert plan.run([3], np.ones((0, 1), dtype=bool)).shape == (0, 3)


@pytest.mark.parametrize("kind", KINDS)
def test_a_graph_without_edges(kind):
    model, x = randomised(two_layers(kind)), awkward_graph()[0]
    edge_index = torch.empty(2, 0, dtype=torch.long)
    plan = traced(model, x, edge_index).plan(3)
    assert not len(plan.edges)
    np.testing.assert_allclose(plan.run([], [[]])[0], model(x, edge_index)[3].detach())


def test_a_sample_does_not_depend_on_its_batch(case, monkeypatch):
    plan = case[2].plan(0)
    keep = np.random.default_rng(0).random((150, len(plan.edges))) < 0.7
    alone = np.vstack([plan.run(plan.edges, row[None]) for row in keep])
    np.testing.assert_allclose(plan.run(plan.edges, keep), alone)
    monkeypatch.setattr(plan_module, "_SLICE_BYTES", 1)
    np.testing.assert_allclose(plan.run(plan.edges, keep), alone)


def test_bad_requests(case):
    with pytest.raises(IndexError, match="24 nodes"):
        case[2].plan(24)
    with pytest.raises(ValueError, match="samples x 2"):
        case[2].plan(0).run([0, 1], np.ones((2, 3), dtype=bool))


@pytest.mark.parametrize("kind", [*KINDS, nn.GATv2Conv])
def test_bytes_per_sample_bounds_what_torch_allocates(kind):
    plan = traced(randomised(two_layers(kind)), *awkward_graph()[:2]).plan(0)
    keep = np.ones((64, len(plan.edges)), dtype=bool)
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as run:
        plan.run(plan.edges, keep)
    events = [e for e in run.profiler.kineto_results.events() if e.name() == "[memory]"]
    peak = np.cumsum([e.nbytes() for e in sorted(events, key=lambda e: e.start_ns())]).max()
    assert peak <= 64 * plan.bytes_per_sample <= 4 * peak


def test_steps_are_counted_along_the_longest_chain():
    def body(net, x, edge_index):
        return net.deep(x, edge_index) + net.wide(x, edge_index)

    wide = nn.SAGEConv(9, 3, flow="target_to_source")
    model = Net(body, deep=two_layers(nn.SGConv, K=2), wide=wide)
    program = traced(randomised(model), *awkward_graph()[:2])
    assert program.steps == 4
    assert program.flows == {"source_to_target", "target_to_source"}
