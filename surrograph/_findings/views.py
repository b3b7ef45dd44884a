"""Findings as text, as a plot, as a page and as LaTeX."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from surrograph._findings import examples
from surrograph._findings.motifs import Motif
from surrograph._findings.notation import to_graph
from surrograph._findings.sections import HEADINGS, Method, Section
from surrograph._report.answers import Answer, Part, Row, Sketch, SketchNode, Table, examples_anchor
from surrograph._report.axes import new_axes
from surrograph._report.examples import Reports
from surrograph._report.forest import ForestCell, draw_forest, forest_cells
from surrograph._report.picture.layout import kamada_kawai, pair_of
from surrograph._report.story import Phrase
from surrograph._report.tables import latex_table, latex_text
from surrograph._report.text import MINUS, ems, one_line
from surrograph._text import WIDTH, aligned, counted, wrapped

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOTIFS_IN_A_NOTEBOOK = 3
_SKETCH_CENTRE, _SKETCH_REACH, _SKETCH_EDGE = (65, 38), (54, 28), 32
_LEDE = (
    Phrase("What "),
    Phrase("supports", "supports"),
    Phrase(" or "),
    Phrase("opposes", "opposes"),
    Phrase(
        " each output across many predictions, with the largest sure effect first. Grey rows have "
        "no clear effect."
    ),
)


def text(sections: Sequence[Section], method: Method, warnings: Sequence[str]) -> str:
    lines = [f"Findings from {counted(method.n_explanations, 'explanation')}", "=" * WIDTH]
    lines += [wrapped(fact, f"{name:<12}") for name, fact in method.facts.items()]
    for section in sections:
        lines += ["", "", section.title, *map(wrapped, section.verdicts)]
        for table, heading in HEADINGS.items():
            rows = _texts(section.leading(table), method)
            if rows:
                header = [heading.lower(), "effect", f"{method.percent} interval", "q", "clusters"]
                lines += ["", *aligned(header, rows)]
            n_more = len(section.tables[table]) - len(rows)
            if n_more:
                lines.append(f"... and {n_more:,} more in .{table}")
    lines += ["", *(wrapped(message, "Warning: ") for message in warnings), wrapped(method.meaning)]
    return "\n".join(lines).replace(MINUS, "-")


def latex(
    sections: Sequence[Section], table: str, method: Method, caption: str | None, label: str | None
) -> str:
    words = ["Output", HEADINGS[table], "Effect", f"{method.percent} interval"]
    header = [*map(latex_text, words), "$q$", "Clusters"]
    rows = [
        [latex_text(cell).replace(MINUS, "$-$") for cell in (section.output.number, *row)]
        for section in sections
        for row in _texts(section.leading(table), method)
    ]
    return latex_table(header, rows, "rlrrrr", caption=caption, label=label)


def plot(
    sections: Sequence[Section], table: str, method: Method, ax: Axes | None
) -> Axes | list[Axes]:
    if ax is not None and len(sections) > 1:
        numbers = [section.output.number for section in sections]
        raise ValueError(f"One ax= shows one output. Choose among {numbers} with output=.")
    effect = f"Effect of one {table.removesuffix('s')}"
    if table == "motifs":
        effect = "Summed effect of the motif's edges"
    xlabel = f"{effect}, with {method.percent} intervals\nUncertainty: {method.uncertainty}"

    def forest(section: Section, ax: Axes | None) -> Axes:
        rows = _untested_as_unclear(section.leading(table))
        return draw_forest(rows, q=method.alpha, title=section.title, xlabel=xlabel, ax=ax)

    if len(sections) == 1:
        return forest(sections[0], ax)
    heights = [0.45 + 0.28 * max(len(section.leading(table)), 2) for section in sections]
    names = [one_line(name, 48) for section in sections for name in section.leading(table)["name"]]
    width = 6.4 + max(map(ems, names), default=0) * 10 / 72
    figure = new_axes(None, width, sum(heights) + len(sections)).figure
    figure.clear()
    return list(map(forest, sections, figure.subplots(len(sections), height_ratios=heights)))


def page(
    sections: Sequence[Section],
    method: Method,
    warnings: Sequence[str],
    title: str,
    reports: Reports | None,
) -> str:
    """The leading rows and all other clear ones, each with its examples."""

    def table_of(section: Section, key: str) -> Table:
        findings = section.tables[key]
        is_listed = (np.arange(len(findings)) < section.k) | (findings["qvalue"] < method.alpha)
        table = _table(section, key, findings[is_listed], method)
        rows = []
        for place, finding in enumerate(findings[is_listed].itertuples()):
            anchor = examples_anchor(table.id, place)
            cards = [
                examples.card(example, key, finding.pattern, reports, anchor)
                for example in finding.examples
            ]
            rows.append(replace(table.rows[place], cards=cards))
        n_more = len(findings) - len(rows)
        remark = f"And {n_more:,} more with no clear effect, in findings.{key}." if n_more else ""
        return replace(table, rows=rows, remark=remark)

    return _answer(sections, method, warnings, title, table_of).to_html()


def notebook(sections: Sequence[Section], method: Method, warnings: Sequence[str]) -> str:
    def table_of(section: Section, key: str) -> Table:
        n_rows = _MOTIFS_IN_A_NOTEBOOK if key == "motifs" else section.k
        return _table(section, key, section.tables[key].head(n_rows), method)

    return _answer(sections, method, warnings, "What drives the model", table_of).to_notebook()


def sketch(motif: Motif) -> Sketch:
    graph = to_graph(motif)
    xy = kamada_kawai(len(graph), tuple((pair_of(a, b), 1.0) for a, b in graph.edges))
    xy = xy - (xy.max(axis=0) + xy.min(axis=0)) / 2
    scale = min(_SKETCH_EDGE, *(_SKETCH_REACH / np.maximum(xy.max(axis=0), 1e-9)))
    points = (xy * scale + _SKETCH_CENTRE).round(1).tolist()
    nodes = [
        SketchNode(at, _initials(node.text), node.anchor)
        for at, node in zip(points, motif, strict=True)
    ]
    return Sketch(nodes, [[*points[a], *points[b]] for a, b in graph.edges])


def _answer(
    sections: Sequence[Section],
    method: Method,
    warnings: Sequence[str],
    title: str,
    table_of: Callable[[Section, str], Table],
) -> Answer:
    parts = []
    # A class with nothing to report would push the findings off the first screen.
    for section in sorted(sections, key=lambda section: not section.has_clear_rows):
        tables = [table_of(section, key) for key, rows in section.tables.items() if len(rows)]
        parts.append(Part(section.title, tables, section.verdicts))
    return Answer(
        kicker=f"Findings from {counted(method.n_explanations, 'explanation')}",
        title=title,
        lede=_LEDE,
        parts=parts,
        uncertainty=method.uncertainty,
        terms=method.terms,
        facts=method.facts,
        warnings=warnings,
        notes=[method.meaning],
        foot=method.foot,
    )


def _table(section: Section, key: str, findings: pd.DataFrame, method: Method) -> Table:
    rows = []
    for cell, finding in zip(_cells(findings, method), findings.itertuples(), strict=True):
        has_few = finding.few_targets and not np.isnan(finding.qvalue)
        row = Row(cell, [f"{finding.n_clusters:,}"], flag="few targets" if has_few else "")
        if key == "motifs":
            figures = [*row.figures, f"{finding.share:.0%}"]
            row = replace(row, figures=figures, sketches=[sketch(finding.pattern)])
        rows.append(row)
    columns = ["Clusters", "Found in"] if key == "motifs" else ["Clusters"]
    table_id = f"{key}-{section.output.number}"
    return Table(table_id, HEADINGS[key], rows, method.percent, columns=columns)


def _untested_as_unclear(findings: pd.DataFrame) -> pd.DataFrame:
    return findings.fillna({"qvalue": 1.0})


def _cells(findings: pd.DataFrame, method: Method) -> list[ForestCell]:
    cells = forest_cells(_untested_as_unclear(findings), method.alpha)
    for cell, qvalue in zip(cells, findings["qvalue"], strict=True):
        if np.isnan(qvalue):
            cell["interval"], cell["q"] = "too few", ""
    return cells


def _texts(findings: pd.DataFrame, method: Method) -> list[list[str]]:
    texts = []
    for cell, finding in zip(_cells(findings, method), findings.itertuples(), strict=True):
        clusters = f"{finding.n_clusters:,}"
        if finding.few_targets and not np.isnan(finding.qvalue):
            clusters = f"(few) {clusters}"
        texts.append([cell["name"], cell["effect"], cell["interval"], cell["q"], clusters])
    return texts


def _initials(label: str) -> str:
    """Two characters for a node's circle: "Cl", "mo" for "movie", "g3" for "group 3"."""
    words = one_line(label).removeprefix("terminal").split()
    return words[0][0] + words[-1][0] if len(words) > 1 else "".join(words)[:2]
