"""A design as a regression with independent rows and no constraint, read from its bits."""

import copy
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from surrograph._arrays import Floats, Ints
from surrograph._samplers import Design
from surrograph._surrogates.estimates import Estimates

BLOCK = 1 << 22
"""The most entries of the regressors that are unpacked at once."""

_BIT = np.array([128, 64, 32, 16, 8, 4, 2, 1], np.uint8)
_ENOUGH_DELETIONS = 10


class Regression:
    """The regressors of a design: its players, then centred products of `pairs` of them.

    Under a sum constraint each player starts from an equal share of the total. What is left of
    the output is regressed on the masks less their row means, with no intercept, and a mask and
    its complement become one row.
    """

    def __init__(self, design: Design, pairs: Ints | None = None) -> None:
        self.design, self.pairs = design, pairs
        self.constrained = design.sum_constraint
        self.rows: Ints | slice = slice(None)
        if self.constrained:
            sizes = design.sizes()
            self.share = sizes / design.n_players
            inner = np.flatnonzero((sizes > 0) & (sizes < design.n_players))
            self.rows = inner[::2] if design.paired else inner
        self._bytes = np.ascontiguousarray(design.bits[self.rows].T)
        self._held: NDArray[np.float32] | None = None
        self.n = self._bytes.shape[1]
        self.width = design.n_players + (0 if pairs is None else len(pairs))
        self.weights = None if design.weights is None else design.weights[self.rows]
        if self.weights is not None and self.n:
            self.weights = self.weights / self.weights.mean()

    def held(self) -> Self:
        """A copy that keeps small regressors unpacked. Results keep the original, which is light."""
        if self._held is not None or self.n * self.width > 2 * BLOCK:
            return self
        twin = copy.copy(self)
        twin._held = self.take(slice(None))
        return twin

    def take(self, which: Ints | slice, dtype: type = np.float32) -> NDArray[Any]:
        """Some regressors, one per row. Never write to the result."""
        if self._held is not None and dtype is np.float32:
            return self._held[which]
        if isinstance(which, slice):
            which = np.arange(*which.indices(self.width))
        p = self.design.n_players
        if self.width == p:
            values = self._kept(which).astype(dtype)
            if self.constrained:
                values -= self.share[self.rows].astype(dtype)
            return values
        assert self.pairs is not None
        values = self._kept(np.minimum(which, p - 1)).astype(dtype)
        first, second = (self._kept(side) for side in self.pairs[which[which >= p] - p].T)
        # Centred products leave the players' own coefficients their meaning.
        centre = (
            self.design.sizes().mean() / p if self.design.rate is None else 1 - self.design.rate
        )
        values[which >= p] = (first - centre) * (second - centre)
        return values

    def _kept(self, players: Ints) -> NDArray[np.bool_]:
        rows = self._bytes[players >> 3]
        rows &= _BIT[players & 7, None]
        return rows != 0

    def blocks(self) -> Iterator[slice]:
        step = self.width if self._held is not None else max(1, BLOCK // 8 // max(1, self.n))
        return (slice(start, start + step) for start in range(0, self.width, step))

    def dot(self, values: Floats) -> Floats:
        """X'values in single precision, for `values` of a size near 1."""
        single = values.astype(np.float32)
        return np.concatenate([self.take(block) @ single for block in self.blocks()], dtype=float)

    def response(self, outputs: Floats) -> Floats:
        """What is regressed: a row per row of the regressors."""
        if not self.constrained:
            return outputs
        rest = self._rest(outputs)
        if not self.design.paired:
            return rest[self.rows]
        assert isinstance(self.rows, np.ndarray)
        return (rest[self.rows] - rest[self.rows + 1]) / 2

    def _ends(self, outputs: Floats) -> tuple[Floats, Floats]:
        baseline = outputs[self.share.argmin()]
        return baseline, outputs[self.share.argmax()] - baseline

    def _rest(self, outputs: Floats) -> Floats:
        baseline, total = self._ends(outputs)
        return outputs - baseline - self.share[:, None] * total

    def mean(self, values: Floats) -> Floats:
        """The weighted mean over rows."""
        return values.mean(axis=0) if self.weights is None else self.weights @ values / self.n

    def effects(self, outputs: Floats, coef: Floats) -> Floats:
        """The players' effects from coefficients fitted to `response(outputs)`."""
        if not self.constrained:
            return coef
        return coef - coef.mean(axis=0) + self._ends(outputs)[1] / self.width

    def estimates(
        self, outputs: Floats, coef: Floats, means: Floats, held_out: Floats, **fields: Any
    ) -> Estimates:
        """Finish a fit, given the regressors' `means` and each row's residual when `held_out`."""
        if self.constrained:
            intercept = self._ends(outputs)[0]
        else:
            intercept = self.mean(outputs) - means @ coef
        return Estimates(
            self.effects(outputs, coef),
            intercept,
            r2=self._r2(outputs, held_out),
            pairs=self.pairs,
            exact=self.design.exact,
            warnings=self._thin(means),
            **fields,
        )

    def _r2(self, outputs: Floats, held_out: Floats) -> Floats:
        if not self.n:
            return np.ones(outputs.shape[1])
        halves = [outputs[self.rows]]
        missed = self.mean(held_out**2)
        if self.design.paired:
            assert isinstance(self.rows, np.ndarray)
            halves.append(outputs[self.rows + 1])
            missed += self.mean((self._rest(outputs)[self.rows] - self.response(outputs)) ** 2)
        centre = sum(self.mean(half) for half in halves) / len(halves)
        spread = sum(self.mean((half - centre) ** 2) for half in halves) / len(halves)
        return 1 - np.divide(missed, spread, out=np.full_like(missed, np.nan), where=spread > 0)

    def _thin(self, means: Floats) -> tuple[str, ...]:
        if self.design.exact:
            return ()
        if self.constrained:
            # A player is told apart by the rows in which it is on the smaller side.
            share = self.share[self.rows]
            counts = np.full(self.width, np.minimum(share, 1 - share).sum())
        else:
            kept = means[: self.design.n_players]
            counts = np.round(self.n * np.minimum(kept, 1 - kept))
        if not (few := int((counts < _ENOUGH_DELETIONS).sum())):
            return ()
        return (
            f"{few} of {len(counts)} players were removed, or kept, in fewer than "
            f"{_ENOUGH_DELETIONS} samples, so their intervals are unreliable. Raise n_samples.",
        )
