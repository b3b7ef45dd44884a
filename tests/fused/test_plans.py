"""How targets take their switches, alone and together, and what that costs."""

from functools import partial

import numpy as np
import pytest
import torch
from torch.profiler import ProfilerActivity, profile
from torch_geometric import nn
from torch_geometric.data import Data

from surrograph.extend import Edits, Wiring
from tests.fused.models import (
    Net,
    awkward_graph,
    gin,
    gine,
    label,
    molecule,
    nn_conv,
    pooled,
    randomised,
    two_layers,
)
from tests.fused.truth import Case, on_graph

KINDS = [nn.GCNConv, nn.SAGEConv, nn.GATConv]
BOTH = ("edges", "nodes")


def random_switches(graph, n_samples, seed, nodes=False):
    """Some edges share a switch, some have none, and two are always absent."""
    rng = np.random.default_rng(seed)
    absent, listed = np.split(rng.permutation(graph.num_edges)[3:], [2])
    own = rng.integers(-1, len(listed), size=len(listed))
    node_ids = np.arange(1, graph.num_nodes) if nodes else np.empty(0, dtype=np.int64)
    of_node = np.full(graph.num_nodes, -1)
    if nodes:  # a removed node takes all of its edges with it
        listed, of_node[1:] = (
            np.setdiff1d(np.arange(graph.num_edges), absent),
            len(listed) + node_ids,
        )
        own = np.resize(own, len(listed))
    needed = np.vstack([own, of_node[graph.edge_index[:, listed]]])
    on = rng.random((graph.num_edges + graph.num_nodes, n_samples)) < 0.8
    wiring = Wiring(listed, needed, node_ids, of_node[node_ids], absent=absent)
    return Edits.from_columns(np.packbits(on, axis=1), n_samples, wiring)


def together(items, memory=512e6):
    assert len({shortcut.run_many for shortcut, _ in items}) == 1
    return items[0][0].run_many(items, memory)


@pytest.mark.parametrize("memory", [512e6, 1e5, 1])
@pytest.mark.parametrize("kind", KINDS, ids=label)
def test_nodes_together(kind, memory):
    case = Case(randomised(two_layers(kind)), awkward_graph())
    targets = [(0, 21), (5, 1), (0, 8), (23, 3), (9, 37), (14, 16)]
    items = [
        (case.shortcut(case.task(node)), random_switches(case.graph, count, seed, seed % 2))
        for seed, (node, count) in enumerate(targets)
    ]
    for found, (node, _), (_, one) in zip(together(items, memory), targets, items, strict=True):
        truth = case.truth(case.task(node), one)
        np.testing.assert_allclose(found, truth[:, node], atol=1e-9)


@pytest.mark.parametrize("memory", [512e6, 1e5])
@pytest.mark.parametrize(
    ("kind", "options", "edge_shape"),
    [(gin, {}, None), (nn.GCNConv, {}, ()), (gine, {}, (2,)), (nn.GATConv, {"edge_dim": 2}, (2,))],
    ids=label,
)
def test_graphs_together(kind, options, edge_shape, memory):
    model = randomised(pooled(two_layers(kind, **options), nn.global_mean_pool))
    graphs = [molecule(seed, 6 + seed, edge_shape) for seed in range(4)]
    graphs += [awkward_graph(seed, 7, 9, edge_shape=edge_shape) for seed in range(2)]
    cases = [Case(model, graph, on_graph) for graph in graphs]
    cases.append(Case(randomised(pooled(two_layers(nn.SAGEConv))), molecule(), on_graph))
    items = [
        (case.shortcut(case.task(), BOTH), random_switches(case.graph, 9 + seed, seed, nodes=True))
        for seed, case in enumerate(cases)
    ]
    assert len({shortcut.plan.batch_key for shortcut, _ in items[:6]}) == 1
    for found, case, (_, one) in zip(together(items, memory), cases, items, strict=True):
        truth = case.truth(case.task(), one)
        np.testing.assert_allclose(found, truth, atol=1e-9)


def test_switches_may_be_torch_tensors():
    case = Case(randomised(two_layers(nn.GCNConv)), awkward_graph())
    items = [(case.shortcut(case.task(n)), random_switches(case.graph, 20, n, n)) for n in (0, 1)]
    tensors = [
        (one, Edits.from_columns(torch.from_numpy(on.columns), len(on), on.wiring))
        for one, on in items
    ]
    np.testing.assert_array_equal(together(tensors), together(items))


def test_a_node_with_more_messages_than_a_byte_can_count():
    case = Case(randomised(two_layers(nn.GCNConv)), awkward_graph(edges=700))
    case.assert_exact(case.task(0), case.task(1))


def test_models_with_other_weights_are_not_run_as_one():
    models = [randomised(pooled(two_layers(gin))) for _ in range(3)]
    models[1].encoder.b.eps.data += 1
    models[2].head.weight.data *= 2
    cases = [Case(model, molecule(), on_graph) for model in models]
    batch = cases[0].samples()
    found = together([(case.shortcut(case.task()), batch) for case in cases])
    np.testing.assert_allclose(found, [case.truth(case.task(), batch) for case in cases])


def test_every_edge_listed_or_none_or_no_samples():
    case = Case(randomised(two_layers(nn.GCNConv)), awkward_graph())
    run, ids = case.shortcut(case.task(5)).run, np.arange(case.graph.num_edges)
    batch = Edits(ids, case.samples().edges, complete=True)
    truth = case.truth(case.task(5), batch)[:, 5]
    np.testing.assert_allclose(run(batch), truth)
    np.testing.assert_allclose(run(Edits.intact()), truth[:1])
    assert run(batch[:0]).shape == (0, 3)


@pytest.mark.parametrize("kind", KINDS, ids=label)
def test_a_graph_without_edges(kind):
    graph = Data(awkward_graph().x, torch.empty(2, 0, dtype=torch.long))
    intact = Edits.intact()
    case = Case(randomised(two_layers(kind)), graph)
    shortcut = case.shortcut(case.task(3))
    assert not len(shortcut.edges)
    np.testing.assert_allclose(shortcut.run(intact), case.truth(case.task(3), intact)[:, 3])
    case = Case(randomised(pooled(two_layers(kind))), graph, on_graph)
    case.assert_exact(case.task(), remove=BOTH)


def memory_changes(work):
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as run:
        work()
    events = [e for e in run.profiler.kineto_results.events() if e.name() == "[memory]"]
    return np.array([e.nbytes() for e in sorted(events, key=lambda e: e.start_ns())])


def peak_bytes(work):
    return memory_changes(work).cumsum().max()


@pytest.mark.parametrize("kind", [*KINDS, nn.GATv2Conv, gine, nn_conv], ids=label)
def test_memory_is_bounded(kind):
    graph = awkward_graph(edge_shape=(2,) if kind in (gine, nn_conv) else None)
    case = Case(randomised(two_layers(kind)), graph)
    items = [(case.shortcut(case.task(n)), random_switches(case.graph, 2000, n)) for n in range(4)]
    assert peak_bytes(lambda: together(items, 2e6)) < 2e6
    case = Case(randomised(pooled(two_layers(kind))), graph, on_graph)
    items = [(case.shortcut(case.task(), BOTH), random_switches(case.graph, 300, 0, nodes=True))]
    assert peak_bytes(lambda: together(items * 2, 2e6)) < 2e6


def test_recording_passes_no_messages():
    case = Case(randomised(two_layers(nn.GATConv)), awkward_graph(nodes=50, edges=20_000))
    task = case.task(3)
    with case.adapter.session():
        plain = peak_bytes(lambda: case.adapter.call(task, Edits.intact()))
        assert peak_bytes(lambda: case.adapter.fusion(task).steps(task)) < plain / 4


def after_a_join(inputs, outputs):
    """GraphSAGE as DGL's tutorial writes it, with one map of a node's features and their mean."""

    def body(net, x, edge_index):
        return net.lin(torch.cat([x, net.mean(x, edge_index)], 1))

    return Net(body, lin=torch.nn.Linear(2 * inputs, outputs), mean=nn.SimpleConv("mean"))


@pytest.mark.parametrize(
    "kind",
    [nn.TAGConv, partial(nn.ChebConv, K=3), partial(nn.SSGConv, alpha=0.1, K=3), after_a_join],
)
def test_wide_features_are_mapped_before_they_are_passed_along(kind):
    sizes = []
    for width in (100, 1000):
        graph = awkward_graph()
        graph.x = graph.x.repeat(1, 112)[:, :width]
        case = Case(randomised(kind(width, 3)), graph)
        case.assert_exact(case.task(0))
        sizes.append(case.shortcut(case.task(0)).bytes_per_sample)
    assert sizes[0] == sizes[1]
