"""Choosing the fastest shortcut that may stand in for the plain model, before any sample runs."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from surrograph._arrays import locate
from surrograph._options import Options
from surrograph._players import Edits, Players, Task, Wiring
from surrograph._predictors.adapter import Shortcut
from surrograph._predictors.anchor import CHECK_RATES
from surrograph._predictors.truth import Truth
from surrograph._predictors.verifier import Verifier


@dataclass(frozen=True)
class Question:
    """A target that needs a route."""

    task: Task
    players: Players
    remove: Sequence[str]
    refuted: Mapping[str, str] = field(default_factory=dict)
    """The shortcuts that were wrong on its samples in an earlier run, each with its fault."""


@dataclass(frozen=True)
class Route:
    """How one target's samples are computed, and why faster ways were passed over."""

    shortcut: Shortcut
    reasons: tuple[str, ...]
    verifier: Verifier


@dataclass(frozen=True)
class _Check:
    """Perturbed graphs, with the plain model's outputs for the first so many of them."""

    graphs: Edits
    truth: Any


class Trial:
    """One target's shortcuts, tried in turn on a few graphs.

    For a shortcut that is not proved this only saves a wasted run: the `Verifier` has the last
    word. A proved one is tried in earnest here, in case the proof's own code is at fault.
    """

    def __init__(self, truth: Truth, question: Question, options: Options) -> None:
        adapter, task = truth.adapter, question.task
        self._truth, self._question, self._task = truth, question, task
        self._wiring = question.players.wiring
        self._trusts_proofs = options.check != "each"
        self._checks: dict[bool, list[_Check]] = {}
        self.verifier = Verifier(truth, task)
        self.reasons: dict[str, str] = {}
        adapter.check_removal(task, self._wiring)
        for name, needs in adapter.tied_edges(task).items():
            _check_ties(name, needs, self._wiring)
        self._offers: Iterator[Shortcut | str] = iter(())
        if not truth.anchor(task).is_steady:
            self.reasons[""] = "No shortcut: the model's noise cannot be held still to check one."
        elif question.players.n:
            self._offers = iter(adapter.shortcuts(task, question.remove, options.shortcuts))

    def next_offer(self) -> Shortcut | None:
        for offer in self._offers:
            if isinstance(offer, str):
                self.reasons[offer] = offer
            elif fault := self._question.refuted.get(offer.name):
                self.reasons[offer.name] = f"Not {offer.name}: {fault}."
            elif offer.proved and self._trusts_proofs:
                return offer
            else:
                offer = offer.widened(self._wiring.edge_ids) if offer.widened else offer
                # The verifier sees only what goes through `run`.
                return replace(offer, proved=False, run_many=None)
        return None

    def passes(self, offer: Shortcut, answers: Sequence[Any] | None) -> bool:
        """Judge `offer`, by its `answers` to the checks if it has given them already."""
        for i, check in enumerate(self.checks_for(offer)):
            try:
                outputs = _run(offer, check) if answers is None else np.asarray(answers[i])
            except Exception as error:  # a model may fail in any way on a graph it never expected
                return self._fails(offer, _raised(error))
            if len(outputs) == len(check.graphs):
                outputs = outputs[: len(check.truth)]
            if fault := self.verifier.fault(outputs, check.truth):
                return self._fails(offer, fault)
        self.reasons.pop(offer.name, None)
        return True

    def checks_for(self, offer: Shortcut) -> list[_Check]:
        if offer.proved not in self._checks:
            self._checks[offer.proved] = self._make_checks(offer.proved)
        return self._checks[offer.proved]

    def _fails(self, offer: Shortcut, fault: str) -> bool:
        self.reasons[offer.name] = f"Not {offer.name}: {fault}."
        return False

    def _make_checks(self, proved: bool) -> list[_Check]:
        task, n_features = self._task, len(self._wiring.feature_switches)
        if shared := self._truth.shared(task, n_features):
            return [_Check(*shared)]
        if proved and not n_features and self._truth.has_proved_links(task):
            return []
        graphs = self._own_graphs()
        if len(self._wiring.absent):
            intact = self._truth.plain(task, graphs[:1])
        else:
            intact = self._truth.intact(task)[None]
        return [self._with_plain_runs(graphs, intact) if proved else _Check(graphs, intact)]

    def _own_graphs(self) -> Edits:
        """The graph with all its players, and a few that lack some at random."""
        # The user's generator is left alone, so a check never changes the samples.
        draws = np.random.default_rng(0).random((len(CHECK_RATES), self._question.players.n))
        switches = draws >= CHECK_RATES
        if self._task.is_pooled:
            switches[:, self._wiring.node_switches[:1]] = True
        return self._question.players.edits(switches).keeping(self._task.own_edges)

    def _with_plain_runs(self, graphs: Edits, intact: Any) -> _Check:
        truth = {0: intact}
        for row in range(1, len(graphs)):
            try:
                truth[row] = self._truth.plain(self._task, graphs[row : row + 1])
            except Exception:
                # Many models fail on a lone node (`x.squeeze()`), though they run it in a stack.
                if row == len(graphs) - 1 and len(truth) == 1:
                    raise
        return _Check(graphs[list(truth)], np.vstack(list(truth.values())))


def _raised(error: Exception) -> str:
    """A model's failure, as the fault of a shortcut."""
    return f"the model raised {type(error).__name__} ({str(error)[:80].strip()})"


def answers_together(
    offered: Sequence[tuple[Trial, Shortcut]], memory: float
) -> dict[Trial, list[Any]]:
    """The answers to their checks of those shortcuts that can run many targets at once."""
    groups: dict[Any, list[tuple[Trial, Shortcut]]] = {}
    for trial, offer in offered:
        if offer.run_many is not None and offer.edges is not None:
            groups.setdefault(offer.run_many, []).append((trial, offer))
    answers: dict[Trial, list[Any]] = {}
    for run_many, group in groups.items():
        with suppress(Exception):  # each is then run alone, which shows whose fault it was
            work = [
                (offer, check.graphs.narrowed(offer.edges))
                for trial, offer in group
                for check in trial.checks_for(offer)
            ]
            outputs = iter(run_many(work, memory))
            for trial, offer in group:
                answers[trial] = [next(outputs) for _ in trial.checks_for(offer)]
    return answers


def _run(shortcut: Shortcut, check: _Check) -> Any:
    if shortcut.max_batch != 1:
        return np.asarray(shortcut.run(check.graphs))
    return np.concatenate([shortcut.run(check.graphs[i : i + 1]) for i in range(len(check.truth))])


def _check_ties(name: str, needs: Any, wiring: Wiring) -> None:
    """Refuse players that could delete an edge and keep one that points to it."""
    order = np.argsort(wiring.edge_ids)
    ids = wiring.edge_ids[order]
    # A last column, at position -1, stands for edges that nothing turns off.
    switches = np.pad(wiring.edge_switches[:, order], ((0, 0), (0, 1)), constant_values=-1)
    own, needed = (switches[:, locate(ids, edges)] for edges in (np.arange(len(needs)), needs))
    if not ((needed < 0) | (needed[:, None] == own[None]).any(axis=1)).all():
        raise ValueError(
            f"{name!r} makes each edge point to another, which must not be deleted without it. If "
            "that is its reverse, pass directions='joint'. Otherwise work it out in forward=."
        )
