"""The few values and edges that raise a score, on one scale.

Values go to their baselines first, and edges are deleted after that. So an edge gets only what its
attributes and its nodes' features leave unexplained, and "this payment's amount" is not halved by
"this payment".
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from surrograph._arrays import Bools, Floats
from surrograph._edits import wording
from surrograph._edits.asker import Asker, estimates, uncertainty
from surrograph._edits.narrowing import narrow, shares, subsets
from surrograph._edits.things import Things
from surrograph._errors import ModelError
from surrograph._options import real_number, whole_number
from surrograph._players import Edits, Task
from surrograph._results.analysis import LEAST_LOG_ODDS, LEAST_PROBABILITY

MOST_REASONS = 10
_SPARE = 2
"""How many more finalists there are than reasons, so that the order is measured, not guessed."""
_LEAST_SHARE = 0.05
_LEAST = {"probability": LEAST_PROBABILITY, "margin": LEAST_LOG_ODDS}


@dataclass(frozen=True, eq=False, repr=False)
class Reasoned:
    """What `find_reasons` gives."""

    task: Task
    quantity: str
    """The score in words."""
    output: int
    scale: str
    prediction: float
    without: float
    """The score with all the things that were measured taken away."""
    graph_is_reason: bool | None
    """False if the target's own values are the whole reason; None if that is not known."""
    complete: bool
    """False if the search was cut short by its time budget."""
    confidence: float
    uncertainty: str
    n_models: int
    n_calls: int
    """How many graphs the model was asked about."""
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    _rows: tuple[dict[str, Any], ...]


def clock(budget: float | None) -> Callable[[], bool]:
    """Tells when to stop searching, which leaves some time to measure what was found."""
    if budget is None:
        return lambda: False
    stop = time.perf_counter() + 0.6 * real_number(
        "time_budget", budget, lambda v: v > 0, "above 0"
    )
    return lambda: time.perf_counter() > stop


def checked_k(k: int) -> int:
    if (k := whole_number("k", k, 1)) > MOST_REASONS:
        raise ValueError(f"k is at most {MOST_REASONS}; got {k}. For a full table, use explain.")
    return k


def find_reasons(asker: Asker, k: int, late: Callable[[], bool]) -> Reasoned:
    things = Things(asker)
    # The shortcut was checked on deleted edges alone, and a model may pool values across the graph,
    # or across the copies in a batch. Only a batch of unlike graphs shows the latter.
    if things.n_cells:
        none_and_all = np.repeat([[False], [True]], things.n_cells, axis=1)
        asker.bears_out(things.without(none_and_all, np.zeros((2, len(things.links)), dtype=bool)))
    while True:
        search = _Search(asker, things, min(k + _SPARE, MOST_REASONS), late)
        if asker.bears_out(search.last_graph):
            break
    scale, options = asker.readout.scale, asker.options
    if options.scale == "auto" and scale == "probability" and search.is_saturated():
        scale = "margin"
    stages = [asker.values(raw, scale) for raw in search.raws]
    found = np.concatenate([shares(values) for values in stages], axis=-1)
    # The finalists were chosen for their size, so their intervals are made to hold all at once.
    columns = estimates(found, 1 - (1 - options.confidence) / max(1, found.shape[-1]))
    effects = columns["coef"]
    least = options.min_effect or _LEAST.get(scale, 0.01 * np.ptp(np.concatenate(stages, axis=-1)))
    order = np.argsort(-effects, kind="stable")
    order = order[effects[order] > max(least, _LEAST_SHARE * effects.max(initial=0))]

    quantity = wording.quantity(asker, scale)
    rows = [wording.cell(asker, things, cell) for cell in search.cells]
    rows += [wording.link(asker, things, link) for link in search.links]
    rows = [rows[i] | {name: own[i].item() for name, own in columns.items()} for i in order]
    rows = [row | {"sentence": wording.sentence(row, quantity)} for row in rows]
    own_only = all(row["kind"] == wording.OWN for row in rows)
    notes, doubts = wording.on_baselines(asker, things)
    return Reasoned(
        task=asker.task,
        quantity=quantity,
        output=int(asker.readout.output),
        scale=scale,
        prediction=float(stages[0][..., 0].mean()),
        without=float(stages[1][..., -1].mean()),
        graph_is_reason=None if not rows or (own_only and search.hurried) else not own_only,
        complete=not search.hurried,
        confidence=options.confidence,
        uncertainty=uncertainty(asker),
        n_models=len(asker.oracles),
        n_calls=asker.calls,
        notes=(*asker.notes, *notes),
        warnings=(*asker.doubts, *doubts),
        _rows=tuple(rows[:k]),
    )


class _Search:
    """The finalists among the cells and the links, and fresh outputs for every set of them."""

    def __init__(self, asker: Asker, things: Things, most: int, late: Callable[[], bool]) -> None:
        self._asker, self._things, self._late, self.hurried = asker, things, late, False
        # Probabilities flatten out, where log-odds go on showing what matters.
        self._scale = "margin" if asker.readout.classifier else "raw"
        self.cells: list[int] = []
        self.links: list[int] = []
        self.cells = narrow(things.n_cells, things.cuts, self._without_cells, most, self._hurry)
        self.cells = self.cells[: 3 if self._hurry() else None]
        self.raws = [asker.ask(self._of(self._cells(subsets(len(self.cells))), None))]
        if not self._nothing_left() and not (self.cells and self._hurry()):
            self.links = narrow(len(things.links), [], self._without_links, most, self._hurry)
            self.links = self.links[: 3 if self._hurry() else None]
        gone = _spread(subsets(len(self.links)), self.links, len(things.links))
        self.raws.append(asker.ask(self._of(None, gone)) if self.links else self.raws[0][:, :, -1:])
        self.last_graph = self._of(None, gone[-1:])

    def is_saturated(self) -> bool:
        """Whether the finalists move the log-odds a good deal, and the probability hardly."""
        ends = np.concatenate([self.raws[0][:, :, :1], self.raws[1][:, :, -1:]], axis=2)
        chance, odds = (self._asker.values(ends, scale).mean(axis=(0, 1)) for scale in _LEAST)
        return bool(chance[0] - chance[1] < 0.05 and odds[0] - odds[1] > 1)

    def _nothing_left(self) -> bool:
        """Whether the cells take the probability from high to so low that no edge could matter."""
        if self._asker.readout.scale != "probability":
            return False
        whole, rest = self._asker.values(self.raws[0][:, :, [0, -1]]).mean(axis=(0, 1))
        return bool(rest < _LEAST_SHARE * (whole - rest) / max(1, len(self.cells)))

    def _hurry(self) -> bool:
        self.hurried = self.hurried or self._late()
        return self.hurried

    def _cells(self, gone: Bools) -> Bools:
        return _spread(gone, self.cells, self._things.n_cells)

    def _of(self, cells: Bools | None, links: Bools | None) -> Edits:
        """Links go from the graph in which all the chosen cells are at their baselines."""
        if cells is None:
            assert links is not None
            cells = self._cells(np.ones((len(links), len(self.cells)), dtype=bool))
        if links is None:
            links = np.zeros((len(cells), len(self._things.links)), dtype=bool)
        return self._things.without(cells, links)

    def _score(self, batch: Edits) -> Floats:
        return self._asker.values(self._asker.still(batch), self._scale)[0].mean(axis=0)

    def _without_cells(self, gone: Bools) -> Floats:
        return self._score(self._of(gone, None))

    def _without_links(self, gone: Bools) -> Floats:
        try:
            return self._score(self._of(None, gone))
        except ModelError:  # some models give NaN for a node that has lost all its edges
            return np.array([self._or_nan(row) for row in gone])

    def _or_nan(self, gone: Bools) -> float:
        try:
            return float(self._score(self._of(None, gone[None]))[0])
        except ModelError:
            return np.nan


def _spread(gone: Bools, places: Sequence[int], n: int) -> Bools:
    masks = np.zeros((len(gone), n), dtype=bool)
    masks[:, list(places)] = gone
    return masks
