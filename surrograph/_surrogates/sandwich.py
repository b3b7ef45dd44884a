"""Robust errors for estimates that are, to first order, weighted sums of residuals."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from surrograph._arrays import Bools, Floats
from surrograph._surrogates.estimates import Contrasts
from surrograph._surrogates.regression import BLOCK


class Influence(Protocol):
    def of(self, contrasts: Contrasts) -> NDArray[Any]:
        """The weight that each contrast puts on each sample's residual, in a fresh array."""
        ...


@dataclass(frozen=True, eq=False)
class Sandwich:
    """The variance of a contrast is the sum over samples of (influence x residual) squared."""

    influence: Influence
    residuals: Floats
    """Samples by outputs, each from a fit that left that sample out."""
    unknown: Bools
    """Coefficients on which the samples say too little for any interval."""
    floored: bool = False

    def variance(self, contrasts: Contrasts) -> Floats:
        size = np.abs(self.residuals).max(axis=0)
        squares = (self.residuals / np.where(size > 0, size, 1)) ** 2
        pooled = squares.mean(axis=0)
        squares = np.column_stack([squares, np.ones(len(squares))])
        parts = []
        for piece in self._pieces(contrasts):
            weights = self.influence.of(piece)
            parts.append(np.square(weights, out=weights) @ squares.astype(weights.dtype))
        sums = np.concatenate(parts, dtype=float)
        variance = sums[:, :-1]
        if self.floored:
            variance = np.maximum(variance, sums[:, -1:] * pooled)
        if self.unknown.any():
            variance[abs(contrasts) @ self.unknown.astype(float) > 0] = np.nan
        return variance * size**2

    def covariance(self, contrasts: Contrasts, column: int) -> Floats:
        weights = np.concatenate([self.influence.of(piece) for piece in self._pieces(contrasts)])
        terms = weights * self.residuals[:, column]
        return terms @ terms.T

    def _pieces(self, contrasts: Contrasts) -> Iterator[Contrasts]:
        step = max(1, BLOCK // 2 // len(self.residuals))
        if contrasts.shape[0] <= step:
            yield contrasts
        else:
            yield from (contrasts[at : at + step] for at in range(0, contrasts.shape[0], step))
