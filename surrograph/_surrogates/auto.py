"""The default surrogate."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from surrograph._arrays import Floats
from surrograph._backend import NUMPY, Backend
from surrograph._samplers import Design
from surrograph._surrogates.debias import can_debias, check_rows
from surrograph._surrogates.estimates import Estimates
from surrograph._surrogates.normal_equations import solve
from surrograph._surrogates.ols import Singular, check_size, estimates_from, least_squares
from surrograph._surrogates.regression import Regression
from surrograph._surrogates.screening import screened

_FEW = 256
"""The most coefficients for least squares on all at once, whose time grows with their square."""


@dataclass(frozen=True)
class Auto:
    """Least squares for few players and cross-fitting for many, in time linear in players.

    Examples
    --------
    >>> design = sg.Poisson().sample(20, 400, np.random.default_rng(0))
    >>> outputs = 2.0 * design.masks[:, :1] - design.masks[:, 1:2]
    >>> sg.Auto().fit(design, outputs).coef[:2, 0].round(1).tolist()
    [2.0, -1.0]
    """

    def check(self, design: Design) -> None:
        """Refuse a design before the model is run on it."""
        check_rows(design)
        if design.rate is None and not design.exchangeable:
            check_size(Regression(design))

    def fit(self, design: Design, outputs: Floats) -> Estimates:
        check_rows(design)
        return fit_suitably([(Regression(design), outputs)], NUMPY)[0]


def suits_least_squares(regression: Regression) -> bool:
    few = regression.width <= min(_FEW, regression.n // 4)
    return few or regression.design.exact or not can_debias(regression)


def fit_suitably(
    problems: Sequence[tuple[Regression, Floats]], backend: Backend
) -> list[Estimates]:
    """Each regression on its outputs. The small ones are solved together."""
    plain = {
        place: (regression, regression.response(outputs))
        for place, (regression, outputs) in enumerate(problems)
        if suits_least_squares(regression) and not regression.constrained
        if regression.design.exact or can_debias(regression)
    }
    solved = dict(zip(plain, solve([*plain.values()], backend, "hc3 to seven digits"), strict=True))
    return [
        estimates_from(solution, *problem) if (solution := solved.get(place)) else _alone(*problem)
        for place, problem in enumerate(problems)
    ]


def _alone(regression: Regression, outputs: Floats) -> Estimates:
    if regression.design.exact or not can_debias(regression):
        return least_squares(regression, outputs)
    if suits_least_squares(regression):
        with suppress(Singular):
            return least_squares(regression, outputs)
    return screened(regression, outputs)
