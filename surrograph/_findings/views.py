"""Findings as text, as a plot, as a page and as LaTeX."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from surrograph._findings import examples
from surrograph._findings.motifs import Motif
from surrograph._findings.notation import to_graph
from surrograph._findings.sections import HEADINGS, Method, Section
from surrograph._report.axes import new_axes
from surrograph._report.forest import draw_forest, forest_cells
from surrograph._report.page import render
from surrograph._report.tables import latex_table, latex_text
from surrograph._report.text import MINUS, ems, one_line
from surrograph._text import WIDTH, aligned, counted, wrapped


def text(sections: Sequence[Section], method: Method, warnings: Sequence[str]) -> str:
    lines = [f"Findings from {counted(method.n_explanations, 'explanation')}", "=" * WIDTH]
    lines += [wrapped(fact, f"{name:<12}") for name, fact in method.facts.items()]
    for section in sections:
        lines += ["", "", section.title, *map(wrapped, section.verdicts)]
        for table, heading in HEADINGS.items():
            if rows := _cells(section.rows[table], method):
                header = [heading.lower(), "effect", f"{method.percent} interval", "q", "clusters"]
                lines += ["", *aligned(header, rows)]
            if section.n_more(table):
                lines.append(f"... and {section.n_more(table):,} more in .{table}")
    lines += ["", *(wrapped(message, "Warning: ") for message in warnings), wrapped(method.meaning)]
    return "\n".join(lines).replace(MINUS, "-")


def latex(sections: Sequence[Section], table: str, method: Method, **float_: str | None) -> str:
    header = ["Output", HEADINGS[table], "Effect", f"{method.percent} interval"]
    rows = [
        [latex_text(cell).replace(MINUS, "$-$") for cell in (section.output.number, *row)]
        for section in sections
        for row in _cells(section.rows[table], method)
    ]
    return latex_table([*map(latex_text, header), "$q$", "Clusters"], rows, "rlrrrr", **float_)


def plot(sections: Sequence[Section], table: str, method: Method, ax: Any) -> Any:
    if ax is not None and len(sections) > 1:
        numbers = [section.output.number for section in sections]
        raise ValueError(f"One ax= shows one output. Choose among {numbers} with output=.")
    axes = [ax]
    if len(sections) > 1:
        heights = [1.45 + 0.28 * max(len(section.rows[table]), 2) for section in sections]
        names = [one_line(name, 48) for section in sections for name in section.rows[table]["name"]]
        width = 6.4 + max(map(ems, names), default=0) * 10 / 72
        figure = new_axes(None, width, sum(heights)).figure
        figure.clear()
        axes = list(figure.subplots(len(sections), height_ratios=[h - 1 for h in heights]))
    what = (
        "Summed effect of the motif's edges" if table == "motifs" else f"Effect of one {table[:-1]}"
    )
    drawn = [
        draw_forest(
            # A row that was not tested must not look like a clear one.
            section.rows[table].fillna({"qvalue": 1.0}),
            q=method.alpha,
            title=section.title,
            xlabel=f"{what}, with {method.percent} intervals\nUncertainty: {method.uncertainty}",
            ax=each,
        )
        for section, each in zip(sections, axes, strict=True)
    ]
    return drawn if len(drawn) > 1 else drawn[0]


def page(sections: Sequence[Section], method: Method, warnings: Sequence[str], title: str) -> str:
    """The leading rows with their examples drawn, and all other clear rows with theirs named."""
    shown = []
    for section in sections:
        tables = {}
        for of, whole in section.whole.items():
            rows = whole[(np.arange(len(whole)) < section.k) | (whole["qvalue"] < method.alpha)]
            tables[of] = _page_cells(rows, of, method)
            for i, (cell, row) in enumerate(zip(tables[of], rows.itertuples(), strict=True)):
                cell["examples"] = [
                    {
                        "role": one.role,
                        "caption": examples.caption(one),
                        "drawn": i < section.k
                        and of != "features"
                        and examples.draw(one, of, row.pattern),
                    }
                    for one in row.examples
                ]
        shown.append((section, {of: cells for of, cells in tables.items() if cells}))
    return render(
        "findings.html",
        title=title,
        sections=shown,
        method=method,
        warnings=warnings,
        foot=method.foot,
    )


def notebook(sections: Sequence[Section], method: Method, warnings: Sequence[str]) -> str:
    shown = [
        (one, {of: _page_cells(rows, of, method) for of, rows in one.rows.items() if len(rows)})
        for one in sections
    ]
    return render("findings_compact.html", sections=shown, method=method, warnings=warnings)


def _forest(rows: pd.DataFrame, method: Method) -> list[dict[str, Any]]:
    forest = forest_cells(rows.fillna({"qvalue": 1.0}), method.alpha)
    cells: list[dict[str, Any]] = [dict(cell) for cell in forest]
    for cell, row in zip(cells, rows.itertuples(), strict=True):
        cell["clusters"] = f"{row.n_clusters:,}"
        if np.isnan(row.qvalue):
            cell |= {"interval": "too few", "q": ""}
    return cells


def _cells(rows: pd.DataFrame, method: Method) -> list[list[str]]:
    columns = ("name", "effect", "interval", "q", "clusters")
    return [[cell[name] for name in columns] for cell in _forest(rows, method)]


def _page_cells(rows: pd.DataFrame, of: str, method: Method) -> list[dict[str, Any]]:
    cells = _forest(rows, method)
    for cell, row in zip(cells, rows.itertuples(), strict=True):
        if of == "motifs":
            cell |= {"drawing": _drawing(row.pattern), "share": f"{row.share:.0%}"}
    return cells


def _drawing(motif: Motif) -> dict[str, Any]:
    """Nodes and lines to fit a box of 130 by 76."""
    import networkx as nx

    graph = to_graph(motif)
    # From the usual circle a path can fold up. The circle only parts nodes that would coincide.
    spread, circle = nx.spectral_layout(graph), nx.circular_layout(graph)
    layout = nx.kamada_kawai_layout(graph, pos={n: spread[n] + 0.1 * circle[n] for n in graph})
    points = np.array([layout[node] for node in graph])
    points -= points.mean(axis=0)
    points = points @ np.linalg.svd(points)[2].T  # the long way round goes across
    points -= (points.max(axis=0) + points.min(axis=0)) / 2
    length = np.mean([np.linalg.norm(points[a] - points[b]) for a, b in graph.edges])
    room = np.array([54, 28]) / np.maximum(points.max(axis=0), 1e-9)
    points = (points * min(*room, 32 / length) + [65, 38]).round(1)
    nodes = [
        {"at": points[node].tolist(), "text": _initials(data["text"]), "anchor": data["anchor"]}
        for node, data in graph.nodes(data=True)
    ]
    return {"nodes": nodes, "lines": [[*points[a], *points[b]] for a, b in graph.edges]}


def _initials(label: str) -> str:
    """Two characters for a node's circle: "Cl", "mo" for "movie", "g3" for "group 3"."""
    words = one_line(label).split()
    return words[0][0] + words[-1][0] if len(words) > 1 else "".join(words)[:2]
