"""The interactive page, and the compact form for notebooks."""

import base64
import gzip
import json
from typing import Any

import numpy as np

from surrograph._arrays import Floats
from surrograph._options import whole_number
from surrograph._players import HELD
from surrograph._report import story, summary, text
from surrograph._report.canvas import Canvas
from surrograph._report.forest import clear, forest_cells
from surrograph._report.page import render
from surrograph._report.picture import picture
from surrograph._report.text import Destination
from surrograph._report.view import BOTH_WAYS, NOUNS, ONE_WAY, View
from surrograph._results import Result
from surrograph._results.contrasts import switches
from surrograph._text import p_value

_DRAWN = 36


def to_html(
    result: Result,
    path: Destination = None,
    *,
    k: int = 10,
    layout: Any = None,
    class_names: Any = None,
    title: str | None = None,
) -> str | None:
    view, k = View(result, class_names), whole_number("k", k, 1)
    # Everything drawn gets its colour, and the page's controls choose which to show.
    drawn = _picture(view, layout, (540, 470), leading=max(k, _DRAWN), k=None, q=1)
    levels = sorted({0.001, 0.01, 0.05, 0.1, 0.2, view.q})
    data = {
        "nodes": view.node_texts,
        "arrows": [BOTH_WAYS, ONE_WAY],
        "levels": levels,
        "level": levels.index(view.q),
        "k": k,
        "tables": [_table(view, table, levels, drawn) for table in view.tables],
    }
    packed = gzip.compress(json.dumps(data, separators=(",", ":")).encode(), 6, mtime=0)
    page = render(
        "explanation.html",
        **_shared(view, k),
        title=story.headline(view) if title is None else title,
        drawn=drawn,
        tiles=story.tiles(view),
        facts=summary.facts(view.result),
        meaning=summary.meaning(view.result),
        recipe=story.recipe(view),
        data=base64.b64encode(packed).decode(),
    )
    return text.deliver(page, path)


def to_notebook(result: Result) -> str:
    view = View(result)
    drawn = _picture(view, None, (380, 290), leading=12, k=None, q=view.q)
    return render("notebook.html", **_shared(view, 8), title=story.headline(view), drawn=drawn)


def _picture(view: View, layout: Any, size: tuple[float, float], **choice: Any) -> Canvas | None:
    if view.problem.remove == ("features",):
        return None
    return picture(
        view, "auto" if layout is None else layout, size, line_width=2 * size[0], **choice
    )


def _shared(view: View, k: int) -> dict[str, Any]:
    table = view.table(None)
    cells = forest_cells(view.rows(table, k), view.q)
    return {
        "view": view,
        "drivers": story.drivers(view),
        "cautions": story.cautions(view),
        "cells": cells,
        "table": table,
        "noun": NOUNS[table],
        "total": len(view.order(table)),
        "wordy": any(len(cell["name"]) > 22 for cell in cells),
    }


def _table(view: View, table: str, levels: list[float], drawn: Canvas | None) -> dict[str, Any]:
    """Every row of a table, column by column, which compresses well."""
    rows = view.statistics(table)
    columns: dict[str, Any] = {
        "key": table,
        "noun": NOUNS[table],
        "coef": _rounded(rows["coef"].to_numpy()),
        "low": _rounded(rows["ci_low"].to_numpy()),
        "high": _rounded(rows["ci_high"].to_numpy()),
        "q": [p_value(value) for value in rows["qvalue"].tolist()],
        "exact": rows["exact"].astype(int).tolist(),
        # The strictest level that a row passes, judged before any rounding.
        "passes": np.sum([~clear(rows, level) for level in levels], axis=0).tolist(),
        "tested": bool((rows["qvalue"].notna() & ~rows["exact"]).any()),
        "marks": _marks(view, table, drawn),
    }
    if table not in ("edges", "directed_edges"):
        if table == "nodes":
            columns["source"] = np.argsort(view.node_ranks)[-len(rows) :].tolist()
        return columns | {"names": view.names(table, np.arange(len(rows)))}
    source, target, one_way, suffix = view.edge_parts(table)
    ends = {"source": source, "target": target, "arrow": one_way * 1, "suffix": suffix}
    return columns | {name: values.tolist() for name, values in ends.items()}


def _rounded(values: Floats) -> list[float | None]:
    """To the three digits that the page shows."""
    return [float(f"{value:.3g}") if value == value else None for value in values.tolist()]


def _marks(view: View, table: str, drawn: Canvas | None) -> dict[int, list[str]]:
    """For each row that is in the picture, the marks that stand for it."""
    players, order = view.players, view.order(table)
    known = {handle.shape.mark for handle in drawn.handles} - {""} if drawn else set()
    if table in ("edges", "nodes"):
        return {int(mark[1:]): [mark] for mark in sorted(known) if mark[0] == table[0]}

    edge_ranks = np.argsort(view.order("edges"))[players.edge_row[players.edge_row != HELD]]
    drawn_ranks = [int(mark[1:]) for mark in known if mark[0] == "e"]
    edges = np.flatnonzero(np.isin(edge_ranks, drawn_ranks))
    if table == "directed_edges":
        ranks = np.argsort(order)
        return {int(ranks[edge]): [f"e{edge_ranks[edge]}"] for edge in edges}

    by_switch: dict[int, set[str]] = {}
    for edge in edges:
        by_switch.setdefault(players.edge_switch[edge], set()).add(f"e{edge_ranks[edge]}")
    for switch, rank in zip(players.node_switch, view.node_ranks, strict=True):
        by_switch.setdefault(switch, set()).update({f"n{rank}"} & known)
    pairs = view.analysis.fit.pairs
    members = pairs if table == "interactions" else switches(players, table)[:, None]
    assert members is not None
    found = [set().union(*(by_switch.get(s, ()) for s in row if s >= 0)) for row in members[order]]
    return {rank: sorted(marks) for rank, marks in enumerate(found) if marks}
