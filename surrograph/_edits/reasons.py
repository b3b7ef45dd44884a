"""The few values and edges that raise a score, on one scale."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from surrograph._edits import wording
from surrograph._edits.asking import estimates, uncertainty
from surrograph._edits.causes import Causes
from surrograph._edits.narrowing import Clock
from surrograph._edits.weighing import MOST_REASONS, Reason, Weighing
from surrograph._model import Evaluator
from surrograph._options import whole_number
from surrograph._players import Task
from surrograph._report.as_json import write_json
from surrograph._report.summary import Summary
from surrograph._report.text import Destination, one_line
from surrograph._text import WIDTH, wrapped

_FIRST = ["kind", "name", "coef", "std_err", "ci_low", "ci_high", "exact", "value", "baseline"]
_CUT_SHORT = "The time budget cut the search short, so stronger reasons may exist."


@dataclass(frozen=True, eq=False, repr=False)
class Reasons:
    """The few things that raise a score, the strongest first. Iterating gives their sentences.

    An effect is how far the score falls when the value is replaced by its baseline, or the edge is
    deleted, as `what_if` tells. Where other causes must be gone too, the sentence names them.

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
    """The score with all reasons taken away, also those past the first `k`."""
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
        """A row for each reason: its `kind`, effect (`coef`), `value`, `baseline` and ids.

        `alone` is the effect of that single change, also where `coef` needs other causes gone. On a
        sampled batch, the ids include the full graph's.
        """
        columns = dict.fromkeys([*_FIRST, *(name for row in self._rows for name in row)])
        cells = {name: [row.get(name) for row in self._rows] for name in columns}
        # A column that only some kinds have keeps its ids whole.
        series = {}
        for name, values in cells.items():
            has_gaps = None in values and name not in _FIRST
            series[name] = pd.Series(values, dtype=object if has_gaps else None)
        return pd.DataFrame(series)

    @property
    def finding(self) -> str:
        """Whether the graph is the reason, in a sentence."""
        if not self._rows and not self.complete:
            return "The time budget ran out before a reason was found."
        if not self._rows:
            return "No single value or edge raises this score by enough to matter."
        if self.graph_is_reason is False:
            return "The graph is not the reason: its own features are."
        is_own = self._rows[0]["kind"] == wording.OWN
        return f"The main reason is {'its own feature' if is_own else 'in the graph'}."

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
        notes = self.notes if self.complete else (_CUT_SHORT, *self.notes)
        lines += [wrapped(note, "Note: ") for note in notes]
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


def checked_k(k: int) -> int:
    if (k := whole_number("k", k, 1)) > MOST_REASONS:
        raise ValueError(f"k is at most {MOST_REASONS}; got {k}. For a full table, use explain.")
    return k


def find_reasons(evaluator: Evaluator, k: int, clock: Clock) -> Reasons:
    causes = Causes(evaluator)
    weighing = evaluator.verified(lambda: Weighing(evaluator, causes, clock))
    scale, reasons = weighing.scale, weighing.reasons
    quantity = wording.quantity(evaluator, scale)
    # The finalists were chosen for their size, so their intervals are made to hold all at once.
    confidence = 1 - (1 - evaluator.options.confidence) / max(1, len(weighing.finalists))

    def name_of(cause: int) -> str:
        return str(wording.fields_of(evaluator, causes, cause)["name"])

    def row_of(reason: Reason) -> dict[str, Any]:
        columns = estimates(weighing.effects(reason, scale)[:, :, None], confidence)
        row = wording.fields_of(evaluator, causes, reason.cause)
        row |= {name: values.item() for name, values in columns.items()}
        row["alone"] = float(weighing.effects(Reason(reason.cause), scale).mean())
        row["stand_ins"] = [name_of(cause) for cause in reason.stand_ins]
        carried = None if reason.carries is None else name_of(reason.carries)
        return row | {"sentence": wording.sentence(row, quantity, carried)}

    rows = [row_of(reason) for reason in reasons]
    graph_is_reason: bool | None = any(row["kind"] != wording.OWN for row in rows)
    if not rows or (clock.has_cut_short and not graph_is_reason):
        graph_is_reason = None
    without = weighing.scores([reason.cause for reason in reasons], scale)
    notes, doubts = wording.on_baselines(evaluator, causes)
    return Reasons(
        task=evaluator.task,
        quantity=quantity,
        output=int((evaluator.readout.versus or evaluator.readout).output),
        scale=scale,
        prediction=float(weighing.scores((), scale).mean()),
        without=float(without.mean()),
        graph_is_reason=graph_is_reason,
        complete=not clock.has_cut_short,
        confidence=evaluator.options.confidence,
        uncertainty=uncertainty(evaluator),
        n_models=len(evaluator.games),
        n_calls=evaluator.n_calls,
        notes=(*evaluator.notes, *notes),
        warnings=(*evaluator.warnings, *doubts),
        _rows=tuple(rows[:k]),
    )
