"""The model's answers with only a set of edges, or without it, as a search needs them."""

import warnings
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from surrograph._arrays import Bools, Floats, Ints
from surrograph._errors import SurrographWarning
from surrograph._model import Evaluator
from surrograph._players import Edits
from surrograph._selection.ranking import Ranking

_Answer = TypeVar("_Answer")
_MASK_BYTES = 2**24


class EdgeSets:
    """Sets are equally long rows of ranks. Outputs are raw, with a row for each set."""

    def __init__(self, evaluator: Evaluator, ranking: Ranking) -> None:
        if len(ranking.players.absent):
            raise ValueError(
                "This result was re-estimated on a subgraph alone. Pass the original result."
            )
        self.evaluator, self.ranking, self.readout = evaluator, ranking, ranking.result.readout
        self.intact = evaluator.mean(evaluator.intact)
        self.value = float(self.values(self.intact)[0])
        self.label = int(self.readout.labels(self.intact)[0]) if self.readout.classifier else None

    def outputs(self, sets: Ints, *, only: bool) -> Floats:
        """With `only` each set's edges, or with all but them."""
        step, parts = max(1, _MASK_BYTES // max(1, len(self.ranking))), [self.intact[:0]]
        for start in range(0, len(sets), step):
            graphs = self.ranking.edits(sets[start : start + step], only=only)
            parts.append(self.evaluator.mean(self.evaluator(graphs)))
        return np.concatenate(parts)

    def confirm(self, sets: Ints, *, only: bool) -> Floats:
        """Likewise from the plain model on the whole graph. Call it within `verified`."""
        return self.evaluator.mean(self.evaluator.confirm(self.ranking.edits(sets, only=only)))

    def verified(self, work: Callable[[], _Answer]) -> _Answer:
        """As the Evaluator's. The result's own samples took the same path, so a fault is told."""
        answer, evaluator = self.evaluator.verified(work), self.evaluator
        if evaluator.refuted_path is not None:
            warnings.warn(
                f"The {evaluator.refuted_path} path disagreed with the plain model on a subgraph "
                f"for {evaluator.task.label}, so the plain model was used. To check the effects "
                "too, explain again with shortcuts=False.",
                SurrographWarning,
                stacklevel=2,
            )
            evaluator.refuted_path = None
        return answer

    def has_every_edge(self) -> bool:
        """Whether no edge can move the output but the result's own, and those that are fixed."""
        evaluator, ranking = self.evaluator, self.ranking
        known = [ranking.players.playing_edges, ranking.fixed, evaluator.task.own_edges]
        reaching = evaluator.reaching_edges
        if reaching is None:
            reaching = np.arange(evaluator.graph.num_edges)
        return bool(np.isin(reaching, np.concatenate(known)).all())

    def noise_in(self, measure: Callable[[Floats], Floats]) -> float:
        """The standard error that a random model leaves in a measure of one answer."""
        if not self.evaluator.is_random:
            return 0.0
        repeats = self.evaluator.plain()(Edits.intact())
        values = measure(self.evaluator.mean(repeats.swapaxes(0, 2)))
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
        output, has_several = self.readout.output, self.intact.shape[1] > 1
        if not self.readout.classifier:
            return f"output {output}" if has_several else "output"
        return f"probability of class {output}" if has_several else "probability"
