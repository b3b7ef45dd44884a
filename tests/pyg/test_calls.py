"""How a model's signature is matched with a graph's attributes, and what is said when it can't."""

import numpy as np
import pytest
import torch
from torch_geometric import EdgeIndex, nn
from torch_geometric.data import Batch, Data
from torch_geometric.utils import to_dense_adj

import surrograph as sg
from tests.zoo import pyg_models as m
from tests.zoo.checks import check_kind, explain
from tests.zoo.graphs import links, molecule, nodes, sparse, typed
from tests.zoo.kinds import FUSED, STACKED, STACKED_CROP, without
from tests.zoo.pyg_kinds import given, hetero, link, node, relations, usual, whole

pytestmark = pytest.mark.filterwarnings("ignore::surrograph.SurrographWarning")


def renamed(old, new):
    def graph():
        data = nodes(extra=[old])
        data[new] = data.pop(old)
        return data

    return graph


class Needs(m.Two):
    def forward(self, x, edge_index, strength):
        return m.Weighted.forward(self, x, edge_index, strength)


class NeedsWeights(m.Two):
    def forward(self, x, edge_index, edge_weight):
        return m.Weighted.forward(self, x, edge_index, edge_weight)


def test_a_required_edge_parameter_gets_the_only_edge_attribute():
    call = given("x", "edge_index", "edge_attr")
    exp = check_kind(node("", NeedsWeights, FUSED, renamed("edge_weight", "edge_attr"), call))
    assert "model(x, edge_index, edge_attr)" in exp.notes[0]


def test_an_optional_edge_parameter_is_left_out_with_a_warning():
    graph = renamed("edge_weight", "edge_attr")
    check_kind(node("", m.Weighted, FUSED, graph, warns="'edge_weight' was left out"))
    check_kind(node("", m.Weighted, FUSED, graph, options={"inputs": ["x"]}))


def test_inputs_can_withhold_an_attribute():
    def graph():
        return nodes(extra=["edge_weight"])

    check_kind(node("", m.Weighted, FUSED, graph, options={"inputs": ["x", "edge_index"]}))


def test_inputs_fill_unknown_parameters_in_order():
    call, graph = given("x", "edge_index", "w"), renamed("edge_weight", "w")
    check_kind(node("", Needs, FUSED, graph, call, options={"inputs": ["x", "w"]}))


def test_optional_labels_are_not_passed():
    class Trains(m.Two):
        def forward(self, x, edge_index, y=None):
            out = super().forward(x, edge_index)
            return out if y is None else torch.nn.functional.cross_entropy(out, y)

    check_kind(node("", Trains))


def test_edges_may_come_first_and_the_node_count_can_be_asked_for():
    class Backwards(m.Two):
        def forward(self, edge_index, features, *, num_nodes):
            assert num_nodes == len(features)
            return super().forward(features, edge_index)

    def call(model, g):
        return model(g.edge_index, g.x, num_nodes=g.num_nodes)

    assert (
        check_kind(node("", Backwards, call=call), shortcuts=("crop", "stack")).path == STACKED_CROP
    )


def test_the_form_of_the_edges_follows_the_signature():
    data = sparse(torch.sparse_csr)
    both = data.clone().update({"edge_index": nodes().edge_index})
    model = m.Adjacency().eval()
    results = [sg.explain(model, g, node=30, n_samples=20, rng=0) for g in (data, both)]
    np.testing.assert_allclose(*(exp.samples.raw_outputs for exp in results), atol=1e-6)


def test_edge_index_objects_and_sparse_features():
    def wrapped():
        data = nodes()
        return data.update({"edge_index": EdgeIndex(data.edge_index, sparse_size=(60, 60))})

    check_kind(node("", m.Two, graph=wrapped))

    class Sparse(m.Two):
        def forward(self, x, edge_index):
            assert x.layout == torch.sparse_csr
            return super().forward(x @ torch.eye(4), edge_index)

    model, data = Sparse().eval(), nodes()
    data.x = data.x.to_sparse_csr()
    exp = sg.explain(model, data, node=30, n_samples=20, rng=0, shortcuts=("crop", "stack"))
    truth = model(data.x, data.edge_index[:, exp.samples.adj_mask(3)])[30]
    np.testing.assert_allclose(exp.samples.raw_outputs[3], truth.detach(), atol=1e-5)


def ring():
    ends = torch.arange(60)
    data = nodes().update({"edge_index": torch.stack([ends, (ends + 1) % 60])})
    return data.update({"strength": 1 + ends / 9})


def test_as_many_edges_as_nodes():
    model, data = Needs().eval(), ring()
    exp = sg.explain(model, data, node=30, inputs={"x": "node", "strength": "edge"})
    for i, stored in enumerate(exp.samples.raw_outputs):
        keep = exp.samples.adj_mask(i)
        truth = model(data.x, data.edge_index[:, keep], data.strength[keep])[30]
        np.testing.assert_allclose(stored, truth.detach(), atol=1e-5)

    with pytest.warns(sg.SurrographWarning, match="as many edges as nodes"):
        sg.explain(model, data, node=30, forward=lambda f, g: f(g.x, g.edge_index, None))


def test_a_node_of_a_batch_keeps_its_own_graph():
    def batch():
        return Batch.from_data_list([nodes(25), nodes(35)])

    class Normed(m.Batched):
        def forward(self, data):
            return super().forward(data.x, data.edge_index, data.batch)

    def call(model, g):
        return model(g)

    kind = node("", lambda: Normed(between=nn.GraphNorm(m.H)), graph=batch, call=call)
    assert check_kind(kind).path == STACKED
    with pytest.raises(ValueError, match=r"explain_many\(graphs=batch\)"):
        sg.explain(m.Pools(), batch())


def test_a_data_subclass_keeps_its_methods():
    class Scaled(Data):
        def __init__(self, x=None, edge_index=None, y=None):
            super().__init__(x=x, edge_index=edge_index, y=y)

        def doubled(self):
            return 2 * self.x

    class Doubles(m.Two):
        def forward(self, data):
            return super().forward(data.doubled(), data.edge_index)

    check_kind(node("", Doubles, graph=lambda: Scaled(**nodes().to_dict()), call=lambda f, g: f(g)))


def test_an_index_follows_its_node_when_others_are_removed():
    class Reads(m.Two):
        def forward(self, data):
            return super().forward(data.x, data.edge_index)[data.root_index]

    def graph():
        return molecule().update({"root_index": torch.tensor([5]), "idx": torch.tensor([2])})

    model, data = Reads().eval(), graph()
    exp = sg.explain(model, data, n_samples=30, rng=0)
    assert (exp.path, set(range(9)) - set(exp.nodes.node)) == (STACKED, {5})
    for i, stored in enumerate(exp.samples.raw_outputs):
        kept = exp.samples.node_mask(i)
        part = without(data, exp.samples.adj_mask(i), kept)
        part.root_index = torch.tensor([kept[:5].sum()])
        np.testing.assert_allclose(stored, model(part)[0].detach(), atol=1e-5)


def test_stale_counts_per_hop_are_left_out():
    def graph():
        return nodes().update({"num_sampled_nodes": [1, 4, 55], "num_sampled_edges": [4, 9]})

    class Trims(m.Two):
        def forward(self, x, edge_index, num_sampled_nodes=None, num_sampled_edges=None):
            assert num_sampled_nodes is num_sampled_edges is None
            return super().forward(x, edge_index)

    check_kind(node("", Trims, graph=graph))


def test_a_parameter_that_the_graph_lacks():
    wanted = r"'strength'.*forward=lambda model, graph: model\(graph.x, graph.edge_index, \.\.\.\)"
    with pytest.raises(sg.ModelError, match=wanted):
        sg.explain(Needs(), nodes(), node=0)


def test_a_call_that_fails_shows_what_was_tried():
    with pytest.raises(sg.ModelError, match=r"(?s)model\(x, edge_index\) failed.*forward=lambda"):
        sg.explain(m.Two().double(), nodes(), node=0)


@pytest.mark.parametrize(
    ("model", "target", "message"),
    [
        (m.Two, {}, "pass node= or link="),
        (m.Pools, {"node": 3}, "leave node= out"),
        (m.Two, {"link": (1, 2)}, "must score pairs"),
        (lambda: m.Returning(lambda *_: "yes"), {"node": 3}, "returns str"),
    ],
)
def test_the_wrong_task_for_the_model(model, target, message):
    with pytest.raises(sg.ModelError, match=message):
        sg.explain(model(), nodes(), **target)


def test_the_forward_in_a_link_error_works_as_written():
    model, data = m.Two(), links()
    with pytest.raises(sg.ModelError) as caught:
        sg.explain(model, data, link=(1, 2))
    forward = eval(str(caught.value).split("forward=")[1])
    exp = sg.explain(model, data, link=(1, 2), forward=forward, scale="raw")
    z = usual(model.eval(), data)
    assert exp.prediction == pytest.approx((z[1] @ z[2]).item(), abs=1e-6)


def test_the_forward_in_a_typed_link_error_works_as_written():
    model, data, query = m.Typed(relations), typed(), ("writes", 1, 2)
    with pytest.raises(sg.ModelError) as caught:
        sg.explain(model, data, link=query)
    forward = eval(str(caught.value).split("forward=")[1])
    exp = sg.explain(model, data, link=query, forward=forward, scale="raw", n_samples=20)
    z = model(data.x_dict, data.edge_index_dict)
    assert exp.prediction == pytest.approx((z["author"][1] @ z["paper"][2]).item(), abs=1e-6)


def test_the_forward_for_a_dense_model_works_as_written():
    class Dense(m.Two):
        def forward(self, x, adj):
            return self.two(self.one(x, adj), adj)

    with pytest.raises(sg.ModelError) as caught:
        sg.explain(Dense(m.Matmul), nodes(), node=30)
    forward = eval(str(caught.value).split("forward=")[1], {"to_dense_adj": to_dense_adj})
    check_kind(node("", lambda: Dense(m.Matmul), call=forward, options={"forward": forward}))


def test_a_decoder_that_needs_more():
    class Relations(m.Autoencoder):
        def decode(self, z, edge_index, edge_type):
            return z[edge_index[0], edge_type]

    with pytest.raises(sg.ModelError, match="needs more than embeddings and pairs"):
        sg.explain(Relations(), links(), link=(1, 2))


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        (["x", "weight"], "Unknown input 'weight'"),
        ({"x": "nodes"}, "Unknown kind of input"),
        ({"x": "edge"}, "'x' has 60 rows"),
        ({"x": "index"}, "holds no node numbers"),
    ],
)
def test_bad_inputs(inputs, message):
    with pytest.raises(ValueError, match=message):
        sg.explain(m.Two(), nodes(), node=0, inputs=inputs)


def test_a_node_type_that_the_model_does_not_return():
    kind = hetero("", lambda: m.Typed(relations, "paper"))
    with pytest.raises(sg.ModelError, match=r"one row per node \(15\)"):
        sg.explain(*kind.build(), node=("author", 1))

    data = typed()
    data["author"].x = torch.cat([data["author"].x] * 2)
    with pytest.warns(sg.SurrographWarning, match="another type has as many"):
        sg.explain(kind.model(), data, node=("author", 1), n_samples=20)


def test_a_link_of_another_relation_than_the_trained_one():
    class Scores(m.Typed):
        def forward(self, x_dict, edge_index_dict, edge_label_index):
            out = super().forward(x_dict, edge_index_dict)
            return (out["author"][edge_label_index[0]] * out["paper"][edge_label_index[1]]).sum(1)

    def graph():
        data = typed()
        data["writes"].edge_label_index = torch.tensor([[0, 1, 2, 3], [4, 5, 6, 7]])
        data["writes"].edge_label = torch.tensor([0.0, 1, 0, 1])
        return data

    call = given("x_dict", "edge_index_dict")
    check_kind(link("", lambda: Scores(relations), STACKED_CROP, call, ("writes", 7, 3), graph))
    with pytest.warns(sg.SurrographWarning, match="in this order"):
        sg.explain(Scores(relations), graph(), link=("rev_writes", 3, 7), n_samples=20)


def test_ties_in_a_ranking_are_broken_as_the_plain_model_breaks_them():
    def alike():
        return molecule(12).update({"x": torch.ones(12, 4)})

    kind = whole("", lambda: m.Coarsens(nn.GraphConv, nn.TopKPooling(m.H)), graph=alike)
    assert any("break ties" in note for note in check_kind(kind).notes)
    assert explain(kind, m.Pools(), alike(), shortcuts="stack").path == STACKED


def test_a_class_or_its_weights_are_not_the_model():
    for wrong in (nn.GCN, nn.GCN(4, 4, 2).state_dict()):
        with pytest.raises(TypeError, match="the module itself"):
            sg.explain(wrong, nodes(), node=0)
