"""A page that answers one question with a sentence and some tables of estimates. It has no script.

Findings, rules, audits and paths each say what is on theirs, and share this form.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from surrograph._report.examples import Card
from surrograph._report.forest import ForestCell
from surrograph._report.page import render
from surrograph._report.story import Phrase, Tile


class SketchNode(NamedTuple):
    at: list[float]
    text: str
    is_target: bool


class Sketch(NamedTuple):
    """A motif's small picture, in a box of 130 by 76."""

    nodes: list[SketchNode]
    lines: list[list[float]]
    is_absent: bool = False


class Stop(NamedTuple):
    """A node on a path, and the words on the edge that leaves it."""

    name: str
    is_target: bool
    step: str


@dataclass(frozen=True)
class Row:
    cell: ForestCell
    figures: Sequence[str] = ()
    """One for each of the table's `columns`."""
    flag: str = ""
    """A word of caution, after the name."""
    sketches: Sequence[Sketch] = ()
    path: Sequence[Stop] = ()
    cards: Sequence[Card] = ()


@dataclass(frozen=True)
class Table:
    id: str
    heading: str
    """Of the column of names."""
    rows: Sequence[Row]
    level: str
    """Of the intervals, such as "95%"."""
    measure: str = "Effect"
    columns: Sequence[str] = ()
    has_q: bool = True
    remark: str = ""


@dataclass(frozen=True)
class Part:
    title: str
    tables: Sequence[Table]
    sentences: Sequence[str] = ()


@dataclass(frozen=True)
class Answer:
    kicker: str
    title: str
    lede: Sequence[Phrase]
    parts: Sequence[Part]
    uncertainty: str
    terms: Mapping[str, str]
    facts: Mapping[str, str]
    """How it was made."""
    tiles: Sequence[Tile] = ()
    warnings: Sequence[str] = ()
    notes: Sequence[str] = ()
    foot: Mapping[str, str] = field(default_factory=dict)

    def to_html(self) -> str:
        return render("answer.html", answer=self, title=self.title, foot=self.foot)

    def to_notebook(self) -> str:
        return render("answer_notebook.html", answer=self)


def examples_anchor(table_id: str, row: int) -> str:
    """Where a page opens a row's examples. Rows count from 0."""
    return f"{table_id}-{row + 1}-examples"
