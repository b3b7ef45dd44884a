"""The model's answers for sets of edges, and how far they lie from its prediction."""

import copy
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np

from surrograph._arrays import Bools, Floats, Ints
from surrograph._engine import Engine, Oracle
from surrograph._errors import SurrographWarning
from surrograph._players import Edits
from surrograph._results.readout import consensus
from surrograph._selection.ranking import Ranking

_Answer = TypeVar("_Answer")
_MASK_BYTES = 2**24


class _Disagreement(Exception):
    """A shortcut gave another output than the plain model."""


class Probe:
    """Keeps or deletes sets of edges, given as equally long rows of places, and asks the model.

    A random model answers with the mean of several calls.
    """

    def __init__(self, oracles: Sequence[Oracle], ranking: Ranking) -> None:
        if len(ranking.players.absent):
            raise ValueError(
                "This result was re-estimated on a subgraph alone. Pass the original result."
            )
        self.ranking, self.readout = ranking, ranking.result.readout
        self.intact: Floats = _joined(oracles, [o.game.prediction[None] for o in oracles])
        self.value = float(self.values(self.intact)[0])
        self.label = int(self.readout.labels(self.intact)[0]) if self.readout.classifier else None
        self.calls, self.is_random = 0, any(oracle.random for oracle in oracles)
        self._oracles, self._plain = oracles, [copy.copy(oracle) for oracle in oracles]
        for oracle in self._plain:
            oracle.use_plain_model()

    def ask(self, sets: Ints, *, only: bool) -> Floats:
        """Raw outputs with `only` each set's edges, or with all but them."""
        step = max(1, _MASK_BYTES // max(1, len(self.ranking)))
        parts = [
            self._predict(self.ranking.keep(sets[at : at + step], only=only))
            for at in range(0, len(sets), step)
        ]
        return np.concatenate([self.intact[:0], *parts])

    def confirm(self, sets: Ints, *, only: bool) -> Floats:
        """`ask`, answered by the plain model on the whole graph. Call it within `checked`."""
        keep = self.ranking.keep(sets, only=only)
        truths = self._answers(self._plain, keep, turn=1)
        if self._doubtful and len(sets):
            answers = zip(self._oracles, self._answers(self._oracles, keep), truths, strict=True)
            faults = [oracle.verifier.fault(fast, truth) for oracle, fast, truth in answers]
            self.require(not any(faults), warn=True)
        return _joined(self._plain, truths)

    def require(self, agreement: bool | np.bool_, *, warn: bool = False) -> None:
        """Start again on the plain model if it does not bear out what the shortcut said."""
        if agreement or not self._doubtful:
            return
        if warn:
            warnings.warn(
                f"The {self._oracles[0].path} path disagreed with the plain model on a subgraph "
                f"for {self._oracles[0].task.label}, so the plain model was used. To check the "
                "effects too, explain again with shortcuts=False.",
                SurrographWarning,
                stacklevel=2,
            )
        raise _Disagreement

    def checked(self, work: Callable[[], _Answer]) -> _Answer:
        """What `work` gives, done again on the plain model if a shortcut was wrong in it."""
        try:
            answer = work()
            if self._doubtful:
                self.require(all(oracle.bears_out() for oracle in self._oracles), warn=True)
            return answer
        except _Disagreement:
            self._oracles = self._plain
            return work()

    def has_every_edge(self) -> bool:
        """Whether no edge can move the output but the result's own, and those that are fixed."""
        graph, task = self._oracles[0].adapter.graph, self._oracles[0].task
        known = np.concatenate(
            [self.ranking.players.playing_edges, self.ranking.fixed, task.own_edges]
        )
        for oracle in self._oracles:
            reach = oracle.shortcut.edges
            if not np.isin(np.arange(graph.num_edges) if reach is None else reach, known).all():
                return False
        return True

    def noise_in(self, measure: Callable[[Floats], Floats]) -> float:
        """The standard error that a random model leaves in a measure of one answer."""
        if not self.is_random:
            return 0.0
        draws = [oracle.repeated(Edits.intact())[:, 0] for oracle in self._plain]
        values = measure(_joined(self._plain, draws))
        return float(values.std(ddof=1) / np.sqrt(len(values)))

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

    @property
    def _doubtful(self) -> bool:
        """Whether a shortcut answers, for models that give the same answer twice."""
        return not self.is_random and not all(oracle.is_plain for oracle in self._oracles)

    def _predict(self, keep: Bools) -> Floats:
        return _joined(self._oracles, self._answers(self._oracles, keep))

    def _answers(self, oracles: Sequence[Oracle], keep: Bools, turn: int = 0) -> list[Floats]:
        """Each model's raw outputs."""
        self.calls += len(keep)
        graphs = self.ranking.players.keep_rows(keep)
        return [
            oracle.repeated(graphs, turn).mean(0) if oracle.random else oracle.predict(graphs)
            for oracle in oracles
        ]


@contextmanager
def probing(engine: Engine, ranking: Ranking, graph: Any) -> Iterator[Probe]:
    with engine.oracles(ranking.result, graph) as oracles:
        yield Probe(oracles, ranking)


def _joined(oracles: Sequence[Oracle], raws: Sequence[Floats]) -> Floats:
    """Several models answer as an ensemble."""
    return raws[0] if len(raws) == 1 else consensus([o.game.readout for o in oracles], raws)
