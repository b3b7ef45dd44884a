"""Ridge regression, debiased with its leave-one-out residuals.

scikit-learn's RidgeCV would need all the masks unpacked, where this takes any number of players in
blocks. Nor does it give the mean of the leave-one-out fits, which the debiasing needs.
"""

from dataclasses import dataclass

import numpy as np

from surrograph._arrays import Floats
from surrograph._samplers import Design
from surrograph._samplers.bits import pieces
from surrograph._surrogates.penalized import Penalized, Shrunken
from surrograph._surrogates.regression import MAX_ENTRIES, Regression

_MAX_SIDE = 6000


@dataclass(frozen=True)
class Ridge(Penalized):
    """Minimize the mean squared residual plus `penalty` times the sum of squared coefficients.

    The penalty is on statsmodels' scale (scikit-learn's alpha is n_samples times it); None chooses
    it by leave-one-out cross-validation. The shrunken fit is reported as `coef_penalized`, and
    `coef` is the debiased estimate that the interval belongs to. Either the samples or the players
    must number at most 6,000.

    Examples
    --------
    >>> design = sg.Poisson().sample(20, 400, np.random.default_rng(0))
    >>> outputs = 2.0 * design.masks[:, :1] - design.masks[:, 1:2]
    >>> sg.Ridge().fit(design, outputs).coef[:2, 0].round(1).tolist()
    [2.0, -1.0]
    """

    def check(self, design: Design) -> None:
        """Refuse a design before the model is run on it."""
        super().check(design)
        side = min(design.n_samples, design.n_players)
        if side > _MAX_SIDE or side * design.n_samples > MAX_ENTRIES:
            raise ValueError(
                f"Ridge on {design.n_players:,} players and {design.n_samples:,} samples needs "
                f"{side * design.n_samples * 32 / 1e9:.1f} GB. Use surrogate='auto' or 'lasso'."
            )

    def _shrink(self, regression: Regression, means: Floats, y: Floats) -> list[Shrunken]:
        n = regression.n
        root = np.ones(n) if regression.weights is None else np.sqrt(regression.weights)

        def regressors(block: slice) -> Floats:
            return (regression.take(block) - means[block, None]) * root

        # Work on the shorter side, so that many players never make a players-by-players matrix.
        if regression.width < n:
            x = regressors(slice(None))
            values, vectors = np.linalg.eigh(x @ x.T)
        else:
            kernel = np.zeros((n, n))
            for start in range(0, regression.width, 2048):
                x = regressors(slice(start, start + 2048))
                kernel += x.T @ x
            values, vectors = np.linalg.eigh(kernel)
        real = values > 1e-10 * values[-1]
        values, basis = values[real], vectors[:, real]
        if regression.width < n:
            basis = x.T @ (basis / np.sqrt(values))

        typical = values.mean() / n if len(values) else 1.0
        penalties = np.array([self.penalty] if self.penalty else typical * np.logspace(-6, 3, 37))
        kept = values[:, None] / (values[:, None] + n * penalties)
        free = np.maximum(1 - basis**2 @ kept - root[:, None] ** 2 / n, 1e-12)
        chosen, duals, residuals = [], [], []
        for column in y.T * root:
            along = basis.T @ column
            held_out = (column[:, None] - basis @ (kept * along[:, None])) / free
            best = int((held_out**2).sum(axis=0).argmin())
            # Leaving a row out moves the fit by that row's share of its held-out residual.
            both = np.column_stack([along, along - basis.T @ held_out[:, best] / n])
            duals.append(basis @ (both / (values + n * penalties[best])[:, None]))
            chosen.append(float(penalties[best]))
            residuals.append(held_out[:, best] / root)
        stacked = np.hstack(duals)
        coef = np.concatenate(
            [regressors(block) @ stacked for block in pieces(regression.width, n)]
        )
        return [
            Shrunken(penalty, coef[:, 2 * k], coef[:, 2 * k + 1], residuals[k])
            for k, penalty in enumerate(chosen)
        ]
