"""Which results are about one target, and which come from one model."""

import math
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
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
        return len({model for own in self.models.values() for model in own})

    @property
    def n_clusters(self) -> int:
        return len(set(self.cluster.values()))


def sources(found: Mapping[int, Result], clusters: Any, count: int) -> Sources:
    """A result does not name its graph, and look-alikes may differ in their features alone.

    So a target is known by its looks and its turn: its place among the distinct predictions that
    its model gave for graphs of those looks.
    """
    # Files of format version 2 hold a shorter mark, which would make one model look like two.
    comparable = len({len(mark) for result in found.values() for mark in result.marks if mark}) < 2
    marks = {place: _marks(result, comparable) for place, result in found.items()}
    seen: dict[Hashable, dict[Hashable, int]] = defaultdict(dict)
    targets: dict[int, tuple[Hashable, int]] = {}
    for place, result in found.items():
        looks, prediction = _looks(result), tuple(f"{v:.4g}" for v in result.game.prediction)
        turns = seen[looks, marks[place]]
        targets[place] = looks, turns.setdefault(prediction, len(turns))

    # Plain functions have no weights to be known by, but several show in how every target recurs.
    unmarked = all(own == (0,) for own in marks.values()) and len(seen) >= _FEWEST_REPEATED
    repeats = math.gcd(*map(len, seen.values())) if unmarked and clusters is None else 1
    if repeats > 1:
        for place, (looks, turn) in targets.items():
            model, turn = divmod(turn, len(seen[looks, (0,)]) // repeats)
            marks[place], targets[place] = (model,), (looks, turn)

    keys: Mapping[int, Any] | Sequence[Any] = targets
    if clusters is not None:
        keys = clusters.tolist() if hasattr(clusters, "tolist") else list(clusters)
        if len(keys) != count:
            raise ValueError(f"clusters= has {len(keys)} entries for {count} explanations.")
    # Whatever is drawn by lot later must not depend on the order in which the results came.
    order = sorted(found, key=lambda place: (_sort_key(found[place]), str(marks[place])))
    numbers = pd.factorize(pd.Series([by_value(keys[place]) for place in order], dtype=object))[0]
    if numbers.min() < 0:
        raise ValueError("clusters= has a missing value. Give every explanation a cluster.")
    known: dict[Hashable, int] = {}
    models = {p: tuple(known.setdefault(m, len(known)) for m in marks[p]) for p in order}
    return Sources(dict(zip(order, numbers.tolist(), strict=True)), models, repeats > 1)


def by_value(key: Any) -> Any:
    """A key that is equal to its like, which a tensor or a list is not."""
    if hasattr(key, "tolist"):
        key = key.item() if getattr(key, "shape", ()) == (1,) else key.tolist()
    return tuple(map(by_value, key)) if type(key) in (list, tuple) else key


def _marks(result: Result, comparable: bool) -> tuple[Hashable, ...]:
    first = result.run.model or 0
    return tuple((comparable and mark) or first + i for i, mark in enumerate(result.marks))


def _sort_key(result: Result) -> tuple[Any, ...]:
    rounded = [f"{value:.4g}" for value in result.game.prediction]
    return result.task.anchors, repr(_looks(result)), rounded, result.game.seed


def _looks(result: Result) -> Hashable:
    players, made = result.players, result.game
    edges = players.node_id[players.edge_ends].tobytes()
    return made.task.anchors, made.task.edge_type, edges, players.node_labels
