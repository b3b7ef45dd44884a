"""The model as the engine sees it: its prediction, and a checked way to each target's samples."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np

from surrograph._errors import ModelError
from surrograph._options import Options
from surrograph._players import Edits, Task
from surrograph._predictors.adapter import Adapter, Shortcut
from surrograph._predictors.agreement import agrees_with_saved
from surrograph._predictors.routes import Question, Route, Trial, answers_together
from surrograph._predictors.truth import Truth

__all__ = ["Predictor", "Question", "Route"]

_REPEATS = 100
_T = TypeVar("_T")


class Predictor:
    """An adapter, with the whole-graph runs that its targets can share. Use it in a session."""

    def __init__(self, adapter: Adapter, may_fuse: bool = False) -> None:
        """If it `may_fuse`, a link's prediction can come from a proved shortcut."""
        self.adapter = adapter
        self.version = adapter.version()
        self._truth = Truth(adapter, self.version is not None, may_fuse)
        self._returns: dict[Hashable, tuple[str, bool]] = {}
        self._means: dict[Hashable, Any] = {}

    def prediction(self, task: Task) -> Any:
        """The target's raw output on the untouched graph; for a random model, its mean."""
        output = self._mean(task) if self.is_random(task) else self._truth.intact(task)
        if not np.isfinite(output).all():
            raise ModelError(
                f"The model gives NaN, infinity or no output for {task.label} on the untouched "
                "graph. Check its weights and features. If it answers for the seeds of a sampled "
                "batch alone, explain one of those."
            )
        return output

    def returns(self, task: Task) -> tuple[str, bool]:
        """What the outputs are, and whether that is a guess."""
        if (kind := task.output_kind(self.adapter.graph.schema)) not in self._returns:
            self.prediction(task)
            self._returns[kind] = self.adapter.returns(task, self._truth.anchor(task).outputs)
        return self._returns[kind]

    def plain(self, task: Task) -> Shortcut:
        """No shortcut at all, in the same form."""
        width = len(self.prediction(task))

        def run(batch: Edits) -> Any:
            self._truth.anchor(task).confirm()
            output = self._truth.plain(task, batch)
            if output.shape[1] != width:
                raise ModelError(
                    f"The model gave {width} outputs on the whole graph but {output.shape[1]} on a "
                    "perturbed one. If they are per node, link or edge, pass node=, link= or edge=."
                )
            return output

        return Shortcut("whole graph, one sample at a time", run, 1, max_batch=1, proved=True)

    def eps(self, task: Task) -> float:
        """The relative rounding error of the model's arithmetic."""
        return self._truth.anchor(task).eps

    def is_random(self, task: Task) -> bool:
        """Whether the model gives another answer each time."""
        return self._truth.anchor(task).is_random

    def holds(self, tasks: Sequence[Task]) -> bool:
        """Whether what was kept from earlier calls is still true of the live model."""
        self._means.clear()
        if self.version is None:
            return self._truth.is_empty
        return self._truth.holds(tasks)

    def still_gives(self, task: Task, saved: Any, eps: float) -> bool:
        """Whether the prediction is the one that a result holds, up to the rounding error `eps`."""
        now = task.read(self.prediction(task)[None].astype(np.float64))[0]
        if self.is_random(task):
            return bool(now.shape == saved.shape)
        anchor = self._truth.anchor(task)
        return agrees_with_saved(now, saved, max(eps, anchor.eps), anchor.typical_size)

    def routes(self, asked: Sequence[Question], options: Options) -> list[Route | Exception]:
        """For each target, the first shortcut that passes its trial, or what prevents a route."""
        found: dict[int, Route | Exception] = {}

        def guarded(position: int, step: Callable[[], _T]) -> _T | None:
            try:
                return step()
            except Exception as error:  # one target must not cost the others
                found[position] = error
                return None

        made = (partial(Trial, self._truth, one, options) for one in asked)
        trials = {i: trial for i, make in enumerate(made) if (trial := guarded(i, make))}
        plain = {i: guarded(i, partial(self.plain, asked[i].task)) for i in trials}
        with self.adapter.holding_noise():
            while waiting := [i for i in trials if i not in found]:
                offers = {i: offer for i in waiting if (offer := guarded(i, trials[i].next_offer))}
                answers = answers_together(
                    [(trials[i], o) for i, o in offers.items()], options.memory
                )
                for i in (i for i in waiting if i not in found):
                    trial, offer = trials[i], offers.get(i)
                    if offer and not guarded(i, partial(trial.passes, offer, answers.get(trial))):
                        continue
                    if chosen := offer or plain[i]:
                        reasons = (*self._noise_note(asked[i].task), *trial.reasons.values())
                        found[i] = Route(chosen, reasons, trial.verifier)
        return [found[i] for i in range(len(asked))]

    def _mean(self, task: Task) -> Any:
        key = task.level, task.anchors, task.edge_type, task.own_edges, task.own_relation
        if key not in self._means:
            self.adapter.reseed(0)
            intact = Edits.intact()
            calls = np.vstack([self._truth.plain(task, intact) for _ in range(_REPEATS)])
            self._means[key] = calls.mean(axis=0, dtype=np.float64).astype(calls.dtype)
        return self._means[key]

    def _noise_note(self, task: Task) -> list[str]:
        anchor = self._truth.anchor(task)
        note = (
            f"The model is random. Its prediction is the mean raw output of {_REPEATS} calls, and "
            "its noise is part of the intervals."
        )
        unseeded = " It draws from a generator that rng= cannot reach." * (not anchor.is_steady)
        return [note + unseeded] * anchor.is_random
