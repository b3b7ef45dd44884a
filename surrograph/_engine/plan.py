"""From targets to games: their players, how the output is read, and the way to the model."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any

import numpy as np

from surrograph._arrays import Ints
from surrograph._backend import Backend
from surrograph._engine.budget import MOST_BY_DEFAULT, bytes_for, default_budget
from surrograph._engine.oracle import Oracle
from surrograph._errors import ModelError, attempt
from surrograph._options import Options, seed_of
from surrograph._players import Task, choose_players
from surrograph._players.features import feature_players
from surrograph._players.groups import kinds_grouped
from surrograph._plugins import make_surrogate, registry
from surrograph._predictors import Predictor
from surrograph._predictors.predictor import Question, Route
from surrograph._results import Game, Readout, Source
from surrograph._results.readout import OWN_NUMBERS, consensus, proven_returns
from surrograph._surrogates import Surrogate
from surrograph._text import counted

_ROUTE_BYTES = 400
"""About what a route keeps for each edge."""


@dataclass(frozen=True, eq=False)
class Target:
    """A prediction to explain, with each model and its predictor."""

    models: Sequence[Any]
    predictors: Sequence[Predictor]
    task: Task
    request: Mapping[str, Any]
    source: Source
    absent: Ints | None = None
    """Edges that are deleted in every sample."""
    refuted: Mapping[Predictor, Mapping[str, str]] = field(default_factory=dict)
    """For each model, the shortcuts that were wrong on this target's samples, with their faults."""


@dataclass(frozen=True, eq=False)
class Plan:
    """For each model, the game and the way to ask. They share their players."""

    games: Sequence[Game]
    oracles: Sequence[Oracle]
    doubts: Sequence[tuple[str, ...]]
    source: Source
    surrogate: Surrogate

    @property
    def backend(self) -> Backend:
        return self.oracles[0].adapter.backend


def plan(targets: Sequence[Target]) -> Iterator[list[Plan | Exception]]:
    """The plans in order, as many at a time as leave most of the memory to the model."""
    batch: list[tuple[Target, list[Game] | Exception]] = []
    taken = 0.0
    marks: dict[int, str | None] = {}
    for target in targets:
        marks |= {id(model): mark_of(model) for model in target.models if id(model) not in marks}
        own = [marks[id(model)] for model in target.models]
        batch.append((target, games := attempt(_games, target, own)))
        options = target.source.options
        for game in games if isinstance(games, list) else ():
            p = game.players.n
            n = options.n_samples or min(3 * default_budget(p), MOST_BY_DEFAULT)
            taken += bytes_for(n, game) + _ROUTE_BYTES * p
            taken += options.memory * (options.precision is not None)  # its size is not known
        if taken > options.memory / 4:
            yield _routed(batch)
            batch, taken = [], 0
    if batch:
        yield _routed(batch)


def mark_of(model: Any) -> str | None:
    """What tells this model's results from a retrained one's, when they are aggregated."""
    weights = registry().hook.surrograph_weights(model=model)
    return weights and weights.mark()


def _games(target: Target, marks: list[str | None]) -> list[Game]:
    """Each model's game, with players that may yet prove unable to reach the output."""
    task, options = target.task, target.source.options
    adapters = [predictor.adapter for predictor in target.predictors]
    predictions, readouts = _read(target)
    hook = registry().hook.surrograph_decompose
    terms = [hook(model=m, graph=target.source.graph, target=task) for m in target.models]
    remove = options.remove or ("edges",)
    if options.remove is None and all(adapter.ignores_edges(task) for adapter in adapters):
        remove = ("nodes",)
    # An additive model's main effects already account for its nodes.
    elif options.remove is None and not task.anchors and not any(terms):
        remove += ("nodes",) * all(adapter.removes_nodes(task) for adapter in adapters)
    if options.remove is None and "nodes" in kinds_grouped(options) - set(remove):
        remove = (*remove, "nodes")
    hops = options.hops if task.anchors else None
    if task.anchors and hops is None:
        steps = [adapter.steps(task) for adapter in adapters]
        hops = None if None in steps else max(step or 0 for step in steps)
    features: tuple[Any, tuple[Any, ...]] = (np.empty(0, dtype=np.int64), ())
    if "features" in remove:
        features = feature_players(adapters[0].feature_widths(task), options)
    pinned = np.concatenate([adapter.pinned for adapter in adapters])
    also_read = np.concatenate([adapter.nodes_read(task) for adapter in adapters])
    players = choose_players(
        adapters[0].graph,
        task,
        options,
        remove=remove,
        hops=hops,
        pinned=pinned,
        also_read=also_read,
        features=features,
    )
    if target.absent is not None:
        players = replace(players, absent=target.absent)
    shared = task, target.request, type(task).__qualname__, players, remove, hops
    seed, context = (
        seed_of(options.rng),
        {**_origin(target), "marks": marks, **adapters[0].context()},
    )
    return [
        Game(*shared, readout, prediction, seed, context, own)
        for readout, prediction, own in zip(readouts, predictions, terms, strict=True)
    ]


def _origin(target: Target) -> dict[str, Any]:
    """What a result says of where it came from."""
    names = (getattr(model, "__name__", type(model).__name__) for model in target.models)
    graph = target.predictors[0].adapter.graph
    sizes = f"{counted(graph.num_nodes, 'node')} and {counted(graph.num_edges, 'directed edge')}"
    return {
        "model": ", ".join(
            f"{n} x {name}" if n > 1 else name for name, n in Counter(names).items()
        ),
        "data": f"{type(target.source.graph).__name__} with {sizes}",
        "date": date.today().isoformat(),
    }


def _read(target: Target) -> tuple[list[Any], list[Readout]]:
    """Each model's raw prediction, and how to read it so that all explain the same output."""
    task, options = target.task, target.source.options
    predictions, readouts = [], []
    for predictor in target.predictors:
        returns = options.returns or proven_returns([predictor.returns(task)]) or "values"
        predictions.append(raw := task.read(predictor.prediction(task)[None].astype(np.float64)))
        eps = predictor.eps(task)
        readouts.append(Readout.resolve(raw[0], returns, options.scale, options.output, eps))
    kinds = [
        (r.classifier, r.exclusive(p), p.shape) for r, p in zip(readouts, predictions, strict=True)
    ]
    if len(set(kinds)) > 1:
        told = [f"{p.size} {r.returns}" for r, p in zip(readouts, predictions, strict=True)]
        raise ModelError(
            f"The models must predict the same thing, but they give {', '.join(told)}. "
            "If those are misread, pass returns=."
        )
    if options.output is None and len(readouts) > 1:
        output = int(consensus(readouts, predictions).argmax())
        readouts = [replace(readout, output=output) for readout in readouts]
    return [raw[0] for raw in predictions], readouts


def _routed(batch: Sequence[tuple[Target, list[Game] | Exception]]) -> list[Plan | Exception]:
    """Each predictor checks the shortcuts of all its targets in one go."""
    asked: dict[Predictor, list[Question]] = defaultdict(list)
    options: Options = batch[0][0].source.options
    for target, games in batch:
        for predictor in target.predictors if isinstance(games, list) else ():
            assert isinstance(games, list)
            first, refuted = games[0], target.refuted.get(predictor, {})
            asked[predictor].append(Question(target.task, first.players, first.remove, refuted))
    routes = {predictor: iter(predictor.routes(own, options)) for predictor, own in asked.items()}
    return [
        attempt(_plan, target, games, [next(routes[own]) for own in target.predictors])
        if isinstance(games, list)
        else games
        for target, games in batch
    ]


def _plan(target: Target, games: list[Game], found: Sequence[Route | Exception]) -> Plan:
    routes = []
    for route in found:
        if isinstance(route, Exception):
            raise route
        routes.append(route)
    players, options = games[0].players, target.source.options
    reached = [route.shortcut.edges for route in routes if route.shortcut.edges is not None]
    if len(reached) == len(routes):
        players = players.reaching(
            reached[0] if len(routes) == 1 else np.unique(np.hstack(reached))
        )
    games = [replace(game, players=players) for game in games]
    oracles, doubts = [], []
    for predictor, game, route in zip(target.predictors, games, routes, strict=True):
        oracles.append(Oracle(predictor, game, route, options))
        guessed = options.returns is None and predictor.returns(target.task)[1]
        doubts.append((OWN_NUMBERS,) * guessed)
    return Plan(games, oracles, doubts, target.source, make_surrogate(options.surrogate))
