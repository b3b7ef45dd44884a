"""An audit's tables as those of a page."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from surrograph._report.answers import Row, Table, examples_anchor
from surrograph._report.examples import Card, Reports, spelt
from surrograph._report.forest import forest_cells
from surrograph._report.text import MINUS, capital, one_line
from surrograph._report.view import View
from surrograph._results import Result

TERMS = {
    "Loss": "How far the mean loss rises when that alone is removed. Two things that stand in for "
    "each other both look cheap.",
    "Accuracy lost": "How far the accuracy falls without it.",
    "Push": "What it adds to the log-odds of the predicted class against the true one, or to a "
    "regression's absolute error.",
    "Put right": "The share of the wrong predictions that are right without it.",
    "q": "A p-value corrected for the number of rows: the smaller, the surer. Grey rows are not "
    "clear.",
    "Examples": "The targets on which it has that effect most strongly.",
}
_MOST_ROWS = 40
_LEAST_SHARE = 0.01
_ROLES = ("Strongest", "Second", "Third")


@dataclass(frozen=True)
class Examples:
    """How a page names an audit's targets, and links to those that have been explained."""

    noun: str
    results: Mapping[str, Result]
    """By `target_name`."""
    reports: Reports | None

    def cards(
        self, kind: str, name: Hashable, targets: Sequence[object], anchor: str
    ) -> list[Card]:
        cards = []
        for role, target in zip(_ROLES, map(spelt, targets), strict=False):
            link = None
            if self.reports is not None and target in self.results:
                result = self.results[target]
                link = self.reports.link(result, back=anchor, **_opening(result, kind, name))
            cards.append(Card(role, one_line(f"{capital(self.noun)} {target}"), "", link=link))
        return cards


def listed(rows: pd.DataFrame, k: int, confidence: float) -> pd.DataFrame:
    """The first `k` rows, and the others that are clear and not negligible beside the first."""
    is_large = rows["coef"] > max(0, _LEAST_SHARE * rows["coef"].max())
    is_clear = is_large & (rows["qvalue"] <= 1 - confidence)
    is_listed = (np.arange(len(rows)) < k) | is_clear
    return rows[is_listed].head(max(k, _MOST_ROWS))


def table(
    attribute: str,
    rows: pd.DataFrame,
    n_more: int,
    confidence: float,
    measure: str,
    shares: Mapping[str, str],
    examples: Examples,
) -> Table:
    """`rows` have a `text` each, and `shares` has the further columns by heading."""
    named = rows.assign(name=rows["text"]).fillna({"qvalue": 1.0})
    cells, made = forest_cells(named, round(1 - confidence, 10)), []
    for place, row in enumerate(rows.to_dict("records")):
        anchor = examples_anchor(attribute, place)
        cards = examples.cards(row["kind"], row["name"], row["examples"], anchor)
        figures = [f"{row[column]:.1%}".replace("-", MINUS) for column in shares.values()]
        made.append(Row(cells[place], figures, cards=cards))
    remark = f"And {n_more:,} more, in audit.{attribute}." if n_more else ""
    level = f"{100 * confidence:g}%"
    return Table(attribute, "Removed", made, level, measure, list(shares), remark=remark)


def _opening(result: Result, kind: str, name: Hashable) -> dict[str, str]:
    """The state in which a target's report shows this feature or relation."""
    if kind == "relation":
        return {"table": "edges", "find": str(name[1] if isinstance(name, tuple) else name)}
    if kind != "graph" and "features" in View(result).tables:
        return {"table": "features", "find": spelt(name)}
    return {}
