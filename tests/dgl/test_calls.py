"""How a DGL model's signature is matched with its graph, and DGL's own traps."""

import dgl
import numpy as np
import pytest
import torch
from dgl import nn

import surrograph as sg
from tests.zoo import dgl_models as m
from tests.zoo.checks import check_kind
from tests.zoo.dgl_kinds import usual
from tests.zoo.dgl_models import as_dgl
from tests.zoo.graphs import molecule, nodes, typed
from tests.zoo.kinds import STACKED, Kind, without

pytestmark = pytest.mark.filterwarnings("ignore::surrograph.SurrographWarning")


def kind(model, graph, call=usual, **rest):
    return Kind("", lambda: model(m.sage), graph, call, "", **rest)


def with_ndata(**names):
    def graph():
        g = as_dgl(nodes())
        x = g.ndata.pop("feat")
        g.ndata.update({name: x * factor for name, factor in names.items()})
        return g

    return graph


def reading(name):
    return lambda model, g: model(g, g.ndata[name])


class TakesH(m.Two):
    def forward(self, g, h):
        return super().forward(g, h)


def test_the_only_matrix_is_the_features():
    check_kind(kind(m.Two, with_ndata(words=1), reading("words")))


def test_two_matrices_need_inputs():
    graph = with_ndata(words=1, pixels=2)
    with pytest.raises(sg.ModelError, match=r"ndata\['pixels'\].*model\(graph, \.\.\.\)"):
        sg.explain(m.Two(m.sage), graph(), node=3)
    check_kind(kind(m.Two, graph, reading("pixels"), options={"inputs": "pixels"}))
    with pytest.raises(ValueError, match="Unknown input 'pixel'"):
        sg.explain(m.Two(m.sage), graph(), node=3, inputs="pixel")


def test_a_hidden_state_left_in_the_graph_is_not_the_features():
    check_kind(kind(TakesH, with_ndata(feat=1, h=2), warns="not the graph's own ndata['h']"))
    check_kind(kind(TakesH, with_ndata(h=2), reading("h")))


class MayWeigh(m.Two):
    def forward(self, g, x, edge_weight=None):
        return super().forward(g, x, edge_weight=edge_weight)


def test_optional_weights_are_passed_when_asked_for():
    def graph():
        return as_dgl(nodes(extra=["edge_weight"]))

    def weighed(model, g):
        return usual(model, g, g.edata["w"])

    check_kind(kind(MayWeigh, graph, warns="'edge_weight' was left out"))
    check_kind(kind(MayWeigh, graph, weighed, options={"inputs": ["feat", "w"]}))
    check_kind(kind(MayWeigh, graph, options={"inputs": ["feat"]}))


def test_a_model_that_holds_another_graph_is_refused():
    model, graph = m.HoldsGraph(), as_dgl(nodes())
    model.g = dgl.add_self_loop(graph)
    with pytest.raises(sg.ModelError, match="holds another"):
        sg.explain(model, graph, node=3)


def test_a_graph_in_one_compressed_format():
    model, graph = m.Two(m.sage), as_dgl(nodes())
    graphs = graph, graph.formats("csc")
    first, second = (sg.explain(model, g, node=30, n_samples=20, rng=0) for g in graphs)
    assert first.directed_edges.equals(second.directed_edges)


def test_the_blocks_call_equals_full_neighbour_sampling():
    model, graph = m.Blocks(m.sage), as_dgl(nodes())
    sampler = dgl.dataloading.MultiLayerFullNeighborSampler(2)
    exp = sg.explain(model, graph, node=30, n_samples=20, rng=0)
    part = without(graph, exp.samples.adj_mask(0))
    inputs, _, blocks = sampler.sample_blocks(part, torch.tensor([30]))
    truth = model(blocks, graph.ndata["feat"][inputs])[0].detach()
    np.testing.assert_allclose(exp.samples.raw_outputs[0], truth, atol=1e-5)


def test_a_crop_with_no_edges_left_is_not_an_empty_graph():
    model, graph = m.Two(m.OwnFunctions).eval(), as_dgl(nodes())
    exp = sg.explain(model, graph, node=30, n_samples=20, rng=0, scale="raw", output=0)
    keep = np.ones(graph.num_edges(), dtype=bool)
    keep[exp.directed_edges.edge_id] = False
    assert exp.baseline == pytest.approx(usual(model, without(graph, keep))[30, 0].item(), abs=1e-6)


def test_a_node_of_a_batch_keeps_its_own_graph():
    class Context(m.Two):
        def forward(self, g, x):
            g.ndata["h"] = super().forward(g, x)
            return g.ndata["h"] + dgl.broadcast_nodes(g, dgl.max_nodes(g, "h"))

    def batch():
        return dgl.batch([as_dgl(nodes(25)), as_dgl(nodes(35))])

    assert check_kind(kind(Context, batch)).path == STACKED


@pytest.mark.parametrize("form", [list, dgl.batch, lambda graphs: [(g, 0) for g in graphs]])
def test_many_graphs(form):
    model, graphs = m.Pools(m.sage).eval(), [as_dgl(molecule(n)) for n in (5, 9, 3)]
    explainer = sg.Explainer(model, returns="logits", n_samples=20)
    results = explainer.explain_many(graphs=form(graphs), rng=0)
    truth = [usual(model, g).softmax(1).max().item() for g in graphs]
    assert [exp.prediction for exp in results] == pytest.approx(truth, abs=1e-6)


def test_a_batch_is_not_one_graph():
    with pytest.raises(ValueError, match=r"explain_many\(graphs=batch\)"):
        sg.explain(m.Pools(), dgl.batch([as_dgl(molecule())] * 2))


def test_features_are_replaced_in_the_graph_as_well():
    model, graph = m.ReadsGraph(m.sage).eval(), as_dgl(nodes())
    exp = sg.explain(model, graph, node=30, remove=["edges", "features"], n_samples=20, rng=0)
    x = graph.ndata["feat"]
    for i, stored in enumerate(exp.samples.raw_outputs):
        part = without(graph, exp.samples.adj_mask(i))
        part.ndata["feat"] = x.where(torch.tensor(exp.samples.feature_mask(i)), x.mean(0))
        np.testing.assert_allclose(stored, model(part)[30].detach(), atol=1e-5)


def test_relations_on_one_node_type():
    def graph():
        ends = nodes().edge_index
        edges = {("u", "a", "u"): tuple(ends[:, ::2]), ("u", "b", "u"): tuple(ends[:, 1::2])}
        g = dgl.heterograph(edges, {"u": 60})
        g.ndata.update({"feat": nodes().x, "label": nodes().y})
        return g

    class Relations(m.Typed):
        def __init__(self):
            super().__init__()
            self.one, self.two = (
                nn.HeteroGraphConv({name: m.sage(a, b) for name in "ab"})
                for a, b in [(4, 8), (8, 3)]
            )

    def call(model, g):
        return model(g, {"u": g.ndata["feat"]})

    check_kind(Kind("", Relations, graph, call, "", target={"node": ("u", 30)}))


def test_an_explainer_notices_a_changed_graph():
    model, graph = m.Two(m.sage).eval(), as_dgl(nodes())
    explainer = sg.Explainer(model, graph, n_samples=20, output=0, scale="raw")
    for source in (0, 59):
        graph.add_edges(source, 30)
        assert explainer.explain(30).prediction == pytest.approx(usual(model, graph)[30, 0].item())


def test_a_relation_and_its_reverse_are_one_edge():
    exp = sg.explain(m.Typed(), as_dgl(typed()), node=("paper", 15), n_samples=40, rng=0)
    authorship = exp.edges[[name[1] != "cites" for name in exp.edges.edge_type]]
    assert len(authorship) and (authorship.reverse_id == authorship.edge_id).all()
