"""Which results are about one target, and which come from one model."""

import math
from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from surrograph._results import Result

_FEWEST_REPEATED = 10
"""So many graphs do not all have look-alikes by chance."""


@dataclass(frozen=True)
class Sources:
    """By a result's place in the caller's list, in an order that does not depend on the list's."""

    cluster: Mapping[int, int]
    models: Mapping[int, tuple[int, ...]]  # a number for each of the result's models
    guessed: bool  # whether the models were told apart by their predictions alone

    @property
    def n_models(self) -> int:
        return len({model for models in self.models.values() for model in models})

    @property
    def n_clusters(self) -> int:
        return len(set(self.cluster.values()))


def sources(results: Mapping[int, Result], clusters: Any, n_given: int) -> Sources:
    """Tell the targets and the models apart. `clusters` has a key for each of `n_given` places.

    A result does not name its graph, and graphs of one shape may differ in their features alone.
    So a target is known by its shape and its turn: its place among the distinct predictions that
    its model gave for graphs of that shape.
    """
    # Files of format version 2 hold a shorter mark, which would make one model look like two.
    mark_lengths = {len(mark) for result in results.values() for mark in result.marks if mark}
    marks = {place: _marks(result, len(mark_lengths) < 2) for place, result in results.items()}
    turns: dict[Hashable, dict[Hashable, int]] = defaultdict(dict)
    targets: dict[int, tuple[Hashable, int]] = {}
    for place, result in results.items():
        shape = _shape(result)
        seen = turns[shape, marks[place]]
        targets[place] = shape, seen.setdefault(_rounded_prediction(result), len(seen))

    # Plain functions have no weights to be known by, but several show in how every target recurs.
    n_functions = 1
    is_unmarked = all(of_result == (0,) for of_result in marks.values())
    if is_unmarked and clusters is None and len(turns) >= _FEWEST_REPEATED:
        n_functions = math.gcd(*map(len, turns.values()))
    if n_functions > 1:
        for place, (shape, turn) in targets.items():
            model, turn = divmod(turn, len(turns[shape, (0,)]) // n_functions)
            marks[place], targets[place] = (model,), (shape, turn)

    # Whatever is drawn by lot later must not depend on the order in which the results came.
    order = sorted(results, key=lambda place: (_sort_key(results[place]), str(marks[place])))
    keys = targets if clusters is None else _listed(clusters, n_given)
    ordered_keys = pd.Series([by_value(keys[place]) for place in order], dtype=object)
    cluster_numbers = pd.factorize(ordered_keys)[0]
    if cluster_numbers.min() < 0:
        raise ValueError("clusters= has a missing value. Give every explanation a cluster.")
    model_numbers: dict[Hashable, int] = {}
    models = {
        place: tuple(model_numbers.setdefault(mark, len(model_numbers)) for mark in marks[place])
        for place in order
    }
    cluster = dict(zip(order, cluster_numbers.tolist(), strict=True))
    return Sources(cluster, models, guessed=n_functions > 1)


def by_value(key: Any) -> Any:
    """A key that is equal to its like, which a tensor or a list is not."""
    if hasattr(key, "tolist"):
        key = key.item() if getattr(key, "shape", ()) == (1,) else key.tolist()
    return tuple(map(by_value, key)) if type(key) in (list, tuple) else key


def _listed(clusters: Any, n_given: int) -> list[object]:
    keys: list[object] = clusters.tolist() if hasattr(clusters, "tolist") else list(clusters)
    if len(keys) != n_given:
        raise ValueError(f"clusters= has {len(keys)} entries for {n_given} explanations.")
    return keys


def _marks(result: Result, use_weights: bool) -> tuple[Hashable, ...]:
    """For each of a result's models, the mark of its weights, or else its place in the list."""
    places = enumerate(result.marks, start=result.run.model or 0)
    return tuple(mark if mark and use_weights else place for place, mark in places)


def _rounded_prediction(result: Result) -> tuple[str, ...]:
    return tuple(f"{value:.4g}" for value in result.game.prediction)


def _sort_key(result: Result) -> tuple[tuple[int, ...], str, tuple[str, ...], int, str]:
    shape, prediction = repr(_shape(result)), _rounded_prediction(result)
    return result.task.anchors, shape, prediction, result.game.seed, str(result.run.name)


def _shape(result: Result) -> Hashable:
    players, task = result.players, result.task
    edges = players.node_id[players.edge_ends].tobytes()
    return task.anchors, task.edge_type, edges, players.node_labels
