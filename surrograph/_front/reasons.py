"""Reason codes and what-if answers, as users get them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from surrograph._edits.reasons import Reasoned
from surrograph._edits.what_if import Answer
from surrograph._front.as_json import write_json
from surrograph._report.summary import Summary
from surrograph._report.text import Destination, capital, one_line
from surrograph._text import WIDTH, wrapped

_FIRST = ["kind", "name", "coef", "std_err", "ci_low", "ci_high", "exact", "value", "baseline"]


@dataclass(frozen=True, eq=False, repr=False)
class Reasons(Reasoned):
    """The few things that raise a score, the strongest first. Iterating gives their sentences.

    A value's effect is how far the score falls when it is replaced by its baseline. An edge's is
    how far it falls further when the edge goes. Things that act together share their effect.

    Examples
    --------
    >>> graph = sg.Graph([[1, 2], [0, 0]])
    >>> list(sg.Explainer(lambda kept: kept @ [3.0, -1.0], graph).reasons(node=0))
    ['The edge from node 1 to node 0 raises the raw output by 3.']
    """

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


@dataclass(frozen=True, eq=False, repr=False)
class WhatIf(Answer):
    """The plain model's answer to an edit. Outputs are on the explained scale.

    Examples
    --------
    >>> sg.Explainer(np.sum, sg.Graph([[1, 2], [0, 0]])).what_if(node=0, remove=[(1, 0)])
    Node 0: the raw output would go from 2 to 1
    """

    def __repr__(self) -> str:
        text = f"the {self.quantity} would go from {self.original:.4g} to {self.prediction:.4g}"
        if not self.exact:
            text += f" (a change of {self.ci_low:+.3g} to {self.ci_high:+.3g})"
        if self.label != self.original_label:
            text += f", and the class from {self.original_label} to {self.label}"
        return f"{capital(one_line(self.subject))}: {text}"
