import warnings

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats
from scipy.sparse import csr_array
from sklearn.linear_model import LinearRegression
from statsmodels.stats.multitest import multipletests

import surrograph as sg
from surrograph._engine.budget import default_budget
from surrograph._inference import joint_test, settled, statistics
from surrograph._inference.intervals import CORRECTIONS
from surrograph._samplers import Design, Poisson, PoissonCount, Shapley
from surrograph._surrogates import OLS, Auto, Estimates, Interactions, Lasso, Ridge
from tests.statistics.helpers import curved, draw, each, fitted, table


@pytest.mark.parametrize("correction", [name for name in CORRECTIONS if name != "none"])
def test_corrections_are_statsmodels(correction):
    design = draw(Poisson(), 40, 500)
    rows = table(OLS(), design, curved(design.masks), correction=correction)
    np.testing.assert_allclose(rows["qvalue"], multipletests(rows["pvalue"], 0.05, correction)[1])


@pytest.mark.parametrize(
    ("option", "message"),
    [({"correction": "bh"}, "fdr_bh"), ({"confidence": 95}, "0.95"), ({"min_effect": -1}, "zero")],
)
def test_bad_options_are_refused(option, message):
    with pytest.raises(ValueError, match=message):
        statistics(Estimates(np.ones(1)), csr_array(np.eye(1)), **option)


@pytest.mark.parametrize("n_players", [20, 100])
def test_a_zero_row_is_exact_and_outside_the_family(n_players):
    design = draw(Poisson(), n_players, 500)
    estimates = fitted(Auto(), design, curved(design.masks))
    rows = statistics(estimates, csr_array(np.eye(n_players + 50, n_players)))
    np.testing.assert_equal(rows["qvalue"][:-50], statistics(estimates, each(estimates))["qvalue"])
    last = {name: values[-1, 0] for name, values in rows.items()}
    assert last == dict(coef=0, std_err=0, ci_low=0, ci_high=0, pvalue=1, qvalue=1, exact=True)


def test_the_smallest_effect_test_has_its_level_at_the_boundary():
    for truth in (0.05, 1.0):
        draws = stats.norm.ppf((np.arange(400) + 0.5) / 400, truth, 0.1)
        estimates = Estimates(draws, covariance=0.01 * np.eye(400))
        pvalues = statistics(estimates, each(estimates), min_effect=truth)["pvalue"]
        assert (pvalues < 0.05).mean() == pytest.approx(0.05, abs=0.003)


def test_sums_and_joint_tests_agree_with_statsmodels():
    design = draw(Poisson(), 20, 300)
    y = curved(design.masks)
    theirs = sm.OLS(y, sm.add_constant(design.masks.astype(float))).fit(cov_type="HC3")
    estimates, rows = fitted(OLS(), design, y), np.eye(21)[[15, 17, 19]]
    difference = statistics(estimates, csr_array(rows[:1, 1:] - rows[1:2, 1:]))
    assert difference["std_err"].item() == pytest.approx(theirs.t_test(rows[0] - rows[1]).sd.item())
    wald = theirs.wald_test(rows, scalar=True)
    repeated = csr_array(np.vstack([rows, rows[0], 0 * rows[0]])[:, 1:])
    assert np.ravel(joint_test(estimates, repeated)) == pytest.approx(
        [wald.statistic, 3, wald.pvalue]
    )


def test_joint_tests_of_exact_and_bare_estimates():
    design, rows = draw(Poisson(), 4, 16), csr_array(np.eye(4))
    exact = fitted(Auto(), design, design.masks[:, 0])
    assert [joint_test(exact, part)[2].item() for part in (rows[:2], rows[2:])] == [0, 1]
    assert np.isnan(joint_test(Estimates(np.ones(4)), rows)[2])


def test_settled_uses_the_error_of_each_difference():
    coef, rows = np.array([-5.0, 2.0, 1.0, 0.0]), csr_array(np.eye(4))

    def verdict(correlation, k=2):
        covariance = 0.25 * np.eye(4)
        covariance[1, 2] = covariance[2, 1] = 0.25 * correlation
        estimates = Estimates(coef, covariance=covariance)
        return settled(estimates, rows, np.arange(4), k, 0, np.sign(coef), 0.95).tolist()

    assert verdict(0.0) == [True, False]
    assert verdict(0.9) == [True, True]
    assert verdict(0.0, k=9) == [True] * 4
    assert not settled(Estimates(coef), rows, np.arange(4), 2, 0, np.sign(coef), 0.95).any()


def test_exact_twins_are_tied():
    design = draw(Poisson(), 3, 8)
    estimates = fitted(Auto(), design, np.tanh(design.masks @ [0.9, 0.3, 0.3]))
    assert settled(estimates, each(estimates), np.arange(3), 2, 0, 1, 0.95).tolist() == [1, 0]


def gather(n_players, ask=curved, **options):
    """The design, raw outputs and notes for a function of all the masks at once."""

    class Model:
        def predict(self, mask):
            return ask(mask[None])[0]

        def predict_batch(self, masks):
            return ask(masks)

    star = sg.Graph([np.arange(1, n_players + 1), np.zeros(n_players)])
    options = {"sampler": Poisson(), "rng": 0, "progress": False} | options
    with warnings.catch_warnings(action="ignore", category=sg.StatisticsWarning):
        exp = sg.explain(Model(), star, node=0, **options)
    return exp.samples.design, exp.samples.raw_outputs, exp.notes


def test_the_default_budget_grows_and_is_capped():
    budgets = [default_budget(n) for n in (1, 20, 300, 10**5, 10**7)]
    assert budgets[0] < budgets[1] < budgets[2] < budgets[3] == budgets[4]
    assert gather(10)[0].exact
    assert gather(300, surrogate=OLS())[0].n_samples > 10 * 300


@pytest.mark.parametrize("sampler", [Poisson(), PoissonCount(), Shapley()])
@pytest.mark.parametrize("surrogate", [Auto(), OLS()])
def test_precision_is_reached_and_the_evidence_lines_up(sampler, surrogate):
    design, raw, notes = gather(30, sampler=sampler, surrogate=surrogate, precision=0.03)
    rows = table(surrogate, design, raw)
    assert 0.02 < (rows["ci_high"] - rows["ci_low"]).max() <= 0.03
    assert design.n_samples > default_budget(30)
    assert "0.03 reached" in notes[0]
    np.testing.assert_allclose(raw[:, 0], curved(design.masks))


def test_precision_stops_at_the_cap_and_says_so():
    design, _, notes = gather(30, precision=1e-4, n_samples=3000, surrogate=Interactions())
    assert design.n_samples == 3000
    assert "not reached" in notes[0]


def test_precision_enumerates_once_that_is_cheaper():
    design, raw, _ = gather(13, precision=1e-4)
    assert design.exact
    assert len(raw) == 2**13


def test_precision_keeps_its_samples_when_the_surrogate_can_take_no_more():
    class Small(OLS):
        def check(self, design):
            if design.n_samples > 2000:
                raise ValueError("Too many.")

    design, raw, notes = gather(30, precision=1e-4, surrogate=Small())
    assert design.n_samples == len(raw) == default_budget(30)
    assert "not reached" in notes[0]
    assert notes[1] == "Too many."


@pytest.mark.parametrize(
    ("surrogate", "n_samples"), [(OLS(), 8000), (Ridge(), 8000), (Lasso(), 40_000)]
)
def test_fits_past_their_limits_are_refused_with_their_cost(surrogate, n_samples):
    design = Design.from_bits(np.zeros((n_samples, 800), np.uint8), 6400, rate=0.2)
    with pytest.raises(ValueError, match=r"GB.*surrogate='auto'"):
        surrogate.check(design)


def test_precision_needs_intervals():
    with pytest.raises(ValueError, match="needs intervals"):
        gather(30, precision=0.01, surrogate=LinearRegression())


@pytest.mark.parametrize(
    "options",
    [
        {"surrogate": OLS(), "n_samples": 50},
        {"surrogate": Interactions(), "sampler": Shapley()},
        {"n_samples": 3},
        {"precision": 0},
    ],
)
def test_hopeless_requests_are_refused_before_the_model_runs(options):
    def checked_only(masks):
        assert len(masks) <= 8, "the model ran on samples"
        return curved(masks)

    with pytest.raises(ValueError, match=r"n_samples|sampler|precision"):
        gather(100, ask=checked_only, **options)
