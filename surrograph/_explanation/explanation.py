"""The result of explaining one prediction."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from surrograph._arrays import Floats, frozen
from surrograph._errors import StatisticsWarning
from surrograph._explanation import hypotheses, naming
from surrograph._explanation.analysis import Analysis, Settings
from surrograph._explanation.decomposition import decompose
from surrograph._explanation.exports import Exports
from surrograph._explanation.provenance import Provenance
from surrograph._explanation.samples import Samples
from surrograph._explanation.summary import Summary, summarise
from surrograph._inference import to_statsmodels
from surrograph._options import ANALYSIS, Options, as_json, whole_number
from surrograph._plugins import make_surrogate
from surrograph._predictors import Readout

if TYPE_CHECKING:
    from surrograph._selection import Subgraph


@dataclass(frozen=True, eq=False, repr=False)
class Explanation(Exports):
    """Signed effects with intervals and p-values, and the evidence for them. Immutable.

    Tables are fresh DataFrames with the most important row first. A positive `coef` supports the
    output. Nothing here needs the model.
    """

    _provenance: Provenance
    _analysis: Analysis

    @property
    def edges(self) -> pd.DataFrame:
        """A row per undirected edge: `coef` is the sum of its directions, `score` their mean."""
        return self._table("edges")

    @property
    def directed_edges(self) -> pd.DataFrame:
        """A row per column of `edge_index` that is a player."""
        return self._table("directed_edges")

    @property
    def nodes(self) -> pd.DataFrame:
        """A row per node; empty unless `remove=` included "nodes"."""
        return self._table("nodes")

    @property
    def features(self) -> pd.DataFrame:
        """A row per feature or feature group; empty unless `remove=` included "features"."""
        return self._table("features")

    @property
    def groups(self) -> pd.DataFrame:
        """A row per group of `groups=`."""
        return self._table("groups")

    @property
    def interactions(self) -> pd.DataFrame:
        """A row per pair of leading players. Positive: needed together. Negative: redundant."""
        if self._analysis.fit.pairs is None:
            raise ValueError("No interactions were fitted. Use refit(surrogate='interactions').")
        return self._table("interactions")

    @property
    def prediction(self) -> Any:
        """The explained output on the whole graph; a vector under `output="all"`."""
        return self._per_output(self._readout.values(self._provenance.prediction[None])[0])

    @property
    def baseline(self) -> Any:
        """The explained output with every player off."""
        with np.errstate(invalid="ignore"):
            return self._per_output(self._readout.values(self._provenance.baseline[None])[0])

    @property
    def r2(self) -> Any:
        """The share of the output's variation that the surrogate explains, out of sample."""
        return self._per_output(self._analysis.fit.r2)

    @property
    def samples(self) -> Samples:
        return self._analysis.samples

    @property
    def target(self) -> Any:
        """The node or link that was explained, or None for a graph."""
        return self._provenance.task.target

    @property
    def output(self) -> int | Literal["all"]:
        return self._readout.output

    @property
    def scale(self) -> str:
        return self._readout.scale

    @property
    def returns(self) -> str:
        """What the model's raw outputs were taken to be."""
        return self._readout.returns

    @property
    def exact(self) -> bool:
        """Whether every combination of players was tried, leaving no sampling error."""
        return self._analysis.fit.exact

    @property
    def path(self) -> str:
        """How the model was run, such as "fused" or "cropped and stacked"."""
        return self._provenance.path

    @property
    def seed(self) -> int:
        """Passing this as `rng=`, with the same options, gives this result again."""
        return self._provenance.seed

    @property
    def options(self) -> Mapping[str, Any]:
        """The options that were set, with objects and long lists described in words."""
        return MappingProxyType(as_json(dict(self._provenance.options)))

    @property
    def notes(self) -> tuple[str, ...]:
        return self._provenance.notes + self._analysis.fit.notes

    @property
    def warnings(self) -> tuple[str, ...]:
        return self._provenance.warnings + self._analysis.fit.warnings

    def summary(self, k: int = 10) -> Summary:
        """Text: the prediction, the `k` leading rows of each table, and how they were found."""
        return summarise(self, whole_number("k", k, 0))

    def top(self, k: int = 5) -> pd.DataFrame:
        """The `k` leading edges. `settled` marks those that are surely ahead of all the rest.

        If edges were not removed, the leading nodes or features.
        """
        k, table = whole_number("k", k, 1), self._provenance.remove[0]
        leading = self.for_output()._table(table).head(k)
        return leading.assign(settled=hypotheses.settled_places(self._analysis, table, k))

    def test_group(self, edges: Any) -> pd.Series:
        """The total effect of some edges, and a Wald test that none of them has any.

        An edge is an `edge_id`, for one direction, or a (source, target) pair, for both.
        """
        return hypotheses.group_test(self._analysis, edges)

    def test_difference(self, first: Any, second: Any) -> pd.Series:
        """The effect of one edge less that of another, each given as in `test_group`."""
        return hypotheses.difference_test(self._analysis, first, second)

    def for_output(self, output: int | None = None) -> Explanation:
        """The explanation of one output. By default this one's own, or the predicted class."""
        if self.output != "all":
            return self if output in (None, self.output) else self.refit(output=output)
        output = self._analysis.lead if output is None else whole_number("output", output, 0)
        self._resolve(self.scale, output)
        return Explanation(
            self._with_options({"output": output}), self._analysis.of_output(output, self._tables)
        )

    def refit(self, surrogate: Any = None, **changes: Any) -> Explanation:
        """Analyse the same samples differently, with no model calls.

        Takes `surrogate`, `output`, `scale`, `rank_by`, `confidence`, `correction`, `min_effect`.
        """
        if surrogate is not None:
            changes["surrogate"] = surrogate
        if others := sorted(changes.keys() - set(ANALYSIS)):
            raise TypeError(f"refit can change {', '.join(ANALYSIS)}; not {others[0]}.")
        settings = self._analysis.settings
        options = Options(**vars(settings), output=self.output, scale=self.scale).updated(changes)
        samples = replace(self.samples, _readout=self._resolve(options.scale, options.output))
        result = analyse(self._with_options(as_json(changes)), samples, options)
        for message in result._analysis.fit.warnings:
            if message not in self._analysis.fit.warnings:
                warnings.warn(message, StatisticsWarning, stacklevel=2)
        return result

    def subgraph(
        self, k: int | Literal["cv", "significant"] = "cv", *, connected: bool = False
    ) -> Subgraph:
        """The `k` most important edges, by the ranking alone. See docs/subgraphs.md."""
        from surrograph._selection import subgraph

        return subgraph(self, k, connected=connected)

    def decomposition(self) -> pd.DataFrame:
        """An additive model's raw output, as its terms, the edges' effects and a remainder."""
        return decompose(self)

    def to_statsmodels(self) -> Any:
        """The least-squares regression on the sampled players, as a statsmodels results object."""
        samples = self.for_output().samples
        return to_statsmodels(
            samples.design, samples.outputs, naming.switch_names(samples._players)
        )

    def __repr__(self) -> str:
        return f"<Explanation of {self._provenance.task.label}: {self.samples!r}>"

    def __str__(self) -> str:
        return str(self.summary())

    @property
    def _readout(self) -> Readout:
        return self.samples._readout

    @property
    def _tables(self) -> tuple[str, ...]:
        """The names of the tables that this result can give."""
        always = ("edges", "directed_edges", "nodes", "features", "groups")
        return always if self._analysis.fit.pairs is None else (*always, "interactions")

    def _table(self, table: str) -> pd.DataFrame:
        analysis = self._analysis
        order, statistics = analysis.order(table), analysis.statistics(table)
        identity = naming.identify(analysis.players, table, analysis.fit.pairs)
        width = statistics["coef"].shape[1]
        columns = {name: np.tile(values[order], width) for name, values in identity.items()}
        if self.output == "all":
            columns = {"output": np.repeat(np.arange(width), len(order)), **columns}
        columns |= {name: values[order].T.flatten() for name, values in statistics.items()}
        return pd.DataFrame(columns, copy=False)

    def _names(self, table: str) -> list[str]:
        """The rows of a one-output table in words, in the table's order."""
        analysis = self._analysis
        names = naming.row_names(analysis.players, table, analysis.fit.pairs)
        return [names[row] for row in analysis.order(table)]

    def _per_output(self, values: Floats) -> Any:
        return frozen(values) if self.output == "all" else float(values[0])

    def _resolve(self, scale: str, output: Any) -> Readout:
        raw = self._provenance.prediction
        return Readout.resolve(raw, self.returns, scale, output, self._readout.eps)

    def _with_options(self, changes: Mapping[str, Any]) -> Provenance:
        return replace(self._provenance, options={**self._provenance.options, **changes})


def analyse(provenance: Provenance, samples: Samples, options: Options) -> Explanation:
    surrogate = None if options.surrogate is None else make_surrogate(options.surrogate)
    settings = Settings(
        surrogate, options.rank_by, options.confidence, options.correction, options.min_effect
    )
    return Explanation(provenance, Analysis(samples, settings, provenance.prediction))
