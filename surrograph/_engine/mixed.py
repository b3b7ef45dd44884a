"""The rounds of the default design: the effects' samples, more for rare events, then flips."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from surrograph._arrays import Floats, Ints
from surrograph._backend import keys_from
from surrograph._engine.budget import MOST_BY_DEFAULT, USUAL_FLIPS
from surrograph._engine.plan import Plan
from surrograph._engine.rounds import Rounds, Schedule
from surrograph._engine.run import Round, target_key
from surrograph._inference.rare import is_rare, tilts
from surrograph._results import Analysis, Result
from surrograph._results.moves import block_size, flippable, flips_in
from surrograph._samplers import Design, Poisson
from surrograph._samplers.draws import can_enumerate
from surrograph._samplers.flips import FlipBudget, backgrounds_from, flip_budget, flip_design
from surrograph._samplers.mixture import FEWEST_SAMPLES, FLIP_SHARE, Stratum, first_strata
from surrograph._surrogates import Auto

# Backgrounds have random streams of their own, so other strata do not change them.
_SCREEN_STREAM, _LEADERS_STREAM = -1, -2


class Mixed(Rounds):
    """Its reserve goes to rare events, or is spent only to meet `n_samples`."""

    def __init__(self, plan: Plan) -> None:
        super().__init__(plan, 2)
        self.rate = self.options.rate or Poisson.rate
        self.rates: list[float | Floats] = [self.rate]
        self.flippable = flippable(self.game)
        self.drawn: list[Stratum] = []
        is_given = self.budget == self.options.n_samples
        self.flips = self._flip_budget(is_given)
        # By default flips may take more than their share of the budget, and come on top of it.
        for_flips = self.flips.n_samples if is_given else int(FLIP_SHARE * self.budget)
        self.first = first_strata(self.budget, for_flips, self.rate)
        n_first = sum(stratum.n_samples for stratum in self.first)
        self.reserve = self.budget - for_flips - n_first
        self.enumerated = not self.p or self._enumerable(self.budget if is_given else n_first)

    def obstacle(self) -> str | None:
        """Why this design cannot serve, if it cannot."""
        if self.enumerated:
            return None
        if not self.may_enumerate:
            return "A random model's noise would drown the flip of one player"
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
        return stratum.role != "effect" or stratum.tilted

    def begin(self) -> Schedule:
        if self.enumerated:
            return (yield from self._enumerate())
        result = yield from self._draw(self.first)
        if self.reserve and self._tilt(result):
            result = yield from self._draw(_shared(self.reserve, self.rates[1:]))
        elif self.reserve and self.options.n_samples and not self.options.precision:
            result = yield from self._draw(_shared(self.reserve, self.rates))
        return (yield from self._flip_leaders(result))

    def grow(self, result: Result, factor: float) -> Schedule:
        had = result.analysis.part[0].n_samples
        more = int(min(self.cap - self.spent, had * (factor - 1)))
        self._require_room(self.spent + more)
        if self._enumerable(self.spent + more):
            return self._enumerate()
        self._require_fit(self._blank(had + more))
        self._tilt(result)
        # Half of the effects' new samples stay plain, which bounds the weights.
        return self._draw(_shared(more, self.rates[:1] * (len(self.rates) - 2) + self.rates))

    def _flip_budget(self, is_given: bool) -> FlipBudget:
        n_players, block = int(self.flippable.sum()), block_size(self.game)
        wanted = most = int(FLIP_SHARE * self.budget)
        if not is_given:
            room = min(self.cap, max(MOST_BY_DEFAULT, self.budget)) - (self.budget - most)
            wanted, most = self.budget // 2, min(USUAL_FLIPS + n_players, room)
        # The intact graph is the best single background, if the others hardly differ from it.
        screen_backgrounds = 1 if self.game.task.anchors else block
        return flip_budget(n_players, block, screen_backgrounds, wanted, most)

    def _flip_leaders(self, result: Result) -> Schedule:
        leaders, flips = np.flatnonzero(self.flippable), self.flips
        if flips.n_screened:
            effects = np.abs(_read_by_default(result).estimates.coef[leaders, 0])
            by_effect = leaders[np.argsort(-effects, kind="stable")]
            screened = np.sort(by_effect[: flips.n_screened])
            result = yield from self._flip(screened, flips.screen_backgrounds, _SCREEN_STREAM)
            by_move = screened[np.argsort(-_screened_moves(result), kind="stable")]
            # An edge that another backs up has an effect, and yet no move in the intact graph.
            backed_up = by_effect[: -(-flips.n_leaders // 4)]
            others = by_move[~np.isin(by_move, backed_up)]
            leaders = np.sort(np.concatenate([backed_up, others])[: flips.n_leaders])
        return (yield from self._flip(leaders, flips.n_backgrounds, _LEADERS_STREAM))

    def _flip(self, flipped: Ints, n_backgrounds: int, stream: int) -> Schedule:
        block = block_size(self.game)
        backgrounds, rate = np.ones((1, self.p), dtype=bool), 0.0
        if n_backgrounds > 1:
            blocks = np.arange(n_backgrounds // block)[:, None]
            keys = keys_from(target_key(self.game), stream, blocks, self.game.players.keys)
            backgrounds, rate = backgrounds_from(keys, block) | ~self.flippable, 1 / block
        design = flip_design(backgrounds, flipped)
        self.drawn.append(stratum := Stratum("flip", design.n_samples, rate, flipped))
        return self._ask(Round(design, (stratum,)), self.spent + design.n_samples)

    def _draw(self, strata: Sequence[Stratum]) -> Schedule:
        asked = Round(None, tuple(s for s in strata if s.n_samples), fresh=not self.spent)
        self.drawn += asked.strata or ()
        return self._ask(asked, self.spent + sum(stratum.n_samples for stratum in strata))

    def _enumerable(self, n_samples: int) -> bool:
        return self.may_enumerate and can_enumerate(self.p, n_samples)

    def _enumerate(self) -> Schedule:
        self.enumerated = True
        self._require_room(2**self.p)
        design = Poisson(self.rate).sample(self.p, 2**self.p, np.random.default_rng(0))
        self._require_fit(design)
        return self._ask(Round(design, (), fresh=True), design.n_samples)

    def _blank(self, n_samples: int) -> Design:
        """A design of the size that the surrogate would be given."""
        columns = np.zeros((self.p, (n_samples + 7) // 8), np.uint8)
        return Design.from_columns(columns, n_samples, rate=self.rate)

    def _tilt(self, result: Result) -> bool:
        """Look for rates that show rare events."""
        if len(self.rates) > 1:
            return True
        analysis = _read_by_default(result)
        if is_rare(analysis.estimates, analysis.ends[1, 0], analysis.part[0].n_samples):
            parts = [analysis.part, result.evidence.masks.part("heavy")]
            plain, heavy = ((design, analysis.explained(rows)[0][:, 0]) for design, rows in parts)
            self.rates += tilts(analysis.estimates, plain, heavy)
        return len(self.rates) > 1


def _read_by_default(result: Result) -> Analysis:
    """What further samples go by, so that they depend on no option that `refit` can change."""
    analysis, readout, whole = result.analysis, result.readout, result.game.prediction
    has_own_output = readout.output != "all" and not readout.exclusive(whole[None])
    output = readout.output if has_own_output else int(whole.argmax())
    scale = "probability" if readout.classifier else "raw"
    if (type(analysis.settings.surrogate), readout.scale, readout.output) == (Auto, scale, output):
        return analysis
    return analysis.refitted(replace(analysis.settings, surrogate=Auto()), scale, output)


def _screened_moves(result: Result) -> Floats:
    """Each screened player's move, as a mean over the models."""
    analysis = _read_by_default(result)
    each = [flips_in(one.game, one.evidence)[0][1] for one in analysis.members or [analysis]]
    return np.mean(each, axis=(0, 1))[:, 0]


def _shared(n_samples: int, rates: Sequence[float | Floats]) -> list[Stratum]:
    """Samples for the effects, shared among these rates, in whole bytes but for the last."""
    each = n_samples // len(rates) // 8 * 8
    sizes = [each] * (len(rates) - 1) + [n_samples - each * (len(rates) - 1)]
    return [Stratum("effect", size, own) for size, own in zip(sizes, rates, strict=True)]
