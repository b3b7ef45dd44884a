"""Errors that allow the noise to depend on which players are removed."""

import copy
from abc import ABC, abstractmethod
from typing import Self

import numpy as np
from scipy.special import ndtri

from surrograph._arrays import Bools, Floats
from surrograph._surrogates.estimates import Contrasts

_LEVEL = 0.05


class Robust(ABC):
    """Sandwich errors: a variance is the sum over samples of (influence x residual) squared.

    When a few samples carry most of the noise, as with a saturated classifier, a player that was
    by chance kept in all of them gets far too small a sandwich error. `floored` errors are
    therefore never below the classical ones, which are right for a player that does not matter.
    Pair terms and Shapley regressors are sparse enough always to need that; plain masks need it
    only when the output is skewed.
    """

    def __init__(self, held_out: Floats, unknown: Bools, floored: bool) -> None:
        """`unknown` marks coefficients on which the samples say too little for any interval."""
        size = np.abs(held_out).max(axis=0)
        scaled = held_out / np.where(size > 0, size, 1)
        squares = scaled * scaled
        total = np.maximum(squares.sum(axis=0), 1)
        self.noise = squares.mean(axis=0) * size**2
        self.skew = np.abs((squares * scaled).sum(axis=0)) / total**1.5
        """Per output, the skewness of a sum of the residuals."""
        self.carriers = total**2 / np.maximum((squares * squares).sum(axis=0), 1 / len(squares))
        """Per output, about how many samples carry the noise."""
        self.unknown = unknown
        self.floored = np.full(len(size), floored)

    def for_tails(self, coef: Floats, std_err: Floats, rate: float) -> Self | None:
        """Floored errors for the outputs whose z-scores would give too many false discoveries.

        A correction for many tests leans on the far tail of a null player's z-score. Skewness k
        thickens it by about cosh(k z^3 / 3), which is harmless while many players are not null.
        """
        m, z = len(coef), np.divide(coef, std_err, out=np.zeros_like(coef), where=std_err > 0)
        steps = -ndtri(_LEVEL / 2 * np.arange(1, m + 1) / m)
        passed = np.sort(np.abs(z), axis=0)[::-1] >= steps[:, None]
        n_discoveries = (passed * np.arange(1, m + 1)[:, None]).max(axis=0)
        skew = self.skew * abs(1 - 2 * rate) / np.sqrt(max(rate * (1 - rate), 1e-12))
        thickening = np.cosh(
            np.minimum(skew * steps[np.maximum(n_discoveries - 1, 0)] ** 3 / 3, 50)
        )
        misleading = (n_discoveries > 0) & ((1 - n_discoveries / m) * thickening > 1.1)
        if not misleading.any():
            return None
        twin = copy.copy(self)
        twin.floored = misleading
        return twin

    @abstractmethod
    def _variances(self, contrasts: Contrasts) -> Floats:
        """A column of sandwich variances per output, then one for residuals that are all 1."""

    @abstractmethod
    def _covariances(self, contrasts: Contrasts, column: int) -> tuple[Floats, Floats]:
        """The sandwich covariance for one output, and that for residuals that are all 1."""

    def variance(self, contrasts: Contrasts) -> Floats:
        both = self._variances(contrasts)
        variance = np.maximum(both[:, :-1], self.floored * np.abs(both[:, -1:]) * self.noise)
        if self.unknown.any():
            variance[abs(contrasts) @ self.unknown.astype(float) > 0] = np.nan
        return variance

    def covariance(self, contrasts: Contrasts, column: int) -> Floats:
        sandwich, unit = self._covariances(contrasts, column)
        if not self.floored[column]:
            return sandwich
        # Apply the floor in every direction, in coordinates where the classical errors are round.
        values, vectors = np.linalg.eigh(unit)
        real = values > 1e-9 * values[-1]
        root, whiten = (vectors[:, real] * values[real] ** power for power in (0.5, -0.5))
        values, vectors = np.linalg.eigh(whiten.T @ sandwich @ whiten)
        factor = root @ vectors * np.sqrt(np.maximum(values, self.noise[column]))
        return factor @ factor.T
