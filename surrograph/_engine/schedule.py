"""What to sample for one target, round by round.

The default design's first round has the samples for the effects, a few that lack most players, and
each player's flips in many backgrounds, from which importance comes. Further rounds may follow:

1. a reserve, if the output hangs on rare events or `n_samples` is to be met;
2. if there are too many players to flip them all so often, a screen with one flip of each;
3. after a screen, the flips of the players that lead in it.

A named sampler, or an enumeration, has one. After either, `precision=` may ask for more.
"""

import copy
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy.sparse import vstack

from surrograph._arrays import Floats, Ints
from surrograph._backend import keys_from
from surrograph._engine.budget import Budget, TooLarge
from surrograph._engine.rounds import Round
from surrograph._inference.intervals import critical_value, far_stretch, standard_errors
from surrograph._inference.rare import is_rare, tilts
from surrograph._model import Evaluator
from surrograph._plugins import make_sampler, make_surrogate
from surrograph._results import Analysis, Settings
from surrograph._results.moves import block_size, flippable, flips_in
from surrograph._samplers import Design, Poisson, Sampler
from surrograph._samplers.design import extended
from surrograph._samplers.draws import can_enumerate
from surrograph._samplers.flips import backgrounds_from, flip_design
from surrograph._samplers.mixture import FEWEST_SAMPLES, Stratum
from surrograph._surrogates import Auto

# Backgrounds have random streams of their own, so other strata do not change them.
_SCREEN_STREAM, _LEADERS_STREAM = -1, -2
_SMALLEST_ROUND = 4
_MOST_GROWTH = 10
"""The first widths are rough, so samples grow at most by this factor before they are read again."""
_OVERSHOOT = 1.25
"""Stopping the moment the intervals fit would favour runs whose errors came out too small."""


class Schedule:
    """Ask for the `first_round`, and then for the `next_round` after each fit, until it is None."""

    def __init__(self, evaluator: Evaluator, obstacle: str | None = None) -> None:
        """An `obstacle` is a known reason why the default design cannot serve."""
        self.evaluator, self.game = evaluator, evaluator.games[0]
        self.backend = evaluator.routes[0].adapter.backend
        self._options = options = evaluator.options
        self._n_players, self._rate = self.game.players.n, options.rate or Poisson.rate
        self._surrogate = make_surrogate(options.surrogate)
        self._notes: list[str] = []
        self._n_taken = 0
        evaluator.check_players(self.game.players.wiring)

        self._strata: list[Stratum] = []
        self._tilted_rates: list[Floats] = []
        self._later_rounds: list[Callable[[Analysis], Round | None]] = []
        self._budget = Budget(evaluator.games, options, self._surrogate, with_flips=True)
        self._obstacle = None
        if options.sampler == "auto":
            self._obstacle = obstacle or self._obstacle_to_default_design()
        self._sampler: Sampler | None = None
        if options.sampler != "auto" or self._obstacle:
            self._budget = Budget(evaluator.games, options, self._surrogate, with_flips=False)
            self._sampler = self._named_sampler()
            self._rng = self.game.generator()
        self.settings = Settings.of(options, self._surrogate, has_flips=self._sampler is None)

    @property
    def notes(self) -> list[str]:
        """For the summary: what became of `precision=`, and why the default design gave way."""
        if self._obstacle is None or self._options.rank_by != "auto":
            return self._notes
        return [*self._notes, f"{self._obstacle}, so importance is the size of the effect."]

    def first_round(self) -> Round:
        if self._sampler is not None:
            return self._first_from_sampler()
        if self._starts_enumerated():
            return self._enumeration()
        strata, flips = self._budget.first_strata(self._rate), self._budget.flips
        if flips.n_screened:
            self._later_rounds = [self._reserve, self._screen, self._flips_of_leaders]
            return self._from_strata(strata)
        self._later_rounds = [self._reserve]
        everyone = np.flatnonzero(flippable(self.game))
        return self._with_flips(strata, everyone, flips.n_backgrounds, _LEADERS_STREAM)

    def next_round(self, analysis: Analysis) -> Round | None:
        """`analysis` is of all the samples so far."""
        while self._later_rounds:
            if asked := self._later_rounds.pop(0)(analysis):
                return asked
        precision = self._options.precision
        return None if precision is None else self._more_for_precision(analysis, precision)

    def is_far_out(self, sample: int) -> bool:
        """Whether this sample is one that plain deletions at the effects' rate would not give."""
        if not self._strata:
            return False
        stops = np.cumsum([stratum.n_samples for stratum in self._strata])
        stratum = self._strata[np.searchsorted(stops, sample, side="right")]
        return stratum.role != "effect" or stratum.tilted

    # The default design.

    def _obstacle_to_default_design(self) -> str | None:
        budget = self._budget
        if self._starts_enumerated():
            return None
        if self.evaluator.is_random:
            return "A random model's noise would drown the flip of one player"
        if budget.n_samples < FEWEST_SAMPLES:
            return f"Fewer than {FEWEST_SAMPLES} samples are too few to share out"
        budget.require_room(budget.n_samples)
        try:
            self._require_fit(self._blank_design(budget.first_strata(self._rate)[0].n_samples))
        except ValueError:
            return "The surrogate needs all of the samples"
        return None

    def _starts_enumerated(self) -> bool:
        budget = self._budget
        n_first = budget.n_samples if budget.is_given else budget.n_first
        return not self._n_players or self._can_enumerate(n_first)

    def _reserve(self, analysis: Analysis) -> Round | None:
        n_samples, options = self._budget.n_in_reserve, self._options
        if n_samples and self._tilt_if_events_are_rare(analysis):
            return self._from_strata(_effect_strata(n_samples, self._tilted_rates))
        if n_samples and options.n_samples and not options.precision:
            return self._from_strata(_effect_strata(n_samples, [self._rate]))
        return None

    def _screen(self, analysis: Analysis) -> Round:
        flips = self._budget.flips
        screened = np.sort(self._by_effect(analysis)[: flips.n_screened])
        return self._with_flips([], screened, flips.screen_backgrounds, _SCREEN_STREAM)

    def _flips_of_leaders(self, analysis: Analysis) -> Round:
        flips, by_move = self._budget.flips, _by_screened_move(analysis)
        # An edge that another backs up has an effect, and yet no move in the intact graph.
        backed_up = self._by_effect(analysis)[: -(-flips.n_leaders // 4)]
        others = by_move[~np.isin(by_move, backed_up)]
        leaders = np.sort(np.concatenate([backed_up, others])[: flips.n_leaders])
        return self._with_flips([], leaders, flips.n_backgrounds, _LEADERS_STREAM)

    def _by_effect(self, analysis: Analysis) -> Ints:
        """The switches that can be flipped, the largest effect first."""
        switches = np.flatnonzero(flippable(self.game))
        effects = np.abs(_read_by_default(analysis).estimates.coef[switches, 0])
        return switches[np.argsort(-effects, kind="stable")]

    def _with_flips(
        self, strata: Sequence[Stratum], flipped: Ints, n_backgrounds: int, stream: int
    ) -> Round:
        backgrounds, rate = np.ones((1, self._n_players), dtype=bool), 0.0
        if n_backgrounds > 1:
            block = block_size(self.game)
            blocks = np.arange(n_backgrounds // block)[:, None]
            keys = keys_from(self.game.key, stream, blocks, self.game.players.keys)
            backgrounds, rate = backgrounds_from(keys, block) | ~flippable(self.game), 1 / block
        design = flip_design(backgrounds, flipped)
        flips = Stratum("flip", design.n_samples, rate, flipped)
        return self._from_strata([*strata, flips], design)

    def _from_strata(self, strata: Sequence[Stratum], design: Design | None = None) -> Round:
        strata = tuple(stratum for stratum in strata if stratum.n_samples)
        asked = Round(design, strata, starts_over=not self._strata)
        self._strata += strata
        self._n_taken += sum(stratum.n_samples for stratum in strata)
        return asked

    def _enumeration(self) -> Round:
        n_samples = 2**self._n_players
        self._budget.require_room(n_samples)
        design = Poisson(self._rate).sample(self._n_players, n_samples, np.random.default_rng(0))
        self._require_fit(design)
        self._strata, self._n_taken = [], n_samples
        return Round(design, (), starts_over=True)

    def _tilt_if_events_are_rare(self, analysis: Analysis) -> bool:
        """Look for rates of removal that show such events more often, and say if there are any."""
        if not self._tilted_rates:
            analysis = _read_by_default(analysis)
            if is_rare(analysis.estimates, analysis.ends[1, 0], analysis.part[0].n_samples):
                parts = [analysis.part, analysis.evidence.masks.part("heavy")]
                usual, heavy = (
                    (design, analysis.explained(rows)[0][:, 0]) for design, rows in parts
                )
                self._tilted_rates = tilts(analysis.estimates, usual, heavy)
        return bool(self._tilted_rates)

    def _more_from_strata(self, analysis: Analysis, factor: float) -> Round:
        n_for_effects = analysis.part[0].n_samples
        n_more = int(min(self._budget.most - self._n_taken, n_for_effects * (factor - 1)))
        self._budget.require_room(self._n_taken + n_more)
        if self._can_enumerate(self._n_taken + n_more):
            return self._enumeration()
        self._require_fit(self._blank_design(n_for_effects + n_more))
        self._tilt_if_events_are_rare(analysis)
        # At least half of the new samples are at the effects' own rate, which bounds the weights.
        untilted = [self._rate] * max(1, len(self._tilted_rates))
        return self._from_strata(_effect_strata(n_more, [*untilted, *self._tilted_rates]))

    def _can_enumerate(self, n_samples: int) -> bool:
        # A random model's answers are no population, however many are taken.
        return not self.evaluator.is_random and can_enumerate(self._n_players, n_samples)

    def _blank_design(self, n_samples: int) -> Design:
        """One of the size that the surrogate would be given."""
        columns = np.zeros((self._n_players, (n_samples + 7) // 8), np.uint8)
        return Design.from_columns(columns, n_samples, rate=self._rate)

    # A named sampler.

    def _named_sampler(self) -> Sampler:
        options = self._options
        sampler = make_sampler(options.plain_sampler, options.rate, self.game.players.n_units)
        if self.evaluator.is_random and hasattr(sampler, "exact"):
            sampler = copy.copy(sampler)
            vars(sampler)["exact"] = False
        return sampler

    def _first_from_sampler(self) -> Round:
        n_samples = self._budget.n_samples
        enumerates = getattr(self._sampler, "exact", False) and self._can_enumerate(n_samples)
        self._budget.require_room(2**self._n_players if enumerates else n_samples)
        design = self._sample(n_samples)
        self._require_fit(design)
        self._n_taken = n_samples
        return Round(design, starts_over=True)

    def _more_from_sampler(self, analysis: Analysis, factor: float) -> Round:
        n_in_all = int(min(self._budget.most, self._n_taken * factor))
        self._budget.require_room(n_in_all)
        design = self._sample(n_in_all) if can_enumerate(self._n_players, n_in_all) else None
        if design is None or not design.exact:
            design = self._sample(n_in_all - self._n_taken)
        so_far = analysis.evidence.masks.design
        self._require_fit(design if design.exact else extended(so_far, design))
        self._n_taken = n_in_all
        return Round(design, starts_over=design.exact)

    def _sample(self, n_samples: int) -> Design:
        assert self._sampler is not None
        design: object = self._sampler.sample(self._n_players, n_samples, self._rng)
        name = f"{type(self._sampler).__name__}.sample"
        if not isinstance(design, Design):
            raise TypeError(f"{name} must return a Design, not {type(design).__name__}.")
        if design.n_players != self._n_players or (self._n_players and not design.n_samples):
            raise ValueError(
                f"{name} was asked for {self._n_players} players, and returned {design}."
            )
        return design

    # Both.

    def _more_for_precision(self, analysis: Analysis, precision: float) -> Round | None:
        """Go on until every interval is at most `precision` wide, or a limit is reached."""
        if analysis.evidence.masks.design.exact:
            self._notes.append("Precision reached: the effects are exact.")
            return None
        width = _widest_interval(analysis)
        verdict = _verdict(len(analysis.evidence.outputs), width, precision)
        if width <= precision or self._budget.most - self._n_taken < _SMALLEST_ROUND:
            self._notes.append(verdict)
            return None
        grow = self._more_from_strata if self._sampler is None else self._more_from_sampler
        try:
            return grow(analysis, min(_MOST_GROWTH, _OVERSHOOT * (width / precision) ** 2))
        except TooLarge as limit:  # What has been sampled so far is still worth having.
            self._notes += [verdict, str(limit)]
            return None

    def _require_fit(self, design: Design) -> None:
        """Let the surrogate refuse a design before the model is run on it."""
        try:
            if self._n_players and hasattr(self._surrogate, "check"):
                self._surrogate.check(design)
        except ValueError as limit:
            if not self._n_taken:
                raise
            raise TooLarge(str(limit)) from limit


def _read_by_default(analysis: Analysis) -> Analysis:
    """What further samples go by, so that they depend on no option that `refit` can change."""
    readout, prediction = analysis.game.readout, analysis.game.prediction
    stands_alone = readout.output != "all" and not readout.exclusive(prediction[None])
    output = readout.output if stands_alone else int(prediction.argmax())
    scale = "probability" if readout.classifier else "raw"
    if (type(analysis.settings.surrogate), readout.scale, readout.output) == (Auto, scale, output):
        return analysis
    return analysis.refitted(replace(analysis.settings, surrogate=Auto()), scale, output)


def _by_screened_move(analysis: Analysis) -> Ints:
    """The screened switches, the largest move first. Several models' moves are averaged."""
    models = _read_by_default(analysis).of_each_model
    screens = [flips_in(model.game, model.evidence)[0] for model in models]
    moves = np.mean([screen.moves for screen in screens], axis=(0, 1))[:, 0]
    return screens[0].switches[np.argsort(-moves, kind="stable")]


def _effect_strata(n_samples: int, rates: Sequence[float | Floats]) -> list[Stratum]:
    """Samples for the effects, shared among these rates, in whole bytes but for the last."""
    each = n_samples // len(rates) // 8 * 8
    sizes = [each] * (len(rates) - 1) + [n_samples - each * (len(rates) - 1)]
    return [Stratum("effect", size, rate) for size, rate in zip(sizes, rates, strict=True)]


def _widest_interval(analysis: Analysis) -> float:
    """Of the sampling intervals of all tables. No number of samples narrows models' differences."""
    if analysis.estimates.errors is None:
        raise ValueError(
            f"precision= needs intervals, and {analysis.fit.method} gives none with this sampler. "
            "Use n_samples=, or surrogate='auto' and then refit()."
        )
    tables = [*analysis.game.remove, "groups", "directed_edges"]
    rows = vstack([analysis.contrasts(table) for table in tables], format="csr")
    errors = np.nan_to_num(standard_errors(analysis.estimates, rows), nan=np.inf)
    z = critical_value(analysis.settings.confidence)
    return float((errors * (2 * z + far_stretch(analysis.estimates, z))).max(initial=0))


def _verdict(n_samples: int, width: float, precision: float) -> str:
    state = f"after {n_samples:,} samples the widest interval is {width:.3g}"
    if width <= precision:
        return f"Precision {precision:g} reached: {state}."
    needed = n_samples * (width / precision) ** 2
    remedy = (
        f"It needs n_samples of about {needed:,.0f}." if needed < np.inf else "Raise n_samples."
    )
    return f"Precision {precision:g} not reached: {state}. {remedy}"
