"""A design as a regression with independent rows and no constraint, read from its bits."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surrograph._arrays import Bytes, Floats, Ints
from surrograph._backend import NUMPY, Backend
from surrograph._samplers.bits import count_ones, pieces, transposed
from surrograph._samplers.design import Design
from surrograph._surrogates.estimates import Estimates

MAX_ENTRIES = 10**8
"""The most numbers in a dense matrix that any fit may build: 0.8 GB."""
_ENOUGH_DELETIONS = 10


class Regression:
    """The regressors of a design: its players, then centred products of `pairs` of them.

    Under a sum constraint each player starts from an equal share of the total. What is left of
    the output is regressed on the masks less their row means, with no intercept, and a mask and
    its complement become one row.
    """

    def __init__(self, design: Design, pairs: Ints | None = None, backend: Backend = NUMPY) -> None:
        self.design, self.pairs, self.backend = design, pairs, backend
        self.constrained = design.sum_constraint
        self.independent = design.rate is not None or design.n_players == 1
        self.binary = pairs is None and not self.constrained
        self.rows: Ints | slice = slice(None)
        self.columns, self.n = design.columns, design.n_samples
        """A row of packed bits per player, and the number of bits in each."""
        if self.constrained:
            sizes = design.sizes()
            self.share = sizes / design.n_players
            inner = np.flatnonzero((sizes > 0) & (sizes < design.n_players))
            self.rows = inner[::2] if design.paired else inner
            bits = design.bits[self.rows]
            self.columns, self.n = transposed(bits, design.n_players), len(bits)
        self.width = design.n_players + (0 if pairs is None else len(pairs))
        self.weights = None if design.weights is None else design.weights[self.rows]
        if self.weights is not None and self.n:
            self.weights = self.weights / self.weights.mean()

    def take(
        self, which: Ints | slice, dtype: type = np.float64, rows: slice = slice(None)
    ) -> NDArray[Any]:
        """Some regressors, one per row, in a fresh array. `rows` must start at a multiple of 8."""
        p = self.design.n_players
        start, stop, _ = rows.indices(self.n)

        def kept(players: Ints | slice) -> Bytes:
            bits = self.columns[players, start // 8 : (stop + 7) // 8]
            return np.unpackbits(bits, axis=1, count=stop - start)

        if self.pairs is None:
            values: NDArray[Any] = kept(which).astype(dtype)
            if self.constrained:
                values -= self.share[self.rows][rows].astype(dtype)
            return values
        if isinstance(which, slice):
            which = np.arange(*which.indices(self.width))
        values = kept(np.minimum(which, p - 1)).astype(dtype)
        if (products := which >= p).any():
            first, second = (
                kept(side) - self._centre for side in self.pairs[which[products] - p].T
            )
            values[products] = first * second
        return values

    @cached_property
    def _centre(self) -> float:
        """Products centred on the share kept leave the players' own coefficients their meaning."""
        rate = self.design.rate
        return float(self.design.sizes().mean() / len(self.columns)) if rate is None else 1 - rate

    def dot(self, values: Floats, sums: Floats | None = None) -> Floats:
        """X'values, to single precision. Give the players' `masked_sums` if they are at hand."""
        sums = self.backend.masked_sums(self.columns, values) if sums is None else sums.copy()
        if self.constrained:
            sums -= self.share[self.rows] @ values
        if self.pairs is not None:
            sums = np.concatenate([sums, self.take(slice(len(sums), None)) @ values])
        return sums

    def predict(self, coef: Floats) -> Floats:
        """X coef, for one output."""
        used = np.flatnonzero(coef)
        parts = (coef[used[piece]] @ self.take(used[piece]) for piece in pieces(len(used), self.n))
        return sum(parts, np.zeros(self.n))

    def means(self) -> Floats:
        """Each regressor's weighted mean."""
        if self.weights is not None:
            return self.dot(self.weights) / self.n
        means = count_ones(self.columns) / self.n
        if self.constrained:
            means -= self.share[self.rows].mean()
        if self.pairs is not None:
            means = np.append(means, self.take(slice(len(means), None)).mean(axis=1))
        return means

    def weighted(self, values: Floats) -> Floats:
        """Rows by columns, each row times its weight."""
        return values if self.weights is None else values * self.weights[:, None]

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
