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
    """By a result's place in the caller's list."""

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
    marks = {place: _marks(result) for place, result in found.items()}
    seen: dict[Hashable, dict[Hashable, int]] = defaultdict(dict)
    targets: dict[int, tuple[Hashable, int]] = {}
    for place, result in found.items():
        looks, prediction = _looks(result), tuple(f"{v:.4g}" for v in result.problem.prediction)
        turns = seen[looks, marks[place]]
        targets[place] = looks, turns.setdefault(prediction, len(turns))

    # Plain functions have no weights to be known by, but several show in how every target recurs.
    unmarked = all(own == (0,) for own in marks.values()) and len(seen) >= _FEWEST_REPEATED
    repeats = math.gcd(*map(len, seen.values())) if unmarked and clusters is None else 1
    if repeats > 1:
        for place, (looks, turn) in targets.items():
            model, turn = divmod(turn, len(seen[looks, (0,)]) // repeats)
            marks[place], targets[place] = (model,), (looks, turn)

    keys: list[Any] = list(targets.values())
    if clusters is not None:
        listed = clusters.tolist() if hasattr(clusters, "tolist") else list(clusters)
        if len(listed) != count:
            raise ValueError(f"clusters= has {len(listed)} entries for {count} explanations.")
        keys = [listed[i] for i in found]
    numbers = pd.factorize(pd.Series(keys, dtype=object))[0]
    if numbers.min() < 0:
        raise ValueError("clusters= has a missing value. Give every explanation a cluster.")
    known: dict[Hashable, int] = {}
    models = {p: tuple(known.setdefault(m, len(known)) for m in own) for p, own in marks.items()}
    return Sources(dict(zip(found, numbers.tolist(), strict=True)), models, repeats > 1)


def _marks(result: Result) -> tuple[Hashable, ...]:
    first = result.run.model or 0
    return tuple(mark or first + i for i, mark in enumerate(result.marks))


def _looks(result: Result) -> Hashable:
    players, made = result.players, result.problem
    edges = players.node_id[players.edge_ends].tobytes()
    return made.task.anchors, made.task.edge_type, edges, players.node_labels
