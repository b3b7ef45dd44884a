import numpy as np
import pytest
import torch
from torch_geometric.nn.models import GCN

import surrograph as sg
from tests.gam.graphs import NO_EDGES, random_graph, random_model

pytestmark = pytest.mark.filterwarnings("error:With every player off", "ignore:Poor fit")


def explain(model, data, **options):
    return sg.explain(model, data, **{"returns": "logits", "rng": 0} | options)


def check(table, model, data, row, output):
    """The table's parts against the model's own, and the remainder, which is returned."""
    inputs = data.x, data.edge_index, data.edge_weight
    effects = dict(list(table.groupby("kind")["effect"]))
    alone = model.contributions(data.x, NO_EDGES)[row, :, output].detach()
    assert table["effect"].sum() == pytest.approx(model(*inputs)[row, output].item(), abs=1e-5)
    assert effects["intercept"].item() == pytest.approx(model.intercept[output].item())
    np.testing.assert_allclose(effects["feature"], alone, atol=1e-5)
    assert table["term"][table["kind"] == "feature"].tolist() == model.term_names
    return effects["remainder"].item()


@pytest.mark.parametrize("pooling", [None, "mean", "sum"])
@pytest.mark.parametrize("weighted", [False, True])
def test_shapley_leaves_no_remainder(pooling, weighted):
    model, data = random_model(pooling=pooling, interactions=[(0, 1)], members=2), random_graph()
    data.edge_weight = torch.rand(data.num_edges).double() + 0.1 if weighted else None
    target = {} if pooling else {"node": 1}
    exp = explain(model, data, sampler="shapley", scale="raw", **target)
    table = exp.decomposition()
    assert abs(check(table, model, data, 0 if pooling else 1, exp.output)) < 1e-9
    assert table["effect"][table["kind"] == "edge"].abs().sum() > 0.1


@pytest.mark.parametrize("options", [{}, {"directions": "joint"}, {"surrogate": "lasso"}])
def test_the_remainder_is_what_the_surrogate_leaves(options):
    model, data = random_model().float(), random_graph()
    exp = explain(model, data, node=1, output="all", **options)
    for output in (0, 1):
        assert abs(check(exp.for_output(output).decomposition(), model, data, 1, output)) > 1e-3


def test_a_node_without_edges_is_its_main_effects():
    model, data = random_model(), random_graph()
    exp = explain(model, data, node=11)
    assert abs(check(exp.decomposition(), model, data, 11, exp.output)) < 1e-9


def test_groups_leave_no_remainder_either():
    model, data = random_model(), random_graph()
    into = torch.nonzero((data.edge_index[1] == 1) & (data.edge_index[0] != 1)).flatten().tolist()
    exp = explain(model, data, node=1, sampler="shapley", groups={"incoming": into})
    assert abs(check(exp.decomposition(), model, data, 1, exp.output)) < 1e-9


def test_fused_samples_are_the_models_own():
    model, data = random_model(interactions="all", members=2), random_graph(40)
    exp = explain(model, data, node=1, n_samples=300)
    assert exp.path == "fused"
    for i in range(5):
        kept = data.edge_index[:, torch.tensor(exp.samples.adj_mask(i))]
        np.testing.assert_allclose(exp.samples.raw_outputs[i], model(data.x, kept)[1].detach())


def test_a_saved_result_decomposes(tmp_path):
    exp = explain(random_model(), random_graph(), node=1)
    exp.save(tmp_path / "result")
    assert sg.load(tmp_path / "result").decomposition().equals(exp.decomposition())


def test_a_gap_at_the_baseline_is_warned_of():
    exp = explain(
        random_model(), random_graph(), node=1, forward=lambda m, g: 2 * m(g.x, g.edge_index)
    )
    with pytest.warns(sg.StatisticsWarning, match="forward= changes"):
        exp.decomposition()


def test_what_cannot_be_decomposed_is_refused():
    with pytest.raises(ValueError, match="additive model"):
        explain(GCN(3, 4, 1, 2).double(), random_graph(), node=1).decomposition()
    with pytest.raises(ValueError, match="remove='edges'"):
        explain(random_model(), random_graph(), node=1, remove="nodes").decomposition()
