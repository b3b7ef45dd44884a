import numpy as np
import pytest
import torch

import surrograph as sg
from tests.zoo import pyg_models as m
from tests.zoo.graphs import links, molecule, nodes, typed
from tests.zoo.kinds import without
from tests.zoo.pyg_kinds import KINDS, categories, relations

pytestmark = pytest.mark.filterwarnings("ignore::surrograph.SurrographWarning")
WEIGHTS = torch.tensor([1.0, -2, 0, 3])
BY_NAME = {kind.name: kind for kind in KINDS}


def linear(x, edge_index):
    return x @ WEIGHTS


def effects(**options):
    exp = sg.explain(linear, nodes(), node=7, remove="features", returns="values", **options)
    return dict(zip(exp.features.feature, exp.features.coef, strict=True))


@pytest.mark.parametrize("baseline", [None, "mean", 0, 0.5, [1, 2, 3, 4], torch.arange(4)])
def test_an_effect_is_the_weight_times_the_distance_from_the_baseline(baseline):
    x = nodes().x
    value = (
        x.mean(0) if baseline is None or isinstance(baseline, str) else torch.as_tensor(baseline)
    )
    expected = dict(enumerate((WEIGHTS * (x[7] - value)).tolist()))
    assert effects(feature_baseline=baseline) == pytest.approx(expected, abs=1e-5)


def test_names_and_groups():
    a, b, c, d = (WEIGHTS * nodes().x[7]).tolist()
    found = effects(feature_baseline=0, feature_names=list("abcd"), feature_groups={"g": ["a", 3]})
    assert found == pytest.approx({"b": b, "c": c, "g": a + d}, abs=1e-5)


@pytest.mark.parametrize(
    "name", ["GCN", "edge_label_index", "Mean pooling", "OGB style, multi-label", "HeteroConv"]
)
def test_features_with_edges_equal_plain_runs(name):
    kind = BY_NAME[name]
    model, data = kind.build()
    exp = sg.explain(model, data, **kind.target, remove=["edges", "features"], n_samples=20, rng=0)
    assert exp.path == "fused"
    for i, stored in enumerate(exp.samples.raw_outputs):
        changed, mask = data.clone(), torch.tensor(exp.samples.feature_mask(i))
        widths = [store.x.shape[1] for store in changed.node_stores]
        for store, keep in zip(changed.node_stores, mask.split(widths), strict=True):
            usual = store.x.mean(0) if store.x.is_floating_point() else store.x.mode(0).values
            is_zero = kind.task == "graph" and store.x.is_floating_point()
            store.x = store.x.where(keep, 0 if is_zero else usual)
        truth = kind.truth(model, changed, exp.samples.adj_mask(i))
        np.testing.assert_allclose(stored, truth, atol=1e-5)


def test_a_removed_node_does_not_move_the_baseline():
    model, data = m.Pools().eval(), molecule()
    exp = sg.explain(
        model, data, remove=["nodes", "features"], feature_baseline="mean", n_samples=20, rng=0
    )
    for i, stored in enumerate(exp.samples.raw_outputs):
        x = data.x.where(torch.tensor(exp.samples.feature_mask(i)), data.x.mean(0))
        part = without(
            data.clone().update({"x": x}), exp.samples.adj_mask(i), exp.samples.node_mask(i)
        )
        np.testing.assert_allclose(
            stored, model(part.x, part.edge_index, None)[0].detach(), atol=1e-5
        )


def test_typed_features_are_named_by_type():
    names = {"paper": list("abcd")}
    exp = sg.explain(
        m.Typed(relations), typed(), node=("paper", 3), remove="features", feature_names=names
    )
    assert {("paper", "a"), ("author", 0)} <= set(exp.features.feature)


def test_a_function_with_a_feature_mask():
    def predict(adj_mask, feature_mask):
        return feature_mask @ WEIGHTS.numpy() + 5 * adj_mask[0]

    graph = sg.Graph([[0], [1]])
    exp = sg.explain(predict, graph, node=1, remove=["edges", "features"], n_features=4)
    np.testing.assert_allclose(exp.features.sort_values("feature").coef, WEIGHTS, atol=1e-9)
    assert exp.edges.coef.tolist() == pytest.approx([5])
    with pytest.raises(sg.ModelError, match="must accept feature_mask"):
        sg.explain(lambda mask: 0, graph, node=1, remove="features", n_features=4)


@pytest.mark.parametrize(
    ("model", "graph", "baseline", "message"),
    [
        (m.Pools, molecule, "median", "'mean', one number or 4"),
        (m.Pools, molecule, [1, 2], "'mean', one number or 4"),
        (m.Pools, molecule, float("nan"), "must fit"),
        (m.Pools, molecule, {"atom": 0}, "Unknown node type"),
        (lambda: m.Molecular(1), categories(1), 0.5, "torch.int64"),
    ],
)
def test_bad_baselines(model, graph, baseline, message):
    with pytest.raises(ValueError, match=message):
        sg.explain(model(), graph(), remove="features", feature_baseline=baseline)


def test_a_model_that_gets_no_features():
    with pytest.raises(ValueError, match="matrix of node features"):
        sg.explain(m.Embedded(), links(), node=3, remove="features")
