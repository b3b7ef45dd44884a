"""Whether a stored result is still what the live model gives."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from surrograph._arrays import Floats
from surrograph._engine import Engine
from surrograph._graph import Graph
from surrograph._model import Evaluator
from surrograph._model.agreement import agrees_with_saved, size_of
from surrograph._model.evaluator import evaluate_samples
from surrograph._options import Options
from surrograph._players import Edits
from surrograph._results import Result

_SPREAD_SAMPLES = 4


class _SpotCheck(NamedTuple):
    """A few of one model's stored samples."""

    evaluator: Evaluator
    graphs: Edits
    saved: Floats
    typical_size: float

    def agrees(self, outputs: Floats) -> bool:
        eps = self.evaluator.games[0].readout.eps
        return agrees_with_saved(outputs, self.saved, eps, self.typical_size)


def all_hold(engine: Engine, results: Sequence[Result], graph: Any, options: Options) -> bool:
    """Whether these results on one graph have its names, and the model's answers to it."""
    if not results:
        return True
    try:
        with engine.evaluators_of(results, graph, options) as evaluators:
            pairs = list(zip(results, evaluators, strict=True))
            if not all(_has_names_of(evaluator.graph, result) for result, evaluator in pairs):
                return False
            return _all_repeat([check for pair in pairs for check in _spot_checks(*pair)])
    except ValueError:  # a result is for another graph, or its prediction has changed
        return False


def _has_names_of(graph: Graph, result: Result) -> bool:
    def texts(values: Sequence[Any] | None, nodes: Any) -> list[str] | None:
        # A name that a file cannot hold comes back as text.
        return None if values is None else [str(values[node]) for node in nodes]

    players = result.players
    pairs = (graph.node_names, players.node_names), (graph.node_labels, players.node_labels)
    listed = range(len(players.node_id))
    return all(texts(now, players.node_id.tolist()) == texts(then, listed) for now, then in pairs)


def _spot_checks(result: Result, evaluator: Evaluator) -> Iterator[_SpotCheck]:
    """For each model that is not random, its most extreme answers and a few others."""
    for model, analysis in enumerate(result.analysis.of_each_model):
        alone = evaluator.for_model(model)
        if alone.is_random:
            continue
        raw, design = analysis.evidence.raw, analysis.evidence.masks.design
        leading = raw[:, analysis.game.prediction.argmax()]
        spread = np.linspace(0, len(raw) - 1, _SPREAD_SAMPLES).astype(int)
        rows = np.unique([*spread, leading.argmin(), leading.argmax()])
        graphs = alone.players.edits(np.vstack([design.rows(row, row + 1) for row in rows]))
        # An empty graph's value may be a stand-in.
        if alone.routes[0].can_empty and graphs.nodes is not None:
            has_nodes = graphs.nodes.any(axis=1)
            rows, graphs = rows[has_nodes], graphs[has_nodes]
        yield _SpotCheck(alone, graphs, raw[rows], size_of(raw))


def _all_repeat(checks: Sequence[_SpotCheck]) -> bool:
    answers = evaluate_samples([(check.evaluator, check.graphs, None) for check in checks])
    # If a shortcut does not agree, the fault may be its own.
    return all(
        check.agrees(outputs[0]) or check.agrees(check.evaluator.plain()(check.graphs)[0, 0])
        for check, outputs in zip(checks, answers, strict=True)
    )
