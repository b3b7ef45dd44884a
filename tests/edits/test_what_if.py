"""Every answer is compared with the model's own on a graph that is edited by hand."""

import dgl
import matplotlib.pyplot as plt
import numpy as np
import pytest
import torch
from torch_geometric.data import Data
from torch_geometric.nn import GCN, GIN, RGCNConv, global_add_pool
from torch_geometric.utils import to_torch_csr_tensor, to_undirected

import surrograph as sg
from tests.edits.shop import AMOUNT, NAMES, PAID, PAYS, Rules, plain, shop

pytestmark = pytest.mark.filterwarnings("ignore::surrograph.StatisticsWarning")


def setting(n=900, undirected=True):
    torch.manual_seed(0)
    ends = torch.randint(n, (2, 2 * n))
    data = Data(3 * torch.randn(n, 4), to_undirected(ends) if undirected else ends)
    return GCN(4, 8, 2, 3).eval(), data


def edited(ends, add=(), remove=(), both=True):
    def pairs(listed):
        return [*listed, *(pair[::-1] for pair in listed if both)]

    kept = [pair for pair in map(tuple, ends.T.tolist()) if pair not in pairs(remove)]
    return torch.tensor(kept + pairs(add)).T


def raw(found):
    return pytest.approx(found.detach().ravel().numpy(), abs=1e-5)


@pytest.mark.parametrize("undirected", [True, False])
def test_adding_removing_and_setting_at_once(undirected):
    model, data = setting(undirected=undirected)
    gone, x = tuple(data.edge_index[:, 10].tolist()), data.x.clone()
    node, before = gone[1], data.clone()
    answer = sg.Explainer(model, data, returns="logits").what_if(
        node, add=np.array([[500, node]]), remove=[gone], set={500: {2: 7.5}}
    )
    x[500, 2] = 7.5
    truth = model(x, edited(data.edge_index, [(500, node)], [gone], undirected))[node]
    assert answer.outputs == raw(truth) and answer.label == truth.argmax() and answer.exact
    assert answer.prediction == pytest.approx(truth.softmax(0)[answer.original_label].item())
    assert torch.equal(data.x, before.x) and torch.equal(data.edge_index, before.edge_index)


def test_a_sparse_matrix_a_link_and_a_whole_graph():
    model, data = setting(30)
    ends, options = edited(data.edge_index, [(29, 0)]), {"returns": "values"}
    assert [29, 0] not in data.edge_index.T.tolist()
    matrix = Data(data.x, adj_t=to_torch_csr_tensor(data.edge_index, size=30))
    answer = sg.Explainer(model, matrix, **options).what_if(0, add=[(29, 0)])
    assert answer.outputs == raw(model(data.x, to_torch_csr_tensor(ends, size=30))[0])

    def score(model, graph, pairs):
        return model(graph.x, graph.edge_index)[pairs].prod(0).sum(1)

    answer = sg.Explainer(model, data, forward=score, **options).what_if(link=(0, 5), add=[(29, 0)])
    assert answer.outputs == raw(score(model, Data(data.x, ends), torch.tensor([[0], [5]])))

    class Pooled(GIN):
        def forward(self, x, edge_index, batch=None):
            return global_add_pool(super().forward(x, edge_index), batch) / 50

    pooled = Pooled(4, 4, 2, 1).eval()
    own = sg.Explainer(pooled, **options)
    answer = own.what_if(graph=data, add=[(29, 0)], remove={"nodes": [3]})
    rest = Data(data.x, ends).subgraph(torch.arange(30) != 3)
    assert answer.outputs == raw(pooled(rest.x, rest.edge_index))
    assert len(own.additions(graph=data)) > 20


def test_a_new_payment_has_the_given_amount_in_both_directions():
    data, model = shop(), Rules(0.8)
    own = sg.Explainer(model, data, returns="logits", feature_names=NAMES)
    answer = own.what_if(("account", 9), add={"pays": [(9, 2, {"amount": 6})]})
    by_hand = data.clone()
    for kind, pair in (PAYS, [[9], [2]]), (PAID, [[2], [9]]):
        store = by_hand[kind]
        store.edge_index = torch.cat([store.edge_index, torch.tensor(pair)], 1)
        store.edge_attr = torch.cat([store.edge_attr, torch.tensor([[0.0, 6]])])
    assert answer.prediction == pytest.approx(plain(model, by_hand, 9), rel=1e-5)

    answer = own.what_if(("account", AMOUNT), set={"edges": {("pays", 7): {"amount": 2}}})
    assert answer.original == pytest.approx(plain(model, data, AMOUNT))
    data[PAID].edge_attr[7, 1] = 2
    assert answer.prediction == pytest.approx(plain(model, data, AMOUNT), rel=1e-5)


def test_relations_edge_outputs_and_dgl():
    _, data = setting(20, undirected=False)
    data.edge_type, conv = torch.arange(data.num_edges) % 2, RGCNConv(4, 2, 2)
    ends = edited(data.edge_index, [(7, 0)], both=False)
    answer = sg.Explainer(conv, data, returns="values").what_if(0, add={1: [(7, 0)]})
    assert answer.outputs == raw(
        conv(data.x, ends, torch.cat([data.edge_type, torch.ones(1).long()]))[0]
    )

    def per_edge(x, edge_index):
        return torch.zeros_like(x).index_add(0, edge_index[1], x[edge_index[0]])[edge_index[1]]

    del data.edge_type
    source, target = data.edge_index[:, 30].tolist()
    own = sg.Explainer(per_edge, data, returns="values")
    answer = own.what_if(edge=30, add=[(source, target)], remove=[0])
    ends = edited(data.edge_index, [(source, target)], both=False)[:, 1:]
    assert answer.outputs == raw(per_edge(data.x, ends)[29])

    graph, layer = dgl.graph(tuple(data.edge_index), num_nodes=20), dgl.nn.SAGEConv(4, 2, "mean")
    graph.ndata["feat"] = data.x
    answer = sg.Explainer(layer, graph, returns="values").what_if(0, add=[(7, 0)])
    assert answer.outputs == raw(layer(dgl.add_edges(graph, [7], [0]), data.x)[0])


def test_every_proposed_addition_is_absent_and_exact():
    model, data = setting()
    table = sg.Explainer(model, data, returns="logits").additions(3, scale="raw", output=1)
    assert len(table) > 20 and table.coef.abs().is_monotonic_decreasing and table.both_ways.all()
    for row in table.itertuples():
        assert [row.source, row.target] not in data.edge_index.T.tolist()
        truth = model(data.x, edited(data.edge_index, [(row.source, row.target)]))[3, 1]
        assert row.prediction == pytest.approx(truth.item(), abs=1e-5)


def test_additions_of_several_models_have_intervals():
    model, data = setting(30)
    own = sg.Explainer([model, GCN(4, 8, 2, 3), GCN(4, 8, 2, 3)], data, returns="logits")
    table = own.additions(0, candidates=[(28, 0), (29, 0)])
    assert len(table) == 2 and (table.ci_low < table.coef).all() and not table.exact.any()
    answer = own.what_if(0, add=[(table.source[0], 0)])
    assert (answer.change, answer.ci_low) == pytest.approx((table.coef[0], table.ci_low[0]))


def test_counterfactuals_add_edges_and_leave_fixed_ones():
    model, data = setting()
    own, n_added = sg.Explainer(model, data, returns="logits"), 0
    for node in range(6):
        exp = own.explain(node, rng=0)
        fixed = exp.edges.edge_id[:2].tolist()
        alone, found = (own.counterfactual(exp, add=add, fixed=fixed) for add in (False, True))
        pairs = list(zip(found.added.source, found.added.target, strict=True))
        label = model(data.x, edited(data.edge_index[:, found.adj_mask], pairs))[node].argmax()
        assert found and label == found.new_label != found.label
        assert found.adj_mask[fixed].all() and alone.adj_mask[fixed].all() and alone.added.empty
        assert not alone or len(pairs) + len(found.removed) <= len(alone.removed)
        if pairs:
            n_added += 1
            assert "add the edge between" in repr(found)
            assert "adding" in found.plot().get_title()
            assert not own.counterfactual(exp, add=pairs, fixed={"nodes": [node]}).added.size
    plt.close("all")
    assert n_added


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({"add": [(0, 99)]}, "out of range"),
        ({"add": [0, 1]}, "list of .source, target. pairs"),
        ({"add": [(0, 1, {"amount": 1})]}, "attribute of a new edge"),
        ({"remove": {"nodes": [0]}}, "itself"),
        ({"set": {0: {"age": 1}}}, "feature in set="),
        ({"set": {0: {1: float("nan")}}}, "finite"),
        ({"set": {0: 1}}, "set= is"),
    ],
)
def test_bad_edits_are_named(edit, message):
    with pytest.raises((TypeError, ValueError), match=message):
        sg.Explainer(*setting(30), returns="logits").what_if(0, **edit)


def test_a_function_cannot_be_given_new_edges_or_values():
    own = sg.Explainer(np.sum, sg.Graph([[1, 2], [0, 0]]))
    with pytest.raises(ValueError, match="put it in the graph"):
        own.what_if(0, add=[(1, 2)])
    with pytest.raises(ValueError, match="no numbers"):
        own.what_if(0, set={1: {0: 1}})
