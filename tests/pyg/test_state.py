"""The model is readied for perturbed graphs, wherever it is held, and then put back."""

import functools
import itertools
import random

import numpy as np
import pytest
import torch
from torch_geometric import nn

import surrograph as sg
from tests.zoo import pyg_models as m
from tests.zoo.checks import check_kind
from tests.zoo.graphs import links, nodes
from tests.zoo.kinds import PLAIN, without
from tests.zoo.pyg_kinds import node, usual
from tests.zoo.state import state_of

pytestmark = pytest.mark.filterwarnings("ignore::surrograph.SurrographWarning")


def fragile():
    """In training mode, with a warm cache and statistics that a call would shift."""
    model, data = m.Two(functools.partial(nn.GCNConv, cached=True), nn.BatchNorm(m.H)), nodes()
    usual(model, data)
    return model, data


class Holder:
    def __init__(self, network):
        self.network = network

    def __call__(self, x, edge_index):
        return self.network(x, edge_index)


@pytest.mark.parametrize(
    "hide",
    [
        lambda model: lambda x, edge_index: model(x, edge_index),
        lambda model: functools.partial(m.Two.forward, model),
        lambda model: model.forward,
        Holder,
        torch.nn.DataParallel,
        lambda model: m.Wrapper(torch.compile(model)),
    ],
    ids=["closure", "partial", "method", "object", "DataParallel", "compiled part"],
)
def test_a_module_inside_something_else(hide):
    model, data = fragile()
    hidden = hide(model)
    before = state_of(model, data)
    exp = sg.explain(hidden, data, node=30, n_samples=20, rng=0)
    assert state_of(model, data) == before
    uncached = m.Two(between=nn.BatchNorm(m.H)).eval()
    uncached.load_state_dict(model.state_dict())
    truth = usual(uncached, without(data, exp.samples.adj_mask(1)))[30]
    np.testing.assert_allclose(exp.samples.raw_outputs[1], truth.detach(), atol=1e-5)


def test_a_second_module_that_forward_refers_to():
    model, data = m.Two(), links()
    scorer = torch.nn.Sequential(torch.nn.Dropout(0.5), torch.nn.Linear(3, 1))

    def forward(model, graph, pairs):
        z = usual(model, graph)
        return scorer(z[pairs[0]] * z[pairs[1]])

    exp = sg.explain(model, data, link=(1, 2), forward=forward, scale="raw", n_samples=20)
    assert scorer.training
    scorer.eval()
    assert exp.prediction == pytest.approx(forward(model.eval(), data, ([1], [2])).item(), abs=1e-6)


class Restless(m.Two):
    """Counts its calls, draws random numbers that it never uses, and may fail."""

    def __init__(self):
        super().__init__(functools.partial(nn.GCNConv, cached=True))
        self.register_buffer("calls", torch.zeros(()))
        self.fails = lambda: False

    def forward(self, x, edge_index):
        self.calls += 1
        self.drawn = torch.rand(1), random.random(), np.random.rand()  # noqa: NPY002
        out = super().forward(x, edge_index)
        if self.fails():
            raise ZeroDivisionError
        return out


@pytest.mark.parametrize("shortcuts", [True, ("crop",), ()])
def test_what_the_model_does_to_itself_is_undone(shortcuts):
    check_kind(node("", Restless), shortcuts=shortcuts)


@pytest.mark.parametrize("calls", range(9))
def test_also_when_it_raises(calls):
    model, data = Restless(), nodes()
    count = itertools.count()
    model.fails = lambda: next(count) >= calls
    before = state_of(model, data)
    with pytest.raises((ZeroDivisionError, sg.ModelError)):
        sg.explain(model, data, node=30, shortcuts="crop")
    assert state_of(model, data) == before


@pytest.mark.parametrize(
    "write",
    [lambda x: x, lambda x: x[:, 1].add_(1), lambda x: x.data[:, 1].add_(1)],
    ids=["reads", "writes", "writes unseen"],
)
@pytest.mark.parametrize("shortcuts", [("crop", "stack"), ()])
def test_wide_features_are_reused_only_if_left_alone(write, shortcuts):
    class Wide(m.Two):
        def forward(self, x, edge_index):
            write(x)
            return super().forward(x[:, :4], edge_index)

    def graph():
        return nodes().update({"x": torch.randn(60, 1023)})

    exp = check_kind(node("", Wide, graph=graph), shortcuts=shortcuts, batch_size=5)
    assert (exp.path == PLAIN) == (not shortcuts)


def test_inside_inference_mode():
    model, data = m.Two().eval(), nodes()
    expected = sg.explain(model, data, node=30, rng=0, n_samples=20)
    with torch.inference_mode():
        exp = sg.explain(model, data.clone(), node=30, rng=0, n_samples=20)
    np.testing.assert_allclose(exp.samples.outputs, expected.samples.outputs, atol=1e-6)


def test_an_explainer_notices_new_weights_and_features():
    model, data = m.Two().eval(), nodes()
    explainer = sg.Explainer(model, data, n_samples=20, output=0, scale="raw")
    for changed in (model.one.lin.weight, data.x, model.two.lin.weight):
        changed.data.mul_(2)
        assert explainer.explain(30).prediction == pytest.approx(usual(model, data)[30, 0].item())
