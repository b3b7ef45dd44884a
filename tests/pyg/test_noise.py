"""Random models are explained, with the same samples for a seed and the user's state kept."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch_geometric import nn
from torch_geometric.utils import dropout_edge

import surrograph as sg
from tests.pyg.plain import RAW, Computes
from tests.zoo import pyg_models as m
from tests.zoo.graphs import nodes
from tests.zoo.kinds import STACKED_CROP
from tests.zoo.state import state_of

pytestmark = pytest.mark.filterwarnings("ignore::surrograph.SurrographWarning")
OWN = np.random.default_rng(1)


def noisy(on_features=lambda x: x, on_edges=lambda ends: ends):
    torch.manual_seed(0)
    net = m.Two(nn.SAGEConv).eval()
    return Computes(lambda _, d: net(on_features(d.x), on_edges(d.edge_index)), net=net)


MODELS = {
    "dropout": (lambda: noisy(lambda x: F.dropout(x, 0.2)), True),
    "variational": (lambda: noisy(lambda x: x + torch.randn_like(x) / 3), True),
    "sampled edges": (lambda: noisy(on_edges=lambda ends: dropout_edge(ends, 0.2)[0]), True),
    "random weights": (lambda: noisy(lambda x: x * (1 + torch.randn(4) / 3)), False),
    "numpy": (lambda: noisy(lambda x: x * np.random.uniform(0.5, 1.5)), False),  # noqa: NPY002
}


@pytest.mark.parametrize("name", MODELS)
def test_the_noise_is_the_models_own(name):
    make, stacks = MODELS[name]
    model, data = make(), nodes()
    before = state_of(model, data)
    first, again, other = (sg.explain(model, data, node=30, **{**RAW, "rng": n}) for n in (0, 0, 1))
    assert state_of(model, data) == before
    np.testing.assert_array_equal(first.samples.outputs, again.samples.outputs)
    assert not np.array_equal(first.samples.outputs, other.samples.outputs)
    assert any("The model is random" in note for note in first.notes)
    # Copies side by side must not share one draw.
    assert (first.path == STACKED_CROP) == stacks and "cropped" in first.path
    with torch.no_grad():
        calls = np.array([float(model(data)[30, 0]) for _ in range(200)])
    assert first.prediction == pytest.approx(calls.mean(), abs=0.45 * calls.std())


@pytest.mark.parametrize(
    ("draw", "repeats"),
    [
        (lambda: OWN.normal(), True),
        (lambda: float(torch.randn(())), True),
        (lambda: np.random.default_rng().normal(), False),
    ],
    ids=["its own generator", "torch", "out of reach"],
)
def test_a_random_function(draw, repeats):
    graph, weights = sg.Graph([range(1, 5), [0] * 4]), np.array([4.0, 0, -2, 0])
    before = OWN.bit_generator.state, torch.get_rng_state().tolist()
    first, again = (
        sg.explain(lambda kept: kept @ weights + draw() / 10, graph, node=0, n_samples=200, rng=0)
        for _ in range(2)
    )
    assert (OWN.bit_generator.state, torch.get_rng_state().tolist()) == before
    assert np.array_equal(first.samples.outputs, again.samples.outputs) == repeats
    table = first.directed_edges.sort_values("edge_id")
    np.testing.assert_allclose(table.coef, weights, atol=0.2)
    assert (table.std_err > 0).all() and first.prediction == pytest.approx(2, abs=0.06)


def test_state_that_cannot_be_put_back_is_not_taken_for_noise():
    calls = []

    def predict(adj_mask):
        calls.append(1)
        return adj_mask.sum() + len(calls)

    with pytest.raises(sg.ModelError, match="drifts from one call to the next"):
        sg.explain(predict, sg.Graph([[1, 2], [0, 0]]), node=0)
