import numpy as np
import pytest
import torch
from torch_geometric import explain as pyg
from torch_geometric import nn
from torch_geometric.data import Batch

import surrograph as sg
from surrograph_pyg import SurrographExplainer
from tests.peers.models import WRITES, WRITTEN, Links, Pooled, Sum, Typed, library, ring

pytestmark = pytest.mark.filterwarnings("ignore::surrograph.SurrographWarning")


def bridge(model, level="node", mode="multiclass_classification", options=None, **settings):
    return pyg.Explainer(
        model,
        SurrographExplainer(rng=0, **options or {}),
        model_config={"mode": mode, "task_level": level, "return_type": "raw"},
        **{"explanation_type": "model", "edge_mask_type": "object"} | settings,
    )


def by_column(table, size, name="coef"):
    values = np.zeros(size)
    values[table.edge_id] = table[name]
    return values


def test_a_linear_models_messages_come_back_signed_beside_a_mask_from_0_to_1():
    data = ring()
    data.x[[0, 1, 3], 0] = torch.tensor([1.0, -4.0, 2.0])
    found = bridge(Sum(), mode="regression")(data.x, data.edge_index, index=2)
    expected = data.x[data.edge_index[0], 0] * (data.edge_index[1] == 2)
    np.testing.assert_allclose(found.edge_coef, expected, atol=1e-6)
    assert found.edge_mask.argsort(stable=True).equal(expected.abs().argsort(stable=True))
    importance = found.edge_importance / found.edge_importance.max()
    np.testing.assert_allclose(found.edge_mask, importance, atol=1e-6)
    by_size = bridge(Sum(), mode="regression", options={"rank_by": "magnitude"})
    found = by_size(data.x, data.edge_index, index=2)
    np.testing.assert_allclose(found.edge_mask, expected.abs() / 4, atol=1e-6)
    support = bridge(Sum(), mode="regression", options={"rank_by": "support"})
    found = support(data.x, data.edge_index, index=2)
    np.testing.assert_allclose(found.edge_mask, expected.relu() / 2, atol=1e-6)


def test_it_gives_what_explain_gives_and_serves_pygs_tools(tmp_path):
    data = ring()
    data.edge_weight = torch.rand(data.num_edges)
    model = nn.GCN(4, 6, 2, 3)
    explainer = bridge(model, threshold_config={"threshold_type": "topk", "value": 3})
    state = torch.get_rng_state()
    found = explainer(data.x, data.edge_index, index=1, edge_weight=data.edge_weight)
    assert torch.equal(state, torch.get_rng_state()) and model.training
    table = sg.explain(model, data, 1, rng=0).directed_edges
    for name in ("coef", "std_err", "ci_low", "ci_high"):
        np.testing.assert_allclose(found[f"edge_{name}"], by_column(table, 26, name), atol=1e-6)
    np.testing.assert_allclose(found.edge_qvalue[table.edge_id.tolist()], table.qvalue, atol=1e-4)
    assert found.surrograph.path == "fused"
    assert set(found.edge_mask.nonzero()[:, 0].tolist()) == set(table.edge_id[:3])
    assert len(found.get_explanation_subgraph().edge_coef) == 3
    assert all(0 <= value <= 1 for value in pyg.fidelity(explainer, found))
    found.visualize_graph(str(tmp_path / "graph.png"), backend="networkx")
    assert (tmp_path / "graph.png").stat().st_size


def test_a_phenomenon_explains_the_class_given():
    data = ring()
    model = nn.GraphSAGE(4, 6, 2, 3)
    explainer = bridge(model, explanation_type="phenomenon")
    for label in range(3):
        found = explainer(data.x, data.edge_index, index=1, target=torch.full((12,), label))
        table = sg.explain(model, data, 1, rng=0, output=label).directed_edges
        np.testing.assert_allclose(found.edge_coef, by_column(table, 26), atol=1e-6)


def test_several_targets_add_up():
    data = ring()
    explainer = bridge(nn.GCN(4, 6, 2, 3))
    both, *each = (
        explainer(data.x, data.edge_index, index=i) for i in (torch.tensor([1, 2]), 1, 2)
    )
    np.testing.assert_allclose(both.edge_coef, each[0].edge_coef + each[1].edge_coef)
    np.testing.assert_allclose(both.edge_std_err, each[0].edge_std_err.hypot(each[1].edge_std_err))
    assert "edge_pvalue" not in both


@pytest.mark.parametrize("label", [0, 1])
def test_a_links_effects_are_positive_when_they_support_its_class(label):
    data = ring()
    model, pairs = Links(), torch.tensor([[3, 0], [9, 5]])
    explainer = bridge(model, "edge", "binary_classification", explanation_type="phenomenon")
    target = torch.tensor([1 - label, label])
    found = explainer(data.x, data.edge_index, index=1, edge_label_index=pairs, target=target)
    table = sg.explain(model, data, link=(0, 5), returns="logits", rng=0).directed_edges
    np.testing.assert_allclose(found.edge_coef, (2 * label - 1) * by_column(table, 26), atol=1e-6)
    assert (found.edge_ci_low <= found.edge_coef).all()
    assert (found.edge_coef <= found.edge_ci_high).all()


def test_a_graph_alone_or_in_a_batch():
    graphs = [ring(4), ring(5, seed=1)]
    for graph in graphs:
        graph.edge_weight = torch.rand(graph.num_edges)
    model, batch, last = Pooled(), Batch.from_data_list(graphs), graphs[1]
    explainer = bridge(model, "graph", node_mask_type="object")
    alone = explainer(last.x, last.edge_index, edge_weight=last.edge_weight)
    table = sg.explain(model, last, rng=0, remove="edges", returns="logits").directed_edges
    np.testing.assert_allclose(alone.edge_coef, by_column(table, last.num_edges), atol=1e-6)
    assert alone.surrograph.path != "plain"
    among = explainer(
        batch.x, batch.edge_index, index=1, batch=batch.batch, edge_weight=batch.edge_weight
    )
    for name, start in (("edge_coef", graphs[0].num_edges), ("node_coef", 4)):
        assert not among[name][:start].any()
        np.testing.assert_allclose(among[name][start:], alone[name], atol=1e-6)


def test_heterogeneous_nodes_and_links():
    data = library()
    model = Typed()
    link = {"index": 0, "edge_label_index": torch.tensor([[0], [2]])}
    by_link = bridge(model, "edge", "regression", {"edge_type": WRITES})
    for explainer, given, target in (
        (bridge(model, node_mask_type="object"), {"index": 1}, {"node": ("paper", 1)}),
        (by_link, link, {"link": (WRITES, 0, 2), "returns": "values"}),
    ):
        found = explainer(data.x_dict, data.edge_index_dict, **given)
        table = sg.explain(model, data, rng=0, **target).directed_edges
        for kind in (WRITES, WRITTEN):
            expected = by_column(table[table.edge_type == kind], 8)
            np.testing.assert_allclose(found[kind].edge_coef, expected, atol=1e-6)
            assert expected.any()
    with pytest.raises(ValueError, match="edge_type="):
        bridge(model, "edge", "regression")(data.x_dict, data.edge_index_dict, **link)


def test_node_masks():
    data = ring()
    data.x[:, 0] = torch.arange(12.0)

    def explained(kind):
        explainer = bridge(Sum(), mode="regression", node_mask_type=kind, edge_mask_type=None)
        return explainer(data.x, data.edge_index, index=5)

    found = explained("object")
    np.testing.assert_allclose(found.node_coef[3:8], [0, 4, 0, 6, 0], atol=1e-6)
    assert found.node_mask[[3, 5, 6, 7], 0].tolist() == [0, 1, 1, 0] and 0 < found.node_mask[4] < 1
    found = explained("common_attributes")
    np.testing.assert_allclose(found.feature_coef, [4 + 6 - 2 * 5.5, 0, 0, 0], atol=1e-5)
    np.testing.assert_allclose(found.node_mask, [[1, 0, 0, 0]], atol=1e-5)
    assert explained("attributes").node_mask.shape == (12, 4)


def test_bad_input_is_named():
    data = ring()
    model = nn.GCN(4, 6, 2, 3)
    with pytest.raises(TypeError, match="n_samples"):
        SurrographExplainer(n_sample=10)
    with pytest.raises(TypeError, match="returns="):
        SurrographExplainer(returns="logits")
    for explainer, index, words in (
        (bridge(model), None, "index="),
        (bridge(model), 12, "12 rows"),
        (bridge(model, mode="regression"), 1, "output="),
        (bridge(model, "edge"), 1, "edge_label_index="),
    ):
        with pytest.raises(ValueError, match=words):
            explainer(data.x, data.edge_index, index=index)
