"""What all rounds of samples share, and those under a sampler that was named."""

import copy
import zlib
from abc import ABC, abstractmethod
from collections.abc import Generator
from typing import Any

import numpy as np

from surrograph._engine.budget import bytes_for, default_budget, default_cap
from surrograph._engine.plan import Plan
from surrograph._engine.run import Round
from surrograph._plugins import make_sampler
from surrograph._results import Result
from surrograph._samplers import Design
from surrograph._samplers.design import extended
from surrograph._samplers.draws import can_enumerate

Schedule = Generator[Round, Result, Result]
_TRIFLE = 16e6
"""Work in fewer bytes hides in Python's own, so only the samples that are kept count."""


class TooLarge(ValueError):
    """The samples would not fit the memory or the surrogate."""


class Rounds(ABC):
    def __init__(self, plan: Plan, times: int) -> None:
        """The budget is by default `times` what the effects need."""
        self.plan, self.game, self.options = plan, plan.games[0], plan.source.options
        self.p = self.game.players.n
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
        needed = len(self.plan.games) * bytes_for(n_samples, self.game)
        if needed < _TRIFLE:
            needed = n_samples * (self.p / 8 + 8 * len(self.game.prediction))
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
            self.options.plain_sampler, self.options.rate, self.game.players.n_units
        )
        if not self.may_enumerate and hasattr(self.sampler, "exact"):
            self.sampler = copy.copy(self.sampler)
            vars(self.sampler)["exact"] = False
        # Targets draw apart, and alike whether they are explained alone or among others.
        marks = self.game.task.anchors or (self.p, zlib.crc32(self.game.players.structure))
        self.rng = np.random.default_rng([self.game.seed, *marks])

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
