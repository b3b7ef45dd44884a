"""Errors that allow the noise to depend on which players are removed."""

from abc import ABC, abstractmethod

import numpy as np

from surrograph._arrays import Bools, Floats
from surrograph._surrogates.estimates import Contrasts


class Robust(ABC):
    """Sandwich errors: a variance is the sum over samples of (influence x residual) squared.

    When a few samples carry most of the noise, as with a saturated classifier, a player that was
    by chance kept in all of them gets far too small a sandwich error. `floored` errors are
    therefore never below the classical ones, which are right for a player that does not matter.
    """

    def __init__(self, held_out: Floats, unknown: Bools, floored: bool) -> None:
        """`unknown` marks coefficients on which the samples say too little for any interval."""
        self.noise = np.mean(held_out**2, axis=0)
        self.unknown, self.floored = unknown, floored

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
        if not self.floored:
            return sandwich
        # Apply the floor in every direction, in coordinates where the classical errors are round.
        values, vectors = np.linalg.eigh(unit)
        real = values > 1e-9 * values[-1]
        root, whiten = (vectors[:, real] * values[real] ** power for power in (0.5, -0.5))
        values, vectors = np.linalg.eigh(whiten.T @ sandwich @ whiten)
        factor = root @ vectors * np.sqrt(np.maximum(values, self.noise[column]))
        return factor @ factor.T
