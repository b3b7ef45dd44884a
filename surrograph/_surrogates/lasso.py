"""The lasso, debiased by cross-fitting."""

import warnings
from dataclasses import dataclass

import numpy as np

from surrograph._arrays import Floats, Ints
from surrograph._samplers import Design
from surrograph._surrogates.penalized import Penalized, Shrunken
from surrograph._surrogates.regression import MAX_ENTRIES, Regression
from surrograph._surrogates.screening import folds

_MOST = 1000
"""The most players in one fit, which keeps time and memory linear in players."""
_AT_ONCE = 200
_FOLDS = 5
_PATH = np.logspace(0, -4, 13)


@dataclass(frozen=True)
class Lasso(Penalized):
    """Minimize half the mean squared residual plus `penalty` times the sum of absolute effects.

    The penalty is scikit-learn's alpha; None chooses it by 5-fold cross-validation. The sparse fit,
    of at most 1,000 players, is reported as `coef_penalized`. `coef` is the debiased estimate, and
    every player gets an interval, selected or not.

    Examples
    --------
    >>> design = sg.Poisson().sample(20, 400, np.random.default_rng(0))
    >>> outputs = 2.0 * design.masks[:, :1] - design.masks[:, 1:2]
    >>> sg.Lasso().fit(design, outputs).coef[:2, 0].round(1).tolist()
    [2.0, -1.0]
    """

    def check(self, design: Design) -> None:
        """Refuse a design before the model is run on it."""
        super().check(design)
        # Each fold's fit, and the whole one, holds its own players unpacked.
        entries = (_FOLDS + 1) * design.n_samples * min(design.n_players, _MOST)
        if entries > 2 * MAX_ENTRIES:
            raise ValueError(
                f"The lasso on {design.n_players:,} players and {design.n_samples:,} samples can "
                f"need {entries * 8 / 1e9:.1f} GB. Use surrogate='auto', or lower n_samples."
            )

    def _shrink(self, regression: Regression, means: Floats, y: Floats) -> list[Shrunken]:
        from sklearn import config_context
        from sklearn.exceptions import ConvergenceWarning

        with warnings.catch_warnings(), config_context(skip_parameter_validation=True):
            # The debiased effects are valid for any rough fit, converged or not.
            warnings.simplefilter("ignore", ConvergenceWarning)
            return [self._one(regression, column) for column in y.T]

    def _one(self, regression: Regression, y: Floats) -> Shrunken:
        size = np.abs(y).max() or 1.0
        y = y / size
        whole = _Path(regression, y, slice(0))
        penalties = (whole.largest or 1.0) * _PATH
        if self.penalty is not None:
            penalties = np.append(penalties[penalties > self.penalty / size], self.penalty / size)
        parts = [] if regression.design.exact else folds(regression.n, _FOLDS)
        paths = [_Path(regression, y, part) for part in parts]
        best, lowest, rough, held_out = len(penalties) - 1, np.inf, whole.coef, y
        for step, penalty in enumerate(penalties if paths else ()):
            residuals = np.concatenate(
                [path.solve(penalty)[part] for path, part in zip(paths, parts, strict=True)]
            )
            error = float(regression.mean(residuals**2))
            if error < lowest or self.penalty is not None:
                best, lowest, held_out = step, error, residuals
                rough = np.mean([path.coef for path in paths], axis=0)
            elif error > 1.005 * lowest:
                break
        for penalty in penalties[: best + 1]:
            whole.solve(penalty, tolerance=1e-10 if penalty == penalties[best] else 1e-5)
        return Shrunken(penalties[best] * size, whole.coef * size, rough * size, held_out * size)


class _Path:
    """Lasso fits without the rows `left_out`, each starting from the last.

    Only players that break the optimality conditions are ever unpacked together.
    """

    def __init__(self, regression: Regression, y: Floats, left_out: slice) -> None:
        self.regression = regression
        weights = np.ones(regression.n) if regression.weights is None else regression.weights.copy()
        weights[left_out] = 0
        self.weights = weights / weights.sum()
        self.y = self.residuals = y - self.weights @ y
        self.coef = np.zeros(regression.width)
        self.active: Ints = np.zeros(0, np.int64)
        self.x, self.gram = np.zeros((0, regression.n)), np.zeros((0, 0))
        self.pull = self._pull()
        self.largest = float(self.pull.max())

    def _pull(self) -> Floats:
        return np.abs(self.regression.dot(self.weights * self.residuals))

    def _admit(self, penalty: float) -> bool:
        self.pull[self.active] = 0
        new = np.flatnonzero(self.pull > penalty * (1 + 1e-5))
        new = new[np.argsort(-self.pull[new])[: min(_AT_ONCE, _MOST - len(self.active))]]
        if len(new):
            x = self.regression.take(new)
            x -= (x @ self.weights)[:, None]
            self.active, self.x = np.append(self.active, new), np.vstack([self.x, x])
            edge = (x * self.weights) @ self.x.T
            self.gram = np.block([[self.gram, edge[:, : -len(new)].T], [edge]])
        return len(new) > 0

    def solve(self, penalty: float, tolerance: float = 1e-5) -> Floats:
        """Move to this penalty, and return every row's residual."""
        from sklearn.linear_model import lasso_path

        n = self.regression.n
        self._admit(penalty)
        while len(self.active):
            self.coef[self.active] = lasso_path(
                self.x.T,
                self.y * np.sqrt(n * self.weights),
                alphas=[penalty],
                precompute=np.ascontiguousarray(n * self.gram),
                Xy=n * (self.x @ (self.weights * self.y)),
                coef_init=self.coef[self.active],
                check_input=False,
                tol=tolerance,
                random_state=0,  # Unused, but otherwise drawn from numpy's global state.
            )[1][:, 0]
            self.residuals = self.y - self.coef[self.active] @ self.x
            self.pull = self._pull()
            if not self._admit(penalty):
                break
        return self.residuals
