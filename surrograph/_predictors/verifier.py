"""The check of a shortcut: its samples, once they have run, against the plain model."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from surrograph._arrays import Floats
from surrograph._players import Edits, Task
from surrograph._predictors.adapter import Shortcut
from surrograph._predictors.truth import Truth

_AT_RANDOM = 2


@dataclass(frozen=True, eq=False)
class _Stack:
    """Graphs that went through a shortcut in one call, and what came out."""

    shortcut: Shortcut
    graphs: Edits
    outputs: Any


@dataclass(frozen=True)
class _Suspect:
    score: float
    stack: _Stack
    row: int


class Verifier:
    """Keeps those of a target's samples on which a shortcut is likeliest to be wrong.

    They are the fullest and the emptiest graph, the one that is emptiest at the target, the extreme
    outputs, and a few at random. A trial on other graphs beforehand would say nothing of a rare
    branch in the model, or of a large stack.
    """

    def __init__(self, truth: Truth, task: Task) -> None:
        self._truth, self._task = truth, task
        self._anchor = truth.anchor(task)
        self._suspects: dict[tuple[int, bool], _Suspect] = {}
        self._refuted: tuple[str, str] | None = None
        # The user's generator is left alone, so a check never changes the samples.
        self._rng = np.random.default_rng(0)

    def note(self, shortcut: Shortcut, graphs: Edits, outputs: Any) -> None:
        """Take in one call's samples."""
        stack = _Stack(shortcut, graphs, outputs)
        for criterion, scores in enumerate(self._scores(graphs, outputs)):
            row = int(scores.argmax())
            # A graph that ran alone says nothing of those that ran in a stack.
            leader = self._suspects.get(key := (criterion, len(graphs) > 1))
            if leader is None or scores[row] > leader.score:
                self._suspects[key] = _Suspect(scores[row], stack, row)

    def refute(self, name: str, fault: str) -> None:
        """Take in a fault that showed in another way."""
        self._refuted = name, fault

    def refutation(self) -> tuple[str, str] | None:
        """The name of a shortcut that was wrong on a sample noted since the last check, and why."""
        if self._refuted is not None:
            refuted, self._refuted = self._refuted, None
            return refuted
        samples = dict.fromkeys((one.stack, one.row) for one in self._suspects.values())
        self._suspects = {}
        with self._truth.adapter.holding_noise():
            for stack, row in samples:
                if fault := self._fault_in(stack, row):
                    return stack.shortcut.name, fault
        return None

    def fault(self, outputs: Any, truth: Any) -> str | None:
        """What is wrong with a shortcut's `outputs`, given the plain model's."""
        if np.shape(outputs) != truth.shape:
            return f"its outputs had shape {np.shape(outputs)}, not {truth.shape}"
        if apart := self._anchor.gap(outputs, truth):
            return f"it differed from plain runs by {apart:.1e} of the output's size"
        return None

    def _scores(self, graphs: Edits, outputs: Any) -> Floats:
        """A row for each criterion, in which the likeliest suspect has the highest score."""
        masks = (graphs.edges, graphs.nodes, graphs.features)
        removed = sum(np.count_nonzero(~mask, axis=1) for mask in masks if mask is not None)
        receivers = self._truth.adapter.graph.edge_index[1, graphs.edge_ids]
        removed_at_target = (~graphs.edges[:, np.isin(receivers, self._task.anchors)]).sum(axis=1)
        intact = self._truth.intact(self._task)
        moves = outputs.astype(np.float64) - intact
        leading_move = moves[:, intact.argmax()]
        largest_move = np.abs(moves).max(axis=1)
        chance = self._rng.random((_AT_RANDOM, len(graphs)))
        emptiness = [removed, -removed, removed_at_target]
        scores = np.vstack([*emptiness, leading_move, -leading_move, largest_move, chance])
        return np.where(np.isnan(scores), np.inf, scores)

    def _fault_in(self, stack: _Stack, row: int) -> str | None:
        self._anchor.confirm()
        try:
            truth = self._truth.plain(self._task, stack.graphs[row : row + 1])
        except Exception:
            # Many models fail on a lone node (`x.squeeze()`), though they run it in a stack.
            return None
        # A random model's samples hold noise, so its stack runs again with the noise held still.
        outputs = stack.shortcut.run(stack.graphs) if self._anchor.is_random else stack.outputs
        return self.fault(outputs[row : row + 1], truth)
