"""From any rough fit to unbiased effects with errors, in time linear in players.

The samplers' covariance matrices are known, and have inverses that are a diagonal plus a constant.
So what a rough fit missed of an effect is a simple contrast of its residuals, whatever players it
left out and however much it shrank the rest. That needs each residual to come from a fit that
never saw its sample. The better the rough fit, the narrower the intervals.
"""

from typing import Any

import numpy as np

from surrograph._arrays import Floats
from surrograph._samplers import Design
from surrograph._samplers.bits import pieces
from surrograph._surrogates.estimates import Contrasts, Estimates
from surrograph._surrogates.regression import Regression
from surrograph._surrogates.robust import Robust

_ENTRIES = 1 << 20
FEWEST_ROWS = 10


def can_debias(regression: Regression) -> bool:
    design = regression.design
    symmetric = design.exchangeable and regression.pairs is None
    return (design.weights is None or design.reweighted) and (regression.independent or symmetric)


def check_rows(design: Design) -> None:
    needed = 2 * FEWEST_ROWS + 2 if design.sum_constraint else FEWEST_ROWS
    if not design.exact and design.n_samples < needed:
        raise ValueError(f"n_samples must be at least {needed}; got {design.n_samples}.")


class Scores:
    """Each coefficient's weights on the residuals: (regressor - column - row) x scale."""

    def __init__(self, regression: Regression, means: Floats | None = None) -> None:
        """Give the regressors' `means` if they are at hand."""
        design, n, p = regression.design, regression.n, regression.design.n_players
        self.regression = regression
        self.means = regression.means() if means is None else means
        self.row = np.zeros(n)
        if regression.independent:
            self.column = self.means
            spread = self.means * (1 - self.means)
            self.unknown = spread < 1.5 / n * (1 - 1.5 / n)
            if regression.width > p:
                products = regression.take(slice(p, None)).T - self.means[p:]
                spread[p:] = regression.mean(products**2)
                self.unknown[p:] = spread[p:] < 1e-12
        else:
            kept = design.sizes()[regression.rows]
            within = np.mean(kept * (p - kept)) / (p * (p - 1))
            self.column, spread = np.zeros(p), np.full(p, within)
            self.unknown = spread <= 0
            if not regression.constrained:
                # The effects' mean is the slope on the number kept, and unknown if that is fixed.
                self.unknown |= kept.var() == 0
                self.row = kept / p - within * (kept - kept.mean()) / (kept.var() or 1)
        self.scale = np.divide(1, n * spread, out=np.zeros_like(spread), where=spread > 1e-12)

    def contrast(self, residuals: Floats, sums: Floats | None = None) -> Floats:
        """What centred residuals hold of each effect: regressors by columns of `residuals`."""
        return (self.regression.dot(residuals, sums) - self.row @ residuals) * self.scale[:, None]

    def weights(self, contrasts: Contrasts) -> Floats:
        """The weight that each of a few contrasts puts on each residual."""
        used, n = np.unique(contrasts.indices), self.regression.n
        mix = contrasts[:, used].multiply(self.scale[used]).tocsc()
        rows = np.zeros((contrasts.shape[0], n))
        for piece in pieces(len(used), n, _ENTRIES):
            centred = self.regression.take(used[piece])
            centred -= self.column[used[piece], None]
            centred -= self.row
            rows += mix[:, piece] @ centred
        return rows


def debiased(
    scores: Scores, outputs: Floats, rough: Floats, held_out: Floats, **fields: Any
) -> Estimates:
    """Estimates from `rough`, the mean over rows of the fits that gave the `held_out` residuals."""
    residuals = scores.regression.weighted(held_out - scores.regression.mean(held_out))
    errors = ContrastErrors(scores, residuals)
    coef = rough + scores.contrast(residuals / errors.size, errors.residual_sums) * errors.size
    if scores.regression.binary:
        # Least squares keeps HC3 intervals, to agree with statsmodels. Nothing asks that here.
        errors = errors.for_tails(coef, errors.of_players(), 1 - scores.means.mean()) or errors
    return scores.regression.estimates(
        outputs, coef, scores.means, held_out, errors=errors, **fields
    )


class ContrastErrors(Robust):
    """The errors of contrasts of weighted, held-out residuals, in time linear in players.

    Tables' rows have one or two players, whose variances come straight from the packed bits.

    Write a player's weights as (bit - column - shift) x scale. Its covariance with another then
    expands into sums over the samples that keep one of them, or both.
    """

    def __init__(self, scores: Scores, residuals: Floats) -> None:
        regression = scores.regression
        self.size = size = np.abs(residuals).max(axis=0)
        size[size == 0] = 1
        super().__init__(residuals, scores.unknown, floored=not regression.binary)
        self.scores, self.residuals, self.units = scores, residuals, np.append(size**2, 1)
        self.squares = np.column_stack([(residuals / size) ** 2, np.ones(regression.n)])
        column = scores.column[: len(regression.columns), None]
        self.total = self.squares.sum(axis=0)
        shift = regression.share[regression.rows] if regression.constrained else scores.row
        # Unpacking the masks is the cost, so one pass serves the effects and their errors.
        values = [residuals / size, self.squares]
        if not regression.independent:
            values.append(self.squares * shift[:, None])
        sums, c = regression.backend.masked_sums(regression.columns, np.hstack(values)), len(size)
        self.residual_sums, self.kept_squares, shifted = np.hsplit(sums, [c, 2 * c + 1])
        self.shifted = np.zeros_like(self.kept_squares)
        if not regression.independent:
            self.shifted = shifted - shift**2 @ self.squares / 2
        self.alone = (
            self.kept_squares * (1 - 2 * column) + column**2 * self.total - 2 * self.shifted
        )

    def of_players(self) -> Floats:
        """Each player's sandwich error, by output."""
        return np.sqrt(np.maximum(self.alone[:, :-1], 0)) * self.size * self.scores.scale[:, None]

    def _variances(self, contrasts: Contrasts) -> Floats:
        scores, columns = self.scores, self.scores.regression.columns
        starts, lengths = contrasts.indptr[:-1], np.diff(contrasts.indptr)
        rows = np.repeat(np.arange(len(lengths)), lengths)
        general = lengths > 2
        general[rows[contrasts.indices >= len(columns)]] = True
        players = np.minimum(contrasts.indices, len(columns) - 1)
        weights = (contrasts.data * scores.scale[players])[:, None]
        terms = weights**2 * self.alone[players]
        if len(first := starts[lengths == 2]):
            a, b = players[first], players[first + 1]
            mean_a, mean_b = scores.column[a, None], scores.column[b, None]
            joint = scores.regression.backend.masked_sums(columns[a] & columns[b], self.squares)
            joint += (
                mean_a * (mean_b * self.total - self.kept_squares[b])
                - mean_b * self.kept_squares[a]
            )
            joint -= self.shifted[a] + self.shifted[b]
            terms[first] += 2 * weights[first] * weights[first + 1] * joint
        sums = np.column_stack([np.bincount(rows, term, len(lengths)) for term in terms.T])
        others = np.flatnonzero(general)
        for piece in pieces(len(others), len(self.squares), _ENTRIES):
            sums[others[piece]] = scores.weights(contrasts[others[piece]]) ** 2 @ self.squares
        return sums * self.units

    def _covariances(self, contrasts: Contrasts, column: int) -> tuple[Floats, Floats]:
        weights = self.scores.weights(contrasts)
        terms = weights * self.residuals[:, column]
        return terms @ terms.T, weights @ weights.T
