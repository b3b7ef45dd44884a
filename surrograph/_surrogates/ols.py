"""Least squares on all the players at once."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from surrograph._arrays import Bools, Floats
from surrograph._samplers import Design
from surrograph._surrogates.estimates import Contrasts, Estimates, quadratic_forms
from surrograph._surrogates.normal_equations import Solved, solve
from surrograph._surrogates.regression import MAX_ENTRIES, Regression
from surrograph._surrogates.robust import Robust

_MAX_PRODUCTS = 10**12
"""The most samples x players squared that least squares takes on."""


class Singular(ValueError):
    """The samples don't tell all the players apart."""


@dataclass(frozen=True)
class OLS:
    """Least squares with HC3 errors, as in statsmodels.

    Needs more samples than players, and time in proportion to samples x players squared. That
    product may be at most 10^12.

    Examples
    --------
    >>> design = sg.Poisson().sample(20, 400, np.random.default_rng(0))
    >>> outputs = 2.0 * design.masks[:, :1] - design.masks[:, 1:2]
    >>> sg.OLS().fit(design, outputs).coef[:2, 0].round(1).tolist()
    [2.0, -1.0]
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


def least_squares(regression: Regression, outputs: Floats) -> Estimates:
    check_size(regression, outputs.shape[1])
    (solved,) = solve([(regression, regression.response(outputs))], regression.backend, "hc3")
    if solved is None:
        raise Singular(
            "Least squares can't tell the players apart, as some are always removed together. "
            "Raise n_samples, tie such players with groups=, or use surrogate='auto'."
        )
    return estimates_from(solved, regression, outputs)


def estimates_from(solved: Solved, regression: Regression, outputs: Floats) -> Estimates:
    fitted = outputs, solved.coef, solved.means, solved.residuals
    if solved.spread is None:
        return regression.estimates(*fitted, method="exact, from every possible sample")
    # Under a sum constraint, take out the constant that pinned the solution.
    unit = solved.inverse - solved.inverse.mean() if regression.constrained else solved.inverse
    floored, residuals = not regression.binary, solved.residuals
    if regression.design.reweighted:
        residuals = regression.weighted(residuals)
    errors = _HC3(np.concatenate([solved.spread, [unit]]), residuals, solved.unknown, floored)
    fields: dict[str, Any] = {"errors": errors}
    if regression.binary:
        spread = np.sqrt(np.maximum(np.einsum("cjj->jc", solved.spread), 0))
        fields["tail_errors"] = errors.for_tails(solved.coef, spread, 1 - solved.means.mean())
    method = "OLS" if regression.weights is None else "weighted least squares"
    method += " with robust errors" if floored else " with HC3 errors"
    return regression.estimates(*fitted, method=method, **fields)


class _HC3(Robust):
    def __init__(self, matrices: Floats, held_out: Floats, unknown: Bools, floored: bool) -> None:
        super().__init__(held_out, unknown, floored)
        self.matrices = matrices

    def _variances(self, contrasts: Contrasts) -> Floats:
        return quadratic_forms(contrasts, self.matrices)

    def _covariances(self, contrasts: Contrasts, column: int) -> tuple[Floats, Floats]:
        sandwich, unit = (contrasts @ (contrasts @ self.matrices[k]).T for k in (column, -1))
        return sandwich, unit
