"""Targets with few players, whose other messages are worked out once for all samples."""

from functools import partial

import numpy as np
import pytest
import torch
from torch_geometric import nn, utils
from torch_geometric.data import Data

from surrograph.extend import Edits, Wiring
from surrograph_torch.fused.replay.local import plan
from tests.fused.models import CLASSES, FEATURES, Net, awkward_graph, label, randomised, two_layers
from tests.fused.test_graph_wide import NORMS, normed
from tests.fused.test_plans import memory_changes
from tests.fused.test_random_models import chain, random_layer
from tests.fused.truth import Case, on_graph

KINDS = [
    nn.GCNConv,
    nn.GATConv,
    partial(nn.ChebConv, K=3),
    *(partial(nn.SAGEConv, aggr=how) for how in ("mean", "max", "min")),
]


@pytest.fixture
def always_settling(monkeypatch):
    """These graphs are too small for it to pay."""
    monkeypatch.setattr(plan, "_SETTLING_BYTES", -1)


def few_switches(graph, seed, n_samples=12):
    """A sixth of the edges can go, another sixth is always absent, and the others always stay."""
    rng, sixth = np.random.default_rng(seed), graph.num_edges // 6
    listed, absent, _ = np.split(rng.permutation(graph.num_edges), [sixth, 2 * sixth])
    needed = np.full((3, sixth), -1)
    needed[0] = np.arange(sixth)
    on = np.packbits(rng.random((sixth, n_samples)) < 0.5, axis=1)
    return Edits.from_columns(on, n_samples, Wiring(listed, needed, absent=absent))


def assert_exact(case, nodes, seeds=(0, 1)):
    """One shortcut serves each set of switches in turn."""
    batches = [few_switches(case.graph, seed) for seed in seeds]
    truths = [case.truth(case.task(0), batch) for batch in batches]
    for node in nodes:
        run = case.shortcut(case.task(node)).run
        for batch, truth in zip(batches, truths, strict=True):
            np.testing.assert_allclose(run(batch), truth[:, node], atol=1e-9)


@pytest.mark.parametrize("kind", KINDS, ids=label)
def test_layer(kind, always_settling):
    assert_exact(Case(randomised(two_layers(kind)), awkward_graph()), range(24))


@pytest.mark.parametrize("name", NORMS)
def test_graph_wide_norm(name, always_settling):
    assert_exact(Case(normed(name), awkward_graph()), (0, 7, 23))


@pytest.mark.parametrize("seed", range(30))
def test_random_chains(seed, always_settling):
    rng = np.random.default_rng(seed)
    layers = [([], *random_layer(rng)[1:]) for _ in range(rng.integers(1, 4))]
    case = Case(chain(layers, pools=False), awkward_graph(seed, 12, 20, edge_shape=()), on_graph)
    assert_exact(case, (0, 5))


def test_scores_too_large_for_their_exponentials(always_settling):
    model = randomised(two_layers(nn.GATConv))
    model.a.att_src.data *= 1e3
    assert_exact(Case(model, awkward_graph()), range(24))


def test_a_softmax_that_overflows_only_where_no_sample_reaches(always_settling):
    def body(net, x, edge_index):
        sources, targets = edge_index
        shares = utils.softmax(x[sources, :1], targets, num_nodes=len(x))
        h = utils.scatter(shares * x[sources, 1:], targets, 0, len(x))
        return utils.scatter(h[sources].nan_to_num() + 1, targets, 0, len(x))

    # Only node 2's scores count, and the model would hide a NaN that the replay made of them.
    x = torch.tensor([[1000, 0.5]] * 5, dtype=torch.float64)
    case = Case(Net(body), Data(x, torch.tensor([[1, 2, 3, 4], [0, 0, 2, 2]])))
    first_edge = Edits(np.array([0]), np.array([[True], [False]]))
    case.assert_exact(case.task(0), batch=first_edge)


def test_a_row_whose_scale_changes_though_its_messages_do_not(always_settling):
    def body(net, x, edge_index):
        sources, targets = edge_index
        n_sent = utils.degree(sources, len(x), x.dtype)
        h = utils.scatter(x[sources] * n_sent[targets, None], targets, 0, len(x))
        return utils.scatter(h[sources].tanh(), targets, 0, len(x))

    # The first edge leads away from the target, and only changes how many node 1 sends.
    x = torch.tensor([[0.5]] * 4, dtype=torch.float64)
    case = Case(Net(body), Data(x, torch.tensor([[1, 2, 1], [3, 1, 0]])))
    first_edge = Edits(np.array([0]), np.array([[True], [False]]))
    case.assert_exact(case.task(0), batch=first_edge)


def test_the_work_for_a_sample_does_not_grow_with_the_graph_that_a_model_pools_over():
    def body(net, x, edge_index):
        h = net.mix(utils.scatter(x[edge_index[0]], edge_index[1], 0, len(x)).tanh())
        return h + h.tanh().mean(0)

    model = randomised(Net(body, mix=torch.nn.Linear(FEATURES, CLASSES)))

    def allocated(n_nodes, n_samples):
        case = Case(model, awkward_graph(nodes=n_nodes, edges=2 * n_nodes))
        two_edges = Edits(np.arange(2), np.random.default_rng(0).random((n_samples, 2)) < 0.5)
        run = case.shortcut(case.task(0)).run
        changes = memory_changes(lambda: run(two_edges))
        return changes[changes > 0].sum()

    small, large = (allocated(n_nodes, 512) - allocated(n_nodes, 256) for n_nodes in (200, 2000))
    assert 0 < large < 2 * small
