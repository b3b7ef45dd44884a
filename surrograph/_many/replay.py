"""Whether a stored result is still what the live model gives."""

from collections.abc import Sequence
from contextlib import closing
from typing import Any

import numpy as np

from surrograph._engine import Engine, Oracle
from surrograph._graph import Graph
from surrograph._options import Options
from surrograph._predictors.agreement import agrees_with_saved, size_of
from surrograph._results import Result
from surrograph._results.analysis import Analysis

_SPREAD_SAMPLES = 4


def all_hold(engine: Engine, results: Sequence[Result], graph: Any, options: Options) -> bool:
    """Whether these results on one graph have its names, and the model's answers to it."""
    if not results:
        return True
    try:
        with closing(engine.oracles_of_each(results, graph, options)) as each:
            for result, oracles in zip(results, each, strict=True):
                analyses = result.analysis.members or [result.analysis]
                named_alike = _has_names_of(oracles[0].adapter.graph, result)
                if not named_alike or not all(map(_replays, oracles, analyses)):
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


def _replays(oracle: Oracle, analysis: Analysis) -> bool:
    """Whether the model repeats its most extreme answers, and a few others."""
    if oracle.random:
        return True
    raw, design = analysis.evidence.raw, analysis.evidence.masks.design
    leading = raw[:, analysis.game.prediction.argmax()]
    spread = np.linspace(0, len(raw) - 1, _SPREAD_SAMPLES).astype(int)
    rows = np.unique([*spread, leading.argmin(), leading.argmax()])
    graphs = oracle.players.edits(np.vstack([design.rows(row, row + 1) for row in rows]))
    if oracle.can_empty and graphs.nodes is not None:  # an empty graph's value may be a stand-in
        has_nodes = graphs.nodes.any(axis=1)
        rows, graphs = rows[has_nodes], graphs[has_nodes]

    def agrees() -> bool:
        eps = analysis.game.readout.eps
        return agrees_with_saved(oracle.predict(graphs), raw[rows], eps, size_of(raw))

    if agrees():
        return True
    oracle.use_plain_model()  # the fault may be the shortcut's
    return agrees()
