"""A surrogate's fit to one model's evidence, and the statistics and ranking of each table."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from surrograph._arrays import Bools, Floats, Ints
from surrograph._inference import Observed, fit_all, joint_test, settled, statistics
from surrograph._inference.intervals import interval_of_size
from surrograph._options import BY_EFFECT
from surrograph._results import importance
from surrograph._results.contrasts import TABLES, contrasts, directions
from surrograph._results.moves import Estimate, largest_move, mean_moves
from surrograph._results.readout import Readout
from surrograph._results.records import Evidence, Game, Settings
from surrograph._samplers import Design
from surrograph._samplers.design import subset
from surrograph._surrogates import SURROGATES, Estimates, Surrogate

Statistics = dict[str, Any]  # arrays of rows by outputs
LEAST_PROBABILITY = 0.01
LEAST_LOG_ODDS = 0.04
"""What moves a probability by a point at even odds."""
_IMPORTANCE = ("importance", "importance_std_err", "importance_ci_low", "importance_ci_high")


@dataclass(frozen=True, eq=False)
class Fit:
    """What is told of a fit beside its tables."""

    method: str
    r2: Floats
    exact: bool
    pairs: Ints | None
    notes: tuple[str, ...]
    warnings: tuple[str, ...]


class Analysis:
    """Computes each thing once, when it is first asked for. Rows are in the players' order.

    The engine sets `estimates` beforehand, for many targets at once. A loaded result
    brings its `fit` and tables along, so that they stay as they were saved.
    """

    members: tuple[Analysis, ...] = ()

    def __init__(self, game: Game, evidence: Evidence, settings: Settings) -> None:
        self.game, self.evidence, self.settings = game, evidence, settings
        self.players = game.players
        # The column to rank by.
        self.lead = int(game.prediction.argmax()) if game.readout.output == "all" else 0
        self.known: dict[str, Statistics] = {}
        # The tables of a loaded result whose importance this release cannot work out.
        self.saved: dict[str, Statistics] = {}

    def explained(self, rows: Any = slice(None)) -> tuple[Floats, Floats]:
        """Some samples' outputs on the explained scale, and how much of that may be rounding."""
        return self.game.readout.read(self.evidence.rows(rows))

    @cached_property
    def ends(self) -> Floats:
        """The explained outputs on the whole graph, and with every player off."""
        with np.errstate(invalid="ignore"):
            raw = np.stack([self.game.prediction, self.evidence.baseline])
            return self.game.readout.values(raw)

    @cached_property
    def least_effects(self) -> Floats:
        """For each output, the smallest effect that matters: `min_effect`, if it is set.

        Otherwise a point of probability, what that is in log-odds at even odds, or a hundredth of
        the range over which the players move a value.
        """
        readout, width = self.game.readout, self.ends.shape[1]
        if self.settings.min_effect:
            return np.full(width, self.settings.min_effect)
        if readout.classifier:
            least = LEAST_PROBABILITY if readout.reads_probability else LEAST_LOG_ODDS
            return np.full(width, least)
        seen = np.vstack([self.explained()[0], self.ends])
        ranges = np.nanmax(seen, axis=0) - np.nanmin(seen, axis=0)
        return np.array([float(f"{0.01 * size:.1g}") for size in ranges])

    @cached_property
    def part(self) -> tuple[Design, Ints | slice]:
        """The samples that the surrogate is fitted to, and which rows they are."""
        masks = self.evidence.masks
        design, rows = masks.part("effect")
        if design.reweighted and type(self.settings.surrogate) not in SURROGATES.values():
            rows = slice((masks.strata or ())[0].n_samples)  # It may not expect weights.
            plain = subset(masks.design, rows)
            design = Design.from_columns(plain.columns, plain.n_samples, rate=plain.rate)
        return design, rows

    @property
    def observed(self) -> Observed:
        eps = self.game.readout.eps
        return Observed(self.part[0], *self.explained(self.part[1]), self.ends[1], eps)

    @property
    def surrogate(self) -> Surrogate:
        if self.settings.surrogate is None:
            raise ValueError(
                "This result was saved with a custom surrogate, whose code is not in the file. "
                "Call refit(surrogate=...) first."
            )
        return self.settings.surrogate

    @cached_property
    def estimates(self) -> Estimates:
        return fit_all(self.surrogate, [self.observed])[0]

    @cached_property
    def moves(self) -> Estimate:
        return mean_moves(self.game, self.evidence)

    @cached_property
    def fit(self) -> Fit:
        found = self.estimates
        assert found.r2 is not None
        return Fit(found.method, found.r2, found.exact, found.pairs, found.notes, found.warnings)

    @property
    def tables(self) -> tuple[str, ...]:
        return tuple(t for t in TABLES if t != "interactions" or self.fit.pairs is not None)

    @cached_property
    def directions(self) -> Ints:
        return directions(self.players)

    def contrasts(self, table: str) -> Any:
        pairs = self.fit.pairs
        return contrasts(self.players, table, 0 if pairs is None else len(pairs))

    def test(self, contrasts: Any) -> Statistics:
        chosen = self.settings
        return statistics(
            self.estimates,
            contrasts,
            confidence=chosen.confidence,
            correction=chosen.correction,
            min_effect=chosen.min_effect,
        )

    def joint_test(self, contrasts: Any) -> tuple[Any, Any, Floats]:
        return joint_test(self.estimates, contrasts)

    def statistics(self, table: str) -> Statistics:
        if table not in self.known:
            self.known[table] = self.test(self.contrasts(table))
            if table == "edges":
                self.known[table]["score"] = self.known[table]["coef"] / self.directions[:, None]
        if "importance_std_err" not in (columns := self.known[table]):
            shape = columns["coef"].shape
            found = {k: np.broadcast_to(v, shape) for k, v in self.ranked(table, columns).items()}
            # A file from before importance had errors keeps the importance that it had.
            self.known[table] = columns | found | columns
        return self.known[table]

    def ranked(self, table: str, columns: Statistics) -> Statistics:
        """The columns of a table's importance."""
        if self.ranks_by_flips(table):
            measured = self.measured(table)
            error, reach = importance.error_and_reach(measured, self.settings.confidence)
            value, n_backgrounds = measured.value, len(measured.pulls)
            # A row with an effect that no flip showed may yet move the answer in a rare background.
            is_missed = (value == 0) & (columns["qvalue"] <= 1 - self.settings.confidence)
            if n_backgrounds and self.game.task.anchors and is_missed.any():
                chance = -np.log(1 - self.settings.confidence) / n_backgrounds
                reach = np.where(is_missed, chance * largest_move(self.game, self.evidence), reach)
            return importance_columns(value, error, np.maximum(value - reach, 0), value + reach)
        if not self.ranks_by_effect(table):
            unknown = np.full(columns["coef"].shape, np.nan)
            return {name: self.saved[table].get(name, unknown) for name in _IMPORTANCE}
        sizes = self.directions[:, None] if table == "edges" else 1
        names = "coef", "std_err", "ci_low", "ci_high"
        value, error, low, high = (columns[name] / sizes for name in names)
        if not self.signed(table):
            value, (low, high) = np.abs(value), interval_of_size(low, high)
        return importance_columns(value, error, low, high)

    def signed(self, table: str) -> bool:
        return self.settings.rank_by == "support" and table != "interactions"

    def ranks_by_effect(self, table: str) -> bool:
        by_name = self.settings.rank_by in BY_EFFECT
        return by_name or table == "interactions" or not self.players.n

    def ranks_by_flips(self, table: str) -> bool:
        """If not by those nor by effects, a loaded result ranks as it was saved."""
        can_measure = self.settings.rank_by == "dependence" and self.evidence.masks.has_flips
        return can_measure and not self.saved and not self.ranks_by_effect(table)

    def measured(self, table: str) -> Estimate:
        """The importance of a table that ranks by flips."""
        return importance.importance_of(self.game, self.moves, table)

    def importance(self, table: str) -> Floats:
        """What the rows are ranked by: more is more important."""
        return self.statistics(table)["importance"][:, self.lead]

    def order(self, table: str) -> Ints:
        """The rows, most important first."""
        if not self.ranks_by_flips(table):
            return np.argsort(-self.importance(table), kind="stable")
        # Among rows that no flip moved, one may still have an effect.
        sizes = np.abs(self.statistics(table)["coef"][:, self.lead])
        return np.lexsort((-sizes * (self.importance(table) == 0), -self.importance(table)))

    def settled(self, table: str, k: int) -> Bools:
        """Which of the first `k` rows are surely ahead of all rows outside them."""
        order, columns = self.order(table), self.statistics(table)
        if self.ranks_by_effect(table):
            rows, confidence = self.contrasts(table), self.settings.confidence
            if table == "edges":
                rows = csr_array(rows.multiply(1 / self.directions[:, None]))
            coef = columns["coef"][:, self.lead]
            signs = np.where((coef < 0) & (not self.signed(table)), -1.0, 1.0)
            return settled(self.estimates, rows, order, k, self.lead, signs, confidence)
        value = self.importance(table)[order]
        reach = columns["importance_ci_high"][order, self.lead] - value
        tie = 1e-6 * value.max(initial=0)
        ahead = [
            (lead - tie - value[k:] > np.hypot(own, reach[k:])).all()
            for lead, own in zip(value[:k], reach[:k], strict=True)
        ]
        return np.array(ahead, dtype=bool)

    def refitted(self, settings: Settings, scale: str, output: Any) -> Analysis:
        """The same evidence, read another way."""
        game = self.game
        returns, eps = game.readout.returns, game.readout.eps
        readout = Readout.resolve(game.prediction, returns, scale, output, eps)
        other = Analysis(replace(game, readout=readout), self.evidence, settings)
        return self._with_saved_importance(other)

    def take_fit_of(self, earlier: Analysis) -> None:
        """Of the same effects' samples, before flips were added."""
        self.evidence.masks.parts.update(earlier.evidence.masks.parts)
        self.estimates = earlier.estimates

    def _with_saved_importance(self, other: Analysis) -> Analysis:
        """What was saved holds for its own output. Another is ranked by its effects."""
        if not self.saved or other.settings.rank_by != self.settings.rank_by:
            return other
        own, asked = self.game.readout.output, other.game.readout.output
        if own in (asked, "all"):
            columns = slice(None) if asked == own else [asked]
            other.saved = {
                table: {name: values[:, columns] for name, values in saved.items()}
                for table, saved in self.saved.items()
            }
        else:
            other.settings = replace(other.settings, rank_by="magnitude")
        return other

    def of_output(self, output: int) -> Analysis:
        """One column of an analysis of all outputs, with the very same numbers."""
        one = self.refitted(self.settings, self.game.readout.scale, output)
        for table in self.tables:
            one.known[table] = {k: v[:, [output]] for k, v in self.statistics(table).items()}
        one.fit = replace(self.fit, r2=self.fit.r2[[output]])
        return one


def importance_columns(value: Floats, error: Floats, low: Floats, high: Floats) -> Statistics:
    return dict(zip(_IMPORTANCE, (value, error, low, high), strict=True))
