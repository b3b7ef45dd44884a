"""Choosing for each target the fastest shortcut that passes a test, before any sample runs.

For a shortcut that is not proved the test only saves a wasted run, as its samples are checked
afterwards. A proved one is tested in earnest here, in case the proof's own code is at fault.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

import numpy as np

from surrograph._arrays import Ints, Outputs, locate
from surrograph._errors import if_model_allows
from surrograph._model.adapter import Shortcut
from surrograph._model.batching import run_together
from surrograph._model.reference import TEST_RATES, TestRuns
from surrograph._model.verifier import N_CALLS_FOR_MEAN, Verifier
from surrograph._options import Options
from surrograph._players import Players, Task, Wiring


class Choice:
    """One model's shortcuts for one target, which `choose` tests in turn."""

    def __init__(
        self,
        verifier: Verifier,
        task: Task,
        players: Players,
        remove: Sequence[str],
        options: Options,
        refuted: Mapping[str, str],
    ) -> None:
        """`refuted` has the shortcuts that were wrong in an earlier run, each with its fault."""
        self.verifier, self.task, self.options = verifier, task, options
        self._players, self._refuted = players, refuted
        self._tests: dict[bool, TestRuns | None] = {}
        self._rejections: dict[str, str] = {}
        adapter = verifier.adapter
        adapter.check_removal(task, players.wiring)
        for name, needed in adapter.tied_edges(task).items():
            _check_ties(name, needed, players.wiring)

        self._offers: Iterator[Shortcut | str] = iter(())
        if not verifier.reference(task).can_hold_noise:
            self._reject("No shortcut: the model's noise cannot be held still to check one.")
        elif players.n:
            self._offers = iter(adapter.shortcuts(task, remove, options.shortcuts))
        self.shortcut: Shortcut | None = None
        """The one being tested, and in the end the one that passed. None is the plain model."""

    @property
    def notes(self) -> tuple[str, ...]:
        """For the summary: that the model is random, and why faster ways were passed over."""
        reference = self.verifier.reference(self.task)
        if not reference.is_random:
            return tuple(self._rejections.values())
        note = (
            f"The model is random. Its prediction is the mean raw output of {N_CALLS_FOR_MEAN} "
            "calls, and its noise is part of the intervals."
        )
        if not reference.can_hold_noise:
            note += " It draws from a generator that rng= cannot reach."
        return note, *self._rejections.values()

    def take_next_offer(self) -> Shortcut | None:
        self.shortcut = None
        for offer in self._offers:
            if isinstance(offer, str):
                self._reject(offer)
            elif offer.name in self._refuted:
                self._reject(self._refuted[offer.name], offer)
            elif offer.proved and self.options.check != "each":
                self.shortcut = offer
                break
            else:
                widened = offer.widened(self._players.wiring.edge_ids) if offer.widened else offer
                self.shortcut = replace(widened, proved=False)
                break
        return self.shortcut

    def test_for(self, shortcut: Shortcut) -> TestRuns | None:
        """None if it needs no test of its own."""
        if shortcut.proved not in self._tests:
            self._tests[shortcut.proved] = self._make_test(shortcut.proved)
        return self._tests[shortcut.proved]

    def passes(self, shortcut: Shortcut, outputs: Outputs | None) -> bool:
        """Judge a shortcut, by its `outputs` for the test if it has given them already."""
        test = self.test_for(shortcut)
        fault = None if test is None else self._fault_in(shortcut, test, outputs)
        if fault:
            self._reject(fault, shortcut)
        else:  # an earlier form of it may have failed
            self._rejections.pop(shortcut.name, None)
        return not fault

    def _fault_in(self, shortcut: Shortcut, test: TestRuns, outputs: Outputs | None) -> str | None:
        try:
            outputs = _run(shortcut, test) if outputs is None else np.asarray(outputs)
        except Exception as error:  # a model may fail in any way on a graph it never expected
            return f"the model raised {type(error).__name__} ({str(error)[:80].strip()})"
        if len(outputs) == len(test.graphs):
            outputs = outputs[: len(test.outputs)]
        return self.verifier.fault(self.task, outputs, test.outputs)

    def _reject(self, reason: str, shortcut: Shortcut | None = None) -> None:
        if shortcut is None:
            self._rejections[reason] = reason
        else:
            self._rejections[shortcut.name] = f"Not {shortcut.name}: {reason}."

    def _make_test(self, is_proved: bool) -> TestRuns | None:
        verifier, task, wiring = self.verifier, self.task, self._players.wiring
        n_features = len(wiring.feature_switches)
        if shared := verifier.shared_test_runs(task, n_features):
            return shared
        if is_proved and not n_features and verifier.has_proved_links(task):
            return None

        # The user's generator is left alone, so a test never changes the samples.
        switches = np.random.default_rng(0).random((len(TEST_RATES), self._players.n)) >= TEST_RATES
        if task.is_pooled:  # a graph must keep a node
            switches[:, wiring.node_switches[:1]] = True
        graphs = self._players.edits(switches).keeping(task.own_edges)
        first = verifier.plain(task, graphs[:1]) if len(wiring.absent) else verifier.intact(task)
        if not is_proved:
            return TestRuns(graphs, np.atleast_2d(first))

        truths = {0: first}
        for row in range(1, len(graphs)):
            run_plainly = partial(verifier.plain, task, graphs[row : row + 1])
            # Many models fail on a lone node, though they run it in a stack. But if all the edited
            # graphs fail, the user must see the error.
            is_last_chance = row == len(graphs) - 1 and len(truths) == 1
            truth = run_plainly() if is_last_chance else if_model_allows(run_plainly)
            if truth is not None:
                truths[row] = truth
        return TestRuns(graphs[list(truths)], np.vstack(list(truths.values())))


def choose(choices: Sequence[Choice]) -> None:
    """Leave each of the `choices` at its first shortcut that passes."""
    with ExitStack() as held:
        for verifier in dict.fromkeys(choice.verifier for choice in choices):
            held.enter_context(verifier.adapter.holding_noise())
        undecided = list(choices)
        while offers := {c: offer for c in undecided if (offer := c.take_next_offer())}:
            requests = {
                choice: (offer, test.graphs)
                for choice, offer in offers.items()
                if offer.run_many is not None and (test := choice.test_for(offer))
            }
            outputs = run_together(requests, choices[0].options.memory)
            undecided = [c for c, offer in offers.items() if not c.passes(offer, outputs.get(c))]


def _run(shortcut: Shortcut, test: TestRuns) -> Outputs:
    if shortcut.max_batch != 1:
        return np.asarray(shortcut.run(test.graphs))
    rows = range(len(test.outputs))
    return np.concatenate([shortcut.run(test.graphs[row : row + 1]) for row in rows])


def _check_ties(name: str, needed: Ints, wiring: Wiring) -> None:
    """Refuse players that could delete an edge and keep one that points to it."""
    order = np.argsort(wiring.edge_ids)
    ids = wiring.edge_ids[order]
    # A last column, at position -1, stands for edges that nothing turns off.
    switches = np.pad(wiring.edge_switches[:, order], ((0, 0), (0, 1)), constant_values=-1)
    of_edge = switches[:, locate(ids, np.arange(len(needed)))]
    of_needed = switches[:, locate(ids, needed)]
    goes_along = (of_needed[:, None] == of_edge[None]).any(axis=1)
    if not ((of_needed < 0) | goes_along).all():
        raise ValueError(
            f"{name!r} makes each edge point to another, which must not be deleted without it. If "
            "that is its reverse, pass directions='joint'. Otherwise work it out in forward=."
        )
