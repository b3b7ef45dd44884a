"""What the outputs are taken to be, and that no sigmoid or softmax is applied on a guess."""

from collections import namedtuple
from dataclasses import make_dataclass

import pytest
import torch
from torch_geometric.utils import scatter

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
        (-2.5, 1, ("values", False)),
        (3.0, 1, ("values", False)),
        (0.2, 2, ("values", False)),
        ([0.2, 1.5, 3.0], 3, ("values", False)),
        ([0.2, 1.5, 3.0], 1, ("values", False)),
        ([0.0, 1, NAN, 1, 0, 0, 0, 1, 0], 9, ("multilabel_logits", False)),
        # A count or a solubility can be any of these, as can a class.
        (1, 1, ("values", True)),
        (0.0, 1, ("values", True)),
        (-1.0, 1, ("values", True)),
        (1.0, 2, ("values", True)),
        # One class, or one of several tasks.
        ([0.0, 1, 0], 3, ("values", True)),
        (7, 3, ("values", True)),
        (1, 64, ("values", True)),
    ],
)
def test_one_graphs_label(y, width, expected):
    assert reading(m.Pools(out=width), molecule(y=y)) == expected


@pytest.mark.parametrize(
    ("labels", "width", "expected"),
    [
        ([0, 1] * 5, 1, "logits"),
        ([0, 1] * 4 + [2, 1], 1, "values"),
        ([0, 1], 1, "values"),
        ([[0.0, 1, 0], [1.0, 0, 0]] * 5, 3, "logits"),
        ([[0.0, 1, 0], [1.0, 0, 1]] * 5, 3, "multilabel_logits"),
    ],
)
def test_many_graphs_labels_show_what_one_cannot(labels, width, expected):
    graphs = [molecule(y=y) for y in labels]
    results = sg.Explainer(m.Pools(out=width)).explain_many(graphs=graphs, n_samples=20)
    assert {exp.returns for exp in results} == {expected}


@pytest.mark.parametrize("width", [1, 3])
def test_without_labels_the_models_own_number_is_explained(width):
    model, data = m.Two(out=width).eval(), nodes()
    del data.y
    with pytest.warns(sg.SurrographWarning, match="For probabilities, pass returns='logits'"):
        exp = sg.explain(model, data, node=3, n_samples=20)
    assert exp.prediction == pytest.approx(model(data.x, data.edge_index)[3].max().item(), abs=1e-6)


def test_embeddings_are_no_logits():
    assert reading(m.Two(out=16), nodes(), node=3) == ("values", True)


@pytest.mark.parametrize("width", [1, 3])
@pytest.mark.parametrize(
    ("last", "expected"),
    [
        (lambda h: 1 / (1 + (-h).exp()), "values"),
        (lambda h: (h.sigmoid() + (2 * h).sigmoid()) / 2, "values"),
        (torch.nn.functional.logsigmoid, "values"),
        (lambda h: (h.sigmoid() + 1e-9).log(), "values"),
        # Logits may happen to lie where probabilities or their logarithms do.
        (lambda h: h / 100 + 0.5, "logits"),
        (lambda h: h - 50, "logits"),
    ],
)
def test_what_was_squashed_is_not_squashed_again(last, expected, width):
    def forward(model, g):
        return last(model(g.x, g.edge_index))

    data = nodes().update({"y": torch.arange(60) % max(2, width)})
    assert reading(m.Two(out=width), data, node=3, forward=forward)[0] == expected


def test_a_regression_on_labels_of_0_and_1():
    def model(x, edge_index):
        return (x[:, :1] > 0) + scatter(x[edge_index[0], 1:2], edge_index[1], 0, len(x)) / 30

    data = nodes()
    assert reading(model, data.update({"y": (data.x[:, 0] > 0).long()}), node=3)[0] == "values"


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
    assert reading(model, nodes().update({"y": torch.arange(60) % 2}), node=3) == ("values", True)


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
        lambda out, hidden: (hidden, out),
        lambda out, hidden: (hidden[:, :3].detach().tanh(), out),
        lambda out, hidden: {"out": hidden, "logits": out},
        lambda out, hidden: (out, out.softmax(1)),
        namedtuple("Output", ["scores", "states"]),
        make_dataclass("Output", ["scores", "states"]),
    ],
)
@pytest.mark.parametrize("labelled", [True, False])
def test_the_prediction_is_found_among_other_values(pack, labelled):
    torch.manual_seed(0)
    model, data = m.Returning(pack), nodes()
    data.y = data.y if labelled else None
    exp = sg.explain(model, data, node=30, n_samples=20, rng=0, output=1, scale="raw")
    truth = m.Two.forward(model.eval(), data.x, data.edge_index)[30, 1].item()
    assert exp.prediction == pytest.approx(truth, abs=1e-6)


@pytest.mark.parametrize("labelled", [True, False])
def test_an_embedding_is_not_taken_where_the_logits_lack_the_rows(labelled):
    data = nodes()
    data.y = data.y if labelled else None
    with pytest.raises(sg.ModelError, match=r"several values.*forward="):
        sg.explain(m.Returning(lambda out, hidden: (out[::2], hidden)), data, node=30)


def test_two_heads_are_told_apart_by_the_labels_or_not_at_all():
    projection, model, data = torch.nn.Linear(4, 5), m.Two().eval(), nodes()

    def heads(x, edge_index):
        return projection(x), model(x, edge_index)

    truth = model(data.x, data.edge_index)[30].softmax(0).max().item()
    assert sg.explain(heads, data, node=30).prediction == pytest.approx(truth, abs=1e-6)
    del data.y
    with pytest.raises(sg.ModelError, match=r"\[0\] \(60, 5\), \[1\] \(60, 3\).*forward="):
        sg.explain(heads, data, node=30)
