"""Means over models, against statsmodels and against models drawn from a known population."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from statsmodels.stats.weightstats import DescrStatsW

import surrograph as sg
from benchmarks import calibration_planted as planted

pytestmark = pytest.mark.filterwarnings("ignore::surrograph.StatisticsWarning")

SMALL, STAR = sg.Graph([[1, 2, 3], [0, 0, 0]]), sg.Graph([range(1, 21), [0] * 20])
SLOPES = np.linspace(-1, 1, 12)


def by_id(exp):
    return exp.edges.sort_values("edge_id", ignore_index=True)


def linear(weights):
    return lambda kept: kept @ weights


def retrained(rng, spread):
    """All share one noisy block, and differ in their slopes."""
    blocks = [([1] * 8, lambda s: 2.0 * (s % 2))]
    return planted.Planted(blocks, SLOPES + rng.normal(0, spread, len(SLOPES)))


@pytest.mark.parametrize("n_models", [2, 3, 5])
def test_exact_effects_give_students_t(n_models):
    weights = np.random.default_rng(0).normal([2, 0, -1], 1, (n_models, 3))
    table, theirs = (
        by_id(sg.explain(list(map(linear, weights)), SMALL, node=0)),
        DescrStatsW(weights),
    )
    np.testing.assert_allclose(table.coef, theirs.mean)
    np.testing.assert_allclose(table.std_err, theirs.std_mean)
    np.testing.assert_allclose(table[["ci_low", "ci_high"]].T, theirs.tconfint_mean())
    np.testing.assert_allclose(table.pvalue, theirs.ttest_mean()[1])
    np.testing.assert_allclose(table.model_std, weights.std(axis=0, ddof=1))
    np.testing.assert_allclose(table.sign_agreement, (weights * theirs.mean > 0).mean(axis=0))
    np.testing.assert_allclose(
        table.pred_high - table.coef, (table.ci_high - table.coef) * np.sqrt(n_models + 1)
    )
    assert not table.exact.any()


@pytest.mark.parametrize(("n_models", "spread"), [(3, 0.0), (3, 0.15), (5, 0.05), (5, 1.0)])
def test_intervals_cover_the_populations_mean_and_the_next_model(n_models, spread):
    rng, truth = np.random.default_rng(0), retrained(np.random.default_rng(0), 0).effects()
    mean, further = [], []
    for seed in range(60):
        models = [retrained(rng, spread) for _ in range(n_models + 1)]
        table = by_id(sg.explain(models[1:], STAR, node=0, rng=seed, n_samples=800))
        other = by_id(sg.explain(models[0], STAR, node=0, rng=1000 + seed, n_samples=800))
        mean.append((table.ci_low <= truth) & (truth <= table.ci_high))
        further.append(other.coef.between(table.pred_low, table.pred_high))
    assert 0.92 <= np.mean(mean) <= 0.975 and np.mean(further) >= 0.91


def test_shared_noise_does_not_pass_for_agreement():
    model = planted.Planted([([1] * 8, lambda s: 2.0 * (s % 2))], np.zeros(12))
    alone, copies = (by_id(sg.explain(m, STAR, node=0, rng=0)) for m in (model, [model] * 4))
    columns = ["coef", "std_err", "ci_low", "importance", "importance_std_err"]
    pd.testing.assert_frame_equal(copies[columns], alone[columns], rtol=1e-4)
    assert copies.sign_agreement[8:].mean() < 0.2 and copies.model_std.max() < 1e-9


def test_each_model_has_its_own_result_and_they_average():
    models = [retrained(np.random.default_rng(seed), 0.5) for seed in range(3)]
    exp = sg.explain(models, STAR, node=0, rng=0)
    each = [by_id(exp.for_model(i)) for i in range(3)]
    for i, model in enumerate(models):
        pd.testing.assert_frame_equal(each[i], by_id(sg.explain(model, STAR, node=0, rng=0)))
    for column in ("coef", "importance"):
        np.testing.assert_allclose(by_id(exp)[column], np.mean([t[column] for t in each], axis=0))
    assert (
        "retraining and sampling" in exp.summary() and "sampling only" in exp.for_model(0).summary()
    )
    with pytest.raises(ValueError, match="0 to 2"):
        exp.for_model(3)


def classifiers():
    weights = np.random.default_rng(0).normal(size=(3, 3, 2)) / 4
    return [
        lambda kept, w=w, b=b: kept @ w + [b, 0] for w, b in zip(weights, (4, 3, -2), strict=True)
    ]


def test_models_that_disagree_explain_one_class_and_say_so():
    models = classifiers()
    with pytest.warns(sg.SurrographWarning, match="disagree.*2 for class 0, 1 for class 1"):
        exp = sg.explain(models, SMALL, node=0, returns="logits")
    logits = np.array([model(np.ones(3)) for model in models])
    assert exp.output == exp.for_model(2).output == 0
    assert exp.prediction == pytest.approx(softmax(logits, axis=1)[:, 0].mean())
    assert exp.refit(scale="margin").prediction == pytest.approx(
        (logits[:, 0] - logits[:, 1]).mean()
    )
    np.testing.assert_allclose(by_id(exp.refit(output="all").for_output(1)).coef, -by_id(exp).coef)


def test_models_must_predict_the_same_thing():
    with pytest.raises(sg.ModelError, match="same thing"):
        sg.explain([np.sum, lambda kept: kept[:2] * 1.0], SMALL, node=0)
    with pytest.raises(ValueError, match="empty"):
        sg.explain([], SMALL, node=0)


def test_queries_files_and_stores(tmp_path):
    models = [retrained(np.random.default_rng(seed), 0.1) for seed in range(3)]
    explainer = sg.Explainer(models, STAR, rng=0)
    (exp,), (again,) = (explainer.explain_many(nodes=[0], store=tmp_path) for _ in range(2))
    pd.testing.assert_frame_equal(again.edges, exp.edges)
    pd.testing.assert_frame_equal(again.for_model(1).edges, exp.for_model(1).edges)
    pd.testing.assert_frame_equal(
        again.refit(confidence=0.9).top(), exp.refit(confidence=0.9).top()
    )
    chosen = explainer.select(again, 3)
    assert chosen.prediction_with == pytest.approx(np.mean([m(chosen.adj_mask) for m in models]))
    one = explainer.select(exp.for_model(2), 3)
    assert one.prediction_with == pytest.approx(models[2](one.adj_mask))
    assert explainer.reestimate(exp, chosen).n_models == 3
    assert exp.subgraph().k and exp.test_group([8, 9]).wald_pvalue < 0.05
    with pytest.raises(ValueError, match="another model"):
        sg.Explainer(models[::-1], STAR, rng=0).explain_many(nodes=[0], store=tmp_path)


def test_models_that_disagree_are_not_taken_for_no_effect():
    exp = sg.explain([linear([slope, 0, 0]) for slope in (2.0, -2.0, 0.1)], SMALL, node=0)
    assert "Nothing is clear" in exp.summary() and "matters much" not in exp.summary()
