"""An audit, as users get it."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import pandas as pd

from surrograph._audit import page
from surrograph._audit.parts import Part
from surrograph._errors import unknown
from surrograph._options import whole_number
from surrograph._report.answers import Answer
from surrograph._report.answers import Part as PagePart
from surrograph._report.as_json import write_json
from surrograph._report.examples import Reports, spelt, target_name
from surrograph._report.forest import draw_forest
from surrograph._report.story import Phrase, Tile
from surrograph._report.summary import Summary
from surrograph._report.text import (
    MINUS,
    Destination,
    capital,
    deliver,
    interval,
    number,
    one_line,
    signed,
)
from surrograph._results import Failure, Result
from surrograph._text import WIDTH, aligned, counted, p_value, wrapped

_MOST_SENTENCES = 3


class Explained(Protocol):
    """An `Explanation`, whose class lies in a higher layer."""

    @property
    def _result(self) -> Result: ...


@dataclass(frozen=True, eq=False, repr=False)
class Audit:
    """What a model leans on, and what pushes it into its errors. Made by `Explainer.audit`.

    Attributes
    ----------
    loss, accuracy
        With nothing removed. The loss is the cross-entropy or, for a regression, which has no
        accuracy, the squared error.
    n_targets, n_wrong
        How many targets there are, and how many of them a model gets wrong. For a regression those
        are the fifth with the largest errors.
    returns
        What the model's outputs were read as.
    """

    loss: float
    accuracy: float | None
    n_targets: int
    n_wrong: int
    n_models: int
    confidence: float
    returns: str
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    _noun: str
    _table: pd.DataFrame
    _errors: pd.DataFrame

    @property
    def table(self) -> pd.DataFrame:
        """A row for each feature, feature group and relation, and for the graph; costliest first.

        `coef` is how far the mean loss rises when that alone is removed, and `accuracy` how far the
        accuracy falls. `examples` are the targets on which it has that effect most strongly.
        """
        return _copied(self._table)

    @property
    def errors(self) -> pd.DataFrame:
        """The same rows, by how far each pushes the wrong predictions the wrong way.

        `coef` is what it adds to the log-odds of the predicted class against the true one, or to a
        regression's absolute error. `fixed` is the share of them that its removal puts right.
        """
        return _copied(self._errors)

    @property
    def sentences(self) -> list[str]:
        """The clear findings in plain words: what the model leans on, and then what misleads it."""
        sentences = []
        for rank, row in enumerate(self._clear(self._table).itertuples()):
            cost = f"the loss rises by {_with_interval(row)}"
            if self.accuracy is not None:
                without = self.accuracy - row.accuracy
                before, after = f"{self.accuracy:.1%}", f"{without:.1%}"
                change = (
                    f"stays at {before}" if before == after else f"goes from {before} to {after}"
                )
                cost += f", and the accuracy {change}"
            verb = "It also leans" if rank else "The model leans"
            if row.Index == 0:
                verb += " most"
            sentences.append(f"{verb} on {_text(row)}. Without that {cost}.")
        if not sentences:
            sentences.append("Nothing that was removed clearly raises the loss.")
        for row in self._clear(self._errors).head(1).itertuples():
            fixed = "" if self.accuracy is None else f" Without it, {row.fixed:.0%} are put right."
            verb = "pushes hardest" if row.Index == 0 else "clearly pushes"
            sentences.append(
                f"In the {self._wrong}, {_text(row)} {verb} the wrong way, by "
                f"{_with_interval(row)}{self._unit}.{fixed}"
            )
        return [one_line(sentence) for sentence in sentences]

    @property
    def examples(self) -> list[Hashable]:
        """The targets that are examples of the clear rows, to explain for `to_html`."""
        clear = [page.listed(table, 0, self.confidence) for table in (self._table, self._errors)]
        targets = [target for rows in clear for of_row in rows["examples"] for target in of_row]
        return list({spelt(target): target for target in targets}.values())

    @property
    def uncertainty(self) -> str:
        """Which kind the intervals carry."""
        if self.n_models == 1:
            return "between targets, for this one model; a retrained one may differ"
        return f"between targets and between retrainings, over {self.n_models} models"

    def summary(self, k: int = 8) -> Summary:
        """Text: the findings, and the leading rows of both tables.

        Parameters
        ----------
        k
            How many rows of each table.
        """
        k, level = whole_number("k", k, 1), f"{100 * self.confidence:g}% interval"
        title = f"Audit of {counted(self.n_targets, self._noun)}: loss {number(self.loss)}"
        if self.accuracy is not None:
            title += f", accuracy {self.accuracy:.1%}"
        lines = [title, "=" * WIDTH, *map(wrapped, self.sentences)]
        lines += ["", "What it costs to remove each"]
        lines += self._lines(self._table, k, ["loss", level], "accuracy", ".table")
        if len(self._errors):
            lines += ["", f"What pushes the {self._wrong} the wrong way"]
            lines += self._lines(self._errors, k, ["push", level], "fixed", ".errors")
        lines += ["", wrapped(self.uncertainty, "Uncertainty: ")]
        lines.append(wrapped(f"The outputs were read as {self.returns}.", "Note: "))
        lines += [wrapped(note, "Note: ") for note in self.notes]
        lines += [wrapped(warning, "Warning: ") for warning in self.warnings]
        return Summary("\n".join(lines).replace(MINUS, "-"))

    def plot(self, kind: str = "table", *, k: int = 10, ax: Any = None) -> Any:
        """A forest plot of the leading rows. Returns the Axes.

        Parameters
        ----------
        kind
            "table" or "errors".
        k
            How many rows.
        ax
            The Axes to draw on; by default a new figure's.
        """
        if kind == "table":
            rows, title = self._table, "What the model leans on"
            measure = f"Rise in the loss of {counted(self.n_targets, self._noun)} without it"
        elif kind == "errors":
            rows, title = self._errors, "What pushes its errors"
            measure = f"Push the wrong way{self._unit}, in the {self._wrong}"
        else:
            raise unknown("kind of plot", kind, ["table", "errors"])
        rows = rows.head(whole_number("k", k, 1)).fillna({"qvalue": 1.0})
        rows = rows.assign(name=[_short_text(row) for row in rows.itertuples()])
        xlabel = (
            f"{measure}, with {100 * self.confidence:g}% intervals\nUncertainty: {self.uncertainty}"
        )
        return draw_forest(
            rows, q=round(1 - self.confidence, 10), title=title, xlabel=xlabel, ax=ax
        )

    def to_html(
        self,
        path: Destination = None,
        *,
        k: int = 8,
        reports: Destination = None,
        explanations: Iterable[Explained | Failure] = (),
    ) -> str | None:
        """A page of the findings and both tables, in one file that needs no network.

        Parameters
        ----------
        path
            Where to write it. Without one, its text is returned.
        k
            How many rows of each table to list, beside the clear ones.
        reports, explanations
            A file name such as "node-{target}.html", and explanations of `examples`. Their reports
            are then written too, and the pages link to each other.
        """
        results = [exp._result for exp in explanations if not isinstance(exp, Failure)]  # noqa: SLF001
        if bool(results) != (reports is not None):
            raise ValueError(
                "reports= and explanations= go together. Explain the targets in .examples, as "
                "with explainer.explain_many(nodes=audit.examples)."
            )
        linked = Reports.of(reports, dict(enumerate(results)), path, None)
        by_name = {target_name(result) or "": result for result in results}
        examples = page.Examples(self._noun, by_name, linked)
        return deliver(self._answer(whole_number("k", k, 1), examples).to_html(), path)

    def to_json(self, path: Destination = None) -> str | None:
        """The figures, the sentences and both tables.

        Parameters
        ----------
        path
            Where to write it. Without one, its text is returned.
        """
        record = {
            "schema": "surrograph.audit/1",
            **{name: value for name, value in vars(self).items() if not name.startswith("_")},
            "uncertainty": self.uncertainty,
            "sentences": self.sentences,
            "table": self._table.to_dict("records"),
            "errors": self._errors.to_dict("records"),
        }
        return write_json(record, path)

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self._answer(5, page.Examples(self._noun, {}, None)).to_notebook()

    def _answer(self, k: int, examples: page.Examples) -> Answer:
        def part(title: str, attribute: str, measure: str, shares: Mapping[str, str]) -> PagePart:
            all_rows = self._table if attribute == "table" else self._errors
            rows = page.listed(all_rows, k, self.confidence)
            rows = rows.assign(text=[_short_text(row) for row in rows.itertuples()])
            n_more, shares = len(all_rows) - len(rows), {} if self.accuracy is None else shares
            table = page.table(attribute, rows, n_more, self.confidence, measure, shares, examples)
            return PagePart(title, [table])

        parts = [
            part("What it costs to remove each", "table", "Loss", {"Accuracy lost": "accuracy"})
        ]
        if len(self._errors):
            title = f"What pushes the {self._wrong} the wrong way"
            parts.append(part(title, "errors", "Push", {"Put right": "fixed"}))
        tiles = [Tile("Loss", number(self.loss), "with nothing removed")]
        if self.accuracy is not None:
            tiles.append(Tile("Accuracy", f"{self.accuracy:.1%}", self._wrong))
        tiles.append(Tile("Targets", f"{self.n_targets:,}", f"{self._noun}s with labels"))
        n_leading = len(self._clear(self._table))
        # The table has the rest of what the model leans on.
        sentences = self.sentences
        del sentences[2:n_leading]
        title = "What the model leans on"
        if n_leading:  # the finding is the title, and its cost opens the text
            title, _, sentences[0] = sentences[0].rpartition(". ")
        return Answer(
            kicker=f"Audit of {counted(self.n_targets, self._noun)}",
            title=title,
            lede=[Phrase(" ".join(sentences))],
            tiles=tiles,
            parts=parts,
            uncertainty=self.uncertainty,
            terms=page.TERMS,
            facts={
                "Removal": "each alone: a feature gives way to its baseline, and edges are deleted",
                "Outputs": f"read as {self.returns}",
            },
            warnings=self.warnings,
            notes=self.notes,
        )

    @property
    def _wrong(self) -> str:
        return counted(
            self.n_wrong, "largest error" if self.accuracy is None else "wrong prediction"
        )

    @property
    def _unit(self) -> str:
        return "" if self.accuracy is None else " in log-odds"

    def _clear(self, table: pd.DataFrame) -> pd.DataFrame:
        is_clear = (table["coef"] > 0) & (table["qvalue"] <= 1 - self.confidence)
        return table[is_clear].head(_MOST_SENTENCES)

    def _lines(
        self, table: pd.DataFrame, k: int, header: list[str], share: str, attribute: str
    ) -> list[str]:
        rows = [
            [
                one_line(_short_text(row), 34),
                signed(row.coef),
                interval(row.ci_low, row.ci_high),
                p_value(row.qvalue),
            ]
            for row in table.head(k).itertuples()
        ]
        header = ["", *header, "q"]
        if self.accuracy is not None:
            header.append(share)
            for cells, value in zip(rows, table[share].head(k), strict=True):
                cells.append(f"{value:.1%}")
        more = [f"... and {len(table) - k:,} more in {attribute}"] if len(table) > k else []
        return [*aligned(header, rows), *more]


def _text(row: Any) -> str:
    return Part(row.kind, row.name).text


def _short_text(row: Any) -> str:
    return capital(_text(row)) if row.kind == "graph" else capital(_text(row).removeprefix("the "))


def _with_interval(row: Any) -> str:
    return f"{number(row.coef)} ({number(row.ci_low)} to {number(row.ci_high)})"


def _copied(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(examples=table["examples"].map(list))
