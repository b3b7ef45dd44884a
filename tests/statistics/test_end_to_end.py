"""The statistics as users reach them."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.linear_model import HuberRegressor

import surrograph as sg
from benchmarks import calibration_planted as planted

pytestmark = pytest.mark.filterwarnings("ignore:Poor fit")

MODEL = planted.classifier(20, 20, margin=2)


def by_edge(exp):
    return exp.directed_edges.set_index("edge_id").sort_index()


@pytest.fixture(scope="module")
def exp():
    return MODEL.explainer().explain(node=0, rng=0)


@pytest.mark.parametrize(("n_players", "surrogate"), [(64, "auto"), (250, "ols")])
def test_the_errors_are_statsmodels_hc3(n_players, surrogate):
    exp = planted.classifier(20, n_players - 20, margin=2).explainer().explain(node=0, rng=0)
    exp = exp.refit(surrogate)
    ours, theirs = by_edge(exp), exp.to_statsmodels()
    assert theirs.cov_type == "HC3"
    np.testing.assert_allclose(ours["coef"], theirs.params[1:], atol=1e-12)
    np.testing.assert_allclose(ours["std_err"], theirs.bse[1:], rtol=1e-6)
    np.testing.assert_allclose(ours["pvalue"], theirs.pvalues[1:], atol=1e-6)


@pytest.mark.parametrize("surrogate", ["ols", "ridge", "lasso", "interactions", sg.Ridge(0.5)])
def test_every_surrogate_estimates_the_same_effects_with_no_model_calls(
    exp, surrogate, monkeypatch
):
    monkeypatch.delattr(planted.Planted, "predict_batch")
    rows = by_edge(exp.refit(surrogate))
    assert (np.abs(rows["coef"] - MODEL.effects()) < 4 * rows["std_err"]).all()


def test_a_scikit_learn_estimator_leaves_the_statistics_empty(exp):
    refitted = exp.refit(HuberRegressor(max_iter=1000))
    assert refitted.edges[["std_err", "ci_low", "pvalue", "qvalue"]].isna().all(axis=None)
    assert not refitted.refit(rank_by="magnitude").top(3)["settled"].any()
    assert "no inference" in str(refitted.summary())


@pytest.mark.parametrize("n_players", [6, 40, 600])
def test_shapley_effects_add_up(n_players):
    model = planted.classifier(6, n_players - 6, margin=2)
    exp = model.explainer().explain(node=0, sampler="shapley", rng=0)
    assert exp.edges["coef"].sum() == pytest.approx(exp.prediction - exp.baseline, abs=1e-9)
    rows = by_edge(exp)
    assert (np.abs(rows["coef"] - model.shapley()) <= 5 * rows["std_err"] + 1e-9).all()
    assert exp.exact == (n_players == 6)
    everything = exp.test_group(range(n_players))
    assert everything["std_err"] < 1e-6
    assert everything["wald_pvalue"] < 1e-9


def test_precision_narrows_the_intervals_and_settles_the_top(exp):
    precise = MODEL.explainer().explain(node=0, precision=0.008, rng=0)
    assert (precise.edges["ci_high"] - precise.edges["ci_low"]).max() <= 0.008
    assert precise.top(3)["settled"].all()
    assert precise.refit(rank_by="magnitude").top(5)["settled"].all()
    assert "reached" in str(precise.summary())
    again = MODEL.explainer().explain(node=0, precision=0.008, rng=0)
    pd.testing.assert_frame_equal(precise.edges, again.edges)


def test_groups_differences_and_a_smallest_effect(exp):
    truth = MODEL.effects()
    assert exp.test_group([0, 1, 30])["wald_pvalue"] < 1e-9
    assert exp.test_group([30, 31, 32])["wald_pvalue"] > 0.01
    gap = exp.test_difference(0, 1)
    assert abs(gap["coef"] - (truth[0] - truth[1])) < 3 * gap["std_err"]
    large = by_edge(exp.refit(min_effect=0.1))["qvalue"] < 0.05
    assert large.any()
    assert (np.abs(truth[large]) > 0.1).all()


@pytest.mark.parametrize("n_players", [30, 300])
def test_all_outputs_equal_one_at_a_time(n_players):
    weights = np.random.default_rng(0).normal(size=(n_players, 3))
    weights /= np.arange(1, n_players + 1)[:, None]
    graph = sg.Graph([np.arange(1, n_players + 1), np.zeros(n_players, int)])
    every = sg.explain(
        lambda kept: softmax(kept @ weights), graph, node=0, returns="probs", output="all", rng=0
    )
    for output in range(3):
        together, alone = by_edge(every.for_output(output)), by_edge(every.refit(output=output))
        pd.testing.assert_frame_equal(together, alone, atol=1e-5, rtol=1e-4)
