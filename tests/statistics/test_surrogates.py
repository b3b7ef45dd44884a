import itertools
import pickle
import tracemalloc

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.sparse import csr_array
from sklearn import linear_model
from sklearn.tree import DecisionTreeRegressor

from benchmarks import calibration_planted as planted
from surrograph._inference import statistics, to_statsmodels
from surrograph._samplers import Design, Poisson, PoissonCount, Shapley
from surrograph._surrogates import (
    OLS,
    Auto,
    Estimates,
    Interactions,
    Lasso,
    Ridge,
    as_surrogate,
)
from tests.statistics.helpers import curved, draw, each, fitted, table

LINEAR = [Auto(), OLS(), Ridge(), Lasso()]
SAMPLERS = [Poisson(exact=False), PoissonCount(), Shapley(exact=False)]


@pytest.mark.parametrize("weighted", [False, True])
def test_ols_agrees_with_statsmodels(weighted):
    masks = draw(Poisson(), 20, 400).masks
    weights = np.random.default_rng(1).uniform(0.5, 2, 400) if weighted else None
    design, y = Design(masks, weights), curved(masks)
    x = sm.add_constant(masks.astype(float))
    theirs = sm.WLS(y, x, weights=weights if weighted else 1.0).fit(cov_type="HC3")
    ours = table(OLS(), design, y, confidence=0.9)
    np.testing.assert_allclose(ours["coef"], theirs.params[1:])
    np.testing.assert_allclose(ours["std_err"], theirs.bse[1:])
    np.testing.assert_allclose(ours["pvalue"], theirs.pvalues[1:])
    np.testing.assert_allclose(ours["ci_low"], theirs.conf_int(0.1)[1:, 0])
    assert fitted(OLS(), design, y).intercept == pytest.approx(theirs.params[0])
    handed = to_statsmodels(design, y, [f"e{k}" for k in range(20)])
    np.testing.assert_allclose(handed.bse["e0":], ours["std_err"])


def test_r2_is_leave_one_out():
    design = draw(Poisson(), 12, 60)
    x, y = sm.add_constant(design.masks.astype(float)), curved(design.masks)
    missed = [
        y[i] - x[i] @ np.linalg.lstsq(np.delete(x, i, 0), np.delete(y, i), rcond=None)[0]
        for i in range(60)
    ]
    assert fitted(OLS(), design, y).r2 == pytest.approx(1 - np.mean(np.square(missed)) / y.var())


@pytest.mark.parametrize("surrogate", [*LINEAR, Ridge(0.1), Lasso(0.01), Interactions(4)])
def test_enumeration_gives_the_definition_with_no_error(surrogate):
    model = planted.classifier(7, 2, margin=2)
    design = draw(Poisson(0.3), 9, 512)
    rows = table(surrogate, design, model.predict_batch(design.masks))
    np.testing.assert_allclose(rows["coef"][:9], model.effects(0.3), atol=1e-12)
    assert rows["exact"].all()
    assert not rows["std_err"].any()
    assert rows["qvalue"][:9].tolist() == [0] * 7 + [1] * 2


def test_exact_results_reach_statsmodels_with_no_error():
    design = draw(Poisson(), 4, 16)
    handed = to_statsmodels(design, curved(design.masks), list("abcd"))
    np.testing.assert_allclose(
        handed.params[1:], table(OLS(), design, curved(design.masks))["coef"]
    )
    assert not handed.bse.any()


def test_enumerated_shapley_values_are_the_mean_over_orders():
    model, gains = planted.classifier(5, 0, margin=2), np.zeros(5)
    for order in itertools.permutations(range(5)):
        steps = np.argsort(order) < np.arange(6)[:, None]
        gains[list(order)] += np.diff(model.predict_batch(steps)) / 120
    design = draw(Shapley(), 5, 32)
    coef = table(Auto(), design, model.predict_batch(design.masks))["coef"]
    np.testing.assert_allclose(coef, gains)
    np.testing.assert_allclose(model.shapley(), gains)


@pytest.mark.parametrize("surrogate", LINEAR)
@pytest.mark.parametrize("n_players", [15, 90])
def test_shapley_values_add_up_with_no_error_in_their_sum(surrogate, n_players):
    design = draw(Shapley(), n_players, 600)
    estimates = fitted(surrogate, design, curved(design.masks))
    on, off = curved(np.array([[True], [False]]).repeat(n_players, axis=1))
    total = statistics(estimates, csr_array(np.ones((1, n_players))))
    assert total["coef"].item() == pytest.approx(on - off, abs=1e-12)
    assert total["std_err"].item() < 1e-6
    assert estimates.intercept == pytest.approx(off)
    assert not any("add up" in warning for warning in estimates.warnings)


@pytest.mark.parametrize("surrogate", [Ridge(), Lasso()])
def test_the_count_sampler_debiases_to_the_least_squares_limit(surrogate):
    """Its players are correlated, so a plain difference of means would be far off."""
    large, design = (draw(PoissonCount(0.4), 6, n, seed=n) for n in (200_000, 5000))
    truth = table(OLS(), large, large.masks[:, :2].all(axis=1))["coef"]
    rows = table(type(surrogate)(penalty=10), design, design.masks[:, :2].all(axis=1))
    assert (np.abs(rows["coef"] - truth) < 3.5 * rows["std_err"]).all()
    assert np.abs(rows["coef_penalized"]).max() < 0.02


@pytest.mark.parametrize("shape", [(15, 300), (150, 80)])
def test_the_penalized_fits_are_scikit_learns(shape):
    design = draw(Poisson(), *shape)
    x, y = design.masks.astype(float), curved(design.masks)
    for ours, theirs in [
        (Ridge(0.05), linear_model.Ridge(0.05 * len(y))),
        (Lasso(0.01), linear_model.Lasso(0.01, tol=1e-12, max_iter=10**5)),
    ]:
        penalized = table(ours, design, y)["coef_penalized"]
        np.testing.assert_allclose(penalized, theirs.fit(x, y).coef_, atol=1e-6)


def test_the_lasso_gives_intervals_to_players_that_it_drops():
    design = draw(Poisson(), 60, 500)
    rows = table(Lasso(0.02), design, curved(design.masks))
    assert (rows["coef_penalized"] == 0).sum() > 40
    assert (rows["std_err"] > 0).all()


@pytest.mark.parametrize("sampler", SAMPLERS)
@pytest.mark.parametrize("n_players", [20, 200])
def test_every_route_to_a_contrasts_error_agrees(sampler, n_players):
    design = draw(sampler, n_players, 700)
    y = curved(design.masks)
    errors = fitted(Auto(), design, np.column_stack([y, y**2])).errors
    dense = np.zeros((4, n_players))
    dense[0, 1], dense[1, [0, 2]], dense[2, [0, 1]], dense[3, :5] = 2, 1, (1, -0.5), 1
    for column in range(2):
        apart = [errors.covariance(csr_array(row[None]), column).item() for row in dense]
        np.testing.assert_allclose(errors.variance(csr_array(dense))[:, column], apart, rtol=1e-4)


@pytest.mark.parametrize("surrogate", LINEAR)
def test_outputs_are_fitted_apart_and_on_any_scale(surrogate):
    design = draw(Poisson(), 80, 900)
    y = curved(design.masks)
    alone = table(surrogate, design, y)
    estimates = fitted(surrogate, design, np.column_stack([y**2, y * 1e-30, y + 1e6]))
    rows = statistics(pickle.loads(pickle.dumps(estimates)), each(estimates))
    for name in ("coef", "std_err"):
        np.testing.assert_allclose(rows[name][:, 1] * 1e30, alone[name], atol=1e-6)
        np.testing.assert_allclose(rows[name][:, 2], alone[name], atol=1e-6)


@pytest.mark.parametrize("surrogate", [*LINEAR, Interactions()])
@pytest.mark.parametrize("n_players", [4, 20, 100])
def test_a_constant_model_has_no_effects(surrogate, n_players):
    design = draw(Poisson(), n_players, 600)
    jitter = 0.7 + 5e-8 * design.masks[:, 0]
    rows = table(surrogate, design, jitter, resolution=1e-7)
    assert not rows["coef"].any()
    assert (rows["qvalue"] == 1).all()
    assert "No effect" in fitted(surrogate, design, jitter, 1e-7).warnings[0]


@pytest.mark.parametrize("surrogate", [Auto(), OLS()])
@pytest.mark.parametrize("sampler", SAMPLERS)
@pytest.mark.parametrize("n_players", [30, 120])
@pytest.mark.parametrize(("dtype", "resolution"), [(np.float32, 5e-7), (np.float64, 0)])
def test_rounding_is_never_a_discovery(surrogate, sampler, n_players, dtype, resolution):
    slopes = np.zeros(n_players, dtype)
    slopes[:8] = np.linspace(-0.3, 0.9, 8)
    design = draw(sampler, n_players, 1500)
    rows = table(surrogate, design, design.masks @ slopes, resolution, correction="none")
    np.testing.assert_allclose(rows["coef"], slopes, atol=1e-6)
    assert (rows["pvalue"][:8] < 1e-9).all()
    assert (rows["pvalue"][8:] == 1).all()


@pytest.mark.parametrize("n_players", [6, 30, 300])
def test_interactions_show_redundant_and_jointly_necessary_pairs(n_players):
    design = draw(Poisson(), n_players, 4000)
    m = design.masks
    y = 1.0 * (m[:, 0] & m[:, 1]) + 2.0 * (m[:, 2] | m[:, 3])
    estimates = fitted(Interactions(), design, y)
    rows = statistics(estimates, each(estimates))
    found = {
        tuple(pair): round(coef, 3)
        for pair, coef, q in zip(
            estimates.pairs, rows["coef"][n_players:, 0], rows["qvalue"][n_players:, 0], strict=True
        )
        if q < 0.05
    }
    assert found == {(0, 1): 1, (2, 3): -2}
    np.testing.assert_allclose(rows["coef"][:4, 0], [0.8, 0.8, 0.4, 0.4], atol=1e-6)
    assert estimates.r2 > 0.999


def test_a_poor_fit_points_to_interactions():
    design = draw(Poisson(), 20, 2000)
    y = design.masks[:, :2].any(axis=1)
    assert "surrogate='interactions'" in fitted(Auto(), design, y).warnings[0]
    assert not fitted(Interactions(), design, y).warnings


def test_many_players_need_little_more_memory_than_their_bits():
    tracemalloc.start()
    design = draw(Poisson(), 40_000, 1000)
    y = np.concatenate([curved(design.rows(i, i + 50)[:, :6]) for i in range(0, 1000, 50)])
    rows = table(Auto(), design, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * design.bits.nbytes
    assert set(np.argsort(-np.abs(rows["coef"]))[:6]) == set(range(6))


@pytest.mark.parametrize("surrogate", LINEAR)
def test_a_player_that_is_hardly_ever_removed_gets_no_interval(surrogate):
    masks = draw(Poisson(), 12, 300).masks
    masks[:, 0] = masks[1:, 1] = True
    masks[0, 1] = False
    design = Design(masks, rate=0.2)
    rows = table(surrogate, design, curved(masks))
    assert np.isnan(rows["qvalue"]).tolist() == [True] * 2 + [False] * 10
    assert "2 of 12 players" in fitted(surrogate, design, curved(masks)).warnings[0]


def test_least_squares_refuses_what_it_cannot_identify():
    masks = draw(Poisson(), 30, 200).masks
    with pytest.raises(ValueError, match="more independent samples"):
        fitted(OLS(), Design(masks[:25]), curved(masks[:25]))
    masks[:, 1] = masks[:, 0]
    with pytest.raises(ValueError, match="always removed together"):
        fitted(OLS(), Design(masks), curved(masks))
    with pytest.raises(ValueError, match="always removed together"):
        to_statsmodels(Design(masks), curved(masks), range(30))


def test_invalid_pairings_are_named():
    shapley, unknown = draw(Shapley(), 20, 400), Design(draw(Poisson(), 20, 400).masks)
    with pytest.raises(ValueError, match="no valid inference with sampler='shapley'"):
        fitted(Interactions(), shapley, curved(shapley.masks))
    with pytest.raises(ValueError, match="constrained regression"):
        to_statsmodels(shapley, curved(shapley.masks), range(20))
    plain = as_surrogate(linear_model.LinearRegression())
    assert "not Shapley values" in fitted(plain, shapley, curved(shapley.masks)).warnings[0]
    assert "no valid intervals" in fitted(Ridge(), unknown, curved(unknown.masks)).warnings[0]
    assert np.isnan(table(Lasso(), unknown, curved(unknown.masks))["pvalue"]).all()


def test_a_scikit_learn_estimator_gives_effects_and_no_invented_statistics():
    design, estimator = draw(Poisson(), 20, 1500), linear_model.LinearRegression()
    y = curved(design.masks)
    rows = table(as_surrogate(estimator), design, y)
    np.testing.assert_allclose(rows["coef"], table(OLS(), design, y)["coef"])
    assert all(np.isnan(rows[name]).all() for name in ("std_err", "ci_low", "pvalue", "qvalue"))
    assert not hasattr(estimator, "coef_")
    with pytest.raises(TypeError, match="must be linear"):
        fitted(as_surrogate(DecisionTreeRegressor()), design, y)


def test_a_custom_surrogate_is_scored_on_rows_that_it_never_saw():
    design, noise = draw(Poisson(), 100, 200), np.random.default_rng(3).normal(size=200)
    assert fitted(as_surrogate(linear_model.LinearRegression()), design, noise).r2 < 0


@pytest.mark.parametrize(
    ("result", "message"),
    [
        (lambda: np.zeros(12), "must return Estimates"),
        (lambda: Estimates(np.zeros(11)), r"must have shape \(12, 1\)"),
        (lambda: Estimates(np.full(12, np.nan)), "NaN"),
        (lambda: Estimates(np.zeros(12), covariance=np.eye(3)), "covariance must be"),
        (lambda: Estimates(np.zeros(12), exact=True), "was sampled"),
    ],
)
def test_a_custom_surrogates_mistakes_are_named(result, message):
    class Custom:
        def fit(self, design, outputs):
            return result()

    design = draw(Poisson(), 12, 100)
    with pytest.raises((TypeError, ValueError), match=message):
        fitted(Custom(), design, curved(design.masks))


@pytest.mark.parametrize(
    "make", [lambda: Ridge(-1), lambda: Lasso(0), lambda: Ridge("cv"), lambda: Interactions(1)]
)
def test_bad_settings_are_refused(make):
    with pytest.raises(ValueError, match="must be"):
        make()


@pytest.mark.parametrize("candidate", [OLS, 3, curved])
def test_other_things_are_not_surrogates(candidate):
    with pytest.raises(TypeError, match="surrogate="):
        as_surrogate(candidate)


@pytest.mark.parametrize("is_weighted", [False, True])
def test_linear_time_errors_are_close_to_hc3(is_weighted):
    rng = np.random.default_rng(0)
    masks = rng.random((1600, 150)) > 0.2
    weights = rng.uniform(0.3, 2, len(masks)) if is_weighted else None
    design = Design(masks, weights, rate=0.2, reweighted=is_weighted)
    outputs = np.tanh(masks @ rng.normal(size=(150, 1)) / 4) + ~masks[:, :1] * rng.normal(
        size=(1600, 1)
    )
    ours = Auto().fit(design, outputs)
    regressors = sm.add_constant(masks.astype(float))
    truth = sm.WLS(outputs[:, 0], regressors, 1 if weights is None else weights).fit(cov_type="HC3")
    np.testing.assert_allclose(ours.coef[:, 0], truth.params[1:], atol=1e-9)
    ratios = np.sqrt(ours.errors.variance(csr_array(np.eye(150)))[:, 0]) / truth.bse[1:]
    assert abs(np.median(ratios) - 1) < 0.02 and np.quantile(np.abs(ratios - 1), 0.95) < 0.1


def test_where_a_few_samples_carry_the_noise_the_errors_are_hc3s():
    masks = np.random.default_rng(0).random((1600, 150)) > 0.2
    outputs = (~masks[:, :3]).all(axis=1, keepdims=True).astype(float)
    errors = Auto().fit(Design(masks, rate=0.2), outputs).errors
    truth = sm.OLS(outputs[:, 0], sm.add_constant(masks.astype(float))).fit(cov_type="HC3")
    ours = np.sqrt(errors.variance(csr_array(np.eye(150)))[:, 0])
    np.testing.assert_allclose(ours, truth.bse[1:], rtol=1e-4)
