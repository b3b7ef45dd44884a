"""A shortcut gives the plain model's answer on every sample, and a reach is never too short."""

import pytest
import torch
from torch import Tensor
from torch_geometric import nn
from torch_geometric.data import Data
from torch_geometric.utils import degree, sort_edge_index, to_undirected

import surrograph as sg
from tests.pyg.plain import RAW, Computes, assert_plain, sizes_seen
from tests.zoo.graphs import nodes

pytestmark = pytest.mark.filterwarnings("ignore::surrograph.SurrographWarning")


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def ring(n, x=None):
    ids = torch.arange(n)
    ends = to_undirected(torch.stack([ids, ids.roll(1)]))
    return Data(torch.randn(n, 4) if x is None else x, ends)


@pytest.mark.parametrize("aggregation", ["lstm", "gru"])
def test_an_aggregation_that_pads_to_the_largest_degree(aggregation):
    data = nodes()
    data.edge_index = sort_edge_index(data.edge_index, sort_by_row=False)
    model = nn.SAGEConv(4, 1, aggr=nn.resolver.aggregation_resolver(aggregation, 4, 4))
    hub = int(degree(data.edge_index[1]).argmax())
    exp = sg.explain(model, data, node=hub, **RAW)
    assert_plain(exp, lambda edges: model(data.x, data.edge_index[:, edges])[hub])


def test_a_graph_wide_branch_that_only_samples_take_is_named():
    def body(self, data):
        h, is_alone = (
            self.conv(data.x, data.edge_index),
            degree(data.edge_index[1], len(data.x)) < 1,
        )
        return torch.where(is_alone[:, None], h.mean(0), h) if is_alone.any() else h

    model, data = Computes(body, conv=nn.SAGEConv(4, 1)), ring(200)
    exp = sg.explain(model, data, node=9, **RAW)
    assert_plain(exp, lambda edges: model(data.edge_subgraph(edges))[9])
    assert "looks farther" in exp.summary()


def test_a_branch_that_torch_cannot_see_is_caught_by_the_samples():
    def body(self, data):
        h = self.conv(data.x, data.edge_index).detach().numpy()
        h[degree(data.edge_index[1], len(h)).numpy() == 0] = h.mean(0)
        return torch.from_numpy(h)

    model, data = Computes(body, conv=nn.SAGEConv(4, 1)), ring(200)
    explainer = sg.Explainer(model, data, **RAW)
    for node in range(12):
        exp = explainer.explain(node=node)
        assert_plain(exp, lambda edges, node=node: model(data.edge_subgraph(edges))[node])


def test_a_sum_over_all_nodes_that_misses_the_output_costs_no_crop():
    def body(self, data):
        h = self.conv(data.x, data.edge_index)
        return {"out": h, "loss": h.square().mean()}

    exp = sg.explain(
        Computes(body, conv=nn.SAGEConv(4, 1)),
        ring(200),
        node=9,
        **RAW,
        shortcuts=("crop", "stack"),
    )
    assert exp.path == "cropped and stacked"


@pytest.mark.parametrize("shortcuts", [True, False])
def test_a_link_of_a_node_that_takes_another_branch(shortcuts):
    def score(conv, data, pairs):
        h = conv(data.x, data.edge_index)
        h = torch.where(data.x[:, :1] > 50, h.amax(0), h)
        return (h[pairs[0]] * h[pairs[1]]).sum(1)

    conv, data, pair = nn.SAGEConv(4, 4), ring(1500), torch.tensor([[7], [900]])
    data.x[7, 0] = 99
    exp = sg.explain(conv, data, link=(7, 900), forward=score, shortcuts=shortcuts, **RAW)
    assert exp.prediction == pytest.approx(score(conv, data, pair).item(), rel=1e-5)


@pytest.mark.parametrize(
    "other", [lambda pairs: 30, lambda pairs: [30], lambda pairs: pairs[1] + 20]
)
def test_a_score_that_reads_a_third_node_has_its_edges_as_players(other):
    def gap(conv, data, pairs):
        z = conv(data.x, data.edge_index)
        return (z[pairs[0]] * (z[pairs[1]] - z[other(pairs)])).sum(-1)

    conv, data = nn.SAGEConv(4, 4), ring(60)
    explainer = sg.Explainer(conv, data, forward=gap, **RAW | {"n_samples": 200})
    explainer.explain(link=(2, 15))
    exp = explainer.explain(link=(0, 10))
    assert_plain(exp, lambda edges: gap(conv, data.edge_subgraph(edges), torch.tensor([[0], [10]])))
    at_30 = exp.edges[(exp.edges.source == 30) | (exp.edges.target == 30)]
    assert len(at_30) == 2 and (at_30.coef != 0).all()


class Deep(torch.nn.Module):
    def __init__(self, depth):
        super().__init__()
        self.table = torch.nn.Embedding(2, 6)
        self.convs = torch.nn.ModuleList(nn.SAGEConv(6, 6) for _ in range(depth))

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        h = self.table(x)
        for conv in self.convs:
            h = conv(h, edge_index).tanh()
        return h


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("depth", [2, 5])
@pytest.mark.parametrize("rare_every", [1, 25])
def test_a_scripted_model_among_neighbours_that_are_alike(depth, rare_every):
    data = ring(50, (torch.arange(50) % rare_every == 0).long())
    exp = sg.explain(torch.jit.script(Deep(depth)), data, node=12, **RAW)
    assert len(exp.edges) == 2 * depth


def test_the_search_for_a_depth_doubles_on_a_long_ring():
    def body(self, data):  # out of torch's sight, the farthest node counts too
        h = self.conv(data.x, data.edge_index).detach().numpy()
        return torch.from_numpy(h + h.sum(0) * (degree(data.edge_index[0]).min().item() > 0))

    model = Computes(body, conv=nn.SAGEConv(4, 1))
    sizes = sizes_seen(model.conv)
    sg.explain(model, ring(3000, torch.ones(3000, 4).long().float()), node=5, **RAW | {"hops": 1})
    assert len(sizes) < 120
