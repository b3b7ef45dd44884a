import copy

import numpy as np
import pytest
import torch
from torch.nn.functional import cross_entropy
from torch.testing import assert_close
from torch_geometric.data import Batch, Data

from surrograph import datasets
from surrograph_gam import GAMGCN
from tests.gam.graphs import random_graph


@pytest.fixture
def data():
    """200 nodes whose y is 2 x0 plus noise."""
    graph = random_graph(200)
    graph.x = graph.x.float()
    graph.y = 2 * graph.x[:, 0] + torch.randn(200, generator=torch.Generator().manual_seed(1))
    graph.train_mask = torch.arange(200) < 100
    graph.val_mask = ~graph.train_mask
    return graph


def fitted(data, outputs=1, model=None, **options):
    model = GAMGCN(3, outputs, hidden=(8, 8), **(model or {}))
    return model, model.fit(data, **{"epochs": 60, "rng": 0} | options)


def r2(model, data):
    out = model(data.x, data.edge_index, batch=data.batch).detach().view(data.y.shape)
    return (1 - (out - data.y).square().mean(0) / data.y.var(0)).min()


def test_recovers_planted_shapes():
    data = datasets.additive_regression(7)
    model = GAMGCN(10, 1, hidden=(16, 16))
    model.fit(data, epochs=150, learning_rate=0.02, rng=0)
    learnt, true = model.main_effects(data.x)[:, :, 0].numpy(), datasets.additive_effects(data.x)
    assert all(np.corrcoef(learnt[:, j], true[:, j])[0, 1] > 0.95 for j in range(4))
    assert model.importance(data.x)[4:].sum() < 0.1
    np.testing.assert_allclose(learnt[data.train_mask].mean(0), 0, atol=1e-4)


def test_learns_structure_from_constant_features():
    data = datasets.tree_cycles(7)
    model = GAMGCN(1, 2)
    model.fit(Data(data.x[:, :1], data.edge_index, y=data.y), epochs=150, rng=0)
    assert (model(data.x[:, :1], data.edge_index).argmax(1).numpy() == data.y).mean() > 0.9


def test_only_a_pair_learns_a_product(data):
    data.y = data.x[:, 0] * data.x[:, 1]
    pair, _ = fitted(data, model={"interactions": [(0, 1)]}, epochs=150)
    assert r2(pair, data) > 0.8 and r2(fitted(data)[0], data) < 0.4
    assert pair.importance(data.x).argmax() == 3


def test_units_do_not_matter(data):
    model, _ = fitted(data, epochs=10)
    scaled = data.clone().update({"x": 1e4 * data.x + 5e4, "y": 1e6 * data.y - 3e6})
    other, _ = fitted(scaled, epochs=10)
    out = (other(scaled.x, data.edge_index) + 3e6) / 1e6
    assert_close(out, model(data.x, data.edge_index), atol=0.02, rtol=0)


@pytest.mark.parametrize("kind", ["classes", "one logit", "labels", "float classes"])
def test_classification(data, kind):
    signs = data.x[:, :2] > 0
    data.y = signs if kind == "labels" else signs[:, 0].long()
    options = {"task": "classification"} if kind == "float classes" else {}
    data.y = data.y.float() if options else data.y
    model, _ = fitted(data, 1 if kind == "one logit" else 2, **options)
    out = model(data.x, data.edge_index)
    predicted = out.argmax(1) if "classes" in kind else out.squeeze(1) > 0
    assert (predicted == data.y).float().mean() > 0.9


@pytest.mark.parametrize("pooling", ["mean", "sum"])
def test_graph_regression(pooling):
    graphs = [random_graph(size) for size in range(5, 37)]
    for graph in graphs:
        graph.y = getattr(torch, pooling)(graph.x[:, :2] + 3, 0, keepdim=True)
    model, _ = fitted(graphs, 2, {"pooling": pooling}, validation=graphs, batch_size=16, epochs=40)
    assert r2(model, Batch.from_data_list(graphs)) > 0.9


def test_stops_early_and_keeps_the_best_epoch(data):
    data.y = (data.y > 0).long()
    model, history = fitted(data, 2, epochs=1000, patience=15)
    assert len(history) == history.val_loss.idxmin() + 15 and not model.training
    loss = cross_entropy(model(data.x, data.edge_index)[data.val_mask], data.y[data.val_mask])
    assert loss.item() == pytest.approx(history.val_loss.min(), rel=1e-4)
    assert_close(model.main_effects(data.x).sum(2), torch.zeros(200, 3))


def test_members_differ_and_each_learns(data):
    model, _ = fitted(data, model={"members": 3})
    members = model.main_effects(data.x, per_member=True)
    assert_close(members.mean(0), model.main_effects(data.x))
    correlations = np.corrcoef([data.x[:, 0], *members[:, :, 0, 0]])
    assert correlations.min() > 0.9 and correlations[np.triu_indices(4, 1)].max() < 0.9999


def test_penalties_shrink_what_they_name(data):
    def sizes(**options):
        model, _ = fitted(data, validation=0, **options)
        weights = sum(weight.square().sum() for weight in model.networks.weights)
        return weights, model.contributions(data.x, data.edge_index).square().mean()

    weights, terms = sizes()
    assert sizes(weight_decay=0.01)[0] < 0.7 * weights
    assert sizes(output_penalty=1)[1] < 0.5 * terms


def test_test_nodes_stay_unseen_and_the_seed_decides(data):
    data = Data(data.x, data.edge_index, y=data.y, test_mask=data.val_mask)
    hidden = data.clone().update({"y": data.y.masked_fill(data.test_mask, torch.nan)})
    first, second = (GAMGCN(3, 1, dropout=0.1, term_dropout=0.1) for _ in range(2))
    state = torch.get_rng_state()
    first.fit(data, epochs=5, rng=3)
    assert torch.equal(torch.get_rng_state(), state)
    second.fit(hidden, epochs=5, rng=3)
    assert_close(first.state_dict(), second.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize("rate", [1e3, 1e30])
def test_divergence_is_an_error_that_spares_the_model(data, rate):
    model, _ = fitted(data, epochs=2)
    before = copy.deepcopy(model.state_dict())
    with pytest.raises(FloatingPointError, match=r"diverged.*learning_rate"):
        model.fit(data, learning_rate=rate, rng=0)
    assert_close(model.state_dict(), before, rtol=0, atol=0)


def test_progress(data, capsys):
    fitted(data, epochs=3, progress=False)
    assert not capsys.readouterr().err
    fitted(data, epochs=3, progress=True)
    assert "Fitting" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": torch.arange(200)}, "not classes for out_features=1"),
        ({"y": torch.ones(200, 2)}, "out_features=1"),
        ({"y": torch.ones(1)}, "pooling"),
        ({"y": torch.full([200], torch.nan)}, "y is not finite"),
        ({"x": torch.full([200, 3], torch.nan)}, "x is not finite"),
        ({"train_mask": torch.arange(200)}, "one boolean"),
        ({"train_mask": torch.zeros(200)}, "no node to train on"),
    ],
)
def test_bad_data_is_named(data, change, message):
    with pytest.raises(ValueError, match=message):
        fitted(data.update(change))


def test_the_wrong_level_is_named(data):
    with pytest.raises(TypeError, match="pooling"):
        fitted([data])
    with pytest.raises(TypeError, match="pooling=None"):
        fitted(data, model={"pooling": "sum"})
    with pytest.raises(ValueError, match="Graph 0: y has 200 values"):
        fitted([data], model={"pooling": "sum"})
