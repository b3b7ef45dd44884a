"""From any rough fit to unbiased effects with errors, in time linear in players.

The samplers' covariance matrices are known, and have inverses that are a diagonal plus a constant.
So what a rough fit missed of an effect is a simple contrast of its residuals, whatever players it
left out and however much it shrank the rest. That needs each residual to come from a fit that
never saw its sample. The better the rough fit, the narrower the intervals.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from surrograph._arrays import Floats
from surrograph._samplers import Design
from surrograph._surrogates.estimates import Contrasts, Estimates
from surrograph._surrogates.regression import BLOCK, Regression
from surrograph._surrogates.sandwich import Sandwich

FEWEST_ROWS = 10


def can_debias(regression: Regression) -> bool:
    design = regression.design
    symmetric = design.exchangeable and regression.pairs is None and design.n_players > 1
    return design.weights is None and (design.rate is not None or symmetric)


def check_rows(design: Design) -> None:
    needed = 2 * FEWEST_ROWS + 2 if design.sum_constraint else FEWEST_ROWS
    if not design.exact and design.n_samples < needed:
        raise ValueError(f"n_samples must be at least {needed}; got {design.n_samples}.")


class Scores:
    """Each coefficient's weights on the residuals: (regressor - column - row) x scale."""

    def __init__(self, regression: Regression, held: Regression) -> None:
        design, n, p = regression.design, regression.n, regression.design.n_players
        self.regression = regression
        self.means = held.dot(np.ones(n)) / n
        self.row: Floats | None = None
        if design.rate is not None:
            self.column = self.means
            spread = self.means * (1 - self.means)
            if regression.width > p:
                spread[p:] = held.take(slice(p, None)).var(axis=1)
            self.unknown = spread < 1.5 / n * (1 - 1.5 / n)
            self.unknown[p:] = spread[p:] <= 0
        else:
            kept = design.sizes()[regression.rows]
            within = np.mean(kept * (p - kept)) / (p * (p - 1))
            self.column, spread = np.zeros(p), np.full(p, within)
            self.unknown = spread <= 0
            if not regression.constrained:
                # The effects' mean is the slope on the number kept, and unknown if that is fixed.
                self.unknown |= kept.var() == 0
                self.row = kept / p - within * (kept - kept.mean()) / (kept.var() or 1)
        self.scale = np.divide(1, n * spread, out=np.zeros_like(spread), where=spread > 0)

    def contrast(self, held: Regression, residuals: Floats) -> Floats:
        """What the residuals hold of each effect: regressors by columns of `residuals`."""
        sums = held.dot(residuals) - self.column[:, None] * residuals.sum(axis=0)
        if self.row is not None:
            sums -= self.row @ residuals
        return sums * self.scale[:, None]

    def of(self, contrasts: Contrasts) -> NDArray[np.float32]:
        regression, q = self.regression, contrasts.shape[0]
        used, position = np.unique(contrasts.indices, return_inverse=True)
        weights = contrasts.data * self.scale[contrasts.indices]
        mix = csr_array((weights.astype(np.float32), position, contrasts.indptr), (q, len(used)))
        step = max(1, BLOCK // regression.n)
        if len(used) <= step:
            rows = mix @ regression.take(used)
        else:
            mix, pieces = mix.tocsc(), (slice(at, at + step) for at in range(0, len(used), step))
            rows = sum(mix[:, piece] @ regression.take(used[piece]) for piece in pieces)
        if self.row is not None:
            rows -= np.outer(mix @ np.ones(len(used)), self.row).astype(np.float32)
        else:
            rows -= (mix @ self.column[used]).astype(np.float32)[:, None]
        return rows


def debiased(
    scores: Scores,
    held: Regression,
    outputs: Floats,
    rough: Floats,
    held_out: Floats,
    **fields: Any,
) -> Estimates:
    """Estimates from `rough`, the mean over rows of the fits that gave the `held_out` residuals."""
    residuals = held_out - held_out.mean(axis=0)
    size = np.abs(residuals).max(axis=0)
    coef = rough + scores.contrast(held, residuals / np.where(size > 0, size, 1)) * size
    errors = Sandwich(scores, residuals, scores.unknown, floored=True)
    return scores.regression.estimates(
        outputs, coef, scores.means, held_out, errors=errors, **fields
    )
