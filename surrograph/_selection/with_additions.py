"""A counterfactual that may add edges as well as delete them, found greedily."""

from collections.abc import Callable

import numpy as np

from surrograph._arrays import Floats, Ints
from surrograph._edits.new_edges import NewEdges
from surrograph._model import Evaluator
from surrograph._players import Edits
from surrograph._selection.ranking import Ranking

_DELETIONS = 16
_RETRIED = 6
"""Gains mostly shrink as a set grows, so each step tries only the moves that did best last."""
_PATIENCE = 3


def search_edits(
    evaluator: Evaluator,
    ranking: Ranking,
    new: NewEdges,
    loss: Callable[[Floats], Floats],
    most: int,
) -> tuple[Ints, list[int], Floats] | None:
    """The ranks to delete, the new edges to add and the raw output; None if none were found."""
    support = np.abs(ranking.statistic("coef"))[ranking.live]
    ranks = ranking.live[np.argsort(-support, kind="stable")[:_DELETIONS]]

    def graph(moves: list[int]) -> Edits:
        """The first moves are deletions, and the rest additions."""
        made = np.isin(np.arange(len(ranks) + len(new)), moves)
        kept = ranking.edits(ranks[made[: len(ranks)]][None], only=False)
        return new.added_to(kept, made[None, len(ranks) :])

    def lead(moves: list[int]) -> float:
        return float(loss(evaluator.mean(evaluator(graph(moves))))[0])

    def search() -> tuple[Ints, list[int], Floats] | None:
        moves = _greedy(lead, len(ranks) + len(new), most)
        if moves is None:
            return None
        deleted = np.sort(ranks[[move for move in moves if move < len(ranks)]])
        added = [move - len(ranks) for move in moves if move >= len(ranks)]
        evaluator.confirm(graph(moves))
        return deleted, added, evaluator.mean(evaluator(graph(moves)))

    return evaluator.verified(search)


def _greedy(lead: Callable[[list[int]], float], n: int, most: int) -> list[int] | None:
    moves: list[int] = []
    now, gains, idle = lead(moves), dict.fromkeys(range(n), np.inf), 0
    while now > 0:
        if len(moves) >= most or not gains or idle >= _PATIENCE:
            return None
        best_first = sorted(gains, key=lambda move: -gains[move])
        tried = best_first[:_RETRIED] if moves and not idle else best_first
        gains |= {move: now - lead([*moves, move]) for move in tried}
        moves.append(best := max(tried, key=gains.__getitem__))
        idle = idle + 1 if gains[best] <= 0 else 0
        now -= gains.pop(best)
    # A later move can make an earlier one needless, and dropping that can do so for another.
    while spare := [m for m in moves if lead([other for other in moves if other != m]) <= 0]:
        moves.remove(spare[0])
    return moves
