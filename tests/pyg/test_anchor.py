"""Every result rests on the user's own call, and a crop is as tight as can be proved."""

import numpy as np
import pytest
import torch
from torch_geometric import nn
from torch_geometric.data import Batch, Data
from torch_geometric.utils import scatter, to_dense_adj, to_undirected

import surrograph as sg
from tests.pyg.plain import RAW, Computes, assert_plain, sizes_seen
from tests.zoo import pyg_models as m
from tests.zoo.graphs import chain, molecule, nodes
from tests.zoo.kinds import without

pytestmark = pytest.mark.filterwarnings("ignore::surrograph.SurrographWarning")
UNFUSED = {"shortcuts": ("crop", "stack")}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_a_rebuilt_graph_that_gives_another_output_is_refused():
    def body(self, data):
        return self.net(data.x, data.edge_index) * (1 + (data.edge_index.dtype == torch.int32))

    data = nodes().apply(torch.Tensor.int, "edge_index")
    with pytest.raises(sg.ModelError, match="rebuilt copy"):
        sg.explain(Computes(body, net=m.Two()), data, node=30, **RAW)


@pytest.mark.parametrize("batched", [False, True])
def test_a_string_arrives_in_the_form_that_the_model_reads(batched):
    def body(self, data):
        sign = 1 if (data.unit[0] if batched else data.unit) == "kcal" else -1
        return sign * nn.global_add_pool(self.net(data.x, data.edge_index), data.batch)

    def plain(edges):
        part = without(data, edges)
        return model(Batch.from_data_list([part]) if batched else part)

    model, data = Computes(body, net=m.Two()).eval(), molecule().update({"unit": "kcal"})
    assert_plain(sg.explain(model, data, remove="edges", **RAW), plain)


def test_a_subclass_says_what_is_an_index():
    class Pairs(Data):
        def __inc__(self, key, value, *args):
            return self.num_nodes if key == "site" else super().__inc__(key, value, *args)

    def body(self, data):
        # Looking nodes up by number keeps shuffling from telling what `site` is.
        return self.net(data.x + self.table[: len(data.x)], data.edge_index)[data.site]

    model = Computes(body, net=m.Two(), table=torch.randn(9, 4)).eval()
    data = Pairs(**molecule().to_dict(), site=torch.tensor([5]))
    exp = sg.explain(model, data, **RAW)
    assert not any("could not be found" in note for note in exp.notes)
    assert any("not players: site" in note for note in exp.notes)


def test_an_attribute_that_cannot_be_followed_keeps_the_nodes_as_they_are():
    def body(self, data):
        return self.net(data.x, data.edge_index)[data.parts["core"]].mean(0, keepdim=True)

    model, data = Computes(body, net=m.Two()).eval(), molecule()
    data.parts = {"core": torch.tensor([2, 7])}
    exp = sg.explain(model, data, **RAW)
    assert any("'parts' refers to" in note for note in exp.notes)
    assert_plain(exp, lambda edges: model(without(data, edges)))
    with pytest.raises(ValueError, match="'parts' may refer to nodes"):
        sg.explain(model, data, remove="nodes", **RAW)


@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize("pooled", [False, True])
@pytest.mark.parametrize("rows_send", [False, True])
def test_the_model_says_which_way_a_matrix_is_read(rows_send, pooled, symmetric):
    def model(x, adj):
        h = ((adj.T if rows_send else adj) @ x).tanh()
        return (h * x).sum(0) if pooled else h

    ends = chain(12, directed=not symmetric)
    data = Data(torch.randn(12, 3), adj=to_dense_adj(ends)[0])
    exp = sg.explain(model, data, node=None if pooled else 5, remove="edges", **RAW)
    table = exp.directed_edges
    places = data.adj.nonzero()[table.edge_id.to_numpy()].numpy()
    np.testing.assert_array_equal(table.source, places[:, 0 if rows_send else 1])


def test_the_matrix_is_the_edges_if_the_model_reads_only_that():
    data = nodes(12)
    data.adj = to_dense_adj(data.edge_index)[0]
    model = Computes(lambda _, data: (data.adj @ data.x).tanh())

    def plain(edges):
        adj = torch.zeros(12, 12).index_put(tuple(data.adj.nonzero()[edges].T), torch.tensor(1.0))
        return model(Data(data.x, adj=adj))[5]

    assert_plain(sg.explain(model, data, node=5, **RAW), plain)


REWRITES = {
    "in forward": lambda net: Computes(lambda _, d: net(d.x, to_undirected(d.edge_index)), net=net),
    "in place": lambda net: Computes(
        lambda _, d: net(d.x, d.edge_index.copy_(d.edge_index.flip(0))), net=net
    ),
    "in a hook": lambda net: (
        net.two.register_forward_pre_hook(lambda _, args: (args[0], to_undirected(args[1])))
        and Computes(lambda _, d: net(d.x, d.edge_index), net=net)
    ),
}


@pytest.mark.parametrize("rewrite", REWRITES)
def test_no_zero_is_exact_for_a_model_that_rewrites_its_edges(rewrite):
    model, data = REWRITES[rewrite](m.Two(nn.SAGEConv)).eval(), nodes(directed=True)
    explainer = sg.Explainer(model, data, **RAW, **UNFUSED)
    for node in (15, 30):
        exp = explainer.explain(node, hops=3)
        assert_plain(exp, lambda edges, node=node: model(without(data, edges))[node])
        assert exp.samples.design.n_players == len(exp.directed_edges)


def test_known_layers_prove_their_zeros():
    exp = sg.explain(m.Two(nn.SAGEConv), nodes(directed=True), node=30, **RAW, **UNFUSED)
    assert exp.samples.design.n_players < len(exp.directed_edges)


def test_hops_follow_news_that_travels_farther_to_one_node():
    def body(_, data):
        state = data.x.clone()
        for source, target in data.edge_index.T:
            state[target] = state[target] + state[source].sin()
        return state

    # Along the first chain the events come in the wrong order, so news stops there at once.
    stalled = [(9, 0)] + [(i + 1, i) for i in range(8)]
    data = Data(torch.randn(16, 2), torch.tensor(stalled + [(i, i + 1) for i in range(10, 15)]).T)
    exp = sg.explain(Computes(body), data, node=15, **RAW)
    assert set(exp.directed_edges.edge_id) == set(range(9, 14))


def ring(n):
    around = torch.arange(n)
    return Data(torch.randn(n, 4), to_undirected(torch.stack([around, around.roll(1)])))


@pytest.mark.parametrize("make", [nn.SAGEConv, m.Scatter])
def test_later_fused_links_never_run_the_whole_graph(make):
    model, data = m.ScoresPairs(make).eval(), ring(1500)
    explainer = sg.Explainer(model, data, **RAW)
    sizes = sizes_seen(model.one)
    explainer.explain(link=(1, 3))
    sizes.clear()
    exp = explainer.explain(link=(700, 703))
    assert sizes and 1500 not in sizes
    pair = torch.tensor([[700], [703]])
    assert_plain(exp, lambda edges: model(data.x, data.edge_index[:, edges], pair))


def test_later_links_of_a_model_with_a_table_never_use_all_of_it():
    model, data = nn.LightGCN(1500, 8, 2).eval(), ring(1500)
    explainer = sg.Explainer(model, Data(edge_index=data.edge_index, num_nodes=1500), **RAW)
    sizes = sizes_seen(model.convs[0])
    explainer.explain(link=(1, 3))
    sizes.clear()
    exp = explainer.explain(link=(700, 703))
    assert sizes and 1500 not in sizes
    pair = torch.tensor([[700], [703]])
    assert_plain(exp, lambda edges: model(data.edge_index[:, edges], pair), 1e-8)


def test_links_of_a_graph_wide_model_are_still_the_plain_models():
    model, data = m.ScoresPairs().eval(), ring(700)
    model.between = nn.PairNorm()
    exp = sg.explain(model, data, link=(5, 8), **RAW)
    pair = torch.tensor([[5], [8]])
    assert_plain(exp, lambda edges: model(data.x, data.edge_index[:, edges], pair))


@pytest.mark.parametrize("between", [None, nn.PairNorm()])
def test_a_large_graph_is_run_whole_only_to_check_a_few_samples(between):
    model, data = m.Two(nn.SAGEConv, between).eval(), ring(70_000)
    sizes = sizes_seen(model.one)
    exp = sg.explain(model, data, node=9, **{**RAW, "n_samples": 10}, **UNFUSED)
    assert 2 < sizes.count(70_000) <= 10 or between
    assert_plain(exp, lambda edges: model(data.x, data.edge_index[:, edges])[9])


@pytest.mark.parametrize("inside", [False, True])
@pytest.mark.parametrize("shortcuts", [True, ("crop", "stack")])
def test_autocast_keeps_a_fast_path(inside, shortcuts):
    def body(self, data):
        with torch.autocast("cpu", enabled=inside or torch.is_autocast_enabled("cpu")):
            return self.net(data.x, data.edge_index).float()

    model, data = Computes(body, net=nn.GCN(4, 64, 2, 3)).eval(), nodes()
    with torch.autocast("cpu", enabled=not inside):
        exp = sg.explain(model, data, node=30, shortcuts=shortcuts, **RAW)
        assert_plain(exp, lambda edges: model(without(data, edges))[30], 0.02)
    assert exp.path in ("fused", "cropped and stacked")


def test_bfloat16_beyond_the_range_of_float16():
    model, data = m.Two(m.Scatter).bfloat16().eval(), nodes()
    data.x = data.x.bfloat16()
    scaled = Computes(lambda _, d: model(d.x, d.edge_index) * 1e12, net=model)
    assert_plain(
        sg.explain(scaled, data, node=30, **RAW), lambda e: scaled(without(data, e))[30], 2e10
    )


def test_sums_in_no_fixed_order_are_not_noise():
    def body(_, data):
        source, target = data.edge_index[:, np.random.default_rng().permutation(data.num_edges)]
        # Large terms that cancel make the order count, as it does at a hub on a GPU.
        terms = torch.cat([data.x[source] + 300, torch.full((len(source), 4), -300.0)])
        return scatter(terms, target.repeat(2), dim_size=len(data.x))

    exp = sg.explain(Computes(body), nodes(), node=30, hops=1, **RAW)
    assert not any("random" in note for note in exp.notes)
    assert "stacked" in exp.path


def test_a_scripted_cache_of_any_name_is_emptied():
    class Keeps(torch.nn.Module):
        cached_degree: torch.Tensor | None

        def __init__(self):
            super().__init__()
            self.cached, self.cached_degree = True, None

        def forward(self, x, edge_index):
            degree = self.cached_degree
            if degree is None:
                degree = torch.bincount(edge_index[1], minlength=len(x))
                self.cached_degree = degree
            return x * degree[:, None]

    model, data = torch.jit.script(Keeps()), nodes()
    before = model(data.x, data.edge_index)
    exp = sg.explain(model, data, node=30, hops=1, **RAW)
    assert_plain(exp, lambda edges: Keeps()(data.x, data.edge_index[:, edges])[30])
    assert torch.equal(model(data.x, data.edge_index[:, :0]), before)
