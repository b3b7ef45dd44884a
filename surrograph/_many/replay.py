"""Whether a stored result is still what the live model gives."""

from collections.abc import Sequence
from contextlib import closing
from typing import Any

import numpy as np

from surrograph._engine import Engine
from surrograph._graph import Graph
from surrograph._model import Evaluator
from surrograph._model.agreement import agrees_with_saved, size_of
from surrograph._options import Options
from surrograph._results import Result
from surrograph._results.analysis import Analysis

_SPREAD_SAMPLES = 4


def all_hold(engine: Engine, results: Sequence[Result], graph: Any, options: Options) -> bool:
    """Whether these results on one graph have its names, and the model's answers to it."""
    if not results:
        return True
    try:
        with closing(engine.evaluators_of(results, graph, options)) as evaluators:
            for result, evaluator in zip(results, evaluators, strict=True):
                if not _has_names_of(evaluator.graph, result):
                    return False
                for model, analysis in enumerate(result.analysis.of_each_model):
                    if not _replays(evaluator.for_model(model), analysis):
                        return False
    except ValueError:  # the result is for another graph, or its prediction has changed
        return False
    return True


def _has_names_of(graph: Graph, result: Result) -> bool:
    def texts(values: Sequence[Any] | None, nodes: Any) -> list[str] | None:
        # A name that a file cannot hold comes back as text.
        return None if values is None else [str(values[node]) for node in nodes]

    players = result.players
    pairs = (graph.node_names, players.node_names), (graph.node_labels, players.node_labels)
    listed = range(len(players.node_id))
    return all(texts(now, players.node_id.tolist()) == texts(then, listed) for now, then in pairs)


def _replays(evaluator: Evaluator, analysis: Analysis) -> bool:
    """Whether the model repeats its most extreme answers, and a few others."""
    if evaluator.is_random:
        return True
    raw, design = analysis.evidence.raw, analysis.evidence.masks.design
    leading = raw[:, analysis.game.prediction.argmax()]
    spread = np.linspace(0, len(raw) - 1, _SPREAD_SAMPLES).astype(int)
    rows = np.unique([*spread, leading.argmin(), leading.argmax()])
    graphs = evaluator.players.edits(np.vstack([design.rows(row, row + 1) for row in rows]))
    if (
        evaluator.routes[0].can_empty and graphs.nodes is not None
    ):  # an empty graph's value may be a stand-in
        has_nodes = graphs.nodes.any(axis=1)
        rows, graphs = rows[has_nodes], graphs[has_nodes]

    def agrees(asked: Evaluator) -> bool:
        eps = analysis.game.readout.eps
        return agrees_with_saved(asked(graphs)[0, 0], raw[rows], eps, size_of(raw))

    # If the shortcut does not agree, the fault may be its own.
    return agrees(evaluator) or agrees(evaluator.plain())
