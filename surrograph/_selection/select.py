"""A subgraph that is sufficient for the prediction, necessary for it, or both."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from surrograph._arrays import Floats, Ints
from surrograph._errors import unknown
from surrograph._options import real_number, whole_number
from surrograph._report.text import compared
from surrograph._selection.edge_sets import EdgeSets
from surrograph._selection.search import Goal, Search, budget_for
from surrograph._selection.smallest import smallest
from surrograph._selection.subgraph import Subgraph

GOALS = ("sufficient", "necessary", "both")
_TOLERANCE = 0.01


@dataclass(frozen=True, eq=False, repr=False)
class Selection(Subgraph):
    """A subgraph with what the plain model gives for it.

    Outputs are the explained class's probability or, for a regression, the explained value.

    Examples
    --------
    >>> import surrograph as sg
    >>> explainer = sg.Explainer(lambda kept: kept @ [0.5, 3.0], sg.Graph([[1, 2], [0, 0]]))
    >>> explainer.select(explainer.explain(node=0), 1).fidelity
    0.5
    """

    goal: str
    prediction: float
    """The output on the whole graph."""
    prediction_with: float
    """The output with these edges alone: for `adj_mask`."""
    prediction_without: float
    """The output with these edges deleted."""
    n_calls: int
    """How many graphs the model was asked about."""
    _quantity: str

    @property
    def fidelity(self) -> float:
        """How far the output moves when only these edges are kept. Lower is better."""
        return abs(self.prediction_with - self.prediction)

    @property
    def necessity(self) -> float:
        """How far the output moves when these edges are deleted. Higher is better."""
        return abs(self.prediction_without - self.prediction)

    def __repr__(self) -> str:
        whole, alone, without = compared(
            self.prediction, self.prediction_with, self.prediction_without
        )
        return (
            f"{super().__repr__()}\n  {self._quantity}: {whole} on the whole graph, "
            f"{alone} with these alone, {without} without "
            f"them\n  fidelity error {self.fidelity:.3g}, necessity {self.necessity:.3g} "
            f"(goal: {self.goal})"
        )


def select(
    edge_sets: EdgeSets,
    k: Any = None,
    *,
    goal: str = "sufficient",
    tolerance: float | None = None,
    connected: bool = False,
    budget: int | None = None,
) -> Selection:
    """`k` edges for the `goal`; with no `k`, the fewest that are sufficient within `tolerance`."""
    if goal not in GOALS:
        raise unknown("goal", goal, GOALS)
    if k is None and goal != "sufficient":
        raise ValueError(
            f"goal={goal!r} needs k. For the fewest deletions that change the prediction, use "
            "counterfactual()."
        )
    k = None if k is None else whole_number("k", k, 0)
    ranking, unit = edge_sets.ranking, _unit(edge_sets)
    budget = budget_for(ranking, budget)
    if tolerance is None:
        tolerance = _TOLERANCE * unit
    tolerance = real_number(
        "tolerance", tolerance, lambda v: 0 <= v < np.inf, "a number, 0 or more"
    )
    noise = 8 * edge_sets.readout.eps * max(unit, abs(edge_sets.value))

    def work() -> Selection:
        search = Search(ranking, _goal(edge_sets, goal, max(tolerance, noise)), budget, connected)
        ranks = _fewest(search) if k is None else _of_size(search, k, max(tolerance / 10, noise))
        if k is not None and k < search.n and goal == "sufficient":
            # Holding the other classes is no excuse for doing worse than the ranking alone.
            both = np.array([ranks, np.sort(search.ranks[next(search.orders(k))])])
            ranks = both[edge_sets.change(edge_sets.outputs(both, only=True)).argmin()]
        outputs = [edge_sets.confirm(ranks[None], only=only) for only in (True, False)]
        kept, deleted = edge_sets.values(np.concatenate(outputs)).tolist()
        if k is None:
            edge_sets.evaluator.require(
                abs(kept - edge_sets.value) <= tolerance + 2 * noise or connected
            )
        return Selection(
            ranking,
            ranks,
            goal,
            edge_sets.value,
            kept,
            deleted,
            edge_sets.evaluator.n_calls,
            edge_sets.quantity,
        )

    return edge_sets.verified(work)


def _of_size(search: Search, k: int, slack: float) -> Ints:
    if k >= search.n:
        spare = np.setdiff1d(np.arange(len(search.ranking)), search.ranks)
        return np.union1d(search.ranks, spare[: 0 if search.connected else k - search.n])
    search.optimise(k, search.left)
    return search.ranks[search.best(k, slack)]


def _fewest(search: Search) -> Ints:
    size, _ = smallest(search, search.n)
    return search.ranks if size is None else search.ranks[search.best(size)]


def _unit(edge_sets: EdgeSets) -> float:
    """What a tolerance is a share of: 1 for a probability, or how far the edges move a value."""
    if edge_sets.readout.classifier:
        return 1.0
    return float(edge_sets.change(edge_sets.ranking.result.evidence.raw).max(initial=0))


def _goal(edge_sets: EdgeSets, name: str, tolerance: float) -> Goal:
    readout, width = edge_sets.readout, edge_sets.intact.shape[1]
    error = partial(_error, edge_sets)
    if name == "sufficient":
        return Goal(lambda sets: edge_sets.outputs(sets, only=True), error, tolerance)

    exclusive = readout.exclusive(edge_sets.intact)
    # A change of class counts for more than any change of probability.
    by_label = readout.classifier and (not exclusive or edge_sets.label == readout.output)

    def remaining(raw: Floats) -> Floats:
        if not readout.classifier:
            return -edge_sets.change(raw)
        support = (
            edge_sets.values(raw) if exclusive or edge_sets.label else 1 - edge_sets.values(raw)
        )
        return support + ~edge_sets.relabelled(raw) if by_label else support

    enough = tolerance if readout.classifier else -np.inf
    if name == "necessary":
        return Goal(lambda sets: edge_sets.outputs(sets, only=False), remaining, enough)

    def ask(sets: Ints) -> Floats:
        return np.hstack([edge_sets.outputs(sets, only=True), edge_sets.outputs(sets, only=False)])

    def loss(raw: Floats) -> Floats:
        kept, deleted = raw[:, :width], raw[:, width:]
        return error(kept) + (edge_sets.relabelled(kept) if by_label else 0) + remaining(deleted)

    return Goal(ask, loss, enough)


def _error(edge_sets: EdgeSets, raw: Floats) -> Floats:
    """How badly outputs miss the prediction. It is never less than the explained output's miss."""
    readout = edge_sets.readout
    read = readout.probabilities if readout.classifier else np.asarray
    whole = read(edge_sets.intact)[0]
    if edge_sets.ranking.all_outputs:
        return np.abs(read(raw) - whole).max(axis=1)
    if not readout.exclusive(raw) or edge_sets.label != readout.output:
        return edge_sets.change(raw)
    # The predicted class can keep its probability while its rivals trade theirs. So each class
    # counts as well, by the chance that the model gives it of being the true one.
    return np.maximum(edge_sets.change(raw), np.abs(read(raw) - whole) @ whole)
