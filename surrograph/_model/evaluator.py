"""The only door to the model: `evaluator(edits)` gives its outputs for the edited graphs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import product
from typing import TypeVar

import numpy as np

from surrograph._arrays import Floats, Ints
from surrograph._errors import if_model_allows
from surrograph._model.choice import Choice, choose
from surrograph._model.route import Route, run_shared
from surrograph._model.shared_call import SharedCall
from surrograph._model.verifier import Verifier
from surrograph._options import Options
from surrograph._players import Attribute, Edits, Task, Wiring
from surrograph._results import Game
from surrograph._results.readout import OWN_NUMBERS, Readout, consensus

N_REPEATS = 32
"""How often a random model is asked about each graph, where its mean answer is wanted."""
_Answer = TypeVar("_Answer")
Faults = Mapping[Verifier, Mapping[str, str]]
"""For each model, the shortcuts that were wrong, by name, each with what was wrong."""


class _ShortcutWasWrong(Exception):
    """Ends the work that `Evaluator.verified` was given, so that it can start again."""


class Evaluator:
    """One target's outputs from one or several models. Use it within the adapters' sessions.

    Raw outputs have the axes repeats x models x graphs x outputs. There is one repeat, unless a
    model is random. They come by the fastest route that passed its test, so work that reports an
    answer goes inside `verified`, and puts the graphs that it reports through `confirm`.
    """

    def __init__(self, games: Sequence[Game], routes: Sequence[Route], options: Options) -> None:
        self.games, self.routes, self.options = games, list(routes), options
        """A game for each model, and a route for each model and part of the task, in that order."""
        self.task, self.players = games[0].task, games[0].players
        self.graph = routes[0].adapter.graph
        self.is_random = any(route.is_random for route in routes)
        self.n_calls = 0
        """How many graphs the models were asked about."""
        self.refuted_path: str | None = None
        """The shortcut whose outputs the plain model contradicted, if that has happened."""

    def __call__(self, edits: Edits, *, fresh_noise: bool = False) -> Floats:
        """The raw outputs. A random model's repeats have the same seeds in every call.

        That lets the noise cancel between graphs. With `fresh_noise` they have another set.
        """
        if not self.is_random:
            return self.without_noise(edits)
        self.n_calls += len(edits)
        first_seed, repeats = N_REPEATS if fresh_noise else 0, []
        for seed in range(first_seed, first_seed + N_REPEATS):
            outputs = []
            for route in self.routes:
                route.adapter.reseed(seed)
                outputs.append(route.run(edits))
            repeats.append(self._read(outputs))
        return np.array(repeats)

    def without_noise(self, edits: Edits) -> Floats:
        """The raw outputs in one repeat, with any noise held still."""
        self.n_calls += len(edits)
        return self._read(_run_without_noise(self.routes, edits))[None]

    def for_many(self, tasks: Sequence[Task]) -> Callable[[Edits], Floats]:
        """From one edited graph to models x targets x outputs, for nodes or links of this graph.

        It runs the plain models on the whole graph, with any noise held still.
        """
        calls = [SharedCall(route.verifier, tasks) for route in self.routes]
        return lambda edits: np.array([call(edits) for call in calls])

    # Reading raw outputs.

    @cached_property
    def intact(self) -> Floats:
        """The raw outputs for the graph as it is."""
        return np.array([game.prediction for game in self.games])[None, :, None]

    @cached_property
    def readout(self) -> Readout:
        """How to read what `mean` gives."""
        readouts = [game.readout for game in self.games]
        if len(readouts) == 1:
            return readouts[0]
        return Readout.of_consensus(readouts, self.mean(self.intact)[0])

    def mean(self, raw: Floats) -> Floats:
        """Graphs x outputs: the mean over repeats, with several models answering as an ensemble."""
        by_model = raw.mean(axis=0)
        if len(by_model) == 1:
            return by_model[0]
        return consensus([game.readout for game in self.games], by_model)

    def values(self, raw: Floats, scale: str | None = None) -> Floats:
        """Repeats x models x graphs: the explained output, on its own scale or on another."""
        values = np.empty(raw.shape[:3])
        for model, game in enumerate(self.games):
            readout = game.readout if scale is None else replace(game.readout, scale=scale)
            rows = raw[:, model].reshape(-1, raw.shape[3])
            values[:, model] = readout.values(rows)[:, 0].reshape(len(raw), -1)
        return values

    # Holding the shortcuts to the plain model.

    @property
    def is_plain(self) -> bool:
        return all(route.is_plain for route in self.routes)

    def verified(self, work: Callable[[], _Answer]) -> _Answer:
        """What `work` gives. It is done again on the plain model if a shortcut was wrong in it."""
        try:
            answer = work()
            if self.faults():
                self._refute()
            return answer
        except _ShortcutWasWrong:
            self.routes = self._plain_routes
            return work()

    def confirm(self, edits: Edits) -> Floats:
        """The plain models' raw outputs, which the shortcuts must match. Use it in `verified`."""
        self.n_calls += len(edits)
        truths = _run_without_noise(self._plain_routes, edits)
        if not self.is_plain and len(edits):
            outputs = _run_without_noise(self.routes, edits)
            for route, output, truth in zip(self.routes, outputs, truths, strict=True):
                if route.verifier.fault(route.task, output, truth):
                    self._refute()
        return self.plain()(edits, fresh_noise=True) if self.is_random else self._read(truths)[None]

    def require(self, condition: bool | np.bool_) -> None:
        """Start `verified` work again on the plain model, unless `condition` holds.

        This is for a finding that rounding alone can undo, such as which of two classes leads.
        """
        if not condition and not self.is_plain and not self.is_random:
            raise _ShortcutWasWrong

    def faults(self) -> Faults:
        """Check the likeliest suspects among the graphs so far against the plain models."""
        by_model: dict[Verifier, dict[str, str]] = defaultdict(dict)
        for route in self.routes:
            if faults := route.faults():
                by_model[route.verifier] |= faults
        return by_model

    def plain(self) -> Evaluator:
        """One that takes no shortcut."""
        return Evaluator(self.games, self._plain_routes, self.options)

    def for_new_edges(self) -> Evaluator:
        """One whose crops hold what new edges bring within reach."""
        routes = []
        for route in self.routes:
            route.adapter.check_addition(route.task)
            crop = None if route.is_plain else route.adapter.around_additions(route.task)
            routes.append(route.through(crop))
        return Evaluator(self.games, routes, self.options)

    # What the adapters tell.

    @property
    def path(self) -> str:
        """How the models are run, such as "fused"."""
        return "; ".join(dict.fromkeys(route.shortcut.name for route in self.routes))

    @property
    def route_notes(self) -> tuple[str, ...]:
        """Why faster ways were passed over."""
        return tuple(dict.fromkeys(note for route in self.routes for note in route.notes))

    @property
    def notes(self) -> tuple[str, ...]:
        """How the models were called, and what was held in place."""
        notes = (note for route in self.routes for note in route.adapter.notes(route.task))
        return tuple(dict.fromkeys(notes))

    @property
    def warnings(self) -> tuple[str, ...]:
        """The guesses that the user should confirm."""
        warnings = []
        for route in self.routes:
            # The gap between two outputs is the same whether or not they are logits.
            needs_reading = self.options.returns is None and not self.games[0].readout.versus
            if needs_reading and route.verifier.returns(route.task)[1]:
                warnings.append(OWN_NUMBERS)
            warnings += route.adapter.warnings(route.task)
            if "features" in self.games[0].remove:
                warnings += route.adapter.baseline_doubts(route.task)
        return tuple(dict.fromkeys(warnings))

    @cached_property
    def attributes(self) -> list[Attribute]:
        """The inputs whose values can be replaced, in any of the models."""
        by_identity = {
            (attribute.kind, attribute.type, attribute.name): attribute
            for route in self.routes
            for attribute in route.adapter.attributes(route.task)
        }
        return list(by_identity.values())

    @property
    def feature_widths(self) -> Mapping[str | None, int]:
        """The number of feature columns by node type. It raises a ValueError if there are none."""
        return self.routes[0].adapter.feature_widths(self.task)

    @property
    def pinned(self) -> Ints:
        """The nodes that some model's inputs refer to, which must stay."""
        return np.concatenate([route.adapter.pinned for route in self.routes])

    def intact_rows(self) -> Floats:
        """Models x rows x outputs on the graph as it is, for every target that shares the call."""
        rows = [route.verifier.reference(route.task).outputs for route in self.routes]
        return self._read([of_model.astype(np.float64) for of_model in rows])

    @property
    def reaching_edges(self) -> Ints | None:
        """The sorted edges that can change the output; None if any may."""
        return _reaching_edges([route.shortcut.edges for route in self.routes])

    def check_removal(self, wiring: Wiring) -> None:
        """Raise if a model cannot be given graphs that lack these parts."""
        for route in self.routes:
            route.adapter.check_removal(route.task, wiring)

    def check_players(self, wiring: Wiring) -> None:
        """Raise if a model would notice the removal of none of these parts."""
        for route in self.routes:
            route.adapter.check_players(route.task, wiring)

    def for_model(self, model: int) -> Evaluator:
        n_parts = len(self.task.parts)
        routes = self.routes[model * n_parts : (model + 1) * n_parts]
        return Evaluator([self.games[model]], routes, self.options)

    @cached_property
    def _plain_routes(self) -> list[Route]:
        return [route.through(None) for route in self.routes]

    def _read(self, outputs: Sequence[Floats]) -> Floats:
        """Models x graphs x outputs, from each route's outputs."""
        n_parts = len(self.task.parts)
        if n_parts > 1:
            starts = range(0, len(outputs), n_parts)
            outputs = [np.hstack(outputs[start : start + n_parts]) for start in starts]
        return np.array([self.task.read(of_model) for of_model in outputs])

    def _refute(self) -> None:
        self.refuted_path = self.path
        raise _ShortcutWasWrong


@dataclass(frozen=True, eq=False)
class Question:
    """What an Evaluator is made from: a game and a verifier for each model."""

    games: Sequence[Game]
    verifiers: Sequence[Verifier]
    refuted: Faults = field(default_factory=dict)
    """The shortcuts that were wrong on an earlier run's samples, and are not to be taken again."""


def make_evaluators(
    questions: Sequence[Question], options: Options, *, prune: bool = True
) -> list[Evaluator]:
    """Find each model's route to each target. All shortcuts are tested in one go.

    With `prune`, the players that provably cannot reach the output lose their switches.
    """
    choices = []
    for question in questions:
        game, of_question = question.games[0], []
        for verifier, part in product(question.verifiers, game.task.parts):
            refuted = question.refuted.get(verifier, {})
            choice = Choice(verifier, part, game.players, game.remove, options, refuted)
            of_question.append(choice)
        choices.append(of_question)
    choose([choice for of_question in choices for choice in of_question])

    evaluators = []
    for question, of_question in zip(questions, choices, strict=True):
        games = question.games
        if prune:
            reached = [choice.shortcut.edges if choice.shortcut else None for choice in of_question]
            players = games[0].players.reaching(_reaching_edges(reached))
            games = [replace(game, players=players) for game in games]
        game_of = dict(zip(question.verifiers, games, strict=True))
        routes = [
            Route(c.verifier, c.task, game_of[c.verifier], options, c.shortcut, c.notes)
            for c in of_question
        ]
        evaluators.append(Evaluator(games, routes, options))
    return evaluators


def evaluate_samples(requests: Sequence[tuple[Evaluator, Edits, int | None]]) -> list[Floats]:
    """For each target's drawn samples, numbered from the given one: models x graphs x outputs.

    Those that are numbered from 0 end in the baseline, the graph with every player off. Graphs that
    were not drawn just now have no number. Targets share calls where they can. A random model gives
    each numbered sample noise of its own.
    """
    runs = [(route, edits) for evaluator, edits, _ in requests for route in evaluator.routes]
    shared, position, answers = run_shared(runs), 0, []
    for evaluator, edits, first_sample in requests:
        outputs = []
        for route in evaluator.routes:
            is_done = position in shared
            outputs.append(shared[position] if is_done else _run_alone(route, edits, first_sample))
            position += 1
        answers.append(evaluator._read(outputs))
    return answers


def _run_alone(route: Route, edits: Edits, first_sample: int | None) -> Floats:
    if first_sample != 0:
        return route.run(edits, first_sample)
    samples = route.run(edits[:-1], 0)
    # No sample need be as bare as the baseline, so a model may fail there alone.
    baseline = if_model_allows(partial(route.run, edits[-1:], -1))
    return np.vstack([samples, np.full(route.width, np.nan) if baseline is None else baseline])


def _run_without_noise(routes: Sequence[Route], edits: Edits) -> list[Floats]:
    with ExitStack() as held:
        for route in routes:
            held.enter_context(route.adapter.holding_noise())
        return [route.run(edits) for route in routes]


def _reaching_edges(of_each_model: Sequence[Ints | None]) -> Ints | None:
    known = [edges for edges in of_each_model if edges is not None]
    if len(known) < len(of_each_model):
        return None
    return known[0] if len(known) == 1 else np.unique(np.concatenate(known))
