"""Least squares on all the players at once."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import blas, lapack

from surrograph._arrays import Bools, Floats
from surrograph._samplers import Design
from surrograph._surrogates.estimates import Contrasts, Estimates, quadratic_forms
from surrograph._surrogates.regression import MAX_ENTRIES, Regression
from surrograph._surrogates.robust import Robust

_MAX_PRODUCTS = 10**12
"""The most samples x players squared that least squares takes on."""


class Singular(ValueError):
    """The samples don't tell all the players apart."""


@dataclass(frozen=True)
class OLS:
    """Least squares with HC3 errors, as in statsmodels.

    Needs more samples than players, and time in proportion to samples x players squared.
    """

    def budget(self, n_players: int) -> int:
        """The fewest samples to take when the user names no number."""
        return 12 * n_players

    def check(self, design: Design) -> None:
        """Refuse a design before the model is run on it."""
        check_size(Regression(design))

    def fit(self, design: Design, outputs: Floats) -> Estimates:
        return least_squares(Regression(design), outputs)


def check_size(regression: Regression, n_outputs: int = 1) -> None:
    n, p = regression.n, regression.width
    entries, products = p * p * (n_outputs + 2), n * p * p * (n_outputs + 2) / 3
    if entries > MAX_ENTRIES or products > _MAX_PRODUCTS:
        raise ValueError(
            f"Least squares on {p:,} players and {n:,} samples needs about "
            f"{entries * 24 / 1e9:.1f} GB and {products:.0e} multiplications. Use "
            "surrogate='auto' with a built-in sampler, or fewer players (candidates=, hops=)."
        )
    if n < p + 2 and not regression.design.exact:
        raise Singular(
            f"Least squares needs more independent samples ({n:,}) than players ({p:,}). "
            "Raise n_samples, or use surrogate='auto' with a built-in sampler."
        )


def least_squares(regression: Regression, outputs: Floats, *, single: bool = False) -> Estimates:
    """With `single`, the errors are worked out in single precision: twice as fast, to 7 digits."""
    check_size(regression, outputs.shape[1])
    n, p, everyone = regression.n, regression.width, slice(None)
    y = regression.response(outputs)
    if not regression.constrained:
        y = y - regression.mean(y)
    # Samples go through in runs that fit the processor's cache, and leave only p x p sums behind.
    step = 8 * max(32, 2**13 // p)
    runs = [slice(start, start + step) for start in range(0, n, step)]
    weights = np.ones(n) if regression.weights is None else regression.weights
    means, gram, moments = _normal_equations(regression, y, weights, runs)
    idle = gram.diagonal() <= 1e-13 * n
    root = _inverse_root(gram, idle)
    inverse = root.T @ root
    coef = inverse @ moments
    residuals = y + means @ coef
    for run in runs:
        residuals[run] -= regression.take(everyone, rows=run).T @ coef
    if regression.design.exact:
        method = "exact, from every possible sample"
        return regression.estimates(outputs, coef, means, residuals, method=method)

    dtype = np.float32 if single else np.float64
    size = np.abs(residuals).max(axis=0)
    size[size == 0] = 1
    lower, unknown = root.astype(dtype), idle
    trmm = blas.strmm if single else blas.dtrmm
    matrices = np.zeros((y.shape[1], p, p), dtype)
    for run in runs:
        x = regression.take(everyone, dtype, run)
        x -= means.astype(dtype)[:, None]
        white = trmm(1, lower, x.T, side=1, lower=1, trans_a=1, overwrite_b=1).T
        leverage = np.einsum("ji,ji->i", white, white).astype(float)
        leverage = weights[run] * (leverage + (not regression.constrained) / n)
        # A row that alone decides a coefficient has no residual, so that error is unknown.
        if (alone := leverage > 1 - (1e-4 if single else 1e-8)).any():
            pull = np.abs(root.T @ white[:, alone])
            unknown = unknown | (pull > 1e-3 * pull.max(axis=0)).any(axis=1)
        residuals[run] /= np.where(alone, np.inf, 1 - leverage)[:, None]
        for matrix, column in zip(matrices, (residuals[run] / size).T, strict=True):
            terms = white * (column * weights[run]).astype(dtype)
            matrix += terms @ terms.T
    covariances = (lower.T @ matrices @ lower) * size[:, None, None] ** 2
    # Under a sum constraint, take out the constant that pinned the solution.
    unit = inverse - inverse.mean() if regression.constrained else inverse
    floored = not regression.binary
    errors = _HC3(np.concatenate([covariances, [unit]]), residuals, unknown, floored)
    fields: dict[str, Any] = {"errors": errors}
    if regression.binary:
        spread = np.sqrt(np.maximum(np.einsum("cjj->jc", covariances), 0))
        fields["tail_errors"] = errors.for_tails(coef, spread, 1 - means.mean())
    method = "OLS" if regression.weights is None else "weighted least squares"
    method += " with robust errors" if floored else " with HC3 errors"
    return regression.estimates(outputs, coef, means, residuals, method=method, **fields)


def _normal_equations(
    regression: Regression, y: Floats, weights: Floats, runs: list[slice]
) -> tuple[Floats, Floats, Floats]:
    """The regressors' means, and their centred products with each other and with `y`."""
    n, p = regression.n, regression.width
    right = np.column_stack([y, np.ones(n)]) * weights[:, None]
    gram, moments = np.zeros((p, p)), np.zeros((p, right.shape[1]))
    for run in runs:
        x = regression.take(slice(None), rows=run)
        moments += x @ right[run]
        if regression.weights is not None:
            x *= np.sqrt(weights[run])
        elif regression.binary:
            x = x.astype(np.float32)  # Sums of zeros and ones stay exact.
        gram += x @ x.T
    if regression.constrained:
        # Adding a constant to every coefficient changes no prediction; this pins it at zero.
        return np.zeros(p), gram + max(gram.trace(), 1) / p**2, moments[:, :-1]
    means = moments[:, -1] / n
    return means, gram - n * means[:, None] * means, moments[:, :-1]


def _inverse_root(gram: Floats, idle: Bools) -> Floats:
    """A lower triangle R with R'R the inverse over the players that are not `idle`, else zero."""
    gram[idle] = gram[:, idle] = 0
    gram[idle, idle] = 1
    factor, failed = lapack.dpotrf(gram, lower=True)
    if failed or (factor.diagonal() ** 2 < 1e-10 * gram.diagonal()).any():
        raise Singular(
            "Least squares can't tell the players apart, as some are always removed together. "
            "Raise n_samples, tie such players with groups=, or use surrogate='auto'."
        )
    root = lapack.dtrtri(factor, lower=True)[0]
    root[:, idle] = 0
    return root


class _HC3(Robust):
    def __init__(self, matrices: Floats, held_out: Floats, unknown: Bools, floored: bool) -> None:
        super().__init__(held_out, unknown, floored)
        self.matrices = matrices

    def _variances(self, contrasts: Contrasts) -> Floats:
        return quadratic_forms(contrasts, self.matrices)

    def _covariances(self, contrasts: Contrasts, column: int) -> tuple[Floats, Floats]:
        sandwich, unit = (contrasts @ (contrasts @ self.matrices[k]).T for k in (column, -1))
        return sandwich, unit
