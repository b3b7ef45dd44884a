"""Models and a graph: explaining their targets, and opening an Evaluator for other questions."""

import threading
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

from surrograph._arrays import Ints
from surrograph._engine.contrast import Contrast, sides_of
from surrograph._engine.games import Target, make_games
from surrograph._engine.loop import explain_batch
from surrograph._engine.setup import SetUp, listed
from surrograph._graph import Graph
from surrograph._graph.tables import read_tables
from surrograph._model import Evaluator
from surrograph._model.evaluator import Question, make_evaluators
from surrograph._options import Options
from surrograph._players import Task
from surrograph._plugins import make_task
from surrograph._results import Failure, Game, Result, Source

MOST_PER_BATCH = 128
"""Enough targets to share the overhead, and few enough to lose when a run is stopped."""


@dataclass(frozen=True, eq=False)
class Job:
    """A target as the caller named it, on a graph of its own or on the Engine's."""

    request: Mapping[str, Any]
    graph: Any = None
    absent: Ints | None = None
    """Edges that are deleted in every sample."""
    task: Task | None = None
    """The request's, if it is known already."""
    name: Any = None
    """What a `Failure` calls it."""

    def task_on(self, graph: Graph) -> Task:
        return self.task or make_task(graph, self.request)


def request_of(**targets: Any) -> dict[str, Any]:
    request = {name: value for name, value in targets.items() if value is not None}
    if len(request) > 1:
        raise ValueError(f"Give one target, not both {' and '.join(f'{n}=' for n in request)}.")
    return request


class Engine:
    """One thread at a time works with it, as a model's session changes the model."""

    def __init__(self, model: Any, graph: Any, options: Options) -> None:
        if options.feature_names is None and (tables := read_tables(graph)):
            options = replace(options, feature_names=tables.feature_names)
        self.model, self.graph, self.options = model, graph, options
        self._lock = threading.RLock()
        self._setup: SetUp | None = None

    def explain(self, job: Job, options: Options) -> Result:
        with self.targets([job], options) as targets:
            return explain_batch(targets).results[0]

    def explain_many(
        self, jobs: Sequence[Job], options: Options
    ) -> Generator[Result | Failure, None, None]:
        """Each job's outcome in order, as its batch is finished. No session lasts over a yield."""
        # No code of the caller's runs between batches, so only earlier calls' runs can be stale.
        may_be_stale = self._setup is not None and self._setup.has_runs
        n_done, batch_size = 0, 1
        while batch := jobs[n_done : n_done + batch_size]:
            outcomes: Sequence[Result | Failure]
            try:
                with self.targets(batch, options, may_be_stale) as targets:
                    outcomes, shares_calls = explain_batch(targets)
                # A slower path gains nothing from a batch, and would lose more to an interruption.
                batch_size = MOST_PER_BATCH if shares_calls else 1
            except Exception as error:  # one target must not cost the others
                if len(batch) == 1:
                    outcomes = [Failure(batch[0].name, error)]
                else:
                    outcomes = [next(self.explain_many([job], options)) for job in batch]
            yield from outcomes
            n_done += len(outcomes)
            del outcomes  # those that went to a store leave their memory to the next batch

    @contextmanager
    def evaluator_for(
        self, job: Job, options: Options, *, fuse: bool = True
    ) -> Iterator[Evaluator]:
        """For a question of its own about a target.

        The fused path holds the values and edges that it recorded, so it can only delete. To
        replace values or add edges, pass `fuse=False`.
        """
        allowed = tuple(name for name in options.shortcuts if fuse or name != "fuse")
        with self.targets([job], options) as (target,):
            question = Question(make_games(target), target.setup.verifiers)
            yield make_evaluators([question], replace(options, shortcuts=allowed))[0]

    def plain_evaluator_for(self, job: Job, options: Options) -> AbstractContextManager[Evaluator]:
        """For a few runs of the whole graph. It has no players, and so tests no shortcut."""
        options = replace(
            options, remove=("edges",), candidates=[], groups=None, feature_groups=None
        )
        return self.evaluator_for(job, options, fuse=False)

    @contextmanager
    def evaluator_of(self, result: Result, graph: Any = None) -> Iterator[Evaluator]:
        """For more questions about a result's target and players. It refuses a changed model."""
        job = self.job_of(result, graph)
        with self._evaluators_of([result], [job], self.options_of(result)) as (evaluator,):
            yield evaluator

    def evaluators_of(
        self, results: Sequence[Result], graph: Any, options: Options
    ) -> AbstractContextManager[list[Evaluator]]:
        """As `evaluator_of`, for results on one graph, within one session."""
        view = self.graph_of(graph, options)
        jobs = [_job_of(result, view, graph) for result in results]
        return self._evaluators_of(results, jobs, options)

    @contextmanager
    def _evaluators_of(
        self, results: Sequence[Result], jobs: Sequence[Job], options: Options
    ) -> Iterator[list[Evaluator]]:
        with self.targets(jobs, options) as targets:
            yield make_evaluators(list(map(_question_of, results, targets)), options, prune=False)

    def job_of(self, result: Result, graph: Any = None) -> Job:
        """A result's target, to be asked about again."""
        source = result.run.source
        if graph is None and source is not None and (source.given or not result.task.is_local):
            graph = source.graph
        return _job_of(result, self.graph_of(graph, self.options_of(result)), graph)

    def options_of(self, result: Result) -> Options:
        """Those of the call that made it or, for a loaded one, the Engine's."""
        source = result.run.source
        return source.options if source else replace(self.options, versus=None)

    def graph_of(self, graph: Any, options: Options) -> Graph:
        """The core's view of this graph, or of the Engine's own."""
        return self.set_up(graph, options).adapters[0].graph

    @property
    def models(self) -> list[Any]:
        """One by one. A list may prove to be one model's parts, once it has been set up."""
        return listed(self.model) if self._setup is None else self._setup.models

    def set_up(self, graph: Any, options: Options) -> SetUp:
        """The last set-up, if it is for this graph and options and nothing has been edited."""
        graph = self.graph if graph is None else graph
        if graph is None:
            raise ValueError("This Explainer has no graph. Pass graph=, or make it with one.")
        with self._lock:
            last = self._setup
            if (
                last is None
                or not last.serves(self.model, graph, options)
                or not last.is_unedited()
            ):
                self._setup = last = None  # its memory is free before the next one needs as much
                self._setup = last = SetUp.of(self.model, graph, options)
            return last

    @contextmanager
    def targets(
        self, jobs: Sequence[Job], options: Options, may_be_stale: bool = True
    ) -> Iterator[list[Target]]:
        """The jobs' targets, with their models in session."""
        with self._lock, ExitStack() as sessions:
            targets = []
            for _, on_one_graph in groupby(jobs, key=lambda job: id(job.graph)):
                targets += self._start(list(on_one_graph), options, sessions, may_be_stale)
            yield targets

    def _start(
        self, jobs: list[Job], options: Options, sessions: ExitStack, may_be_stale: bool
    ) -> list[Target]:
        """Start the sessions for jobs on one graph, set up afresh if the model has changed."""
        last, setup = self._setup, self.set_up(jobs[0].graph, options)
        targets = [_target(job, setup, options) for job in jobs]
        started = sessions.enter_context(setup.start_sessions())
        # Some changes, such as to a global variable, show only in the model's answers.
        tasks = [side for target in targets for side in target.sides]
        if may_be_stale and setup is last and not setup.is_current(tasks):
            started.close()
            self._setup = setup = setup.renewed(self.model)
            targets = [_target(job, setup, options) for job in jobs]
            sessions.enter_context(setup.start_sessions())
        return targets

    def __reduce__(self) -> tuple[Any, ...]:
        # Another process does its own set-up.
        return Engine, (self.model, self.graph, self.options)


def _target(job: Job, setup: SetUp, options: Options) -> Target:
    graph = setup.adapters[0].graph
    task = job.task_on(graph)
    sides = task.parts if isinstance(task, Contrast) else sides_of(graph, task, options.versus)
    source = Source(setup.graph, options, given=job.graph is not None)
    return Target(setup, task, job.request, source, job.absent, sides)


def _job_of(result: Result, view: Graph, graph: Any) -> Job:
    game, players = result.game, result.players
    ends = players.node_id[players.edge_ends]
    if view.schema != players.schema or (view.edge_index[:, players.edge_id] != ends).any():
        raise ValueError("This result is for another graph. Pass its own as graph=.")
    has_its_code = type(game.task).__qualname__ == game.task_type
    task = game.task if has_its_code else _task_from_plugin(view, game)
    return Job(game.request, graph, players.absent, task)


def _task_from_plugin(graph: Graph, game: Game) -> Task:
    """A loaded result holds no code, so a plugin's task is made again by its plugin."""
    with suppress(TypeError, ValueError):
        task = make_task(graph, game.request)
        if versus := game.readout.versus:
            task = Contrast.of(sides_of(graph, task, versus.rival), versus, game.readout.eps)
        if type(task).__qualname__ == game.task_type:
            return task
    raise ValueError(
        f"This result's task is a {game.task_type}, which no installed plugin makes of "
        f"{dict(game.request)}. Install its plugin, or explain the target again."
    )


def _question_of(result: Result, target: Target) -> Question:
    verifiers, model, task = target.setup.verifiers, result.run.model, target.task
    if model is not None and len(verifiers) > 1:
        verifiers = verifiers[model : model + 1]
    if len(verifiers) != result.n_models:
        raise ValueError(
            f"This result is of {result.n_models} of the models, and the Explainer has "
            f"{len(target.setup.verifiers)}. Use the Explainer that made it."
        )
    games = []
    for verifier, analysis in zip(verifiers, result.analysis.of_each_model, strict=True):
        game = analysis.game
        if not verifier.gives(task, game.prediction, game.readout.eps):
            raise ValueError(
                "This model does not give the result's prediction: the weights or features "
                "have changed, or the result is from another model. Explain it again."
            )
        games.append(replace(game, task=task, prediction=verifier.read_prediction(task)))
    return Question(games, verifiers)
