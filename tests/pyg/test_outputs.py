"""What the outputs are taken to be, and that a guess is called one."""

import pytest
import torch

import surrograph as sg
from tests.zoo import pyg_models as m
from tests.zoo.graphs import molecule, nodes

pytestmark = pytest.mark.filterwarnings("ignore::surrograph.SurrographWarning")
NAN = float("nan")


def reading(model, data, **target):
    exp = sg.explain(model, data, n_samples=20, rng=0, **target)
    return exp.returns, any("a guess" in warning for warning in exp.warnings)


@pytest.mark.parametrize(
    ("y", "width", "expected"),
    [
        (1, 3, ("logits", False)),
        (1, 1, ("logits", False)),
        (-2.5, 1, ("values", False)),
        (3.0, 1, ("values", False)),
        # A solubility can be any of these, as can a class.
        (0.0, 1, ("logits", True)),
        (1.0, 1, ("logits", True)),
        (-1.0, 1, ("values", True)),
        ([0.2, 1.5, 3.0], 3, ("values", False)),
        ([0.2, 1.5, 3.0], 1, ("values", False)),
        (0.2, 2, ("values", True)),
        ([0.0, 1, NAN, 1, 0], 5, ("multilabel_logits", False)),
        ([0.0, 1, 0], 3, ("logits", True)),
        (7, 3, ("logits", True)),
    ],
)
def test_one_graphs_label(y, width, expected):
    assert reading(m.Pools(out=width), molecule(y=y)) == expected


@pytest.mark.parametrize(("width", "expected"), [(1, "values"), (3, "logits")])
def test_no_labels_make_it_a_guess(width, expected):
    data = nodes()
    del data.y
    assert reading(m.Two(out=width), data, node=3) == (expected, True)


def test_embeddings_are_not_surely_logits():
    assert reading(m.Two(out=16), nodes(), node=3) == ("logits", True)


def test_as_many_nodes_as_classes():
    assert reading(m.Two(), nodes(3), node=1) == ("logits", False)


def test_one_column_of_a_softmax():
    def forward(model, g):
        return model(g.x, g.edge_index, g.batch).softmax(1)[:, 1]

    assert reading(m.Pools(), molecule(), forward=forward) == ("probs", False)


def test_a_sigmoid_that_is_not_the_last_step():
    model = m.Two(between=torch.nn.Sigmoid(), out=1)
    assert reading(model, nodes().update({"y": torch.arange(60) / 7}), node=3) == ("values", False)


def test_a_scripted_sigmoid_is_out_of_sight():
    model = torch.jit.script(m.Two(last=torch.nn.Sigmoid(), out=1))
    assert reading(model, nodes().update({"y": torch.arange(60) % 2}), node=3) == ("probs", True)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision(dtype):
    model, data = m.Two(m.Scatter, last=torch.nn.LogSoftmax(1)).to(dtype).eval(), nodes()
    data.x = data.x.to(dtype)
    exp = sg.explain(model, data, node=30, n_samples=20, rng=0)
    assert exp.returns == "log_probs"
    truth = model(data.x, data.edge_index)[30].exp().max().item()
    assert exp.prediction == pytest.approx(truth, abs=0.01)


@pytest.mark.parametrize(
    "pack",
    [
        lambda out, hidden: (out, hidden.sum()),
        lambda out, hidden: (hidden.sum(), out, None),
        lambda out, hidden: (out, (torch.zeros(2, 7), torch.zeros(7, 1))),
        lambda out, hidden: {"loss": hidden.sum(), "scores": out},
        lambda out, hidden: [out],
    ],
)
def test_what_has_no_row_per_node_is_passed_over_quietly(pack):
    torch.manual_seed(0)
    model, data = m.Returning(pack), nodes()
    exp = sg.explain(model, data, node=30, n_samples=20, rng=0, output=1, scale="raw")
    truth = m.Two.forward(model.eval(), data.x, data.edge_index)[30, 1].item()
    assert exp.prediction == pytest.approx(truth, abs=1e-6)
    assert not any("several values" in warning for warning in exp.warnings)
