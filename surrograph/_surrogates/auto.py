"""The default surrogate."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from surrograph._arrays import Floats
from surrograph._backend import NUMPY, Backend
from surrograph._samplers import Design
from surrograph._surrogates.debias import ContrastErrors, Scores, can_debias, check_rows
from surrograph._surrogates.estimates import Estimates
from surrograph._surrogates.normal_equations import Solved, Wanted, solve
from surrograph._surrogates.ols import Singular, check_size, estimates_from, least_squares
from surrograph._surrogates.regression import Regression
from surrograph._surrogates.screening import screened

_FEW = 256
"""The most coefficients for least squares on all at once, whose time grows with their square."""
_FEW_FOR_HC3 = 64
"""With more, HC3 errors would take several times as long as the fit."""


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
    by_errors: dict[Wanted, dict[int, tuple[Regression, Floats]]] = defaultdict(dict)
    for place, (regression, outputs) in enumerate(problems):
        is_exact = regression.design.exact
        is_plain = not regression.constrained and (is_exact or can_debias(regression))
        if is_plain and suits_least_squares(regression):
            is_sampled_plainly = regression.independent and regression.binary and not is_exact
            has_many = is_sampled_plainly and regression.width > _FEW_FOR_HC3
            wanted: Wanted = "held-out residuals" if has_many else "hc3 to seven digits"
            by_errors[wanted][place] = regression, regression.response(outputs)
    fitted = {}
    for wanted, alike in by_errors.items():
        finish = _with_contrast_errors if wanted == "held-out residuals" else estimates_from
        for place, solved in zip(alike, solve([*alike.values()], backend, wanted), strict=True):
            if solved is not None:
                fitted[place] = finish(solved, *problems[place])
    return [fitted.get(place) or _alone(*problem) for place, problem in enumerate(problems)]


def _with_contrast_errors(solved: Solved, regression: Regression, outputs: Floats) -> Estimates:
    """Errors that come close to HC3's. With e_i held-out residuals and s_j a player's variance,

        variance_j = sum over i of ((x_ij - mean_j) w_i e_i / (n s_j))^2 / (1 - p / n)

    The last factor stands for the players' chance correlations, which the contrast ignores.
    """
    inflation = (1 - regression.width / regression.n) ** -0.5
    scores = Scores(regression, solved.means)
    errors = ContrastErrors(scores, regression.weighted(solved.residuals) * inflation)
    tail_errors = errors.for_tails(solved.coef, errors.of_players(), 1 - solved.means.mean())
    method = "OLS" if regression.weights is None else "weighted least squares"
    return regression.estimates(
        outputs,
        solved.coef,
        solved.means,
        solved.residuals,
        method=f"{method} with robust errors",
        errors=errors,
        tail_errors=tail_errors,
    )


def _alone(regression: Regression, outputs: Floats) -> Estimates:
    if regression.design.exact or not can_debias(regression):
        return least_squares(regression, outputs)
    if suits_least_squares(regression):
        with suppress(Singular):
            return least_squares(regression, outputs)
    return screened(regression, outputs)
