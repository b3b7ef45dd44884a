"""From a target and the options to its game: the players, and the number that is explained."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

import numpy as np

from surrograph._arrays import Floats, Ints
from surrograph._engine.contrast import Contrast, versus_of
from surrograph._engine.setup import SetUp
from surrograph._errors import ModelError
from surrograph._model import Adapter
from surrograph._options import Options, seed_of
from surrograph._players import Players, Task, choose_players
from surrograph._players.features import feature_players
from surrograph._players.groups import kinds_grouped
from surrograph._plugins import registry
from surrograph._results import Game, Readout, Source
from surrograph._results.readout import consensus, proven_returns
from surrograph._text import counted


@dataclass(frozen=True, eq=False)
class Target:
    """A prediction to explain, with the models that make it."""

    setup: SetUp
    task: Task
    request: Mapping[str, Any]
    source: Source
    absent: Ints | None = None
    """Edges that are deleted in every sample."""
    sides: tuple[Task, ...] = ()
    """What the model is asked for: the task's parts, and a link that versus= names."""


def make_games(target: Target, marks: Sequence[str | None] = ()) -> list[Game]:
    """Each model's game. They share their players, and explain the same output.

    `marks` tell the models from retrained ones, for results that are kept.
    """
    task, options, setup = target.task, target.source.options, target.setup
    decompose, first = registry().hook.surrograph_decompose, task.parts[0]
    terms = [decompose(model=model, graph=setup.graph, target=first) for model in setup.models]
    adapters = setup.adapters
    if isinstance(task, Contrast) or options.versus is not None:
        task, predictions, readouts = _contrast(target)
    else:
        predictions, readouts = _predictions_and_readouts(target.setup, task, options)
    remove = options.remove or _removed_by_default(adapters, first, options, is_additive=any(terms))
    if isinstance(task, Contrast):  # the terms are those of one side alone
        terms = [None] * len(terms)
    hops = _hops(adapters, task, options)
    players = _players(adapters, task, options, remove, hops)
    if target.absent is not None:
        players = replace(players, absent=target.absent)
    context = {**_origin(setup), "marks": list(marks), **adapters[0].context()}
    seed = seed_of(options.rng)
    return [
        Game(
            task=task,
            request=target.request,
            task_type=type(task).__qualname__,
            players=players,
            remove=remove,
            hops=hops,
            readout=readout,
            prediction=prediction,
            seed=seed,
            context=context,
            terms=terms_of_model,
        )
        for readout, prediction, terms_of_model in zip(readouts, predictions, terms, strict=True)
    ]


def mark_of(model: object) -> str | None:
    """What tells this model's results from a retrained one's, when they are aggregated."""
    weights = registry().hook.surrograph_weights(model=model)
    return weights and weights.mark()


def _contrast(target: Target) -> tuple[Contrast, list[Floats], list[Readout]]:
    """The task, with each model's gap on the whole graph and how to read it."""
    task, options, verifiers = target.task, target.source.options, target.setup.verifiers
    if not isinstance(task, Contrast):
        alone = replace(options, scale="auto")
        predictions, readouts = _predictions_and_readouts(target.setup, task, alone)
        if len({readout.returns for readout in readouts}) > 1:
            raise ModelError("For versus=, all models must return logits, or all probabilities.")
        versus = versus_of(target.sides, readouts[0], options.versus, len(predictions[0]))
        task = Contrast.of(target.sides, versus, max(readout.eps for readout in readouts))
    of_first_side = verifiers[0].read_prediction(task.sides[0])
    readout = task.readout(options.scale, options.class_names, of_first_side)
    gaps = [verifier.read_prediction(task) for verifier in verifiers]
    return task, gaps, [readout.resolved(gap) for gap in gaps]


def _predictions_and_readouts(
    setup: SetUp, task: Task, options: Options
) -> tuple[list[Floats], list[Readout]]:
    predictions, readouts, forms = [], [], set()
    for verifier in setup.verifiers:
        returns = options.returns or proven_returns([verifier.returns(task)]) or "values"
        prediction, eps = verifier.read_prediction(task), verifier.reference(task).eps
        readout = Readout(returns, options.scale, options.output, eps).resolved(prediction)
        readout = readout.named(options.class_names, len(prediction))
        predictions.append(prediction)
        readouts.append(readout)
        forms.add((readout.classifier, readout.exclusive(prediction[None]), prediction.shape))
    if len(forms) > 1:
        given = [f"{p.size} {r.returns}" for r, p in zip(readouts, predictions, strict=True)]
        raise ModelError(
            f"The models must predict the same thing, but they give {', '.join(given)}. "
            "If those are misread, pass returns=."
        )
    if options.output is None and len(readouts) > 1:
        output = int(consensus(readouts, [prediction[None] for prediction in predictions]).argmax())
        readouts = [replace(readout, output=output) for readout in readouts]
    return predictions, readouts


def _removed_by_default(
    adapters: Sequence[Adapter], task: Task, options: Options, is_additive: bool
) -> tuple[str, ...]:
    if all(adapter.ignores_edges(task) for adapter in adapters):
        return ("nodes",)
    # An additive model's main effects already account for its nodes.
    wants_nodes = not task.is_local and not is_additive
    if wants_nodes and all(adapter.removes_nodes(task) for adapter in adapters):
        return ("edges", "nodes")
    return ("edges", "nodes") if "nodes" in kinds_grouped(options) else ("edges",)


def _hops(adapters: Sequence[Adapter], task: Task, options: Options) -> int | None:
    """None stands for the whole graph."""
    if not task.is_local:
        return None
    if options.hops is not None:
        return options.hops
    steps = [adapter.steps(part) for adapter in adapters for part in task.parts]
    return None if None in steps else max(step or 0 for step in steps)


def _players(
    adapters: Sequence[Adapter],
    task: Task,
    options: Options,
    remove: Sequence[str],
    hops: int | None,
) -> Players:
    widths = adapters[0].feature_widths(task.parts[0]) if "features" in remove else None
    return choose_players(
        adapters[0].graph,
        task,
        options,
        remove=remove,
        hops=hops,
        pinned=np.concatenate([adapter.pinned for adapter in adapters]),
        also_read=np.concatenate(
            [adapter.nodes_read(part) for adapter in adapters for part in task.parts]
        ),
        features=feature_players(widths, options) if widths else (np.empty(0, np.int64), ()),
    )


def _origin(setup: SetUp) -> dict[str, str]:
    """What a result says of where it came from."""
    counts = Counter(getattr(model, "__name__", type(model).__name__) for model in setup.models)
    graph = setup.adapters[0].graph
    sizes = f"{counted(graph.num_nodes, 'node')} and {counted(graph.num_edges, 'directed edge')}"
    return {
        "model": ", ".join(f"{n} x {name}" if n > 1 else name for name, n in counts.items()),
        "data": f"{type(setup.graph).__name__} with {sizes}",
        "date": date.today().isoformat(),
    }
