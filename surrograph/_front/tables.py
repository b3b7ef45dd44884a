"""What an Explanation holds: its tables, and what was explained and how."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from types import MappingProxyType
from typing import Any, Literal

import pandas as pd

from surrograph._front.samples import Samples
from surrograph._recorded_options import as_json
from surrograph._results import Result


@dataclass(frozen=True, eq=False, repr=False)
class Tables:
    _result: Result

    @property
    def edges(self) -> pd.DataFrame:
        """A row per undirected edge: `coef` is the sum of its directions, `score` their mean."""
        return self._result.table("edges")

    @property
    def directed_edges(self) -> pd.DataFrame:
        """A row per column of `edge_index` that is a player."""
        return self._result.table("directed_edges")

    @property
    def nodes(self) -> pd.DataFrame:
        """A row per node; empty unless `remove=` included "nodes"."""
        return self._result.table("nodes")

    @property
    def features(self) -> pd.DataFrame:
        """A row per feature or feature group; empty unless `remove=` included "features"."""
        return self._result.table("features")

    @property
    def groups(self) -> pd.DataFrame:
        """A row per group of `groups=`."""
        return self._result.table("groups")

    @property
    def interactions(self) -> pd.DataFrame:
        """A row per pair of leading players. Positive: needed together. Negative: redundant."""
        if self._result.analysis.fit.pairs is None:
            raise ValueError("No interactions were fitted. Use refit(surrogate='interactions').")
        return self._result.table("interactions")

    @property
    def prediction(self) -> Any:
        """The explained output on the whole graph; a vector under `output="all"`."""
        return self._result.prediction

    @property
    def baseline(self) -> Any:
        """The explained output with every player off."""
        return self._result.baseline

    @property
    def r2(self) -> Any:
        """The share of the output's variation that the surrogate explains, out of sample."""
        return self._result.r2

    @cached_property
    def samples(self) -> Samples:
        """The perturbed graphs and the model's answers."""
        return Samples(self._result)

    @property
    def target(self) -> Any:
        """The node or link that was explained, or None for a graph."""
        return self._result.task.target

    @property
    def output(self) -> int | Literal["all"]:
        """Which of the model's outputs is explained."""
        return self._result.readout.output

    @property
    def scale(self) -> str:
        """What effects are measured in: "probability", "margin" or "raw"."""
        return self._result.readout.scale

    @property
    def returns(self) -> str:
        """What the model's raw outputs were taken to be."""
        return self._result.readout.returns

    @property
    def exact(self) -> bool:
        """Whether every combination of players was tried, leaving no sampling error."""
        return self._result.analysis.fit.exact

    @property
    def path(self) -> str:
        """How the model was run, such as "fused" or "cropped and stacked"."""
        return self._result.run.path

    @property
    def seed(self) -> int:
        """Passing this as `rng=`, with the same options, gives this result again."""
        return self._result.game.seed

    @property
    def options(self) -> Mapping[str, Any]:
        """The options that were set, with objects and long lists described in words."""
        return MappingProxyType(as_json(dict(self._result.run.options)))

    @property
    def notes(self) -> tuple[str, ...]:
        """Remarks on how the result came about."""
        return self._result.notes

    @property
    def warnings(self) -> tuple[str, ...]:
        """Guesses to confirm, and doubts about the numbers."""
        return self._result.warnings

    @property
    def n_models(self) -> int:
        """How many models were explained together."""
        return self._result.n_models
