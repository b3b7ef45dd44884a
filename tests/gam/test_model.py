import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from torch.testing import assert_close
from torch_geometric.explain import Explainer, GNNExplainer
from torch_geometric.nn import GCNConv

from surrograph import StatisticsWarning
from surrograph_gam import GAMGCN, _networks
from tests.gam.graphs import NO_EDGES, random_graph, random_model


def one_gcn_per_term(model, x, edge_index, edge_weight):
    """The model as the formula reads, from PyG's own layers and a loop over the terms."""
    columns = [[j, j] for j in range(model.in_features)] + [list(p) for p in model.interactions]
    terms = []
    for number, pair in enumerate(columns * model.members):
        h = x[:, pair if model.interactions else pair[:1]]
        for depth, layer in enumerate(model.networks.layers):
            h = h.relu() if depth else h
            weight = layer.weight[number]
            conv = GCNConv(*weight.shape[1:]).double()
            conv.load_state_dict({"lin.weight": weight[0].T, "bias": layer.bias[number]})
            h = conv(h, edge_index, edge_weight) + (h @ weight[1] if model.self_path else 0)
        terms.append(h)
    return torch.stack(terms, 1).unflatten(1, (model.members, -1)).mean(1)


@pytest.mark.parametrize(
    "options", [{}, {"self_path": False}, {"interactions": "all", "members": 2}]
)
@pytest.mark.parametrize("weighted", [False, True])
def test_batched_networks_equal_separate_gcns(options, weighted):
    model, data = random_model(**options), random_graph()
    inputs = data.x, data.edge_index, torch.rand(data.num_edges).double() if weighted else None
    expected = one_gcn_per_term(model, *inputs)
    assert_close(model.contributions(*inputs), expected)
    assert_close(model(*inputs), expected.sum(1) + model.intercept)
    assert_close(model.main_effects(data.x), one_gcn_per_term(model, data.x, NO_EDGES, None))


def test_a_feature_moves_only_its_own_terms():
    model, data = random_model(interactions=[("x2", 1)]), random_graph()
    other = data.x + torch.tensor([0, 1, 0])
    change = model.contributions(other, data.edge_index) - model.contributions(
        data.x, data.edge_index
    )
    assert model.term_names == ["x0", "x1", "x2", "x2 & x1"]
    assert change.any(0).any(1).tolist() == [False, True, False, True]


@pytest.mark.parametrize("pooling", ["mean", "sum"])
def test_a_batch_gives_each_graphs_pooled_nodes(pooling):
    model, nodes = random_model(pooling=pooling), random_model()
    first, second = random_graph(5), random_graph(8)
    x = torch.cat([first.x, second.x])
    edge_index = torch.cat([first.edge_index, second.edge_index + 5], 1)
    pool = getattr(torch, pooling)
    expected = [pool(nodes.contributions(g.x, g.edge_index), (0, 1)) for g in (first, second)]
    expected = torch.stack(expected) * (3 if pooling == "mean" else 1) + model.intercept
    assert_close(model(x, edge_index, batch=torch.tensor([0] * 5 + [1] * 8)), expected)
    assert_close(model(first.x, first.edge_index), expected[:1])


def test_blocks_give_the_same_outputs_and_gradients(monkeypatch):
    model, data = random_model(interactions="all", dropout=0.2).train(), random_graph()

    def run():
        torch.manual_seed(0)
        out = model(data.x, data.edge_index)
        return out, torch.autograd.grad(out.square().sum(), list(model.parameters()))

    whole, calls = run(), []
    monkeypatch.setattr(_networks, "_LIMIT", 4 * 12 * 6)
    model.networks.layers[0].propagation.register_forward_hook(lambda *_: calls.append(1))
    assert_close(run(), whole)
    assert len(calls) > 2


def test_importance_is_the_mean_absolute_deviation():
    model, x = random_model(interactions=[(0, 1)]), random_graph().x
    effects = one_gcn_per_term(model, x, NO_EDGES, None).detach().numpy()
    spread = np.abs(effects - effects.mean(0)).sum((0, 2))
    np.testing.assert_allclose(model.importance(x), spread / spread.sum())
    with pytest.warns(StatisticsWarning, match="No main effect varies"):
        assert model.importance(torch.ones(9, 3)).tolist() == [0.25] * 4


@pytest.mark.parametrize("kind", ["dropout", "term_dropout"])
def test_dropout_acts_in_training_only(kind):
    model, data = random_model(**{kind: 0.5}), random_graph()
    calm = model.contributions(data.x, data.edge_index)
    assert_close(calm, random_model().contributions(data.x, data.edge_index))
    effects = model.main_effects(data.x)
    noisy = model.train().contributions(data.x, data.edge_index)
    assert not torch.allclose(noisy, calm)
    assert_close(model.main_effects(data.x), effects)
    if kind == "term_dropout":
        assert set((noisy / calm).round(decimals=6).mean(2).flatten().tolist()) == {0, 2}


def test_input_as_people_hold_it():
    model, data = random_model(feature_names="abc"), random_graph()
    expected = model(data.x, data.edge_index)
    frame = pd.DataFrame(data.x.numpy(), columns=list("abc"))[list("cab")]
    assert_close(model(frame, data.edge_index.flip(1).int()), expected)
    assert_close(model(data.x.tolist(), data.edge_index.tolist()), expected)
    assert_close(model(data.x.to_sparse(), data.edge_index.numpy()), expected)


def test_edge_gradients_and_masks_reach_the_layers():
    model, data = random_model(), random_graph()
    weight = torch.rand(data.num_edges).double().add(0.1).requires_grad_()
    assert torch.autograd.gradcheck(lambda w: model(data.x, data.edge_index, w)[0], weight)
    config = {"mode": "regression", "task_level": "node", "return_type": "raw"}
    explainer = Explainer(model.float(), GNNExplainer(2), "model", config, edge_mask_type="object")
    assert explainer(data.x.float(), data.edge_index[:, :-2], index=0).edge_mask.any()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": torch.ones(12, 4)}, r"in_features=3.*\(12, 4\)"),
        ({"x": torch.ones(12, 3).index_fill(1, torch.tensor(1), torch.nan)}, "node 0.*'x1'"),
        ({"x": torch.full((12, 3), torch.inf)}, "not finite"),
        ({"edge_index": [[0], [12]]}, "outside the 12 rows"),
        ({"edge_index": [[0, 1]] * 3}, "shape"),
        ({"edge_index": [[0], [1]], "edge_weight": [-1.0]}, "negative"),
        ({"edge_weight": torch.zeros(12)}, "batch="),
        ({"batch": [0, 1]}, "each of the 12 nodes"),
    ],
)
def test_bad_input_is_named(change, message):
    data = random_graph()
    with pytest.raises(ValueError, match=message):
        random_model(pooling="sum")(**{"x": data.x, "edge_index": data.edge_index} | change)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"interactions": [(0, 0)]}, "different features"),
        ({"interactions": (0, 1)}, "list of pairs"),
        ({"interactions": [(0, 1), (1, 0)]}, "twice"),
        ({"interactions": [(0, "age")]}, "Unknown feature 'age'"),
        ({"interactions": "all", "in_features": 1433}, "1,026,028 pairs"),
        ({"feature_names": "aab"}, "different names"),
        ({"pooling": "max"}, "Unknown pooling"),
        ({"hidden": 16}, "one width per layer"),
        ({"members": 0}, "members"),
        ({"dropout": 1}, "dropout"),
    ],
)
def test_bad_configuration_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        GAMGCN(**{"in_features": 3, "out_features": 2} | options)


def test_the_package_alone_imports_no_torch():
    code = "import sys, surrograph_gam; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
