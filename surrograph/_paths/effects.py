"""A path's effect: the part of the output that needs every one of its edges.

In a background B, a graph that lacks some other edges at random, that is their interaction:

    I(P, B) = sum over the subsets S of P of  (-1)^|S| f(B with P, less S)

Whatever fewer of the edges bring about cancels, such as the popularity of a hub on the way. If f is
a sum of a term for each path that is whole, I(P, B) is P's own term, whatever edges it shares.

A path into a node is also the last stretch of longer ones, whose terms are taken off again:

    effect(P) = mean over B of  I(P, B) - sum of I(P + e, B) over the further edges e that B has
"""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from surrograph._arrays import Bools, Floats, Ints
from surrograph._model import Evaluator
from surrograph._paths.search import Candidates, Path

_N_BACKGROUNDS = 32
_N_SCREEN_BACKGROUNDS = 3
_MOST_SCREENED = 200
_SPARE_LEADERS = 15
"""How many more paths are measured than are shown, so that their order is not the screen's."""
_N_SAMPLED = 6
"""In each background, so many of the other paths stand for them all in the totals."""


class Effects(NamedTuple):
    """Each array is backgrounds x models x paths."""

    leaders: Ints
    of_leaders: Floats
    totals: Floats
    """For each group of paths, in place of the paths."""
    rounding: float
    """An effect that is no larger may be rounding alone."""


def measure(
    evaluator: Evaluator,
    candidates: Candidates,
    groups: Ints,
    k: int,
    rate: float,
    scale: str,
    rng: np.random.Generator,
) -> Effects:
    """The leading paths' effects, and the total of each of the `groups`, which number the paths."""
    paths, game = candidates.paths, _Game(evaluator, rate, scale, rng)
    number = {path.rows: position for position, path in enumerate(paths)}
    # For a link no path is part of another, so none has a parent.
    parents = np.array([number.get(path.rows[:-1], -1) for path in paths], dtype=np.int64)
    last_rows = np.array([path.rows[-1] for path in paths], dtype=np.int64)
    leaders = _with_ancestors(_screened(game, candidates, k + _SPARE_LEADERS), parents)
    others = np.setdiff1d(np.arange(len(paths)), leaders)

    of_leaders, totals = [], []
    in_group = groups[:, None] == np.arange(groups.max() + 1)
    for _ in range(_N_BACKGROUNDS):
        background = game.background()
        drawn, weights = _sample(others, candidates.promise[others], rng)
        asked = np.concatenate([leaders, drawn])
        interactions = game.interactions([paths[path] for path in asked], background)
        interactions[:, len(leaders) :] *= weights
        effects = np.zeros((len(interactions), len(paths)))
        np.add.at(effects.T, asked, interactions.T)
        adds_to_parent = (parents[asked] >= 0) & background[last_rows[asked]]
        np.subtract.at(effects.T, parents[asked][adds_to_parent], interactions.T[adds_to_parent])
        of_leaders.append(effects[:, leaders])
        totals.append(effects @ in_group)

    strongest = paths[leaders[np.abs(np.mean(of_leaders, axis=(0, 1))).argmax()]]
    game.confirm_without(strongest)
    return Effects(leaders, np.array(of_leaders), np.array(totals), game.rounding)


class _Game:
    """The explained output, on graphs that keep some of the undirected player edges."""

    def __init__(
        self, evaluator: Evaluator, rate: float, scale: str, rng: np.random.Generator
    ) -> None:
        self._evaluator, self._rate, self._scale, self._rng = evaluator, rate, scale, rng
        self._n_rows = evaluator.players.n_rows
        self.rounding = 0.0

    def background(self) -> Bools:
        return self._rng.random(self._n_rows) >= self._rate

    def interactions(self, paths: Sequence[Path], background: Bools) -> Floats:
        """Models x paths: I(P, B). Paths that share edges share some of their graphs."""
        graphs: dict[frozenset[int], int] = {}  # by the edges in which they differ from B
        terms = []
        for position, path in enumerate(paths):
            lacking = frozenset(row for row in path.rows if not background[row])
            for size in range(len(path.rows) + 1):
                for removed in combinations(path.rows, size):
                    graph = graphs.setdefault(lacking ^ frozenset(removed), len(graphs))
                    terms.append((graph, position, (-1) ** size))
        is_kept = np.tile(background, (len(graphs), 1))
        for kept, flipped in zip(is_kept, graphs, strict=True):
            kept[list(flipped)] ^= True
        signs = np.zeros((len(graphs), len(paths)))
        for graph, position, sign in terms:
            signs[graph, position] = sign

        evaluator = self._evaluator
        raw = evaluator(evaluator.players.keep_rows(is_kept))
        values = evaluator.values(raw, self._scale).mean(axis=0)
        self.rounding = max(self.rounding, 8 * evaluator.readout.eps * np.abs(values).max())
        return values @ signs

    def confirm_without(self, path: Path) -> None:
        is_kept = ~np.isin(np.arange(self._n_rows), path.rows)
        self._evaluator.confirm(self._evaluator.players.keep_rows(is_kept[None]))


def _screened(game: _Game, candidates: Candidates, count: int) -> Ints:
    """The paths with the largest interactions in a few backgrounds, which are not used again."""
    promising = np.argsort(-candidates.promise, kind="stable")[: max(count, _MOST_SCREENED)]
    if len(promising) <= count:
        return promising
    paths = [candidates.paths[path] for path in promising]
    rough = [game.interactions(paths, game.background()) for _ in range(_N_SCREEN_BACKGROUNDS)]
    return promising[np.argsort(-np.abs(rough).mean(axis=(0, 1)), kind="stable")[:count]]


def _with_ancestors(paths: Ints, parents: Ints) -> Ints:
    while len(missing := np.setdiff1d(parents[paths], [-1, *paths])):
        paths = np.concatenate([paths, missing])
    return np.sort(paths)


def _sample(paths: Ints, promise: Floats, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """Some of the paths, with the weights that make their sum unbiased: 1 / (draws * chance).

    Half of the chance goes by promise, and half is even, so that no weight is very large.
    """
    if len(paths) <= _N_SAMPLED:
        return paths, np.ones(len(paths))
    chances = np.full(len(paths), 1 / len(paths))
    if promise.sum() > 0:
        chances = (chances + promise / promise.sum()) / 2
    drawn = rng.choice(len(paths), _N_SAMPLED, p=chances)
    return paths[drawn], 1 / (_N_SAMPLED * chances[drawn])
