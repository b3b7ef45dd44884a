import copy

import numpy as np
import pytest
import torch
from torch import nn
from torch_geometric.datasets import KarateClub
from torch_geometric.nn import GCNConv, GINConv, global_add_pool

import surrograph as sg
from surrograph_pyg import karate_club
from surrograph_torch.weights import weights_of

pytestmark = pytest.mark.filterwarnings("ignore::surrograph.SurrographWarning")

STAR = sg.Graph([range(1, 7), [0] * 6])


class Pooled(nn.Module):
    def __init__(self):
        super().__init__()
        self.gain = nn.Parameter(torch.full((8,), 3.0))
        self.convs = nn.ModuleList([GCNConv(34, 8), GINConv(nn.Linear(8, 8))])
        self.head = nn.Linear(8, 2)

    def forward(self, x, edge_index, batch):
        for conv in self.convs:
            x = conv(x, edge_index).relu()
        return self.head(global_add_pool(x * self.gain, batch))


def test_an_untrained_model_is_rejected_no_more_often_than_the_level():
    draw, checks = np.random.default_rng(0).normal, []
    for _ in range(60):
        explainer = sg.Explainer(draw(size=6).dot, STAR)
        checks.append(
            explainer.sanity(explainer.explain(node=0), untrained=lambda: draw(size=6).dot)
        )
    assert 0.01 <= np.mean([check.pvalues <= 0.05 for check in checks]) <= 0.06
    assert np.mean([check.passed for check in checks]) <= 0.1
    assert 0.4 <= np.mean([check.pvalue for check in checks]) <= 0.6


def test_a_planted_edge_stands_out_and_one_that_any_weights_show_does_not():
    draw = np.random.default_rng(0).normal

    def fresh():
        return draw([5, 0, 0, 0, 0, 0], 0.5).dot

    explainer = sg.Explainer(np.array([5.0, 4, 0, 0, 0, 0.1]).dot, STAR)
    check = explainer.sanity(explainer.explain(node=0), untrained=fresh)
    assert check.pvalues.index[check.pvalues <= 0.05].tolist() == ["2 -> 0"]
    assert check.passed and "Training shows" in check.verdict and "1 stands out" in check.verdict


def test_a_trained_model_passes_and_is_left_as_found():
    model, data = karate_club()[:2]
    before, state = copy.deepcopy(model.state_dict()), torch.get_rng_state()
    explainer = sg.Explainer(model, data, rng=0, n_samples=500)
    first, second = explainer.sanity(explainer.explain_many([4, 16]), n_copies=19)
    assert first.passed and second.passed
    assert first.layers["layer"].tolist() == [*weights_of(model).layers, "all"]
    assert first.layers["rank_correlation"].between(-1, 0.99).all()
    assert 0 < first.distance < 1 and "stray" in repr(first)
    torch.testing.assert_close(model.state_dict(), before)
    assert torch.equal(torch.get_rng_state(), state)
    assert not any(m._forward_hooks or m._forward_pre_hooks for m in model.modules())


def test_several_graph_models_are_checked_together():
    torch.manual_seed(0)
    graph = KarateClub()[0].subgraph(torch.arange(5))
    explainer = sg.Explainer([Pooled(), Pooled()], rng=0, n_samples=400, returns="logits")
    check = explainer.sanity(explainer.explain(graph=graph), n_copies=19)
    assert not check.passed and "may owe nothing" in check.verdict and check.distance > 0


def test_a_reset_changes_just_the_named_layers_and_knows_loose_parameters():
    weights = weights_of(model := Pooled())
    assert weights.layers == ["convs.0", "convs.1", "head"]

    def changed(twin):
        pairs = zip(model.named_parameters(), twin.parameters(), strict=True)
        assert all(p.isfinite().all() for p in twin.parameters())
        return {name for (name, a), b in pairs if not torch.equal(a, b)}

    assert changed(weights.reset(["head"], 0)) == {"head.weight", "head.bias"}
    assert {"gain", "convs.0.lin.weight"} <= changed(weights.reset(weights.layers, 0))
    marks = [weights_of(weights.reset(["head"], seed)).mark() for seed in (0, 0, 1)]
    assert marks[0] == marks[1] != marks[2]


def test_a_function_needs_untrained_and_another_model_is_refused():
    explainer = sg.Explainer(sum, STAR)
    exp = explainer.explain(node=0)
    with pytest.raises(ValueError, match="untrained="):
        explainer.sanity(exp)
    with pytest.raises(ValueError, match="n_copies must be a whole number, 19"):
        explainer.sanity(exp, n_copies=5)
    with pytest.raises(ValueError, match="another model"):
        sg.Explainer(np.mean, STAR).sanity(exp, untrained=lambda: sum)
