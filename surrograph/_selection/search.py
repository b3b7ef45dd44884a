"""A search over sets of edges that starts from the ranking and judges by the model."""

import heapq
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain, combinations
from math import comb

import numpy as np

from surrograph._arrays import Floats, Ints, locate
from surrograph._options import whole_number
from surrograph._selection.ranking import Ranking

# Per step, how many edges are tried for entering and for leaving, and how many swaps of the two.
_ENTERING, _LEAVING, _SWAPS = 96, 48, 96
# The largest sets that are grown side by side, and the most ways in which each goes on.
_SPREAD = 24


@dataclass(frozen=True)
class Goal:
    """`ask` gives the model's outputs for sets, and `loss` judges those. `enough` ends a search."""

    ask: Callable[[Ints], Floats]
    loss: Callable[[Floats], Floats]
    enough: float


def budget_for(ranking: Ranking, budget: int | None) -> int:
    """How many sets to try. A set costs in proportion to the neighbourhood, so hubs get fewer."""
    if budget is not None:
        return whole_number("budget", budget, 1)
    return int(np.clip(5e7 / max(1, len(ranking)), 500, 5000))


class Search:
    """Remembers every set that it has tried. A set is a sorted row of positions in `ranks`.

    So a lower number is a more important edge, and edges that cannot matter are never tried.
    """

    def __init__(self, ranking: Ranking, goal: Goal, budget: int, connected: bool = False) -> None:
        self.ranking, self.goal, self.connected = ranking, goal, connected
        self.ranks = np.sort(ranking.grown(len(ranking))) if connected else ranking.live
        self.n, self.left = len(self.ranks), budget
        self._importance = ranking.importance[self.ranks]
        self._outputs: dict[bytes, Floats] = {}
        # By size: (loss, minus the total importance, the set).
        self._tried: dict[int, list[tuple[float, float, bytes]]] = {}
        self._unexpanded: dict[int, list[tuple[float, float, bytes]]] = {}

    def outputs(self, sets: Ints) -> Floats:
        """The model's outputs for one or more sets of one size, each asked for only once."""
        sets = np.sort(sets, axis=1).astype(np.int32)
        keys = [row.tobytes() for row in sets]
        new = {key: i for i, key in enumerate(keys) if key not in self._outputs}
        if new:
            fresh = sets[list(new.values())]
            outputs = self.goal.ask(self.ranks[fresh])
            self._outputs.update(zip(new, outputs, strict=True))
            self.left -= len(new)
            losses, weights = self.goal.loss(outputs), -self._importance[fresh].sum(axis=1)
            tried = self._tried.setdefault(sets.shape[1], [])
            waiting = self._unexpanded.setdefault(sets.shape[1], [])
            for entry in zip(losses.tolist(), weights.tolist(), new, strict=True):
                if self._allowed(entry[2]):
                    tried.append(entry)
                    heapq.heappush(waiting, entry)
        return np.array([self._outputs[key] for key in keys])

    def losses(self, sets: Ints) -> Floats:
        return self.goal.loss(self.outputs(sets))

    def best(self, k: int, slack: float = 0.0) -> Ints:
        """Of the tried sets that are enough or within `slack` of the best, the most important."""
        limit = max(self.goal.enough, min(self._tried[k])[0] + slack)
        return _decode(min(entry[1:] for entry in self._tried[k] if entry[0] <= limit)[1])

    def strongest(self, k: int) -> Ints:
        return _decode(min(self._tried[k])[2])

    def reached(self, k: int) -> bool:
        return bool(self._tried.get(k)) and min(self._tried[k])[0] <= self.goal.enough

    def least_losses(self) -> dict[int, float]:
        return {k: min(tried)[0] for k, tried in sorted(self._tried.items()) if tried}

    def smallest_reached(self, most: int) -> int | None:
        return next((k for k in sorted(self._tried) if k <= most and self.reached(k)), None)

    def orders(self, k: int) -> Iterator[Ints]:
        """The first `k` edges of each order that needs no model, that of `subgraph` first."""
        by_fit = locate(self.ranks, self.ranking.by_fit)
        by_fit = by_fit[by_fit >= 0]
        if self.connected:
            yield np.searchsorted(self.ranks, self.ranking.grown(k, self.ranks[by_fit]))
        else:
            yield by_fit[:k]
            yield np.arange(k)
            coef = self.ranking.statistic("coef")[self.ranks]
            yield np.argsort(-coef, kind="stable")[:k]
            yield np.argsort(coef, kind="stable")[:k]
        for build in (self.ranking.grown, self.ranking.linked):
            if len(ranks := build(k, self.ranks)) == k:
                yield np.searchsorted(self.ranks, ranks)

    def enumerate(self, k: int, allowance: float) -> bool:
        """Try every set of `k` edges, if there are no more than `allowance`."""
        if min(k, self.n - k) > 30 or (count := comb(self.n, k)) > allowance:
            return False
        members = np.fromiter(chain.from_iterable(combinations(range(self.n), k)), np.int64)
        self.outputs(members.reshape(count, k))
        return True

    def optimise(self, k: int, allowance: int) -> None:
        """Look for a good set of `k` edges, with about `allowance` tries."""
        floor = max(0, self.left - allowance)
        orders = self.orders(k)
        self.outputs(next(orders)[None])
        if self.reached(k) or self.enumerate(k, allowance):
            return
        for order in orders:
            self.outputs(order[None])
        self._swap_while(k, self.left - allowance // 5, improving=True)
        if not self.reached(k):
            self._spread(k, self.left - allowance * 2 // 5)
        # Swaps cannot cross a plateau, as when the output needs several edges at once.
        if not self.reached(k) and not self.connected:
            self.shrink(np.arange(min(self.n, 2 * k + 16)), k, floor + allowance // 5)
        if not self.reached(k):
            self.grow(k, floor + allowance // 10)
        self._swap_while(k, floor, improving=False)
        self._favour_the_ranking(k, floor)

    def grow(self, k: int, floor: int, *, until_enough: bool = False) -> None:
        """Add the edge that helps most, again and again, while more than `floor` tries are left."""
        members = np.empty(0, dtype=np.int64)
        while len(members) < k and self.left > floor:
            steps = min(k - len(members), 8) if until_enough else k - len(members)
            count = int(np.clip((self.left - floor) // steps, 8, _ENTERING))
            sets = _added(members, self._entering(members, count))
            sets = sets[[self._allowed(row.astype(np.int32).tobytes()) for row in sets]]
            members = sets[self.losses(sets).argmin()]
            if until_enough and self.reached(len(members)):
                return

    def shrink(self, members: Ints, k: int, floor: int) -> None:
        """Drop the edges that are missed least until `k` remain, or only `floor` tries."""
        while len(members) > k and self.left > floor:
            leaving = self._leaving(members)
            order = leaving[np.argsort(self.losses(_dropped(members, leaving)), kind="stable")]
            # Edges that stand in for each other are each missed little, so they go one by one.
            members = np.delete(members, order[: max(1, (len(members) - k) // 16)])

    def prune(self, members: Ints, floor: float) -> Ints:
        """Drop edges from a set that is enough, for as long as it stays so."""
        while len(members) and self.left > floor:
            every = len(members) <= self.left - floor
            leaving = np.arange(len(members))[::-1] if every else self._leaving(members)
            losses = self.losses(_dropped(members, leaving))
            order = np.argsort(losses, kind="stable")
            spare = leaving[order[losses[order] <= self.goal.enough]]
            counts = np.unique(np.geomspace(1, max(1, len(spare)), 5).astype(int))[::-1]
            options = chain(
                (np.delete(members, spare[:count]) for count in counts if len(spare)),
                (np.delete(members, member) for member in spare),
            )
            smaller = next((rest for rest in options if self._suffices(rest)), None)
            if smaller is None:
                break
            members = smaller
        return members

    def _spread(self, k: int, floor: int) -> None:
        """Grow many connected sets side by side, the most important first.

        With few edges kept, the output depends on their shape. So one set goes on for each loss.
        """
        front = np.empty((1, 0), dtype=np.int64)
        for size in range(k if k <= _SPREAD else 0):
            allowance, sets = (self.left - floor) // (k - size), []
            for members in front:
                if allowance > 0:
                    sets.append(_added(members, self._near(members)[:_SPREAD]))
                    allowance -= len(sets[-1])
            if not sum(map(len, sets)):
                return
            front = np.concatenate(sets)
            front = front[np.argsort(-self._importance[front].sum(axis=1), kind="stable")]
            levels = [f"{loss:.4g}" for loss in self.losses(front).tolist()]
            front = front[np.sort(np.unique(levels, return_index=True)[1])]

    def _swap_while(self, k: int, floor: int, *, improving: bool) -> None:
        """Try swaps around the best set that has had none, so a local optimum is soon left."""
        waiting = self._unexpanded[k]
        while waiting and self.left > floor and not self.reached(k):
            loss, _, key = heapq.heappop(waiting)
            self._swap(_decode(key), floor)
            if improving and min(self._tried[k])[0] >= loss:
                return

    def _swap(self, members: Ints, floor: int) -> None:
        entering = self._entering(members, int(np.clip((self.left - floor) // 3, 4, _ENTERING)))
        leaving = self._leaving(members)
        out, into = (grid.ravel() for grid in np.meshgrid(leaving, entering, indexing="ij"))
        if len(out) > len(leaving) + len(entering) + _SWAPS:
            # A swap is forecast from its two halves, and only the promising ones are tried.
            less = self.outputs(_dropped(members, leaving)) - self.outputs(members[None])
            more = self.outputs(_added(members, entering))
            forecast = self.goal.loss((less[:, None] + more).reshape(len(out), -1))
            promising = np.argsort(forecast, kind="stable")[:_SWAPS]
            out, into = out[promising], into[promising]
        self._try_swaps(members, out, into)

    def _favour_the_ranking(self, k: int, floor: int) -> None:
        """Once a set is enough, trade its edges for more important ones while it stays so."""
        last = None
        while self.reached(k) and self.left > floor:
            members = self.best(k)
            if last is not None and np.array_equal(members, last):
                return
            last, outside = members, np.setdiff1d(np.arange(min(self.n, k + 16)), members)[:16]
            out, into = (g.ravel() for g in np.meshgrid(self._leaving(members)[:12], outside))
            gain = into < members[out]
            self._try_swaps(members, out[gain], into[gain])

    def _try_swaps(self, members: Ints, out: Ints, into: Ints) -> None:
        if len(out):
            sets = np.tile(members, (len(out), 1))
            sets[np.arange(len(out)), out] = into
            self.outputs(sets)

    def _entering(self, members: Ints, count: int) -> Ints:
        """The leading edges outside a set: half of them next to it, where messages can flow."""
        near = self._near(members)
        if self.connected and len(near):
            return near[:count]
        near = near[: count // 2]
        leading = np.arange(min(self.n, len(members) + count))
        rest = np.setdiff1d(leading, np.concatenate([members, near]))
        return np.sort(np.concatenate([near, rest[: count - len(near)]]))

    def _near(self, members: Ints) -> Ints:
        near = locate(self.ranks, self.ranking.touching(self.ranks[members]))
        return near[near >= 0]

    def _leaving(self, members: Ints) -> Ints:
        """Positions in a sorted set, from its least important edge on."""
        return np.arange(len(members))[::-1][:_LEAVING]

    def _suffices(self, members: Ints) -> bool:
        enough = self.losses(members[None])[0] <= self.goal.enough
        return bool(enough) and self._allowed(members.astype(np.int32).tobytes())

    def _allowed(self, key: bytes) -> bool:
        return not self.connected or self.ranking.is_connected(self.ranks[_decode(key)])


def _decode(key: bytes) -> Ints:
    return np.frombuffer(key, dtype=np.int32).astype(np.int64)


def _added(members: Ints, entering: Ints) -> Ints:
    return np.sort(np.column_stack([np.tile(members, (len(entering), 1)), entering]), axis=1)


def _dropped(members: Ints, positions: Ints) -> Ints:
    columns = np.arange(len(members) - 1)
    return members[columns + (columns >= positions[:, None])]
