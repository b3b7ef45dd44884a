"""Finding the few causes that raise a score among very many, by splitting the ranges that do.

A range is judged twice. Taking it from the whole shows its necessity, and leaving only it shows its
sufficiency, which finds a cause that others could stand in for. Nothing is drawn at random, so the
same case always gets the same reasons.
"""

import time
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from surrograph._arrays import Bools, Floats, Ints
from surrograph._options import real_number

_N_FIRST_PARTS, _N_PARTS = 16, 6
_MOST_LEADS = 7
"""So many ranges are split in each round."""
_LEAST_SHARE = 0.03
"""A range that does less than this share of what the strongest does is not followed."""
_MASK_BYTES = 2**22
"""Graphs are asked about in batches with no more masks than this, and the clock is read between."""
_GRACE = 1.0
"""Seconds past its time for which a search may follow its strongest lead."""


class Clock:
    """Tells when to stop searching, which leaves some time to measure what was found."""

    def __init__(self, budget: float | None) -> None:
        self._deadline, self.has_cut_short = np.inf, False
        if budget is not None:
            seconds = real_number("time_budget", budget, lambda value: value > 0, "above 0")
            self._deadline = time.perf_counter() + 0.6 * seconds

    def is_late(self, by: float = 0.0) -> bool:
        """Ask only if the answer decides whether to skip work."""
        is_late = time.perf_counter() > self._deadline + by
        self.has_cut_short |= is_late
        return is_late


class Search:
    """Among `n` causes. `score` gives the score with the causes of each row taken away."""

    def __init__(self, n: int, score: Callable[[Bools], Floats], clock: Clock) -> None:
        self._n, self._score, self._clock = n, score, clock

    def finalists(
        self, among: range, most: int, boundaries: Sequence[Ints] = (), n_single: int = 0
    ) -> list[int]:
        """The `most` that are most necessary and the `most` strongest, with the strongest first.

        Strength is the mean of necessity and sufficiency. A range is split at the first of
        `boundaries` that has a place within it. The first `n_single` are tried one by one, so
        that none of them can be cancelled by another in its range.
        """
        if not among or self._clock.is_late(by=_GRACE):
            return []
        rest = _split(among[n_single:], boundaries, _N_FIRST_PARTS)
        if len(rest) < _N_FIRST_PARTS // 2:
            rest = [part for span in rest for part in _split(span, boundaries, _N_PARTS)]
        spans = [range(cause, cause + 1) for cause in among[:n_single]] + rest
        with_all, with_none = self._scores([range(0)], among)[:, 0]
        necessity: dict[int, float] = {}
        strength: dict[int, float] = {}
        while spans:
            without_each, with_only_each = self._scores(spans, among)
            spans = spans[: len(without_each)]
            lost, gained = np.nan_to_num([with_all - without_each, with_only_each - with_none])
            for span, when_lost, when_gained in zip(spans, lost, gained, strict=True):
                if len(span) == 1:
                    necessity[span.start] = when_lost
                    strength[span.start] = (when_lost + when_gained) / 2
            # A range that lowers the score may yet hold a cause that raises it.
            promise = np.maximum(np.maximum(lost, gained), -np.minimum(lost, gained) / 2)
            least = _LEAST_SHARE * max([promise.max(), *strength.values()])
            ranked = [spans[i] for i in np.argsort(-promise) if promise[i] > least]
            leads = self._in_time([span for span in ranked if len(span) > 1][:_MOST_LEADS])
            spans = [part for span in leads for part in _split(span, boundaries, _N_PARTS)]
        chosen = {*_leaders(necessity, most), *_leaders(strength, most)}
        return sorted(chosen, key=lambda cause: (-strength[cause], cause))

    def _in_time(self, leads: list[range]) -> list[range]:
        if not leads or not self._clock.is_late():
            return leads
        return [] if self._clock.is_late(by=_GRACE) else leads[:1]

    def _scores(self, spans: Sequence[range], among: range) -> Floats:
        """The scores without each span, above those with it alone. Time may leave some out."""
        scores: list[Floats] = []
        batch_size = max(1, _MASK_BYTES // (2 * self._n))
        for first in range(0, len(spans), batch_size):
            if scores and self._clock.is_late(by=_GRACE):
                break
            batch = spans[first : first + batch_size]
            is_gone = np.zeros((2, len(batch), self._n), dtype=bool)
            is_gone[1, :, among.start : among.stop] = True
            for row, span in enumerate(batch):
                is_gone[:, row, span.start : span.stop] = [[True], [False]]
            scores.append(self._score(is_gone.reshape(-1, self._n)).reshape(2, -1))
        return np.hstack(scores)


def _leaders(sizes: dict[int, float], most: int) -> list[int]:
    least = _LEAST_SHARE * max([0.0, *sizes.values()])
    ranked = sorted(sizes, key=lambda cause: -sizes[cause])
    return [cause for cause in ranked[:most] if sizes[cause] > least]


def _split(span: range, boundaries: Sequence[Ints], n_parts: int) -> list[range]:
    if not span:
        return []
    inner = (places[(places > span.start) & (places < span.stop)] for places in boundaries)
    places = next((places for places in inner if len(places)), np.arange(span.start + 1, span.stop))
    bounds = np.concatenate([[span.start], places, [span.stop]])
    chosen = np.unique(np.linspace(0, len(bounds) - 1, n_parts + 1).round().astype(int))
    return [range(start, stop) for start, stop in pairwise(bounds[chosen].tolist())]
