"""How each group of samples pulls on the slopes, from which paired errors are worked out.

A pull is a first-order one, as in a delete-a-group jackknife. Groups go by a sample's number, so
the pulls of two fits on the same samples, or of two models with one seed, vary together as their
estimates do.
"""

from typing import Any

import numpy as np

from surrograph._arrays import Bools, Floats
from surrograph._backend import NUMPY
from surrograph._samplers import Design
from surrograph._samplers.bits import count_ones, pieces
from surrograph._surrogates.auto import suits_least_squares
from surrograph._surrogates.debias import Scores, can_debias
from surrograph._surrogates.normal_equations import GROUPS, solve
from surrograph._surrogates.regression import Regression
from surrograph._surrogates.screening import screen

_FEWEST_REMOVALS = 3


def pulls_on_slopes(design: Design, outputs: Floats) -> Floats:
    """Groups by players by outputs, for the fit of "auto". An exact design has no groups."""
    regression = Regression(design)
    y = regression.response(outputs)
    solved = (
        solve([(regression, y)], NUMPY, "groups")[0] if suits_least_squares(regression) else None
    )
    if solved is None:
        pulls = _screened(regression, y)
    elif solved.spread is None:
        return np.zeros((0, *solved.coef.shape))
    else:
        # A fit's own residuals are smaller than fresh ones, by the share that it has used up.
        pulls = solved.spread / np.sqrt(max(1 - (regression.width + 1) / regression.n, 1e-3))
    variance = regression.mean((y - regression.mean(y)) ** 2)
    pulls = (pulls - pulls.mean(axis=0)) * np.sqrt(GROUPS / (GROUPS - 1))
    _widen_unseen(regression, pulls, np.where(variance == 0, 1, variance), variance == 0)
    return pulls


def _dealt(values: Floats) -> Floats:
    """Samples by outputs, as deals by groups by outputs."""
    padded = np.zeros((-(-len(values) // GROUPS) * GROUPS, values.shape[1]))
    padded[: len(values)] = values
    return padded.reshape(-1, GROUPS, values.shape[1])


def _screened(regression: Regression, y: Floats) -> Any:
    shape = GROUPS, regression.width, y.shape[1]
    if not can_debias(regression):  # and least squares could not tell the players apart
        return np.full(shape, np.nan)
    scores, pulls = Scores(regression), np.empty(shape, np.float32)
    for column, response in enumerate(y.T):
        _, held_out = screen(scores, response)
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
    return pulls


def _widen_unseen(regression: Regression, pulls: Floats, variance: Floats, still: Bools) -> None:
    """Where a player was hardly ever removed, or the output stood `still`, the groups agree for
    want of evidence. Such a slope gets the error of a plain mean over the player's removals."""
    if regression.binary:
        removals = (regression.n - count_ones(regression.columns))[:, None]
        unseen = (removals < _FEWEST_REMOVALS) | still
        signs = np.where(np.arange(GROUPS) % 2, 1, -1)[:, None]
        pulls[:, unseen] = signs * np.sqrt(variance / GROUPS / removals.clip(1))[unseen]
