import time

import numpy as np
import pytest

import surrograph as sg
from tests.core.planted import karate, linear

pytestmark = pytest.mark.filterwarnings("ignore:(Poor fit|Rare events)")

GRAPH = karate()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"node": 34}, "0 to 33"),
        ({"node": -1}, "out of range"),
        ({"node": "Ann"}, "no node names"),
        ({"node": 1.5}, "whole number"),
        ({"node": [1, 2]}, "explain_many"),
        ({"link": (0, 1)}, "one target"),
        ({"sampler": "poison"}, "'poisson-count'"),
        ({"surrogate": "osl"}, "'ols'"),
        ({"surrogate": object()}, "surrogate"),
        ({"scale": "logit"}, "'margin'"),
        ({"scale": "margin"}, "returns="),
        ({"returns": "probs"}, "outside 0 to 1"),
        ({"remove": "edge"}, "'edges'"),
        ({"remove": "features"}, "feature_names="),
        ({"n_sample": 5}, "Did you mean 'n_samples'"),
        ({"n_samples": 0}, "2 or more"),
        ({"n_samples": 10**12}, "MB"),
        ({"hops": -1}, "0 or more"),
        ({"rate": 1}, "between 0 and 1"),
        ({"sampler": "shapley", "rate": 0.1}, "no rate"),
        ({"confidence": 95}, "between 0 and 1"),
        ({"correction": "bh"}, "'fdr_bh'"),
        ({"output": 1}, "out of range"),
        ({"rng": "seed"}, "Generator"),
        ({"candidates": [156]}, "0 to 155"),
        ({"candidates": [(0, 33)]}, "does not have"),
        ({"candidates": [True, False]}, "156 edges"),
        ({"candidates": np.ones(156, int)}, "0s and 1s"),
        ({"groups": [[0, 1]]}, "dict"),
    ],
)
def test_errors_come_before_sampling(options, message):
    calls = []

    def predict(adj_mask):
        calls.append(adj_mask)
        return adj_mask.sum()

    with pytest.raises((ValueError, TypeError), match=message):
        sg.explain(predict, GRAPH, **{"node": 0} | options)
    assert all(mask.all() for mask in calls)


def test_an_unknown_name_lists_near_ones():
    graph = sg.Graph([["alice", "bob"], ["bob", "alice"]])
    with pytest.raises(ValueError, match="'alice'"):
        sg.explain(np.sum, graph, node="alcie")


def test_an_unknown_kind_of_graph():
    with pytest.raises(TypeError, match=r"sg\.Graph\(edge_index\)"):
        sg.explain(np.sum, [[0], [1]], node=0)


@pytest.mark.parametrize("output", [np.ones((5, 2)), np.ones((34, 2, 2)), [], None, "yes"])
def test_a_wrong_output(output):
    with pytest.raises(sg.ModelError, match=r"shape|numbers"):
        sg.explain(lambda mask: output, GRAPH, node=0)


def test_nan_names_the_sample():
    predict = linear(GRAPH)[1]
    samples = sg.explain(predict, GRAPH, node=0, rng=0).samples
    first = next(i for i in range(len(samples)) if not samples.adj_mask(i)[[0, 1]].any())
    with pytest.raises(sg.ModelError, match=rf"sample {first} .*\[0, 1, "):
        sg.explain(lambda m: predict(m) if m[0] or m[1] else np.nan, GRAPH, node=0, rng=0)
    with pytest.raises(sg.ModelError, match="untouched graph"):
        sg.explain(lambda mask: np.nan, GRAPH, node=0)


def test_a_model_that_fails_only_with_nothing_left_has_no_baseline():
    exp = sg.explain(lambda mask: np.flatnonzero(mask).max() + mask.sum(), GRAPH, node=0, rng=0)
    assert np.isnan(exp.baseline) and "no baseline" in exp.summary()


def test_an_isolated_target_gives_an_empty_explanation():
    exp = sg.explain(np.sum, sg.Graph([[0, 1, 2], [1, 0, 2]]), node=2, hops=2)
    assert exp.edges.empty and exp.directed_edges.empty and "pvalue" in exp.edges
    assert exp.prediction == exp.baseline == 3
    assert exp.subgraph(3).adj_mask.all() and exp.top(3).empty
    assert "no players" in exp.summary()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rounding_is_no_effect(dtype):
    def predict(adj_mask):
        return dtype(0.73) + np.finfo(dtype).eps * dtype(adj_mask[0])

    with pytest.warns(sg.StatisticsWarning, match="No effect"):
        exp = sg.explain(predict, GRAPH, node=0, hops=1, rng=0)
    assert (exp.edges.coef == 0).all() and (exp.edges.pvalue == 1).all()


def test_a_random_model_is_explained_with_its_noise():
    rng = np.random.default_rng(0)
    exp = sg.explain(lambda mask: mask.sum() + rng.normal(), GRAPH, node=0, rng=0, progress=False)
    rows = exp.directed_edges
    assert (rows.std_err > 0.01).all() and ((rows.coef - 1).abs() < 4 * rows.std_err).all()
    assert "random" in exp.summary()


def test_a_hopeless_request_is_refused_with_its_cost():
    calls = []

    def slow(adj_mask):
        calls.append(time.sleep(0.01))
        return adj_mask.sum()

    with pytest.raises(ValueError, match=r"would take about [\d,]+ s.*n_samples="):
        sg.explain(slow, GRAPH, node=0, n_samples=100_000, time_limit=0.05)
    assert len(calls) < 20


@pytest.mark.parametrize("scale", ["probability", "margin"])
def test_a_constant_output_is_warned_of_on_any_scale(scale):
    with pytest.warns(sg.StatisticsWarning, match="No effect") as caught:
        sg.explain(lambda mask: [0.0, 1.0], GRAPH, node=0, returns="logits", scale=scale)
    assert "uses what is removed" in str(caught[0].message)
