"""From the finalists to ranked reasons, each with an effect that `what_if` can confirm.

With s(A) the score when the causes A are taken away, a reason's effect is

    s(stand-ins) - s(stand-ins and the reason)

Most have no stand-ins. Nothing here depends on how many reasons were asked for.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from surrograph._arrays import Bools, Floats
from surrograph._edits.causes import Causes
from surrograph._edits.narrowing import Clock, Search
from surrograph._errors import ModelError
from surrograph._model import Evaluator
from surrograph._results.analysis import LEAST_LOG_ODDS, LEAST_PROBABILITY
from surrograph._results.log_odds import CONFIDENT

MOST_REASONS = 10
_N_IN_SIGHT = 3
_MOST_SINGLE_EDGES = 64
_LEAST_SHARE = 0.05
"""A reason with less than this share of the largest effect is left out."""
_HIDDEN_FACTOR = 4
"""Causes stand in for each other if they hide an effect of so many times any single one's."""
_LEAST_EFFECT = {"probability": LEAST_PROBABILITY, "margin": LEAST_LOG_ODDS}


@dataclass(frozen=True)
class Reason:
    cause: int
    stand_ins: tuple[int, ...] = ()
    """The causes that must be gone too before it shows."""
    carries: int | None = None
    """For an edge, a value whose effect goes with it."""


class Weighing:
    """Searches for finalists, and measures them. Make it within `Evaluator.verified`."""

    def __init__(self, evaluator: Evaluator, causes: Causes, clock: Clock) -> None:
        self._evaluator, self._causes, self._clock = evaluator, causes, clock
        # Probabilities flatten out, where log-odds go on showing what matters.
        self._search_scale = "margin" if evaluator.readout.classifier else "raw"
        self._raw: dict[frozenset[int], Floats] = {}
        self.finalists = self._find_finalists()
        self._measure([(), *([cause] for cause in self.finalists)])
        self._candidates = self._with_stand_ins()
        self.reasons = self._strongest_in_sight(self._value_before_its_edges(self._ranked()))
        self._confirm()

    @cached_property
    def scale(self) -> str:
        """The explained one, or the log-odds if the probability is too near 0 or 1 to move."""
        evaluator = self._evaluator
        if evaluator.options.scale != "auto" or evaluator.readout.scale != "probability":
            return evaluator.readout.scale
        probability = self.scores((), "probability").mean()
        largest = max((self._effect(each, "probability") for each in self._candidates), default=0)
        is_stuck = max(probability, 1 - probability) >= CONFIDENT and largest < 1 - CONFIDENT
        return "margin" if is_stuck else "probability"

    def scores(self, gone: Collection[int], scale: str) -> Floats:
        """Repeats x models: the score without these causes."""
        self._measure([gone])
        return self._evaluator.values(self._raw[frozenset(gone)], scale)[:, :, 0]

    def effects(self, reason: Reason, scale: str) -> Floats:
        """Repeats x models."""
        before = self.scores(reason.stand_ins, scale)
        return before - self.scores([*reason.stand_ins, reason.cause], scale)

    def _effect(self, reason: Reason, scale: str | None = None) -> float:
        return float(np.nan_to_num(self.effects(reason, scale or self._search_scale).mean()))

    def _find_finalists(self) -> list[int]:
        causes = self._causes
        search = Search(causes.n, self._score_without_noise, self._clock)
        values = search.finalists(range(causes.n_values), MOST_REASONS, causes.boundaries)
        n_single = 0 if self._clock.is_late() else min(causes.n_edges_at_target, _MOST_SINGLE_EDGES)
        edges = search.finalists(range(causes.n_values, causes.n), MOST_REASONS, n_single=n_single)
        most = _N_IN_SIGHT if self._clock.has_cut_short else None
        return values[:most] + edges[:most]

    def _with_stand_ins(self) -> list[Reason]:
        """The finalists, each with those that hide its effect.

        They are taken away one after another. A sudden fall shows that the last of some causes is
        gone, of which any one would do.
        """
        singles = [Reason(cause) for cause in self.finalists]
        least = _HIDDEN_FACTOR * max(map(self._effect, singles), default=0)
        if self._evaluator.readout.classifier:
            least = max(least, 1.0)
        steps = [Reason(cause, tuple(self.finalists[:i])) for i, cause in enumerate(self.finalists)]
        self._measure([[*step.stand_ins, step.cause] for step in steps])
        sudden = next((step for step in steps if self._effect(step) > least), None)
        if sudden is None:
            return singles
        members = self._given_each_other([*sudden.stand_ins, sudden.cause])
        needed = [each.cause for each in members if self._effect(each) > self._effect(sudden) / 2]
        members = self._given_each_other(needed)
        hidden = {each.cause: each for each in members if self._effect(each) > least}
        return [hidden.get(single.cause, single) for single in singles]

    def _given_each_other(self, group: Sequence[int]) -> list[Reason]:
        members = [Reason(cause, tuple(c for c in group if c != cause)) for cause in group]
        self._measure([group, *(member.stand_ins for member in members)])
        return members

    def _ranked(self) -> list[Reason]:
        """Those that matter, by their effects."""
        effects = {reason: self._effect(reason, self.scale) for reason in self._candidates}
        largest = max(effects.values(), default=0)
        least = self._evaluator.options.min_effect or _LEAST_EFFECT.get(self.scale, 0.0)
        ranked = sorted(effects, key=lambda reason: -effects[reason])
        return [each for each in ranked if effects[each] > max(least, _LEAST_SHARE * largest)]

    def _strongest_in_sight(self, ranked: list[Reason]) -> list[Reason]:
        """The first three hold the strongest single edge, and the strongest single cause."""

        def alone(reason: Reason) -> float:
            return self._effect(Reason(reason.cause), self.scale)

        edges = [each for each in ranked if not self._causes.is_value(each.cause)]
        strongest = {max(some, key=alone) for some in (ranked, edges) if some}
        others = [each for each in ranked if each not in strongest]
        in_sight = strongest | set(others[: _N_IN_SIGHT - len(strongest)])
        return sorted(ranked, key=lambda each: each not in in_sight)

    def _value_before_its_edges(self, ranked: list[Reason]) -> list[Reason]:
        """Deleting a payment takes its amount along, and the amount is the more telling reason."""
        value = next((each for each in ranked if self._causes.is_value(each.cause)), None)
        if value is None or value.stand_ins:
            return ranked
        edges = [each for each in ranked if not self._causes.is_value(each.cause)]
        self._measure([[value.cause, edge.cause] for edge in edges])

        def is_carrier(edge: Reason) -> bool:
            without_edge = self._effect(Reason(value.cause, (edge.cause,)))
            is_main_part = self._effect(value, self.scale) > self._effect(edge, self.scale) / 2
            return is_main_part and without_edge < self._effect(value) / 2

        carriers = [edge for edge in edges if is_carrier(edge)]
        first = min(ranked.index(each) for each in (value, *carriers))
        others = [each for each in ranked if each != value]
        others = [
            replace(each, carries=value.cause) if each in carriers else each for each in others
        ]
        return [*others[:first], value, *others[first:]]

    def _confirm(self) -> None:
        """The shortcut was tested on deleted edges alone, and a model may pool values.

        It may do so across the graph or across a batch, which only unlike graphs in one batch show.
        """
        if self._evaluator.is_plain:
            return
        gone = [reason.cause for reason in self.reasons]
        measured = [
            some for some in (gone[:1], gone) if np.isfinite(self.scores(some, "raw")).all()
        ]
        is_gone = self._marked([(), *measured])
        is_gone[0, : self._causes.n_values] = True
        self._evaluator.confirm(self._causes.without(is_gone))

    # Asking the model.

    def _measure(self, sets: Sequence[Collection[int]]) -> None:
        """Keep the raw outputs without each set of causes, from one batch."""
        new = [gone for gone in dict.fromkeys(map(frozenset, sets)) if gone not in self._raw]
        if new:
            raw = self._ask(self._marked(new), with_noise=True)
            self._raw |= {gone: raw[:, :, [row]] for row, gone in enumerate(new)}

    def _score_without_noise(self, is_gone: Bools) -> Floats:
        raw = self._ask(is_gone, with_noise=False)
        return self._evaluator.values(raw, self._search_scale)[0].mean(axis=0)

    def _ask(self, is_gone: Bools, *, with_noise: bool) -> Floats:
        """Some models give NaN for a node that has lost all its edges, which is passed on."""
        evaluator, graphs = self._evaluator, self._causes.without(is_gone)
        try:
            return evaluator(graphs) if with_noise else evaluator.without_noise(graphs)
        except ModelError:
            if len(is_gone) > 1:
                each = [self._ask(row[None], with_noise=with_noise) for row in is_gone]
                return np.concatenate(np.broadcast_arrays(*each), axis=2)
            if not is_gone[:, self._causes.n_values :].any():
                raise
            return np.full_like(evaluator.intact, np.nan)

    def _marked(self, sets: Sequence[Collection[int]]) -> Bools:
        is_gone = np.zeros((len(sets), self._causes.n), dtype=bool)
        for row, gone in zip(is_gone, sets, strict=True):
            row[list(gone)] = True
        return is_gone
