"""Least squares for several regressions at once, on a Backend.

Small regressions are padded to one of a few shapes and solved side by side. The shape depends on
the regression alone, so its numbers do not depend on its company. Long ones go through in runs of
samples, and leave only sums behind.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from surrograph._arrays import Bools, Floats
from surrograph._backend import Backend
from surrograph._surrogates.regression import Regression

GROUPS = 32
"""Samples are dealt into this many groups, whose pull on an estimate shows its error."""
_MOST_LEVERAGE = 0.9
Wanted = Literal["hc3", "hc3 to seven digits", "held-out residuals", "groups"]


@dataclass(frozen=True, eq=False)
class Solved:
    means: Floats
    coef: Floats
    inverse: Floats
    """Of the centred regressors' products with each other."""
    residuals: Floats
    """Each from a fit without its sample, unless the design is exact or groups were wanted."""
    unknown: Bools
    """The coefficients on which the samples say too little for any error."""
    spread: Floats | None
    """HC3 covariances, outputs first; or each group's pull, groups x coefficients x outputs."""


def solve(
    problems: Sequence[tuple[Regression, Floats]], backend: Backend, wanted: Wanted
) -> list[Solved | None]:
    """For each regression and its response; None where the players cannot be told apart."""
    alike = defaultdict(list)
    for place, (regression, y) in enumerate(problems):
        kind = regression.binary, regression.constrained, regression.design.exact
        alike[*_shape(regression), y.shape[1], *kind, regression.weights is None].append(place)
    solved: list[Solved | None] = [None] * len(problems)
    for (p, n, *_), places in alike.items():
        for at in range(0, len(places), step := max(1, backend.entries // (p * n))):
            block = _Block([problems[place] for place in places[at : at + step]], backend, wanted)
            for place, solution in zip(places[at : at + step], block.solve(), strict=True):
                solved[place] = solution
    return solved


def _shape(regression: Regression) -> tuple[int, int]:
    p, n = regression.width, regression.n
    return -(-p // 8) * 8 if regression.binary else p, max(1, -(-n // 128)) * 128


class _Block:
    """Arrays are regressions x coefficients x samples, or regressions x samples x outputs."""

    def __init__(
        self, problems: Sequence[tuple[Regression, Floats]], backend: Backend, wanted: Wanted
    ) -> None:
        self.regressions = [regression for regression, _ in problems]
        self.first, self.backend, self.xp = self.regressions[0], backend, backend.xp
        self.p, self.n = _shape(self.first)
        self.wanted = wanted
        # A ranking is a noisy sum of logarithms, and has no use for an eighth digit.
        rough = wanted == "groups" and self.first.binary and not self.first.design.exact
        self.dtype = backend.single if rough else self.xp.float64
        self._has_rough_gram = wanted == "held-out residuals" and self.first.weights is not None
        weights = np.zeros((len(problems), self.n, 1))
        y = np.zeros((len(problems), self.n, problems[0][1].shape[1]))
        for at, (regression, response) in enumerate(problems):
            weights[at, : regression.n, 0] = 1 if regression.weights is None else regression.weights
            y[at, : regression.n] = (
                response if regression.constrained else response - regression.mean(response)
            )
        # In units of its largest value, no output under- or overflows single precision.
        self.units = np.abs(y).max(axis=1, keepdims=True)
        self.units[self.units == 0] = 1
        self.weights, self.y = backend.array(weights), backend.array(y / self.units)
        self.counts = backend.array(np.array([[[float(max(1, r.n))]] for r in self.regressions]))
        step = 128 * max(2, 2 * backend.entries // (128 * self.p * len(problems)))
        self.runs = [slice(at, min(self.n, at + step)) for at in range(0, self.n, step)]
        self._only = self._regressors(self.runs[0]) if len(self.runs) == 1 else None

    def solve(self) -> Iterator[Solved | None]:
        wanted = self.wanted
        means, gram, moments = self._sums()
        inverse, idle, singular = self._inverted(gram)
        coef = inverse @ moments
        residuals = self._residuals(means, coef)
        if self._has_rough_gram:  # one step of refinement regains the digits that it lacks
            weighted = residuals * self.weights
            missed = sum(x @ weighted[:, run] for run, x, _ in self._pieces())
            coef = coef + inverse @ (missed - means * weighted.sum(1)[:, None])
            residuals = self._residuals(means, coef)
        spread, unknown = None, idle
        if not self.first.design.exact and wanted == "groups":
            spread = self._pulls(means, inverse, residuals)
        elif wanted == "held-out residuals":
            self._hold_out(means, gram, residuals)
        elif not self.first.design.exact:
            spread, unknown = self._hc3(means, inverse, residuals, idle, wanted != "hc3")
        means, coef, inverse, residuals, unknown = map(
            self.backend.host, (means, coef, inverse, residuals, unknown)
        )
        spread = None if spread is None else self.backend.host(spread)
        for at, (regression, units) in enumerate(zip(self.regressions, self.units, strict=True)):
            p, errors = regression.width, None
            if spread is not None and wanted == "groups":
                errors = spread[at, :, :p] * units
            elif spread is not None:
                errors = spread[at, :, :p, :p] * units.T[:, :, None] ** 2
            fitted = means[at, :p, 0], coef[at, :p] * units, inverse[at, :p, :p]
            left = residuals[at, : regression.n] * units
            yield None if singular[at] else Solved(*fitted, left, unknown[at, :p], errors)

    def _residuals(self, means: Any, coef: Any) -> Any:
        residuals = self.y + means.swapaxes(1, 2) @ coef
        for run, x, _ in self._pieces():
            residuals[:, run] -= x.swapaxes(1, 2) @ self.backend.cast(coef, self.dtype)
        return residuals * (self.weights > 0)

    def _inverted(self, gram: Any) -> tuple[Any, Any, Bools]:
        """The inverses, which regressors never vary, and which matrices are singular."""
        idle = self.xp.einsum("tjj->tj", gram) <= 1e-13 * self.counts[:, 0]
        used = ~idle[:, :, None] & ~idle[:, None]
        identity = self.backend.array(np.eye(self.p))
        inverse, singular = self.backend.invert(self.xp.where(used, gram, identity))
        return inverse * used, idle, singular

    def _pieces(self) -> Iterator[tuple[slice, Any, Any]]:
        for run in self.runs:
            yield run, *(self._only or self._regressors(run))

    def _regressors(self, run: slice) -> tuple[Any, Any]:
        """In double precision and, where they are just zeros and ones, in single."""
        backend, width = self.backend, run.stop - run.start
        if not self.first.binary:
            x = np.zeros((len(self.regressions), self.p, width))
            for padded, regression in zip(x, self.regressions, strict=True):
                if run.start < regression.n:
                    padded[:, : regression.n - run.start] = regression.take(slice(None), rows=run)
            return (backend.array(x),) * 2
        bits = np.zeros((len(self.regressions), self.p, width // 8), np.uint8)
        for padded, regression in zip(bits, self.regressions, strict=True):
            columns = regression.columns[:, run.start // 8 : run.stop // 8]
            padded[: len(columns), : columns.shape[1]] = columns
        kept = backend.unpack(backend.array(bits), width)
        short = backend.cast(kept, backend.single)
        return short if self.dtype == backend.single else backend.cast(kept, self.dtype), short

    def _sums(self) -> tuple[Any, Any, Any]:
        """The regressors' means, and their centred products with each other and the outputs."""
        right = self.xp.concatenate([self.y * self.weights, self.weights], 2)
        right = self.backend.cast(right, self.dtype)
        gram = moments = self.backend.array(np.zeros((1, 1, 1)))
        for run, x, short in self._pieces():
            moments = moments + x @ right[:, run]
            if self._has_rough_gram:
                short = short * self.backend.cast(self.weights[:, None, run, 0] ** 0.5, short.dtype)
            elif self.first.weights is not None:
                short = self.backend.cast(x, self.xp.float64) * self.weights[:, None, run, 0] ** 0.5
            gram = gram + short @ short.swapaxes(1, 2)  # Sums of zeros and ones stay exact.
        means = moments[:, :, -1:] / self.counts
        if self.first.constrained:
            # Adding a constant to every coefficient changes no prediction; this pins it at zero.
            pin = self.xp.einsum("tjj->t", gram).clip(1)[:, None, None] / self.p**2
            return 0 * means, gram + pin, moments[:, :, :-1]
        return means, gram - self.counts * means * means.swapaxes(1, 2), moments[:, :, :-1]

    def _hc3(
        self, means: Any, inverse: Any, residuals: Any, unknown: Any, single: bool
    ) -> tuple[Any, Any]:
        """The covariances and what is unknown. `residuals` become those of held-out samples."""
        xp, cast = self.xp, self.backend.cast
        dtype = self.backend.single if single else xp.float64
        means, inverse, covariances = cast(means, dtype), cast(inverse, dtype), 0
        for run, x, short in self._pieces():
            centred = cast(short if single else x, dtype) - means
            influence, weights = inverse @ centred, self.weights[:, run]
            leverage = xp.einsum("tji,tji->ti", centred, influence)[:, :, None]
            leverage = weights * (leverage + (not self.first.constrained) / self.counts)
            # A row that alone decides a coefficient has no residual, so that error is unknown.
            if (alone := leverage > 1 - (1e-4 if single else 1e-8)).any():
                pull = abs(influence) * alone.swapaxes(1, 2)
                unknown = unknown | (pull > 1e-3 * xp.amax(pull, 1)[:, None]).any(2)
            residuals[:, run] *= ~alone / (1 - leverage).clip(1e-9)
            terms = cast(residuals[:, run] * weights, dtype).swapaxes(1, 2)
            each = (influence * terms[:, None, c] for c in range(terms.shape[1]))
            covariances = covariances + xp.stack([t @ t.swapaxes(1, 2) for t in each], 1)
        return covariances, unknown

    def _hold_out(self, means: Any, gram: Any, residuals: Any) -> None:
        """Make `residuals` those of held-out samples, in time linear in players.

        Players that go independently are nearly uncorrelated, so sample i's leverage is about

            h_i = w_i (1 / n + sum over j of (x_ij - mean_j)^2 / gram_jj)

        and the square of a bit less its mean is linear in the bit.
        """
        spreads = self.xp.einsum("tjj->tj", gram)[:, :, None]
        scales = (spreads > 1e-13 * self.counts) / spreads.clip(1e-300)
        slopes = self.backend.cast((1 - 2 * means) * scales, self.backend.single)
        constant = 1 / self.counts + (means**2 * scales).sum(1)[:, None]
        for run, _, short in self._pieces():
            leverage = self.weights[:, run] * (constant + short.swapaxes(1, 2) @ slopes)
            residuals[:, run] /= 1 - leverage.clip(0, _MOST_LEVERAGE)

    def _pulls(self, means: Any, inverse: Any, residuals: Any) -> Any:
        """How far each group of samples moves the coefficients."""
        t, c = len(residuals), residuals.shape[2]
        terms = (residuals * self.weights).reshape(t, -1, GROUPS, c)
        sums = -means[:, None] * terms.sum(1)[:, :, None]
        for run, _, short in self._pieces():
            dealt = short.reshape(t, self.p, -1, GROUPS)
            in_run = self.backend.cast(
                terms[:, run.start // GROUPS : run.stop // GROUPS], short.dtype
            )
            each = [self.xp.einsum("tjig,tig->tgj", dealt, in_run[..., k]) for k in range(c)]
            sums = sums + self.xp.stack(each, 3)
        return inverse[:, None] @ sums
