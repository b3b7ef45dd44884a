"""The rounds of samples under the default design, and under a sampler that was named."""

import copy
import zlib
from abc import ABC, abstractmethod
from collections.abc import Generator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from surrograph._arrays import Floats
from surrograph._engine.budget import bytes_for, default_budget, default_cap
from surrograph._engine.plan import Plan
from surrograph._engine.run import Round
from surrograph._inference.rare import is_rare, tilts
from surrograph._plugins import make_sampler
from surrograph._results import Result
from surrograph._samplers import Design, Poisson
from surrograph._samplers.design import extended
from surrograph._samplers.draws import can_enumerate
from surrograph._samplers.mixture import FEWEST_SAMPLES, RATES, Stratum, first_strata
from surrograph._surrogates import Auto

Schedule = Generator[Round, Result, Result]
_IMPORTANCE_SHARE = 0.2
"""Of the samples that `precision=` adds, whose aim is the effects' intervals."""
_TRIFLE = 16e6
"""Work in fewer bytes hides in Python's own, so only the samples that are kept count."""


class TooLarge(ValueError):
    """The samples would not fit the memory or the surrogate."""


class Rounds(ABC):
    def __init__(self, plan: Plan, times: int) -> None:
        """The budget is by default `times` what the effects need."""
        self.plan, self.problem, self.options = plan, plan.problems[0], plan.source.options
        self.p = self.problem.players.n
        usual, asked = default_budget(self.p), self.options.n_samples
        if hasattr(plan.surrogate, "budget"):
            usual = max(usual, min(plan.surrogate.budget(self.p), default_cap(self.p)))
        self.cap = asked or default_cap(self.p)
        self.budget = (
            min(times * usual, self.cap) if self.options.precision else asked or times * usual
        )
        self.spent = 0
        # A random model's answers are no population, whatever was asked.
        self.may_enumerate = not any(oracle.random for oracle in plan.oracles)

    @abstractmethod
    def begin(self) -> Schedule: ...

    @abstractmethod
    def grow(self, result: Result, factor: float) -> Schedule:
        """Take the effects' samples to `factor` times as many, or enumerate if that is cheaper."""

    def _ask(self, asked: Round, spent: int) -> Schedule:
        self.spent = spent
        result = yield asked
        result.analysis.fit  # noqa: B018 - an error in the fit belongs to this target
        return result

    def _require_room(self, n_samples: float) -> None:
        needed = len(self.plan.problems) * bytes_for(n_samples, self.problem)
        if needed < _TRIFLE:
            needed = n_samples * (self.p / 8 + 8 * len(self.problem.prediction))
        if needed > self.options.memory:
            raise TooLarge(
                f"Keeping {n_samples:,.0f} samples of {self.p:,} players would take "
                f"{needed / 1e6:,.1f} MB, past memory={self.options.memory:g} bytes. Lower "
                "n_samples= or hops=, narrow the players with candidates=, or raise memory=."
            )

    def _require_fit(self, design: Design) -> None:
        try:
            if self.p and hasattr(self.plan.surrogate, "check"):
                self.plan.surrogate.check(design)
        except ValueError as limit:
            if not self.spent:
                raise
            raise TooLarge(str(limit)) from limit


class Plain(Rounds):
    """Samples that all come from one sampler."""

    def __init__(self, plan: Plan) -> None:
        super().__init__(plan, 1)
        self.sampler: Any = make_sampler(
            self.options.plain_sampler, self.options.rate, self.problem.players.n_units
        )
        if not self.may_enumerate and hasattr(self.sampler, "exact"):
            self.sampler = copy.copy(self.sampler)
            vars(self.sampler)["exact"] = False
        # Targets draw apart, and alike whether they are explained alone or among others.
        marks = self.problem.task.anchors or (self.p, zlib.crc32(self.problem.players.structure))
        self.rng = np.random.default_rng([self.problem.seed, *marks])

    def begin(self) -> Schedule:
        enumerated = getattr(self.sampler, "exact", False) and can_enumerate(self.p, self.budget)
        self._require_room(2**self.p if enumerated else self.budget)
        self._require_fit(design := self._draw(self.budget))
        return self._ask(Round(design, fresh=True), self.budget)

    def grow(self, result: Result, factor: float) -> Schedule:
        self._require_room(total := int(min(self.cap, self.spent * factor)))
        if not (can_enumerate(self.p, total) and (more := self._draw(total)).exact):
            more = self._draw(total - self.spent)
        self._require_fit(more if more.exact else extended(result.evidence.masks.design, more))
        return self._ask(Round(more, fresh=more.exact), total)

    def _draw(self, size: int) -> Design:
        design: object = self.sampler.sample(self.p, size, self.rng)
        name = f"{type(self.sampler).__name__}.sample"
        if not isinstance(design, Design):
            raise TypeError(f"{name} must return a Design, not {type(design).__name__}.")
        if design.n_players != self.p or (self.p and not design.n_samples):
            raise ValueError(f"{name} was asked for {self.p} players, and returned {design}.")
        return design


class Mixed(Rounds):
    """The default design. Its reserve goes to rare events, or is spent only to meet `n_samples`."""

    def __init__(self, plan: Plan) -> None:
        super().__init__(plan, 2)
        self.first = first_strata(self.budget, self.problem.pooled)
        self.drawn: list[Stratum] = []
        self.rates: list[float | Floats] = [RATES["effect"]]
        usual = self.budget if self.options.n_samples else sum(s.n_samples for s in self.first)
        self.enumerated = not self.p or self._enumerable(usual)

    def obstacle(self) -> str | None:
        """Why this design cannot serve, if it cannot."""
        if self.enumerated:
            return None
        if self.budget < FEWEST_SAMPLES:
            return f"Fewer than {FEWEST_SAMPLES} samples are too few to share out"
        self._require_room(self.budget)
        try:
            self._require_fit(self._blank(self.first[0].n_samples))
        except ValueError:
            return "The surrogate needs all of the samples"
        return None

    def failed_far_out(self) -> bool:
        """Whether the model's failure was on a sample that a plain design would not have drawn."""
        stops = np.cumsum([stratum.n_samples for stratum in self.drawn])
        rows = [oracle.failed_at for oracle in self.plan.oracles if oracle.failed_at is not None]
        if self.enumerated or not rows or max(rows) < 0:
            return False
        stratum = self.drawn[np.searchsorted(stops, max(rows), side="right")]
        return stratum.role == "heavy" or stratum.tilted

    def begin(self) -> Schedule:
        if self.enumerated:
            return (yield from self._enumerate())
        result = yield from self._draw(self.first)
        reserve = self.budget - self.spent
        if reserve and self._tilt(result):
            return (yield from self._draw(_shared(reserve, self.rates[1:])))
        if reserve and self.options.n_samples and not self.options.precision:
            return (yield from self._draw(_shared(reserve, self.rates)))
        return result

    def grow(self, result: Result, factor: float) -> Schedule:
        had = result.analysis.part[0].n_samples
        more = int(min(self.cap - self.spent, had * (factor - 1) / (1 - _IMPORTANCE_SHARE)))
        self._require_room(self.spent + more)
        if self._enumerable(self.spent + more):
            return self._enumerate()
        self._require_fit(self._blank(had + more))
        self._tilt(result)
        others = [s for s in self.first if s.role == "light" or self.problem.pooled.any()]
        others = [stratum for stratum in others if stratum.role != "effect"]
        each = int(_IMPORTANCE_SHARE * more / len(others)) // 8 * 8
        strata = [replace(stratum, n_samples=each) for stratum in others]
        # Half of the effects' new samples stay plain, which bounds the weights.
        rates = self.rates[:1] * (len(self.rates) - 2) + self.rates
        return self._draw([*strata, *_shared(more - each * len(others), rates)])

    def _draw(self, strata: Sequence[Stratum]) -> Schedule:
        asked = Round(None, tuple(s for s in strata if s.n_samples), fresh=not self.spent)
        self.drawn += asked.strata or ()
        return self._ask(asked, self.spent + sum(stratum.n_samples for stratum in strata))

    def _enumerable(self, n_samples: int) -> bool:
        return self.may_enumerate and can_enumerate(self.p, n_samples)

    def _enumerate(self) -> Schedule:
        self.enumerated = True
        self._require_room(2**self.p)
        self._require_fit(design := Poisson().sample(self.p, 2**self.p, np.random.default_rng(0)))
        return self._ask(Round(design, (), fresh=True), design.n_samples)

    def _blank(self, n_samples: int) -> Design:
        """A design of the size that the surrogate would be given."""
        columns = np.zeros((self.p, (n_samples + 7) // 8), np.uint8)
        return Design.from_columns(columns, n_samples, rate=RATES["effect"])

    def _tilt(self, result: Result) -> bool:
        """Look for rates that show rare events, going by the default reading of the samples.

        So the samples do not depend on any option that `refit` can change.
        """
        if len(self.rates) > 1:
            return True
        analysis, readout, whole = result.analysis, result.readout, result.problem.prediction
        own = readout.output != "all" and not readout.exclusive(whole[None])
        output = readout.output if own else int(whole.argmax())
        scale = "probability" if readout.classifier else "raw"
        if (type(analysis.settings.surrogate), readout.scale, readout.output) != (
            Auto,
            scale,
            output,
        ):
            analysis = analysis.refitted(
                replace(analysis.settings, surrogate=Auto()), scale, output
            )
        if is_rare(analysis.estimates, analysis.ends[1, 0], analysis.part[0].n_samples):
            parts = [analysis.part, result.evidence.masks.part("heavy", self.problem.pooled)]
            plain, heavy = ((design, analysis.explained(rows)[0][:, 0]) for design, rows in parts)
            self.rates += tilts(analysis.estimates, plain, heavy)
        return len(self.rates) > 1


def _shared(n_samples: int, rates: Sequence[float | Floats]) -> list[Stratum]:
    """Samples for the effects, shared among these rates, in whole bytes but for the last."""
    each = n_samples // len(rates) // 8 * 8
    sizes = [each] * (len(rates) - 1) + [n_samples - each * (len(rates) - 1)]
    return [Stratum("effect", size, own) for size, own in zip(sizes, rates, strict=True)]
