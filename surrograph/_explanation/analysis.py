"""A surrogate's fit to the evidence, and the statistics and ranking of each table."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from surrograph._arrays import Floats, Ints
from surrograph._explanation.contrasts import contrasts
from surrograph._explanation.naming import edge_positions
from surrograph._explanation.samples import Samples
from surrograph._inference import fit, statistics
from surrograph._players import HELD
from surrograph._surrogates import Estimates, Surrogate

Statistics = dict[str, Any]  # arrays of rows by outputs
# For "influence", a squared distance below this share of the mean counts as none.
_FLOOR = 1e-5


@dataclass(frozen=True)
class Settings:
    surrogate: Surrogate | None  # None where a loaded result had a custom one
    rank_by: str
    confidence: float
    correction: str
    min_effect: float

    @property
    def ranks_by_own_effect(self) -> bool:
        """The other rankings look at all outputs, and have no standard error."""
        return self.rank_by in ("magnitude", "support")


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
    """Computes each table once, when it is first asked for. Rows are in the players' order.

    `prediction` is raw, and `lead` the column to rank by. A loaded result brings its `fit` and
    tables along, so that they stay as they were saved whatever later versions would compute.
    """

    def __init__(
        self,
        samples: Samples,
        settings: Settings,
        prediction: Floats,
        known: tuple[Fit, dict[str, Statistics]] | None = None,
    ) -> None:
        self.samples, self.settings = samples, settings
        self.lead = int(prediction.argmax()) if samples._readout.output == "all" else 0
        self.players, self.prediction = samples._players, prediction
        self._tables = {} if known is None else known[1]
        self.fit = self._fit() if known is None else known[0]

    @cached_property
    def estimates(self) -> Estimates:
        return self._estimate(*self.samples._readout.read(self.samples.raw_outputs))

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

    def statistics(self, table: str) -> Statistics:
        if table not in self._tables:
            columns = self.test(self.contrasts(table))
            sizes = self.directions[:, None] if table == "edges" else 1
            if table == "edges":
                columns["score"] = columns["coef"] / sizes
            if not self.settings.ranks_by_own_effect and table != "interactions":
                effects = contrasts(self.players, table) @ self._over_logits / sizes
                overall = np.abs(effects).mean(axis=1, keepdims=True)
                if self.settings.rank_by == "with_nodes" and table.endswith("edges"):
                    overall += self._share_of_ends(table)[:, None]
                columns["importance"] = np.broadcast_to(overall, columns["coef"].shape)
            self._tables[table] = columns
        return self._tables[table]

    def importance(self, table: str) -> Floats:
        """What the rows are ranked by: more is more important."""
        columns = self.statistics(table)
        key = next(name for name in ("importance", "score", "coef") if name in columns)
        values = columns[key][:, self.lead]
        signed = self.settings.rank_by == "support" and table != "interactions"
        return values if signed else np.abs(values)

    def order(self, table: str) -> Ints:
        """The rows, most important first."""
        return np.argsort(-self.importance(table), kind="stable")

    @cached_property
    def directions(self) -> Ints:
        """How many directed edges make up each undirected one."""
        return np.bincount(self.players.edge_row[self.players.edge_row != HELD])

    def of_output(self, output: int, tables: tuple[str, ...]) -> Analysis:
        """One column of an analysis of all outputs, with the very same numbers."""
        samples = replace(self.samples, _readout=replace(self.samples._readout, output=output))
        known = {
            table: {name: values[:, [output]] for name, values in self.statistics(table).items()}
            for table in tables
        }
        fit = replace(self.fit, r2=self.fit.r2[[output]])
        return Analysis(samples, self.settings, self.prediction, (fit, known))

    def _share_of_ends(self, table: str) -> Floats:
        """What each edge gets when every node's importance is divided among its edges."""
        players = self.players
        nodes = np.zeros(len(players.node_id))
        nodes[players.node_switch != HELD] = self.importance("nodes")
        ends = players.edge_ends[:, edge_positions(players, "edges")]
        share = (nodes[ends] / np.bincount(ends.ravel())[ends]).sum(axis=0)
        return share if table == "edges" else np.repeat(share, self.directions)

    @cached_property
    def _over_logits(self) -> Floats:
        raw, readout = self.samples.raw_outputs, self.samples._readout
        logits = readout.centred(raw)
        noise = np.full(raw.shape[1], 4 * readout.eps * np.abs(logits).max(initial=0))
        if self.settings.rank_by == "influence":
            # A distance has no sign, so an edge that helps in some samples and harms in others
            # does not cancel out. The logarithm keeps a few large moves from drowning the rest.
            moved = np.square(logits - readout.centred(self.prediction[None])).mean(axis=1)
            moved[moved <= noise[0] ** 2] = 0
            floor = _FLOOR * np.average(moved, weights=self.samples.design.weights) or 1.0
            logits, noise = np.log1p(moved / floor)[:, None] / 2, np.zeros(1)
        return self._estimate(logits, noise).coef[: self.players.n]

    def _estimate(self, outputs: Floats, resolution: Floats) -> Estimates:
        if self.settings.surrogate is None:
            raise ValueError(
                "This result was saved with a custom surrogate, whose code is not in the file. "
                "Call refit(surrogate=...) first."
            )
        saturates = self.samples._readout.scale == "probability"
        return fit(
            self.settings.surrogate, self.samples.design, outputs, resolution, saturates=saturates
        )

    def _fit(self) -> Fit:
        found = self.estimates
        assert found.r2 is not None
        return Fit(found.method, found.r2, found.exact, found.pairs, found.notes, found.warnings)
