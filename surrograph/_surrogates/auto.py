"""The default surrogate."""

from contextlib import suppress
from dataclasses import dataclass

from surrograph._arrays import Floats
from surrograph._samplers import Design
from surrograph._surrogates.debias import can_debias, check_rows
from surrograph._surrogates.estimates import Estimates
from surrograph._surrogates.ols import Singular, check_size, least_squares
from surrograph._surrogates.regression import Regression
from surrograph._surrogates.screening import screened

_FEW = 256
"""The most coefficients for least squares on all at once, whose time grows with their square."""


@dataclass(frozen=True)
class Auto:
    """Least squares for few players and cross-fitting for many, in time linear in players."""

    def check(self, design: Design) -> None:
        """Refuse a design before the model is run on it."""
        check_rows(design)
        if design.rate is None and not design.exchangeable:
            check_size(Regression(design))

    def fit(self, design: Design, outputs: Floats) -> Estimates:
        check_rows(design)
        return fit_suitably(Regression(design), outputs)


def fit_suitably(regression: Regression, outputs: Floats) -> Estimates:
    if regression.design.exact or not can_debias(regression):
        return least_squares(regression, outputs)
    if regression.width <= min(_FEW, regression.n // 4):
        with suppress(Singular):
            return least_squares(regression, outputs, single=not regression.constrained)
    return screened(regression, outputs)
