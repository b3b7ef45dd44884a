"""A surrogate's fit to one model's evidence, and the statistics and ranking of each table."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from surrograph._arrays import Bools, Floats, Ints
from surrograph._inference import Observed, fit_all, joint_test, settled, statistics
from surrograph._inference.intervals import interval_of_size
from surrograph._options import BY_EFFECT
from surrograph._players import Players
from surrograph._results import importance
from surrograph._results.contrasts import TABLES, contrasts, directions
from surrograph._results.moves import Mean, largest_move, mean_moves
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


@dataclass(frozen=True, eq=False, repr=False)
class Analysis:
    """Each thing is worked out once, when it is first asked for. Rows are in the players' order."""

    game: Game
    evidence: Evidence
    settings: Settings
    members: tuple[Analysis, ...] = ()
    """Each model's own analysis, if this is of several."""
    fitted: Estimates | None = None
    """The estimates, if they were made beforehand, as the engine does for many targets at once."""
    known_fit: Fit | None = None
    known_tables: Mapping[str, Statistics] = field(default_factory=dict)
    """A loaded result brings its fit and tables along, so that they stay as they were saved."""
    saved: Mapping[str, Statistics] = field(default_factory=dict)
    """The tables of a loaded result whose importance this release cannot work out."""

    @property
    def players(self) -> Players:
        return self.game.players

    @property
    def of_each_model(self) -> tuple[Analysis, ...]:
        return self.members or (self,)

    @property
    def lead(self) -> int:
        """The column to rank by."""
        return int(self.game.prediction.argmax()) if self.game.readout.output == "all" else 0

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
        design, rows = masks.for_effects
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
        return self.fitted or fit_all(self.surrogate, [self.observed])[0]

    @cached_property
    def moves(self) -> Mean:
        return mean_moves(self.game, self.evidence)

    @cached_property
    def fit(self) -> Fit:
        if self.known_fit is not None:
            return self.known_fit
        estimates = self.estimates
        assert estimates.r2 is not None
        return Fit(
            estimates.method,
            estimates.r2,
            estimates.exact,
            estimates.pairs,
            estimates.notes,
            estimates.warnings,
        )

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
        """The effect of each row of `contrasts`, with its interval, p-value and q-value."""
        return statistics(
            self.estimates,
            contrasts,
            confidence=self.settings.confidence,
            correction=self.settings.correction,
            min_effect=self.settings.min_effect,
        )

    def joint_test(self, contrasts: Any) -> tuple[Any, Any, Floats]:
        return joint_test(self.estimates, contrasts)

    def statistics(self, table: str) -> Statistics:
        """All of a table's columns: those of the effect, and then those of importance."""
        if table in self._statistics:
            return self._statistics[table]
        if table in self.known_tables:
            columns = dict(self.known_tables[table])
        else:
            columns = self.test(self.contrasts(table))
            if table == "edges":
                columns["score"] = columns["coef"] / self.directions[:, None]
        if "importance_std_err" not in columns:
            for name, values in self.ranked(table, columns).items():
                # A file from before importance had errors keeps the importance that it had.
                columns.setdefault(name, np.broadcast_to(values, columns["coef"].shape))
        self._statistics[table] = columns
        return columns

    @cached_property
    def _statistics(self) -> dict[str, Statistics]:
        return {}

    def ranked(self, table: str, effects: Statistics) -> Statistics:
        """The columns of a table's importance."""
        if self.ranks_by_flips(table):
            return self._importance_by_flips(table, effects)
        if not self.ranks_by_effect(table):
            unknown = np.full(effects["coef"].shape, np.nan)
            return {name: self.saved[table].get(name, unknown) for name in _IMPORTANCE}
        n_directions = self.directions[:, None] if table == "edges" else 1
        names = "coef", "std_err", "ci_low", "ci_high"
        value, error, low, high = (effects[name] / n_directions for name in names)
        if not self.signed(table):
            value, (low, high) = np.abs(value), interval_of_size(low, high)
        return importance_columns(value, error, low, high)

    def _importance_by_flips(self, table: str, effects: Statistics) -> Statistics:
        measured, alpha = self.measured(table), 1 - self.settings.confidence
        value, n_backgrounds = measured.value, len(measured.deviations)
        error, half_width = importance.error_and_half_width(measured, self.settings.confidence)
        # A row with an effect that no flip showed may yet move the answer in a rare background.
        # By the rule of three, such a background has a chance of up to -log(alpha) / n.
        is_missed = (value == 0) & (effects["qvalue"] <= alpha)
        if n_backgrounds and self.game.task.is_local and is_missed.any():
            unseen = -np.log(alpha) / n_backgrounds * largest_move(self.game, self.evidence)
            half_width = np.where(is_missed, unseen, half_width)
        return importance_columns(
            value, error, np.maximum(value - half_width, 0), value + half_width
        )

    def signed(self, table: str) -> bool:
        return self.settings.rank_by == "support" and table != "interactions"

    def ranks_by_effect(self, table: str) -> bool:
        by_name = self.settings.rank_by in BY_EFFECT
        return by_name or table == "interactions" or not self.players.n

    def ranks_by_flips(self, table: str) -> bool:
        """If not by those nor by effects, a loaded result ranks as it was saved."""
        can_measure = self.settings.rank_by == "dependence" and self.evidence.masks.has_flips
        return can_measure and not self.saved and not self.ranks_by_effect(table)

    def measured(self, table: str) -> Mean:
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
        half_width = columns["importance_ci_high"][order, self.lead] - value
        tie = 1e-6 * value.max(initial=0)
        is_ahead = [
            (leader - tie - value[k:] > np.hypot(of_leader, half_width[k:])).all()
            for leader, of_leader in zip(value[:k], half_width[:k], strict=True)
        ]
        return np.array(is_ahead, dtype=bool)

    def refitted(self, settings: Settings, scale: str, output: Any) -> Analysis:
        """The same evidence, read another way."""
        readout = replace(self.game.readout, scale=scale, output=output)
        readout = readout.resolved(self.game.prediction)
        other = Analysis(replace(self.game, readout=readout), self.evidence, settings)
        return self._with_saved_importance(other)

    def of_output(self, output: int) -> Analysis:
        """One column of an analysis of all outputs, with the very same numbers."""
        tables = {
            table: {name: values[:, [output]] for name, values in self.statistics(table).items()}
            for table in self.tables
        }
        return replace(
            self.refitted(self.settings, self.game.readout.scale, output),
            known_fit=replace(self.fit, r2=self.fit.r2[[output]]),
            known_tables=tables,
        )

    def _with_saved_importance(self, other: Analysis) -> Analysis:
        """What was saved holds for its own output. Another is ranked by its effects."""
        if not self.saved or other.settings.rank_by != self.settings.rank_by:
            return other
        saved_output, output = self.game.readout.output, other.game.readout.output
        if saved_output not in (output, "all"):
            return replace(other, settings=replace(other.settings, rank_by="magnitude"))
        columns = slice(None) if output == saved_output else [output]
        saved = {
            table: {name: values[:, columns] for name, values in of_table.items()}
            for table, of_table in self.saved.items()
        }
        return replace(other, saved=saved)


def importance_columns(value: Floats, error: Floats, low: Floats, high: Floats) -> Statistics:
    return dict(zip(_IMPORTANCE, (value, error, low, high), strict=True))
