"""Models and a graph, with the set-up that their targets share."""

import threading
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from surrograph._arrays import Ints
from surrograph._engine.oracle import Oracle
from surrograph._engine.pipeline import explain_batch
from surrograph._engine.plan import Target
from surrograph._errors import attempt
from surrograph._graph import Graph
from surrograph._options import SETUP, Options
from surrograph._players import Task
from surrograph._plugins import make_adapter, make_task
from surrograph._predictors.predictor import Predictor, Question
from surrograph._results import Game, Result, Source


@dataclass(frozen=True, eq=False)
class Job:
    """A target as the caller named it, on a graph of its own or on the Engine's."""

    request: Mapping[str, Any]
    graph: Any = None
    absent: Ints | None = None
    """Edges that are deleted in every sample."""
    task: Task | None = None
    """The request's, if it is known already."""


def request_of(**targets: Any) -> dict[str, Any]:
    request = {name: value for name, value in targets.items() if value is not None}
    if len(request) > 1:
        raise ValueError(f"Give one target, not both {' and '.join(f'{n}=' for n in request)}.")
    return request


class Engine:
    """One thread at a time works with it, as a model's session changes the model."""

    def __init__(self, model: Any, graph: Any, options: Options) -> None:
        self.model, self.graph, self.options = model, graph, options
        self._lock = threading.RLock()
        self._kept: tuple[Source, list[Any], list[Predictor]] | None = None

    @property
    def models(self) -> list[Any]:
        """Those of the last set-up, one by one."""
        return [] if self._kept is None else self._kept[1]

    @property
    def listed_models(self) -> list[Any]:
        """As they were given, which needs no set-up."""
        return list(self.model) if _is_list(self.model) else [self.model]

    def explain(self, jobs: Sequence[Job], options: Options) -> list[Result | Exception]:
        """Each job's result, or what prevented one."""
        with self._lock, ExitStack() as sessions:
            targets: list[Target | Exception] = []
            for job in jobs:
                if len(targets) == 0 or job.graph is not jobs[len(targets) - 1].graph:
                    same = [other for other in jobs if other.graph is job.graph]
                    ready = attempt(self._enter, sessions, same, options)
                targets.append(
                    ready if isinstance(ready, Exception) else attempt(_target, job, *ready)
                )
            outcomes = explain_batch([target for target in targets if isinstance(target, Target)])
            return [next(outcomes) if isinstance(one, Target) else one for one in targets]

    def explain_one(self, job: Job, options: Options) -> Result:
        (outcome,) = self.explain([job], options)
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    @contextmanager
    def ready(self, job: Job, options: Options) -> Iterator[Target]:
        """The job's target, with its models in session."""
        with self._lock, ExitStack() as sessions:
            yield _target(job, *self._enter(sessions, [job], options))

    @contextmanager
    def oracles(self, result: Result, graph: Any = None) -> Iterator[list[Oracle]]:
        """Each of a result's models, ready for more questions about its target and players."""
        job, options = self.job_of(result, graph), (result.run.source or self).options
        with self.ready(job, options) as target:
            yield self._oracles(result, target)

    def oracles_of_each(
        self, results: Sequence[Result], graph: Any, options: Options
    ) -> Generator[list[Oracle], None, None]:
        """As `oracles`, for results on one graph, within one session."""
        view = self.graph_of(graph, options)
        jobs = [_job_again(result, view, graph) for result in results]
        with self._lock, ExitStack() as sessions:
            ready = self._enter(sessions, jobs, options)
            for result, job in zip(results, jobs, strict=True):
                yield self._oracles(result, _target(job, *ready))

    def job_of(self, result: Result, graph: Any = None) -> Job:
        """A result's target, to be asked about again."""
        source = result.run.source
        if graph is None and source is not None and (source.given or not result.task.anchors):
            graph = source.graph
        return _job_again(result, self.graph_of(graph, (source or self).options), graph)

    def _oracles(self, result: Result, target: Target) -> list[Oracle]:
        analyses = result.analysis.members or [result.analysis]
        return [
            _oracle(predictor, analysis.game, target.task, target.source.options)
            for predictor, analysis in zip(
                self.predictors_of(result, target), analyses, strict=True
            )
        ]

    @staticmethod
    def predictors_of(result: Result, target: Target) -> Sequence[Predictor]:
        own, model = target.predictors, result.run.model
        own = own[model : model + 1] if model is not None and len(own) > 1 else own
        if len(own) != result.n_models:
            raise ValueError(
                f"This result is of {result.n_models} of the models, and the Explainer has "
                f"{len(target.predictors)}. Use the Explainer that made it."
            )
        return own

    def graph_of(self, graph: Any, options: Options) -> Graph:
        """The core's view of this graph, or of the Engine's own."""
        return self.predictors(graph, options, current=True)[0].adapter.graph

    def predictors(self, graph: Any, options: Options, current: bool = False) -> list[Predictor]:
        """The last ones if they are for this graph and set-up.

        They may be out of date. With `current`, at least no tensor has been replaced or edited.
        """
        if graph is None and self.graph is None:
            raise ValueError("This Explainer has no graph. Pass graph=, or make it with one.")
        source = Source(self.graph if graph is None else graph, options)
        with self._lock:
            if self._kept is not None:
                last, models, predictors = self._kept
                same = all(getattr(last.options, n) is getattr(options, n) for n in SETUP)
                same &= not current or all(p.version == p.adapter.version() for p in predictors)
                if same and last.graph is source.graph and _holds_all(self.model, models):
                    return predictors
            self._set_up(source, self.listed_models)
            assert self._kept is not None
            return self._kept[2]

    def _set_up(self, source: Source, models: list[Any]) -> None:
        if not models:
            raise ValueError("The list of models is empty.")
        self._kept = None
        if source.options.forward is not None and _is_list(self.model) and self._is_one(source):
            models = [self.model]
        adapters = [make_adapter(model, source.graph, source.options) for model in models]
        may_fuse = "fuse" in source.options.shortcuts
        self._kept = source, models, [Predictor(adapter, may_fuse) for adapter in adapters]

    def _is_one(self, source: Source) -> bool:
        """Whether `forward=` takes the whole list, as it may the parts of one model."""
        taken = []

        def forward(*arguments: Any) -> Any:
            output = source.options.forward(*arguments)  # type: ignore[misc]
            taken.append(True)
            return output

        probe = make_adapter(self.model, source.graph, replace(source.options, forward=forward))
        for task in Task("graph", (), None, "the graph"), Task("link", (0, 0), None, "a link"):
            with suppress(Exception), probe.session():
                Predictor(probe).prediction(task)
        return bool(taken)

    def _enter(
        self, sessions: ExitStack, jobs: Sequence[Job], options: Options
    ) -> tuple[Source, list[Any], list[Predictor]]:
        """Start the sessions for jobs on one graph, set up afresh if anything has changed."""
        before, predictors = self._kept, self.predictors(jobs[0].graph, options, current=True)
        assert self._kept is not None
        source = Source(self._kept[0].graph, options, given=jobs[0].graph is not None)
        models = self._kept[1]
        with ExitStack() as trial:
            for predictor in predictors:
                trial.enter_context(predictor.adapter.session())
            tasks = [attempt(_task, job, predictors[0].adapter.graph) for job in jobs]
            sound = [task for task in tasks if isinstance(task, Task)]
            if self._kept is not before or all(own.holds(sound) for own in predictors):
                sessions.push(trial.pop_all())
                return source, models, predictors
        if all(predictor.version is None for predictor in predictors):
            self._kept = source, models, [Predictor(predictor.adapter) for predictor in predictors]
        else:
            self._set_up(source, models)
        for predictor in self._kept[2]:
            sessions.enter_context(predictor.adapter.session())
        return source, models, self._kept[2]

    def __reduce__(self) -> tuple[Any, ...]:
        # Another process does its own set-up.
        return Engine, (self.model, self.graph, self.options)


def _is_list(model: Any) -> bool:
    listed = isinstance(model, list | tuple) or type(model).__name__ == "ModuleList"
    return listed and not hasattr(model, "predict")


def _holds_all(model: Any, models: list[Any]) -> bool:
    """Whether `models` are still those that `model` stands for."""
    given = list(model) if _is_list(model) and models[0] is not model else [model]
    return list(map(id, given)) == list(map(id, models))


def _task(job: Job, graph: Graph) -> Task:
    return job.task or make_task(graph, job.request)


def _target(job: Job, source: Source, models: list[Any], predictors: list[Predictor]) -> Target:
    task = _task(job, predictors[0].adapter.graph)
    return Target(models, predictors, task, job.request, source, job.absent)


def _job_again(result: Result, view: Graph, graph: Any) -> Job:
    game, players = result.game, result.players
    ends = players.node_id[players.edge_ends]
    if view.schema != players.schema or (view.edge_index[:, players.edge_id] != ends).any():
        raise ValueError("This result is for another graph. Pass its own as graph=.")
    whole = type(result.task).__qualname__ == game.task_type
    task = result.task if whole else _task_again(view, game)
    return Job(game.request, graph, players.absent, task)


def _task_again(graph: Graph, game: Game) -> Task:
    """A loaded result holds no code, so a plugin's task is made again by its plugin."""
    task = attempt(make_task, graph, game.request)
    if type(task).__qualname__ != game.task_type or isinstance(task, Exception):
        raise ValueError(
            f"This result's task is a {game.task_type}, which no installed plugin makes of "
            f"{dict(game.request)}. Install its plugin, or explain the target again."
        )
    return task


def _oracle(predictor: Predictor, game: Game, task: Task, options: Options) -> Oracle:
    if not predictor.still_gives(task, game.prediction, game.readout.eps):
        raise ValueError(
            "This model does not give the result's prediction: the weights or features "
            "have changed, or the result is from another model. Explain it again."
        )
    now = task.read(predictor.prediction(task)[None].astype(np.float64))[0]
    (route,) = predictor.routes([Question(task, game.players, game.remove)], options)
    if isinstance(route, Exception):
        raise route
    return Oracle(predictor, replace(game, task=task, prediction=now), route, options)
