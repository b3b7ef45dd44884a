"""The few values and edges that raise a score, on one scale.

Values go to their baselines first, and edges are deleted after that. So an edge gets only what its
attributes and its nodes' features leave unexplained, and "this payment's amount" is not halved by
"this payment".
"""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from surrograph._arrays import Bools, Floats
from surrograph._edits import wording
from surrograph._edits.asking import estimates, uncertainty
from surrograph._edits.narrowing import narrow, shares, subsets
from surrograph._edits.things import Things
from surrograph._errors import ModelError
from surrograph._model import Evaluator
from surrograph._options import real_number, whole_number
from surrograph._players import Edits, Task
from surrograph._report.as_json import write_json
from surrograph._report.summary import Summary
from surrograph._report.text import Destination, one_line
from surrograph._results.analysis import LEAST_LOG_ODDS, LEAST_PROBABILITY
from surrograph._text import WIDTH, wrapped

_FIRST = ["kind", "name", "coef", "std_err", "ci_low", "ci_high", "exact", "value", "baseline"]
MOST_REASONS = 10
_SPARE = 2
"""How many more finalists there are than reasons, so that the order is measured, not guessed."""
_LEAST_SHARE = 0.05
_LEAST = {"probability": LEAST_PROBABILITY, "margin": LEAST_LOG_ODDS}


@dataclass(frozen=True, eq=False, repr=False)
class Reasons:
    """The few things that raise a score, the strongest first. Iterating gives their sentences.

    A value's effect is how far the score falls when it is replaced by its baseline. An edge's is
    how far it falls further when the edge goes. Things that act together share their effect.

    Examples
    --------
    >>> graph = sg.Graph([[1, 2], [0, 0]])
    >>> list(sg.Explainer(lambda kept: kept @ [3.0, -1.0], graph).reasons(node=0))
    ['The edge from node 1 to node 0 raises the raw output by 3.']
    """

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

    @property
    def sentences(self) -> list[str]:
        """Each reason in plain words."""
        return [one_line(row["sentence"]) for row in self._rows]

    @property
    def table(self) -> pd.DataFrame:
        """A row for each reason: its `kind`, effect (`coef`), `value`, `baseline` and ids."""
        columns = dict.fromkeys([*_FIRST, *(name for row in self._rows for name in row)])
        cells = {name: [row.get(name) for row in self._rows] for name in columns}
        # A column that only some kinds have keeps its ids whole.
        return pd.DataFrame(
            {
                name: pd.Series(own, dtype=object if None in own and name not in _FIRST else None)
                for name, own in cells.items()
            }
        )

    @property
    def finding(self) -> str:
        """Whether the graph is the reason, in a sentence."""
        if not self._rows:
            return "No single value or edge raises this score by enough to matter."
        if self.graph_is_reason is False:
            return "The graph is not the reason: its own features are."
        own = self._rows[0]["kind"] == "own feature"
        return f"The main reason is {'its own feature' if own else 'in the graph'}."

    def summary(self) -> Summary:
        """Text: the score, the finding and the reasons.

        Examples
        --------
        >>> reasons = sg.Explainer(np.sum, sg.Graph([[1], [0]])).reasons(node=0)
        >>> reasons.summary().splitlines()[0]
        'Reasons for node 0: the raw output is 1'
        """
        title = f"Reasons for {self.task.label}: the {self.quantity} is {self.prediction:.4g}"
        lines = [one_line(title), "=" * WIDTH, self.finding, ""]
        lines += [wrapped(text, f"{i}. ") for i, text in enumerate(self.sentences, 1)]
        lines += ["", wrapped(self.uncertainty, "Uncertainty: ")]
        hurried = ["The time budget cut the search short, so stronger reasons may exist."]
        lines += [wrapped(note, "Note: ") for note in (*hurried * (not self.complete), *self.notes)]
        lines += [wrapped(doubt, "Warning: ") for doubt in self.warnings]
        return Summary("\n".join(lines))

    def to_json(self, path: Destination = None) -> str | None:
        """The reasons with their ids, values and intervals, as docs/schemas/reasons.json has it.

        Parameters
        ----------
        path
            Where to write it. Without one, its text is returned.

        Examples
        --------
        >>> import json
        >>> reasons = sg.Explainer(np.sum, sg.Graph([[1], [0]])).reasons(node=0)
        >>> json.loads(reasons.to_json())["reasons"][0]["source"]
        1
        """
        fields: dict[str, Any] = {k: v for k, v in vars(self).items() if k not in ("task", "_rows")}
        head = {"schema": "surrograph.reasons/1", "target": self.task.target}
        told = {"label": self.task.label, "finding": self.finding}
        return write_json(head | told | fields | {"reasons": self._rows}, path)

    def __iter__(self) -> Iterator[str]:
        return iter(self.sentences)

    def __len__(self) -> int:
        return len(self._rows)

    def __repr__(self) -> str:
        return str(self.summary())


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


def find_reasons(evaluator: Evaluator, k: int, late: Callable[[], bool]) -> Reasons:
    things = Things(evaluator)

    def confirmed_search() -> _Search:
        # The shortcut was tested on deleted edges alone, and a model may pool values across the
        # graph, or across the copies in a batch. Only a batch of unlike graphs shows the latter.
        if things.n_cells and not evaluator.is_plain:
            none_and_all = np.repeat([[False], [True]], things.n_cells, axis=1)
            evaluator.confirm(things.without(none_and_all, np.zeros((2, len(things.links)), bool)))
        search = _Search(evaluator, things, min(k + _SPARE, MOST_REASONS), late)
        if not evaluator.is_plain:
            evaluator.confirm(search.last_graph)
        return search

    search = evaluator.verified(confirmed_search)
    scale, options = evaluator.readout.scale, evaluator.options
    if options.scale == "auto" and scale == "probability" and search.is_saturated():
        scale = "margin"
    stages = [evaluator.values(raw, scale) for raw in search.raws]
    found = np.concatenate([shares(values) for values in stages], axis=-1)
    # The finalists were chosen for their size, so their intervals are made to hold all at once.
    columns = estimates(found, 1 - (1 - options.confidence) / max(1, found.shape[-1]))
    effects = columns["coef"]
    least = options.min_effect or _LEAST.get(scale, 0.01 * np.ptp(np.concatenate(stages, axis=-1)))
    order = np.argsort(-effects, kind="stable")
    order = order[effects[order] > max(least, _LEAST_SHARE * effects.max(initial=0))]

    quantity = wording.quantity(evaluator, scale)
    rows = [wording.cell(evaluator, things, cell) for cell in search.cells]
    rows += [wording.link(evaluator, things, link) for link in search.links]
    rows = [rows[i] | {name: own[i].item() for name, own in columns.items()} for i in order]
    rows = [row | {"sentence": wording.sentence(row, quantity)} for row in rows]
    own_only = all(row["kind"] == wording.OWN for row in rows)
    notes, doubts = wording.on_baselines(evaluator, things)
    return Reasons(
        task=evaluator.task,
        quantity=quantity,
        output=int(evaluator.readout.output),
        scale=scale,
        prediction=float(stages[0][..., 0].mean()),
        without=float(stages[1][..., -1].mean()),
        graph_is_reason=None if not rows or (own_only and search.hurried) else not own_only,
        complete=not search.hurried,
        confidence=options.confidence,
        uncertainty=uncertainty(evaluator),
        n_models=len(evaluator.games),
        n_calls=evaluator.n_calls,
        notes=(*evaluator.notes, *notes),
        warnings=(*evaluator.warnings, *doubts),
        _rows=tuple(rows[:k]),
    )


class _Search:
    """The finalists among the cells and the links, and fresh outputs for every set of them."""

    def __init__(
        self, evaluator: Evaluator, things: Things, most: int, late: Callable[[], bool]
    ) -> None:
        self._evaluator, self._things, self._late, self.hurried = evaluator, things, late, False
        # Probabilities flatten out, where log-odds go on showing what matters.
        self._scale = "margin" if evaluator.readout.classifier else "raw"
        self.cells: list[int] = []
        self.links: list[int] = []
        self.cells = narrow(things.n_cells, things.cuts, self._without_cells, most, self._hurry)
        self.cells = self.cells[: 3 if self._hurry() else None]
        self.raws = [evaluator(self._of(self._cells(subsets(len(self.cells))), None))]
        if not self._nothing_left() and not (self.cells and self._hurry()):
            self.links = narrow(len(things.links), [], self._without_links, most, self._hurry)
            self.links = self.links[: 3 if self._hurry() else None]
        gone = _spread(subsets(len(self.links)), self.links, len(things.links))
        self.raws.append(evaluator(self._of(None, gone)) if self.links else self.raws[0][:, :, -1:])
        self.last_graph = self._of(None, gone[-1:])

    def is_saturated(self) -> bool:
        """Whether the finalists move the log-odds a good deal, and the probability hardly."""
        ends = np.concatenate([self.raws[0][:, :, :1], self.raws[1][:, :, -1:]], axis=2)
        chance, odds = (self._evaluator.values(ends, scale).mean(axis=(0, 1)) for scale in _LEAST)
        return bool(chance[0] - chance[1] < 0.05 and odds[0] - odds[1] > 1)

    def _nothing_left(self) -> bool:
        """Whether the cells take the probability from high to so low that no edge could matter."""
        if self._evaluator.readout.scale != "probability":
            return False
        whole, rest = self._evaluator.values(self.raws[0][:, :, [0, -1]]).mean(axis=(0, 1))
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
        return self._evaluator.values(self._evaluator.without_noise(batch), self._scale)[0].mean(
            axis=0
        )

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
