"""What the engine gives for a target. Every view is made from this, with no model."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pandas as pd

from surrograph._arrays import Bools, Floats, Ints, frozen
from surrograph._inference.fit import NO_EFFECT, POOR_FIT
from surrograph._options import whole_number
from surrograph._players import Players, Task
from surrograph._results import log_odds, naming
from surrograph._results.analysis import LEAST_LOG_ODDS, Analysis, Statistics
from surrograph._results.log_odds import LogOdds
from surrograph._results.readout import Readout
from surrograph._results.records import Call, Evidence, Game, Run, Settings

_STRONG_OPPOSITION = 0.25
"""As a share of the largest effect in the table."""
_MOST_OPPONENTS = 3


@dataclass(frozen=True)
class Failure:
    """Holds the place of a target that could not be explained. It is false in an `if`.

    Attributes
    ----------
    target
        The node or link as it was given, or a graph's position in the list.
    error
        What was raised.

    Examples
    --------
    >>> results = [sg.Failure(99, ValueError("Node 99 is out of range."))]
    >>> [result.target for result in results if not result]
    [99]
    """

    target: Any
    error: Exception

    def __bool__(self) -> bool:
        return False


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """All that is known of one target: the analysis of its samples, and how they were run."""

    analysis: Analysis
    run: Run

    @property
    def game(self) -> Game:
        return self.analysis.game

    @property
    def evidence(self) -> Evidence:
        return self.analysis.evidence

    @property
    def settings(self) -> Settings:
        return self.analysis.settings

    @property
    def task(self) -> Task:
        return self.game.task

    @property
    def players(self) -> Players:
        return self.game.players

    @property
    def readout(self) -> Readout:
        return self.game.readout

    @property
    def n_samples(self) -> int:
        return len(self.evidence.outputs)

    @property
    def n_models(self) -> int:
        return len(self.analysis.members) or 1

    @property
    def marks(self) -> list[str | None]:
        """For each model, what tells it from a retrained one. None if it has no known weights."""
        marks = self.game.context.get("marks") or [None] * self.n_models
        return marks if self.run.model is None or len(marks) == 1 else [marks[self.run.model]]

    @property
    def calls(self) -> tuple[Call, ...]:
        """The calls that give this result again."""
        return self.run.calls or (self._first_call(),)

    @property
    def main_table(self) -> str:
        """The table that a reader is shown first."""
        return "groups" if self.players.group_names else self.game.remove[0]

    @property
    def prediction(self) -> Any:
        return self._per_output(self.analysis.ends[0])

    @property
    def baseline(self) -> Any:
        return self._per_output(self.analysis.ends[1])

    @property
    def r2(self) -> Any:
        return self._per_output(self.analysis.fit.r2)

    @property
    def notes(self) -> tuple[str, ...]:
        return self.run.notes + self.analysis.fit.notes

    @property
    def warnings(self) -> tuple[str, ...]:
        return self.run.warnings + self.fit_warnings

    @property
    def fit_warnings(self) -> tuple[str, ...]:
        """A confident probability is flat and bent by nature, so there the log-odds decide."""
        warnings = self.analysis.fit.warnings
        of_scale = [text for text in warnings if text.startswith((NO_EFFECT, POOR_FIT))]
        if not of_scale or self.log_odds is None:
            return warnings
        if any(text.startswith((NO_EFFECT, POOR_FIT)) for text in self.log_odds.fit.warnings):
            return warnings
        return tuple(text for text in warnings if text not in of_scale)

    @cached_property
    def log_odds(self) -> LogOdds | None:
        """The effects on the log-odds, if the prediction is a confident probability.

        A `min_effect` says what matters on the probability itself, and so rules this out.
        """
        if self.settings.min_effect or not log_odds.is_confident(self.analysis):
            return None
        try:
            return LogOdds(self.analysis)
        except ValueError:  # A custom surrogate may make do with fewer samples than ours needs.
            return None

    @property
    def least_effect(self) -> float:
        """The smallest effect that matters, for a one-output result."""
        return float(self.analysis.least_effects[0])

    def criteria(self, table: str) -> list[tuple[Statistics, float]]:
        """The effects that a table's rows are judged on, each with the least size that matters."""
        criteria = [(self.analysis.statistics(table), self.least_effect)]
        if self.log_odds is not None and table != "interactions":
            criteria.append((self.log_odds.statistics(table), LEAST_LOG_ODDS))
        return criteria

    def matters(self, table: str) -> Bools:
        """Which rows, in the players' order, have an effect that is both clear and large enough."""
        passed = []
        for columns, least in self.criteria(table):
            size = np.abs(columns["coef"][:, 0])
            doubtful = columns["qvalue"][:, 0] > 1 - self.settings.confidence
            passed.append((size >= least) & (size > 0) & ~doubtful)
        return np.logical_or.reduce(passed)

    def opponents(self, table: str) -> Ints:
        """The ranks of the few rows that oppose a whole graph's class most, if they do so strongly.

        Their importance counts support alone, so they would be out of sight at the table's end.
        """
        if self.task.is_local or not self.readout.classifier:
            return np.empty(0, dtype=np.int64)
        if not self.analysis.ranks_by_flips(table):
            return np.empty(0, dtype=np.int64)
        whole, order = self.game.prediction[None], self.analysis.order(table)
        is_for_output = self.readout.exclusive(whole) or self.readout.labels(whole)[0] == 1
        support = self.criteria(table)[-1][0]["coef"][order, 0] * (1 if is_for_output else -1)
        is_strong = support < -_STRONG_OPPOSITION * np.abs(support).max(initial=0)
        ranks = np.flatnonzero(is_strong & self.matters(table)[order])
        return ranks[np.argsort(support[ranks], kind="stable")[:_MOST_OPPONENTS]]

    def statistics(self, table: str) -> Statistics:
        """A table's columns in the players' order, with those of the log-odds if there are any."""
        columns = self.analysis.statistics(table)
        if self.log_odds is None or table == "interactions":
            return columns
        beside = self.log_odds.statistics(table)
        return columns | {shown: beside[name] for name, shown in log_odds.COLUMNS.items()}

    def table(self, table: str) -> pd.DataFrame:
        """A fresh DataFrame, with the most important row first."""
        order, statistics = self.analysis.order(table), self.statistics(table)
        identity = naming.identify(self.players, table, self.analysis.fit.pairs)
        width = statistics["coef"].shape[1]
        rows = order if width == 1 else np.tile(order, width)
        columns = {name: values[rows] for name, values in identity.items()}
        if self.readout.output == "all":
            columns = {"output": np.repeat(np.arange(width), len(order)), **columns}
        columns |= {name: values[order].T.ravel() for name, values in statistics.items()}
        index = pd.RangeIndex(len(rows))
        frame = pd.DataFrame(dict(enumerate(columns.values())), index, copy=False)
        frame.columns = _header(tuple(columns)).view()
        return frame

    def names(self, table: str) -> list[str]:
        """The rows of a one-output table in words, in the table's order."""
        names = naming.row_names(self.players, table, self.analysis.fit.pairs)
        return [names[row] for row in self.analysis.order(table)]

    def for_output(self, output: int | None = None) -> Result:
        """The result for one output. By default this one's own, or the predicted class."""
        explained = self.readout.output
        if explained != "all" and output in (None, explained):
            return self
        output = self.analysis.lead if output is None else whole_number("output", output, 0)
        if explained == "all":
            return self.changed(self.analysis.of_output(output), "for_output", {"output": output})
        analysis = self.analysis.refitted(self.settings, self.readout.scale, output)
        return self.changed(analysis, "for_output", {"output": output})

    def on_scale(self, scale: str) -> Result:
        if scale == self.readout.scale:
            return self
        analysis = self.analysis.refitted(self.settings, scale, self.readout.output)
        return self.changed(analysis, "refit", {"scale": scale})

    def for_model(self, model: int) -> Result:
        """One model's own result."""
        if whole_number("model", model, 0) >= self.n_models:
            raise ValueError(f"There is no model {model}: the models are 0 to {self.n_models - 1}.")
        if not self.analysis.members:
            return self
        shared: dict[str, Any] = {
            "options": self.run.options,
            "source": self.run.source,
            "model": model,
            "name": self.run.name,
            "calls": (*self.calls, Call("for_model", {"model": model})),
        }
        return Result(self.analysis.members[model], replace(self.run.members[model], **shared))

    def changed(self, analysis: Analysis, function: str, options: Mapping[str, Any]) -> Result:
        """With the analysis of the same samples that `function` made with these `options`."""
        calls = (*self.calls, Call(function, options))
        return Result(
            analysis, replace(self.run, options={**self.run.options, **options}, calls=calls)
        )

    def with_run(self, **changes: Any) -> Result:
        return Result(self.analysis, replace(self.run, **changes))

    def _first_call(self) -> Call:
        """`explain`, unless a plugin's function called that and says so under "call"."""
        options = {**self.run.options, "rng": self.game.seed}
        outer = self.game.context.get("call")
        if outer is not None:
            passed = {name: options[name] for name in options if name not in outer["sets"]}
            return Call(outer["function"], {**outer["arguments"], **passed})
        if self.run.sampler == "poisson":  # which was the default in files of format version 1
            options.setdefault("sampler", "poisson")
        target = {
            name: given if name == "target" else self.task.target
            for name, given in self.game.request.items()
        }
        return Call("explain", target | options)

    def _per_output(self, values: Floats) -> Any:
        return frozen(values) if self.readout.output == "all" else float(values[0])


@lru_cache
def _header(names: tuple[str, ...]) -> pd.Index:
    """Making one takes a third of the time of a small table."""
    return pd.Index(names)
