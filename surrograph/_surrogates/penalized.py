"""What ridge and lasso share: a shrunken fit, and unbiased effects built on it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from surrograph._arrays import Floats
from surrograph._samplers import Design
from surrograph._samplers.bits import pieces
from surrograph._surrogates.debias import Scores, can_debias, check_rows, debiased
from surrograph._surrogates.estimates import Estimates
from surrograph._surrogates.ols import least_squares
from surrograph._surrogates.regression import Regression


class Shrunken(NamedTuple):
    """A penalized fit to one output."""

    penalty: float
    coef: Floats
    """Fitted on all rows."""
    rough: Floats
    """The mean over rows of the fits that gave `held_out`."""
    held_out: Floats
    """Each row's residual from a fit without it."""


@dataclass(frozen=True)
class Penalized(ABC):
    penalty: float | None = None

    def __post_init__(self) -> None:
        if self.penalty is None:
            return
        if not isinstance(self.penalty, int | float | np.number) or not 0 < self.penalty < np.inf:
            raise ValueError(
                "penalty must be a positive number, or None to choose it by cross-validation; "
                f"got {self.penalty!r}. For no penalty use surrogate='ols'."
            )
        object.__setattr__(self, "penalty", float(self.penalty))

    @abstractmethod
    def _shrink(self, regression: Regression, means: Floats, y: Floats) -> list[Shrunken]:
        """A fit to each column of `y`, which is centred, given the regressors' `means`."""

    def check(self, design: Design) -> None:
        """Refuse a design before the model is run on it."""
        check_rows(design)

    def fit(self, design: Design, outputs: Floats) -> Estimates:
        self.check(design)
        name, regression = type(self).__name__.lower(), Regression(design)
        if design.exact and (self.penalty is None or not regression.n):
            exact = least_squares(regression, outputs)
            note = f"With no sampling error to guard against, the {name} penalty is zero."
            return replace(exact, coef_penalized=exact.coef, notes=(note,))

        y, parts = regression.response(outputs), pieces(regression.width, regression.n)
        means = np.concatenate([regression.mean(regression.take(part).T) for part in parts])
        fits = self._shrink(regression, means, y - regression.mean(y))
        penalties, shrunk, rough, held_out = (np.array(part).T for part in zip(*fits, strict=True))
        penalized = regression.effects(outputs, shrunk)
        low, high = f"{penalties.min():.3g}", f"{penalties.max():.3g}"
        how = "given" if self.penalty else "chosen by cross-validation"
        notes = (f"The {name} penalty, {how}, is {low if low == high else f'{low} to {high}'}.",)
        if design.exact:
            return replace(
                least_squares(regression, outputs), coef_penalized=penalized, notes=notes
            )
        fields = {"coef_penalized": penalized, "notes": notes}
        if can_debias(regression):
            fields["method"] = f"debiased {name} with robust errors"
            return debiased(Scores(regression), outputs, rough, held_out, **fields)
        bare = regression.estimates(outputs, shrunk, means, held_out, method=name, **fields)
        warning = (
            f"The {name} has no valid intervals with this sampler, which promises neither "
            "independent nor exchangeable removal at equal weights, so the statistics are empty "
            "and coef is shrunken. Use surrogate='ols'."
        )
        return replace(bare, warnings=(warning,))
