"""The default surrogate."""

from collections.abc import Mapping, Sequence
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
_FEW_CARRIERS = 40
"""If fewer samples carry the noise, errors hang on each one's influence, which only HC3 has."""
_Problem = tuple[Regression, Floats]
"""A regression and its outputs."""


@dataclass(frozen=True)
class Auto:
    """Least squares for few players and cross-fitting for many, in time linear in players.

    Up to 64 players the errors are HC3's, as they are up to 256 if a few samples carry the noise.
    Otherwise they come from held-out residuals, and are within a tenth of HC3 for 99% of edges.

    Past 256 players, each of four folds is predicted from up to 150 leading players that the other
    three pick and fit. An effect is then its fitted coefficient, plus the difference in mean
    held-out residual between keeping and deleting the player. As deletions are independent, that is
    unbiased whichever were picked.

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


def fit_suitably(problems: Sequence[_Problem], backend: Backend) -> list[Estimates]:
    """Each regression on its outputs. The small ones are solved together."""
    fitted = {}
    for_contrasts: dict[int, _Problem] = {}
    for_hc3: dict[int, _Problem] = {}
    for place, (regression, outputs) in enumerate(problems):
        is_exact = regression.design.exact
        is_plain = not regression.constrained and (is_exact or can_debias(regression))
        if is_plain and suits_least_squares(regression):
            is_sampled_plainly = regression.independent and regression.binary and not is_exact
            has_many = is_sampled_plainly and regression.width > _FEW_FOR_HC3
            (for_contrasts if has_many else for_hc3)[place] = regression, outputs
    for place, solved in _solved(for_contrasts, backend, "held-out residuals"):
        estimates = _with_contrast_errors(solved, *problems[place])
        assert isinstance(estimates.errors, ContrastErrors)
        if estimates.errors.carriers.min() < _FEW_CARRIERS:
            for_hc3[place] = problems[place]
        else:
            fitted[place] = estimates
    for place, solved in _solved(for_hc3, backend, "hc3 to seven digits"):
        fitted[place] = estimates_from(solved, *problems[place])
    return [fitted.get(place) or _alone(*problem) for place, problem in enumerate(problems)]


def _solved(
    problems: Mapping[int, _Problem], backend: Backend, wanted: Wanted
) -> list[tuple[int, Solved]]:
    """The solutions by place, of those that have one. With no constraint, outputs are responses."""
    solutions = zip(problems, solve(list(problems.values()), backend, wanted), strict=True)
    return [(place, solved) for place, solved in solutions if solved is not None]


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
