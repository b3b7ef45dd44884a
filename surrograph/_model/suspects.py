"""The check of a shortcut that is not proved: its own samples, once they have run."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from surrograph._arrays import Floats, Outputs
from surrograph._errors import if_model_allows
from surrograph._model.adapter import Shortcut
from surrograph._model.verifier import Verifier
from surrograph._players import Edits, Task

_N_AT_RANDOM = 2


@dataclass(frozen=True, eq=False)
class _Call:
    """Graphs that went through a shortcut together, and what came out."""

    shortcut: Shortcut
    graphs: Edits
    outputs: Outputs


@dataclass(frozen=True)
class _Suspect:
    score: float
    call: _Call
    row: int


class Suspects:
    """Those of a target's samples on which a shortcut is likeliest to be wrong.

    They are the fullest and the emptiest graph, the one that is emptiest at the target, the extreme
    outputs, and a few at random. A test on other graphs beforehand would say nothing of a rare
    branch in the model, or of a large stack.
    """

    def __init__(self, verifier: Verifier, task: Task) -> None:
        self._verifier, self._task = verifier, task
        self._by_criterion: dict[tuple[int, bool], _Suspect] = {}
        # The user's generator is left alone, so a check never changes the samples.
        self._rng = np.random.default_rng(0)

    def consider(self, shortcut: Shortcut, graphs: Edits, outputs: Outputs) -> None:
        """Take in one call's samples."""
        call = _Call(shortcut, graphs, outputs)
        for criterion, scores in enumerate(self._scores(graphs, outputs)):
            row = int(scores.argmax())
            # A graph that ran alone says nothing of those that ran in a stack.
            key = criterion, len(graphs) > 1
            if key not in self._by_criterion or scores[row] > self._by_criterion[key].score:
                self._by_criterion[key] = _Suspect(scores[row], call, row)

    def faults(self) -> dict[str, str]:
        """Run the plain model on the suspects so far. Gives a wrong shortcut's name and fault."""
        samples = dict.fromkeys((s.call, s.row) for s in self._by_criterion.values())
        self._by_criterion = {}
        with self._verifier.adapter.holding_noise():
            for call, row in samples:
                if fault := self._fault_in(call, row):
                    return {call.shortcut.name: fault}
        return {}

    def _scores(self, graphs: Edits, outputs: Outputs) -> Floats:
        """A row for each criterion, in which the likeliest suspect has the highest score."""
        masks = (graphs.edges, graphs.nodes, graphs.features)
        n_removed = sum(np.count_nonzero(~mask, axis=1) for mask in masks if mask is not None)
        receivers = self._verifier.adapter.graph.edge_index[1, graphs.edge_ids]
        n_removed_at_target = (~graphs.edges[:, np.isin(receivers, self._task.anchors)]).sum(axis=1)
        intact = self._verifier.intact(self._task)
        moves = outputs.astype(np.float64) - intact
        leading_move = moves[:, intact.argmax()]
        largest_move = np.abs(moves).max(axis=1)
        chance = self._rng.random((_N_AT_RANDOM, len(graphs)))
        emptiness = [n_removed, -n_removed, n_removed_at_target]
        scores = np.vstack([*emptiness, leading_move, -leading_move, largest_move, chance])
        return np.where(np.isnan(scores), np.inf, scores)

    def _fault_in(self, call: _Call, row: int) -> str | None:
        reference = self._verifier.reference(self._task)
        reference.check_rebuilt_graph()
        graph = call.graphs[row : row + 1]
        truth = if_model_allows(partial(self._verifier.plain, self._task, graph))
        if truth is None:  # many models fail on a lone node, though they run it in a stack
            return None
        # A random model's samples hold noise, so its stack runs again with the noise held still.
        outputs = call.shortcut.run(call.graphs) if reference.is_random else call.outputs
        return self._verifier.fault(self._task, outputs[row : row + 1], truth)
