"""A quick, seeded version of benchmarks/calibration.py."""

import numpy as np
import pytest

from benchmarks import calibration_planted as planted
from benchmarks.calibration_targets import Textbook
from surrograph._inference import settled
from surrograph._samplers import Poisson, Shapley
from surrograph._surrogates import OLS, Auto, Interactions, Lasso, Ridge
from tests.statistics.helpers import draw, each, fitted, table

MODEL = planted.classifier(16, 14, margin=5)


def rates(tables, truth):
    """Coverage, coverage of the three strongest, the false discovery rate, and power."""
    low, high, q = (np.array([t[key] for t in tables]) for key in ("ci_low", "ci_high", "qvalue"))
    covered, found = (low <= truth) & (truth <= high), q <= 0.05
    false = found[:, truth == 0].sum(axis=1) / np.maximum(found.sum(axis=1), 1)
    strongest = np.argsort(-np.abs(truth))[:3]
    return covered.mean(), covered[:, strongest].mean(), false.mean(), found[:, truth != 0].mean()


def repeat(model, sampler, surrogate, n_samples, runs):
    designs = (draw(sampler, model.n_players, n_samples, seed) for seed in range(runs))
    return [table(surrogate, design, model.predict_batch(design.masks)) for design in designs]


@pytest.mark.parametrize(
    ("sampler", "surrogate"),
    [(Poisson(), OLS()), (Poisson(), Ridge()), (Poisson(), Lasso()), (Shapley(), Auto())],
)
def test_intervals_cover_and_false_discoveries_are_rare(sampler, surrogate):
    truth = MODEL.shapley() if sampler == Shapley() else MODEL.effects()
    runs = 80 if surrogate == Lasso() else 150
    overall, strongest, fdr, power = rates(repeat(MODEL, sampler, surrogate, 1200, runs), truth)
    assert 0.93 <= overall <= 0.97
    assert strongest >= 0.92
    assert fdr <= 0.05
    assert power > 0.8


def test_textbook_errors_fail_the_same_check():
    assert rates(repeat(MODEL, Poisson(), Textbook(), 1200, 150), MODEL.effects())[1] < 0.88


@pytest.mark.filterwarnings("ignore::surrograph.StatisticsWarning")
@pytest.mark.parametrize("sampler", ["auto", "poisson"])
def test_coverage_survives_the_stopping_rule(sampler):
    tables, explainer = [], MODEL.explainer(precision=0.01, sampler=sampler)
    for seed in range(150):
        exp = explainer.explain(node=0, rng=seed)
        assert "0.01 reached" in " ".join(exp.notes)
        tables.append(exp.directed_edges.sort_values("edge_id"))
    overall, strongest, *_ = rates(tables, MODEL.effects())
    assert 0.93 <= overall <= 0.97
    assert strongest >= 0.92


def test_more_players_than_samples():
    model = planted.hub(5000)
    tables, truth = repeat(model, Poisson(), Auto(), 2000, 30), model.effects()
    overall, strongest, fdr, _ = rates(tables, truth)
    leaders = np.argsort(-np.abs(truth))[:10]
    assert 0.93 <= overall <= 0.97
    assert strongest >= 0.9
    assert fdr <= 0.05
    assert np.mean([np.isin(np.argsort(-abs(t["coef"]))[:10], leaders).sum() for t in tables]) >= 9


@pytest.mark.parametrize("nulls", [30, 400])
def test_rare_events_make_no_false_discoveries(nulls):
    """A null player is often kept in all of a few dozen events, and plain HC3 then picks it."""
    model = planted.rare(nulls)
    *_, fdr, power = rates(repeat(model, Poisson(), Auto(), 4000, 100), model.effects())
    assert fdr <= 0.05
    assert power > 0.95


def test_very_rare_events_are_warned_of():
    design = draw(Poisson(), 33, 1000)
    warnings = fitted(Auto(), design, planted.rare(30).predict_batch(design.masks)).warnings
    assert any("Rare events" in warning for warning in warnings)


def test_pair_terms_cover_after_their_selection():
    """Seven of the ten leaders are chosen by noise, and only one pair truly interacts."""
    hits = []
    for seed in range(80):
        design = draw(Poisson(), 40, 2000, seed)
        m = design.masks
        y = (
            m[:, 0] * 1.0
            + (m[:, 1] | m[:, 2])
            + np.random.default_rng([seed, 1]).normal(0, 0.2, 2000)
        )
        pairs, rows = fitted(Interactions(), design, y).pairs, table(Interactions(), design, y)
        truth = -1.0 * (pairs == [1, 2]).all(axis=1)
        hits.append((rows["ci_low"][40:] <= truth) & (truth <= rows["ci_high"][40:]))
    assert 0.94 <= np.mean(hits) <= 0.98


def test_truly_tied_players_are_seldom_called_settled():
    model, verdicts = planted.Planted([([1] * 2, lambda s: 1.0 * (s == 2))], np.zeros(10)), []
    for seed in range(300):
        design = draw(Poisson(), 12, 500, seed)
        estimates = fitted(Auto(), design, model.predict_batch(design.masks))
        order = np.argsort(-estimates.coef[:, 0])
        verdicts.append(
            [settled(estimates, each(estimates), order, k, 0, 1, 0.95)[0] for k in (1, 2)]
        )
    tied, apart = np.mean(verdicts, axis=0)
    assert tied <= 0.08
    assert apart == 1
