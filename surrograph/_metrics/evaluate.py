"""Every method's subgraphs for every result, put to the model."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from surrograph._arrays import Bools, Floats, Ints
from surrograph._engine import Engine
from surrograph._errors import unknown
from surrograph._metrics import inputs, measures
from surrograph._metrics.evaluation import Evaluation
from surrograph._metrics.means import summarise
from surrograph._options import seed_of, whole_number
from surrograph._results import Result
from surrograph._selection.edge_sets import EdgeSets
from surrograph._selection.ranking import Ranking
from surrograph._selection.reestimate import explain_again
from surrograph._selection.select import GOALS, select
from surrograph._selection.subgraph import ranks_of

_SPARSITIES = (0.5, 0.6, 0.7, 0.8, 0.9)
_RANDOM_DRAWS = 10


@dataclass(frozen=True)
class _Case:
    """One result, with what it is measured against. Edges are ranks in its ranking."""

    label: float | None
    truth: Bools | None
    orders: dict[str, Ints]  # by method: draws by edges, most important first
    aucs: dict[str, float]
    chosen: dict[str, Ints]
    reruns: Ints | None  # our order under each seed


def evaluate(
    engine: Engine,
    results: list[Result],
    k: Any = None,
    *,
    sparsity: Any = None,
    labels: Any = None,
    truth: Any = None,
    scores: Any = None,
    subgraph: Any = None,
    goal: str | None = None,
    seeds: int | None = None,
    graph: Any = None,
    rng: Any = 0,
) -> Evaluation:
    inputs.check_results(results)
    n, sizes, seed = len(results), inputs.sizes_in(k, sparsity), seed_of(rng)
    if goal not in (None, *GOALS):
        raise unknown("goal", goal, GOALS)
    seeds = None if seeds is None else whole_number("seeds", seeds, 2)
    all_labels, truths = inputs.labels_in(labels, results), inputs.each(truth, n, "truth=")
    others, chosen = inputs.named(scores, "scores", n), inputs.named(subgraph, "subgraph", n)
    if both := others.keys() & chosen.keys():
        raise ValueError(f"{both.pop()!r} names both scores and a subgraph. Rename one.")
    if not sizes and truth is None and not chosen:
        sizes = inputs.sizes_in(None, _SPARSITIES)
    graphs = graph if isinstance(graph, list | tuple) else [graph] * n
    if len(graphs) != n:
        raise ValueError(f"graph= has {len(graphs)} entries for {n} results.")

    rows, pools = [], defaultdict(list)
    for i, result in enumerate(results):
        ranking = Ranking(result)
        task = result.task
        generator = np.random.default_rng([seed, *(task.anchors or [i])])
        scored = {"surrograph": ranking.importance[None]}
        for name, given in others.items():
            scored[name] = inputs.per_edge(given[i], ranking, f"scores= of {name!r}")[None]
        scored["random"] = generator.random((_RANDOM_DRAWS, len(ranking)))
        true = None if truth is None else inputs.truth_in(truths[i], ranking)
        if true is not None:
            for name, values in scored.items():
                pools[name].append((values, true))
        case = _Case(
            label=all_labels[i],
            truth=true,
            orders=_orders(scored, generator) | {"surrograph": ranking.by_fit[None]},
            aucs={} if true is None else {m: _mean_auc(s, true) for m, s in scored.items()},
            chosen={name: ranks_of(given[i], ranking) for name, given in chosen.items()},
            reruns=None if seeds is None else _reruns(engine, ranking, graphs[i], seeds),
        )
        with engine.evaluator_of(ranking.result, graphs[i]) as evaluator:
            edge_sets = EdgeSets(evaluator, ranking)
            measured = edge_sets.verified(partial(_measure, edge_sets, case, sizes, goal))
        rows += [{"result": i, "target": result.task.target, **row} for row in measured]

    pooled = {
        name: _mean_auc(*(np.concatenate(part, axis=-1) for part in zip(*pool, strict=True)))
        for name, pool in pools.items()
    }
    return Evaluation(*summarise(pd.DataFrame(rows), results[0].readout.classifier, pooled))


def _measure(
    edge_sets: EdgeSets, case: _Case, sizes: list[tuple[str, float]], goal: str | None
) -> list[dict[str, Any]]:
    rows: list[dict[str, Any]] = []
    n = len(edge_sets.ranking)
    for method, size, sets in _subgraphs(edge_sets, case, sizes, goal):
        # One whole-graph run for each result shows that its shortcut holds on sparse graphs too.
        kept = (edge_sets.outputs if rows else edge_sets.confirm)(sets, only=True)
        count, (unit, asked) = sets.shape[1], sizes[size] if size >= 0 else ("", 0)
        row: dict[str, Any] = {"method": method, "size": size, "k": count}
        row |= {"sparsity": 1 - count / n if n else 0.0, "n_edges": count}
        row |= {unit: asked} if unit else {}
        row |= measures.fidelities(edge_sets, kept, edge_sets.outputs(sets, only=False), case.label)
        if case.truth is not None:
            row |= {"auc": case.aucs.get(method, np.nan), **measures.agreement(sets, case.truth)}
        if case.reruns is not None:
            repeats = case.reruns[:, :count] if method == "surrograph" else sets
            row["stability"] = measures.stability(repeats)
        rows.append(row)
    return rows


def _subgraphs(
    edge_sets: EdgeSets, case: _Case, sizes: list[tuple[str, float]], goal: str | None
) -> Iterator[tuple[str, int, Ints]]:
    """Each method, the position of a size in `sizes` (-1: the result's own), and its sets."""
    n = len(edge_sets.ranking)
    counts = {
        position: min(n, int(size if unit == "k" else np.floor((1 - size) * n + 0.5 + 1e-9)))
        for position, (unit, size) in enumerate(sizes)
    }
    if not sizes and case.chosen:
        counts = {-1: len(next(iter(case.chosen.values())))}
    elif not sizes and case.truth is not None:
        counts = {-1: int(case.truth.sum())}
    for method, orders in case.orders.items():
        for position, count in counts.items():
            yield method, position, orders[:, :count]
        if method == "surrograph":
            if goal is not None:
                for position, count in counts.items():
                    selection = select(edge_sets, count, goal=goal)
                    yield "select", position, ranks_of(selection, edge_sets.ranking)[None]
            for name, ranks in case.chosen.items():
                yield name, -1, ranks[None]


def _orders(scored: dict[str, Floats], generator: np.random.Generator) -> dict[str, Ints]:
    """Ranks are in our own order, so others' ties are broken by chance and not by our ranking."""
    n = scored["surrograph"].shape[1]
    shuffle = generator.permutation(n)
    return {
        name: shuffle[np.argsort(-scores[:, shuffle], axis=1, kind="stable")]
        for name, scores in scored.items()
    }


def _mean_auc(draws: Floats, truth: Bools) -> float:
    return float(np.mean([measures.auc(scores, truth) for scores in draws]))


def _reruns(engine: Engine, ranking: Ranking, graph: Any, seeds: int) -> Ints:
    result: Result = ranking.result
    orders = [ranking.rows[ranking.by_fit]]
    for seed in range(result.game.seed + 1, result.game.seed + seeds):
        again = explain_again(engine, result, graph, {"rng": seed}, ranking.players.absent)
        orders.append((other := Ranking(again)).rows[other.by_fit])
    return np.array(orders)
