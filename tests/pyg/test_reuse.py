"""A kept Explainer answers for the model and graph as they are now, in any thread or process."""

import pickle
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import cloudpickle
import pytest
import torch
from torch_geometric import nn

import surrograph as sg
from tests.pyg.plain import RAW, Computes, assert_plain, sizes_seen
from tests.pyg.test_anchor import ring
from tests.zoo import pyg_models as m
from tests.zoo.graphs import molecule, nodes
from tests.zoo.kinds import without
from tests.zoo.state import state_of

pytestmark = pytest.mark.filterwarnings("ignore::surrograph.SurrographWarning")


def tunable():
    def body(self, data):
        hidden = self.net.one(data.x, data.edge_index)
        return self.net.two(self.act(hidden) * self.settings["gain"], data.edge_index)

    torch.manual_seed(0)
    return Computes(body, net=m.Two(), act=torch.tanh, settings={"gain": 1.0}).eval()


def rewire(model, data):
    edge = int((data.edge_index[1] == 5).nonzero()[0])
    data.edge_index.numpy()[0, edge] = 900


EDITS = {
    "activation": lambda model, data: setattr(model, "act", torch.sigmoid),
    "setting in a dict": lambda model, data: model.settings.update(gain=2.0),
    "hook": lambda model, data: model.net.one.register_forward_hook(lambda *a: a[2] + 1),
    "one weight": lambda model, data: model.net.one.lin.weight.data[1, 1].add_(1),
    "a neighbour's feature": lambda model, data: data.x.numpy()[7].fill(3),
    "an edge": rewire,
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_is_followed(edit):
    model, data = tunable(), ring(17_000 if edit == "an edge" else 1500)
    explainer = sg.Explainer(model, data, **RAW)
    explainer.explain(node=5)
    EDITS[edit](model, data)
    assert_plain(explainer.explain(node=5), lambda edges: model(without(data, edges))[5])


def test_an_edit_that_only_a_later_one_of_many_targets_shows_is_followed():
    def body(self, data):
        return self.net(data.x * gains[data.group], data.edge_index)

    gains, data = torch.ones(2, 1), ring(1500)
    data.group = (torch.arange(1500) > 600).long()
    model = Computes(body, net=m.Two()).eval()
    explainer = sg.Explainer(model, data, **RAW)
    explainer.explain_many([5, 700])
    gains[1] = 3
    exp = explainer.explain_many([5, 9, 700])[-1]
    assert_plain(exp, lambda edges: model(without(data, edges))[700])


@pytest.mark.parametrize("n_nodes", [60, 1500])
def test_an_edit_is_followed_for_links(n_nodes):
    model, data, pair = m.ScoresPairs().eval(), ring(n_nodes), torch.tensor([[5], [8]])
    explainer = sg.Explainer(model, data, **RAW)
    explainer.explain(link=(5, 8))
    data.x.numpy()[7].fill(3)
    exp = explainer.explain(link=(5, 8))
    assert_plain(exp, lambda edges: model(data.x, data.edge_index[:, edges], pair))


def test_an_edit_is_followed_for_a_whole_graph():
    model, data = tunable(), molecule()
    explainer = sg.Explainer(model, data, forward=lambda f, g: f(g).sum(0), remove="edges", **RAW)
    explainer.explain()
    model.settings["gain"] = 3.0
    assert_plain(explainer.explain(), lambda edges: model(without(data, edges)).sum(0))


@pytest.mark.parametrize("as_function", [False, True])
def test_with_no_edit_only_the_targets_crop_is_run(as_function):
    model, data = m.Two().eval(), ring(1500)
    sizes = sizes_seen(model.one)
    explainer = sg.Explainer(
        (lambda x, edge_index: model(x, edge_index)) if as_function else model, data, **RAW
    )
    explainer.explain(node=5)
    sizes.clear()
    explainer.explain(node=700)
    assert sizes and 1500 not in sizes


def test_two_explainers_of_one_model_in_two_threads():
    def body(self, data):
        time.sleep(0.002)  # so that the other thread has its chance
        return self.net(data.x, data.edge_index)

    model, data = Computes(body, net=m.two(nn.GCNConv, cached=True)()), nodes()
    fresh = m.Two().eval()
    fresh.load_state_dict(model.net.state_dict())
    before = state_of(model, data)
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(lambda n: sg.explain(model, data, node=n, **RAW), (10, 30, 50, 20)))
    assert state_of(model, data) == before
    for exp in results:
        assert_plain(
            exp, lambda edges, exp=exp: fresh(data.x, data.edge_index[:, edges])[exp.target]
        )


def test_a_layer_that_cannot_be_imported_can_be_sent_to_other_processes():
    class Local(nn.MessagePassing):
        def forward(self, x, edge_index):
            return self.propagate(edge_index, x=x)

        def message(self, x_i, x_j):
            return (x_i * x_j).sin()

    model, data = Local(), nodes()
    sg.Explainer(model, data)
    sent = cloudpickle.dumps(model)
    del sys.modules[Local.propagate.__module__]  # PyG made it, and no other process has it
    assert torch.equal(pickle.loads(sent)(data.x, data.edge_index), model(data.x, data.edge_index))
