"""Least squares on all the players at once."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from surrograph._arrays import Bools, Floats
from surrograph._samplers import Design
from surrograph._surrogates.estimates import Contrasts, Estimates
from surrograph._surrogates.regression import Regression
from surrograph._surrogates.sandwich import Sandwich

MAX_ENTRIES = 10**8
"""The most samples x players that least squares takes on: two such matrices fill 1.6 GB."""


class Singular(ValueError):
    """The samples don't tell all the players apart."""


@dataclass(frozen=True)
class OLS:
    """Least squares with HC3 errors, as in statsmodels.

    Needs more samples than players, and time in proportion to samples x players squared.
    """

    def budget(self, n_players: int) -> int:
        """The fewest samples to take when the user names no number."""
        return 8 * n_players

    def check(self, design: Design) -> None:
        """Refuse a design before the model is run on it."""
        check_size(Regression(design))

    def fit(self, design: Design, outputs: Floats) -> Estimates:
        return least_squares(Regression(design), outputs)


def check_size(regression: Regression) -> None:
    n, p = regression.n, regression.width
    if n * p > MAX_ENTRIES:
        raise ValueError(
            f"Least squares on {p:,} players and {n:,} samples needs {n * p * 16 / 1e9:.1f} GB. "
            "Use surrogate='auto' with a built-in sampler, or fewer players (candidates=, hops=)."
        )
    if n < p + 2 and not regression.design.exact:
        raise Singular(
            f"Least squares needs more independent samples ({n:,}) than players ({p:,}). "
            "Raise n_samples, or use surrogate='auto' with a built-in sampler."
        )


def least_squares(regression: Regression, outputs: Floats, *, floored: bool = False) -> Estimates:
    check_size(regression)
    x, y = regression.take(slice(None), np.float64), regression.response(outputs)
    means = np.zeros(len(x))
    if not regression.constrained:
        means = regression.mean(x.T)
        x -= means[:, None]
        y = y - regression.mean(y)
    weights = np.ones(regression.n) if regression.weights is None else regression.weights
    weighted = x if regression.weights is None else x * weights
    gram = weighted @ x.T
    if regression.constrained:
        # Adding a constant to every coefficient changes no prediction; this pins it at zero.
        gram += max(gram.trace(), 1) / len(x) ** 2
    idle = gram.diagonal() <= 1e-12 * gram.diagonal().max()
    inverse = _inverse(gram, idle)
    coef = inverse @ (weighted @ y)
    residuals = y - x.T @ coef
    if regression.design.exact:
        method = "exact, from every possible sample"
        return regression.estimates(outputs, coef, means, residuals, method=method)

    leverage = np.einsum("ji,ji->i", inverse @ x, weighted)
    if not regression.constrained:
        leverage += weights / regression.n
    # A row that alone decides a coefficient has no residual: that coefficient's error is unknown.
    alone = leverage > 1 - 1e-8
    unknown = idle | (np.abs(inverse @ weighted[:, alone]) > 1e-8).any(axis=1)
    held_out = residuals / np.where(alone, np.inf, 1 - leverage)[:, None]
    errors = Sandwich(_Projection(regression, means, inverse), held_out, unknown, floored)
    method = "OLS" if regression.weights is None else "weighted least squares"
    method += " with HC3 errors"
    return regression.estimates(outputs, coef, means, held_out, errors=errors, method=method)


def _inverse(gram: Floats, idle: Bools) -> Floats:
    """The inverse over the players that vary, with zeros for those that are `idle`."""
    gram[idle, idle] = 1
    factor, failed = lapack.dpotrf(gram, lower=True)
    if failed or (factor.diagonal() ** 2 < 1e-10 * gram.diagonal()).any():
        raise Singular(
            "Least squares can't tell the players apart, as some are always removed together. "
            "Raise n_samples, tie such players with groups=, or use surrogate='auto'."
        )
    root = lapack.dtrtri(factor, lower=True)[0]
    root[:, idle] = 0
    return root.T @ root


@dataclass(frozen=True, eq=False)
class _Projection:
    regression: Regression
    means: Floats
    inverse: Floats

    def of(self, contrasts: Contrasts) -> Floats:
        mix = contrasts @ self.inverse
        rows = mix @ self.regression.take(slice(None), np.float64)
        rows -= (mix @ self.means)[:, None]
        return rows if self.regression.weights is None else rows * self.regression.weights
