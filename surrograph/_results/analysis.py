"""A surrogate's fit to one model's evidence, and the statistics and ranking of each table."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from surrograph._arrays import Bools, Floats, Ints
from surrograph._inference import Observed, fit_all, joint_test, settled, statistics
from surrograph._inference.intervals import interval_of_size, replicate_quantile
from surrograph._results import importance
from surrograph._results.contrasts import TABLES, contrasts, directions
from surrograph._results.readout import Readout
from surrograph._results.records import Evidence, Problem, Settings
from surrograph._samplers import Design
from surrograph._samplers.design import subset
from surrograph._samplers.mixture import Role
from surrograph._surrogates import SURROGATES, Estimates, Surrogate
from surrograph._surrogates.replicates import Slopes, slopes

Statistics = dict[str, Any]  # arrays of rows by outputs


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

    The engine sets `estimates` and `slopes` beforehand, for many targets at once. A loaded result
    brings its `fit` and tables along, so that they stay as they were saved.
    """

    members: tuple[Analysis, ...] = ()

    def __init__(self, problem: Problem, evidence: Evidence, settings: Settings) -> None:
        self.problem, self.evidence, self.settings = problem, evidence, settings
        self.players = problem.players
        # The column to rank by.
        self.lead = int(problem.prediction.argmax()) if problem.readout.output == "all" else 0
        self.known: dict[str, Statistics] = {}

    def explained(self, rows: Any = slice(None)) -> tuple[Floats, Floats]:
        """Some samples' outputs on the explained scale, and how much of that may be rounding."""
        return self.problem.readout.read(self.evidence.rows(rows))

    @cached_property
    def ends(self) -> Floats:
        """The explained outputs on the whole graph, and with every player off."""
        with np.errstate(invalid="ignore"):
            raw = np.stack([self.problem.prediction, self.evidence.baseline])
            return self.problem.readout.values(raw)

    @cached_property
    def part(self) -> tuple[Design, Ints | slice]:
        """The samples that the surrogate is fitted to, and which rows they are."""
        masks = self.evidence.masks
        design, rows = masks.part("effect", self.problem.pooled)
        if design.reweighted and type(self.settings.surrogate) not in SURROGATES.values():
            rows = slice((masks.strata or ())[0].n_samples)  # It may not expect weights.
            plain = subset(masks.design, rows)
            design = Design.from_columns(plain.columns, plain.n_samples, rate=plain.rate)
        return design, rows

    @property
    def observed(self) -> Observed:
        eps = self.problem.readout.eps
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
    def slopes(self) -> dict[Role, Slopes]:
        """What the default ranking is made of."""
        responses = importance.responses(self.problem, self.evidence)
        return dict(zip(responses, slopes(list(responses.values())), strict=True))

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
        replicates, confidence = self.replicates(table), self.settings.confidence
        if replicates is None:
            sizes = self.directions[:, None] if table == "edges" else 1
            names = "coef", "std_err", "ci_low", "ci_high"
            value, error, low, high = (columns[name] / sizes for name in names)
        else:
            value, error = replicates[0], importance.error_of(replicates)
            reach = replicate_quantile(confidence) * error
            low, high = value - reach, value + reach
        if not self.signed(table):
            value, (low, high) = np.abs(value), interval_of_size(low, high)
        return importance_columns(value, error, low, high)

    def signed(self, table: str) -> bool:
        return self.settings.rank_by == "support" and table != "interactions"

    def replicates(self, table: str) -> Floats | None:
        """The rows' importance and its replicates, up to sign. None where it is the effect."""
        rank_by = self.settings.rank_by
        if rank_by in ("magnitude", "support") or table == "interactions" or not self.players.n:
            return None
        if rank_by == "dependence":
            return importance.dependence(self.problem, self.slopes, table)
        return importance.mean_size(self.players, self._over_logits, table, rank_by == "with_nodes")

    def importance(self, table: str) -> Floats:
        """What the rows are ranked by: more is more important."""
        return self.statistics(table)["importance"][:, self.lead]

    def order(self, table: str) -> Ints:
        """The rows, most important first."""
        return np.argsort(-self.importance(table), kind="stable")

    def settled(self, table: str, k: int) -> Bools:
        """Which of the first `k` rows are surely ahead of all rows outside them."""
        order, confidence = self.order(table), self.settings.confidence
        if (replicates := self.replicates(table)) is None:
            rows = self.contrasts(table)
            if table == "edges":
                rows = csr_array(rows.multiply(1 / self.directions[:, None]))
            coef = self.statistics(table)["coef"][:, self.lead]
            signs = np.where((coef < 0) & (not self.signed(table)), -1.0, 1.0)
            return settled(self.estimates, rows, order, k, self.lead, signs, confidence)
        sizes = np.abs(replicates[:, :, min(self.lead, replicates.shape[2] - 1)])
        gaps = (sizes[:, [leader]] - sizes[:, order[k:]] for leader in order[:k])
        reach, tie = replicate_quantile(confidence), 1e-6 * sizes[0].max(initial=0)
        return np.array([(g[0] - tie > reach * importance.error_of(g)).all() for g in gaps], bool)

    def refitted(self, settings: Settings, scale: str, output: Any) -> Analysis:
        """The same evidence, read another way."""
        problem = self.problem
        returns, eps = problem.readout.returns, problem.readout.eps
        readout = Readout.resolve(problem.prediction, returns, scale, output, eps)
        return Analysis(replace(problem, readout=readout), self.evidence, settings)

    def of_output(self, output: int) -> Analysis:
        """One column of an analysis of all outputs, with the very same numbers."""
        one = self.refitted(self.settings, self.problem.readout.scale, output)
        for table in self.tables:
            one.known[table] = {k: v[:, [output]] for k, v in self.statistics(table).items()}
        one.fit = replace(self.fit, r2=self.fit.r2[[output]])
        return one

    @cached_property
    def _over_logits(self) -> Floats:
        """The effects behind a ranking over all outputs, and their replicates."""
        (design, rows), rank_by = self.part, self.settings.rank_by
        y, noise = importance.over_logits(self.problem, self.evidence.rows(rows), design, rank_by)
        (found,) = slopes([(design, y)])
        if self.settings.surrogate is None:
            return found.replicates
        (own,) = fit_all(self.surrogate, [Observed(design, y, noise)])
        pulls = found.replicates - found.coef
        pulls[1:] *= np.nan if own.errors is None else ~np.asarray(own.constant)
        return own.coef[: self.players.n] + pulls


def importance_columns(value: Floats, error: Floats, low: Floats, high: Floats) -> Statistics:
    names = ("importance", "importance_std_err", "importance_ci_low", "importance_ci_high")
    return dict(zip(names, (value, error, low, high), strict=True))
