"""Slopes with replicates, from which any function of them gets an error.

Each replicate is the estimate plus the pull of one group of samples, to first order as in a
delete-a-group jackknife. Groups go by a sample's number, so the replicates of two fits on the same
samples, or of two models with one seed, vary together as their estimates do.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from surrograph._arrays import Bools, Floats
from surrograph._backend import NUMPY, Backend
from surrograph._samplers import Design
from surrograph._samplers.bits import count_ones, pieces
from surrograph._surrogates.auto import suits_least_squares
from surrograph._surrogates.debias import Scores, can_debias
from surrograph._surrogates.normal_equations import GROUPS, solve
from surrograph._surrogates.regression import Regression
from surrograph._surrogates.screening import screen

_FEWEST_REMOVALS = 3


@dataclass(frozen=True, eq=False)
class Slopes:
    """An estimate's error is the root of the sum of its squared pulls."""

    coef: Floats
    """Players by outputs."""
    pulls: Floats
    """Groups by players by outputs. There are no groups for an exact estimate."""
    variance: Floats
    """Of each output, or 1 if it has none: the estimate, and then a row for each replicate."""

    @property
    def replicates(self) -> Floats:
        """The estimate, and then each group's replicate of it."""
        return np.concatenate([self.coef[None], self.coef + self.pulls])


def slopes(problems: Sequence[tuple[Design, Floats]], backend: Backend = NUMPY) -> list[Slopes]:
    """The slopes of each design's outputs (samples by outputs), fitted as "auto" fits them."""
    posed = [(r := Regression(design, backend=backend), r.response(y)) for design, y in problems]
    few = [place for place, (regression, _) in enumerate(posed) if suits_least_squares(regression)]
    solved = dict(zip(few, solve([posed[place] for place in few], backend, "groups"), strict=True))
    found = []
    for place, (regression, y) in enumerate(posed):
        if (one := solved.get(place)) is None:
            coef, pulls = _screened(regression, y)
        elif one.spread is None:
            coef, pulls = one.coef, np.zeros((0, *one.coef.shape))
        else:
            # A fit's own residuals are smaller than fresh ones, by the share that it has used up.
            free = max(1 - (regression.width + 1) / regression.n, 1e-3)
            coef, pulls = one.coef, one.spread / np.sqrt(free)
        variance = _variance(regression, y)
        variance[:, (still := variance[0] == 0)] = 1
        if len(pulls):
            pulls = (pulls - pulls.mean(axis=0)) * np.sqrt(GROUPS / (GROUPS - 1))
            _widen_unseen(regression, pulls, variance[0], still)
        effects = regression.effects(problems[place][1], coef)
        found.append(Slopes(effects, pulls.astype(np.float32), variance[: 1 + len(pulls)]))
    return found


def _dealt(values: Floats) -> Floats:
    """Samples by outputs, as deals by groups by outputs."""
    padded = np.zeros((-(-len(values) // GROUPS) * GROUPS, values.shape[1]))
    padded[: len(values)] = values
    return padded.reshape(-1, GROUPS, values.shape[1])


def _variance(regression: Regression, y: Floats) -> Floats:
    squares = (y - regression.mean(y)) ** 2 if regression.n else y
    variance = regression.mean(squares) if regression.n else np.zeros(y.shape[1])
    pulls = _dealt(regression.weighted(squares - variance)).sum(axis=0) / max(1, regression.n)
    return np.vstack([variance, np.maximum(variance + pulls, variance / 4)])


def _screened(regression: Regression, y: Floats) -> tuple[Floats, Any]:
    coef = np.zeros((regression.width, y.shape[1]))
    if not can_debias(regression):  # and least squares could not tell the players apart
        return coef, np.full((GROUPS, *coef.shape), np.nan)
    scores, pulls = Scores(regression), np.empty((GROUPS, *coef.shape), np.float32)
    for column, response in enumerate(y.T):
        rough, held_out = screen(scores, response)
        residuals = regression.weighted(held_out[:, None] - regression.mean(held_out))
        terms = _dealt(residuals)[:, :, 0].astype(np.float32)
        shifts = _dealt(residuals * scores.row[:, None]).sum(axis=0)
        for piece in pieces(regression.width, regression.n):
            x = regression.take(piece, np.float32)
            whole, rest = divmod(regression.n, GROUPS)
            dealt = x[:, : whole * GROUPS].reshape(len(x), whole, GROUPS)
            sums = np.einsum("jig,ig->gj", dealt, terms[:whole]) - shifts
            sums[:rest] += (x[:, whole * GROUPS :] * terms[-1, :rest]).T
            sums -= terms.sum(axis=0)[:, None] * scores.column[piece]
            pulls[:, piece, column] = sums * scores.scale[piece]
        coef[:, column] = rough.mean(axis=1) + pulls[:, :, column].sum(axis=0, dtype=float)
    return coef, pulls


def _widen_unseen(regression: Regression, pulls: Floats, variance: Floats, still: Bools) -> None:
    """Where a player was hardly ever removed, or the output stood `still`, the groups agree for
    want of evidence. Such a slope gets the error of a plain mean over the player's removals."""
    if regression.binary:
        removals = (regression.n - count_ones(regression.columns))[:, None]
        unseen = (removals < _FEWEST_REMOVALS) | still
        signs = np.where(np.arange(GROUPS) % 2, 1, -1)[:, None]
        pulls[:, unseen] = signs * np.sqrt(variance / GROUPS / removals.clip(1))[unseen]
