"""The model's answers for sets of edges, and how far they lie from its prediction."""

import copy
import warnings
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from surrograph._arrays import Bools, Floats, Ints
from surrograph._errors import SurrographWarning
from surrograph._predictors import Oracle
from surrograph._selection.ranking import Ranking

_Answer = TypeVar("_Answer")
_MASK_BYTES = 2**24


class _Disagreement(Exception):
    """A shortcut gave another output than the plain model."""


class Probe:
    """Keeps or deletes sets of edges, given as equally long rows of places, and asks the model."""

    def __init__(self, oracle: Oracle, ranking: Ranking) -> None:
        if len(ranking.players.absent):
            raise ValueError(
                "This result was re-estimated on a subgraph alone. Pass the original result."
            )
        self.ranking, self.readout = ranking, ranking.exp._readout
        self.intact: Floats = oracle.prediction[None]
        self.value = float(self.values(self.intact)[0])
        self.label = int(self.readout.labels(self.intact)[0]) if self.readout.classifier else None
        self.calls = 0
        self._oracle, self._plain = oracle, copy.copy(oracle)
        self._plain.use_plain_model()

    def ask(self, sets: Ints, *, only: bool) -> Floats:
        """Raw outputs with `only` each set's edges, or with all but them."""
        step = max(1, _MASK_BYTES // max(1, len(self.ranking)))
        parts = [
            self._predict(self._oracle, self.ranking.keep(sets[at : at + step], only=only))
            for at in range(0, len(sets), step)
        ]
        return np.concatenate([self.intact[:0], *parts])

    def confirm(self, sets: Ints, *, only: bool) -> Floats:
        """`ask`, answered by the plain model on the whole graph. Call it within `checked`."""
        truth = self._predict(self._plain, self.ranking.keep(sets, only=only))
        if self._oracle.path != self._plain.path and len(sets):
            size = max(np.abs(truth).max(), np.abs(self.intact).max())
            gap = np.abs(self.ask(sets, only=only) - truth).max()
            self.require(gap <= max(1e-4, 20 * self.readout.eps) * size, warn=True)
        return truth

    def require(self, agreement: bool | np.bool_, *, warn: bool = False) -> None:
        """Start again on the plain model if it does not bear out what the shortcut said."""
        if agreement or self._oracle.path == self._plain.path:
            return
        if warn:
            warnings.warn(
                f"The {self._oracle.path} path disagreed with the plain model on a subgraph for "
                f"{self._oracle.task.label}, so the plain model was used. To check the effects "
                "too, explain again with shortcuts=False.",
                SurrographWarning,
                stacklevel=2,
            )
        raise _Disagreement

    def checked(self, work: Callable[[], _Answer]) -> _Answer:
        try:
            return work()
        except _Disagreement:
            self._oracle = self._plain
            return work()

    def values(self, raw: Floats) -> Floats:
        """The explained output: a classifier's probability, whatever the result's scale."""
        columns = self.readout.probabilities(raw) if self.readout.classifier else raw
        return columns[:, int(self.readout.output)]

    def change(self, raw: Floats) -> Floats:
        return np.abs(self.values(raw) - self.value)

    def relabelled(self, raw: Floats) -> Bools:
        return self.readout.labels(raw) != self.label

    @property
    def quantity(self) -> str:
        """What `values` are, in words."""
        output, several = self.readout.output, self.intact.shape[1] > 1
        if not self.readout.classifier:
            return f"output {output}" if several else "output"
        return f"probability of class {output}" if several else "probability"

    def _predict(self, oracle: Oracle, keep: Bools) -> Floats:
        self.calls += len(keep)
        return oracle.predict(self.ranking.players.keep_rows(keep))
