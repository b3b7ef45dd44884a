import numpy as np
import pytest
import statsmodels.api as sm
from sklearn.linear_model import LinearRegression

from surrograph._samplers import SAMPLERS, Design, Poisson, PoissonCount, Shapley
from surrograph._surrogates import OLS, SURROGATES, Estimates
from surrograph.testing import check_sampler, check_surrogate


@pytest.mark.parametrize("make", [*SAMPLERS.values(), lambda: Poisson(0.6), lambda: Shapley(False)])
def test_our_samplers_conform(make):
    check_sampler(make())


@pytest.mark.parametrize("make", [*SURROGATES.values(), LinearRegression])
def test_our_surrogates_conform(make):
    check_surrogate(make())


def sticky(p, n, rng):
    return Design(np.repeat(rng.random((n // 2, p)) > 0.2, 2, axis=0))


def lopsided(p, n, rng):
    return Design(rng.random((n, p)) > np.linspace(0.2, 0.4, p), exchangeable=True)


def counted(p, n, rng):
    masks = PoissonCount().sample(p, n, rng).masks
    return Design(masks, rate=0.2 if p > 4 else None)


def unweighted(p, n, rng):
    return Design(Poisson().sample(p, n, rng).masks, rate=0.2, exact=True)


@pytest.mark.parametrize(
    ("sample", "message"),
    [
        (lambda p, n, rng: rng.random((n, p)) > 0.2, "return a Design"),
        (lambda p, n, rng: Poisson().sample(p, n, np.random.default_rng()), "same seed"),
        (lambda p, n, rng: Design(np.random.rand(n, p) > 0.2), "only from the rng"),  # noqa: NPY002
        (lambda p, n, rng: Design(rng.random((n, p)) > 0.22, rate=0.2), "other rates"),
        (lambda p, n, rng: Design(rng.random((2 * n, p)) > 0.2), "budget"),
        (sticky, "independent draws"),
        (lopsided, "treated differently"),
        (counted, "correlated"),
        (unweighted, "probability"),
    ],
)
def test_broken_samplers_are_caught(sample, message):
    with pytest.raises(AssertionError, match=message):
        check_sampler(type("Broken", (), {"sample": staticmethod(sample)})())


def textbook(design, outputs):
    x = sm.add_constant(design.masks.astype(float))
    weights = 1.0 if design.weights is None else design.weights
    fits = [sm.WLS(y, x, weights).fit() for y in outputs.T]
    covariance = [fit.cov_params()[1:, 1:] for fit in fits]
    return Estimates(np.column_stack([fit.params[1:] for fit in fits]), covariance=covariance)


@pytest.mark.parametrize(
    ("fit", "message"),
    [
        (textbook, "Use robust errors"),
        (lambda design, y: OLS().fit(Design(design.masks), y), "with its weights"),
        (lambda design, y: OLS().fit(design, y[:, :1]), "shape"),
        (lambda design, y: OLS().fit(design, -y), "mean effect"),
    ],
)
def test_broken_surrogates_are_caught(fit, message):
    with pytest.raises(AssertionError, match=message):
        check_surrogate(type("Broken", (), {"fit": staticmethod(fit)})())
