"""The check that decides which shortcut may stand in for the plain model."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from surrograph._arrays import locate
from surrograph._options import Options
from surrograph._players import Perturbations, Players, Switches, Task, Wiring
from surrograph._predictors.adapter import Adapter, Shortcut
from surrograph._predictors.anchor import CHECK_RATES
from surrograph._predictors.truth import Truth


@dataclass(frozen=True)
class Route:
    """How one target's samples are computed, and why faster ways were passed over."""

    shortcut: Shortcut
    reasons: tuple[str, ...]


class Trial:
    """One target's shortcuts, tried in turn until one gives what the plain model gives."""

    def __init__(
        self,
        adapter: Adapter,
        truth: Truth,
        asked: tuple[Task, Players, Sequence[str]],
        options: Options,
    ) -> None:
        self._adapter, self._truth, self._options = adapter, truth, options
        self._task, self._players, remove = asked
        self._anchor = truth.anchor(self._task)
        self.reasons: dict[str, str] = {}
        adapter.check_removal(self._task, self._players.wiring)
        for name, needs in adapter.tied_edges(self._task).items():
            _check_ties(name, needs, self._players.wiring)
        self._offers: Iterator[Shortcut | str] = iter(())
        if not self._anchor.is_steady:
            self.reasons[""] = "No shortcut: the model's noise cannot be held still to check one."
        elif self._players.n:
            self._offers = iter(adapter.shortcuts(self._task, remove, options.shortcuts))

    def next_offer(self) -> Shortcut | None:
        for offer in self._offers:
            if isinstance(offer, Shortcut):
                return offer.widened(self._players.wiring.edge_ids) if offer.widened else offer
            self.reasons[offer] = offer
        return None

    def passes(self, offer: Shortcut, answers: Sequence[Any] | None) -> bool:
        """Judge `offer`, by its `answers` to the checks if it has given them already."""
        fault = None
        for i, (batch, truth) in enumerate(self.checks):
            try:
                outputs = _run(offer, batch) if answers is None else np.asarray(answers[i])
            except Exception as error:  # a model may fail in any way on a graph it never expected
                fault = f"the model raised {type(error).__name__} ({str(error)[:80].strip()})"
                break
            if outputs.shape != truth.shape:
                fault = f"its outputs had shape {outputs.shape}, not {truth.shape}"
                break
            if apart := self._anchor.gap(outputs, truth):
                fault = f"it differed from plain runs by {apart:.1e} of the output's size"
                break
        if fault is None:
            self.reasons.pop(offer.name, None)
        else:
            self.reasons[offer.name] = f"Not {offer.name}: {fault}."
        return fault is None

    @cached_property
    def checks(self) -> list[tuple[Perturbations, Any]]:
        """Perturbed graphs, with what the plain model gives on them."""
        task, wiring = self._task, self._players.wiring
        shared = self._truth.shared(task, len(wiring.feature_switches))
        if shared is None:
            return [self._own_runs()]
        # The shared runs take no node out, and on a large graph they are fewer.
        untested = len(wiring.node_ids) and self._adapter.takes_nodes_out(task)
        if untested or len(shared[0]) < len(CHECK_RATES) or self._options.check == "each":
            return [shared, self._own_runs()]
        return [shared]

    def _own_runs(self) -> tuple[Perturbations, Any]:
        """Runs with this target's players removed at random."""
        task, wiring = self._task, self._players.wiring
        # The user's generator is left alone, so a check never changes the samples.
        switches = np.random.default_rng(0).random((4, self._players.n)) >= CHECK_RATES
        if task.is_pooled:
            switches[:, wiring.node_switches[:1]] = True
        batch = wiring.perturb(switches).keeping(task.own_edges)
        each = self._options.check == "each"
        run = partial(self._truth.plain, task) if each else self._truth.reference(task)
        truth = {0: run(batch[:1]) if len(wiring.absent) else self._truth.intact(task)}
        for row in range(1, len(batch)):
            try:
                truth[row] = run(batch[row : row + 1])
            except Exception:
                # Many models fail on a lone node (`x.squeeze()`), though they run it in a stack.
                if row == len(batch) - 1 and len(truth) == 1:
                    raise
        return batch[list(truth)], np.vstack(list(truth.values()))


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
            work = [(o, _switches(o, batch)) for trial, o in group for batch, _ in trial.checks]
            outputs = iter(run_many(work, memory))
            answers |= {trial: [next(outputs) for _ in trial.checks] for trial, _ in group}
    return answers


def _switches(offer: Shortcut, batch: Perturbations) -> Switches:
    if batch.complete and offer.edges is not None:
        batch = Perturbations(offer.edges, batch.edges_over(offer.edges), features=batch.features)
    return Switches.of(batch)


def _run(shortcut: Shortcut, batch: Perturbations) -> Any:
    if shortcut.max_batch != 1:
        return np.asarray(shortcut.run(batch))
    return np.concatenate([shortcut.run(batch[i : i + 1]) for i in range(len(batch))])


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
