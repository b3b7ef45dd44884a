"""The interactive page, and the compact form for notebooks."""

from typing import Any

import numpy as np

from surrograph._arrays import Floats
from surrograph._options import whole_number
from surrograph._report import colours, page_graph, provenance, story, summary, text
from surrograph._report.forest import forest_cells
from surrograph._report.packing import pack
from surrograph._report.page import render
from surrograph._report.page_numbers import numbers
from surrograph._report.picture import picture
from surrograph._report.scene import Choice
from surrograph._report.text import Destination
from surrograph._report.variants import SCALES, variants
from surrograph._report.view import BOTH_WAYS, ONE_WAY, View
from surrograph._results import Result
from surrograph._results.sanity import Sanity

_PALETTE = ("SCALE", "TRIVIAL", "INK", "MUTED", "OUTLINE", "RULE", "PAPER", "SUPPORTS", "OPPOSES")


def to_html(
    result: Result,
    path: Destination = None,
    *,
    k: int = 10,
    layout: Any = None,
    class_names: Any = None,
    title: str | None = None,
    sanity: Sanity | None = None,
) -> str | None:
    view, k = View(result, class_names), whole_number("k", k, 1)
    untrained = {} if sanity is None else _untrained(view, sanity)
    still, views = _still(view, layout, (520, 400), k), variants(view)
    data = page_graph.graph(view, layout) | numbers(views, untrained)
    data |= {"k": k, "arrows": [BOTH_WAYS, ONE_WAY], "nodeNoun": view.noun("nodes")}
    data["colours"] = {name.lower(): getattr(colours, name) for name in _PALETTE}
    readouts = [one.result.readout for one in views]
    page = render(
        "explanation.html",
        **still,
        title=story.headline(view) if title is None else title,
        variants=[_words(one) for one in views],
        outputs={r.output: view.class_name(int(r.output)) for r in readouts},
        scales={r.scale: SCALES[r.scale] for r in readouts},
        sanity=sanity,
        meaning=view.in_own_words(summary.meaning(view.result)),
        recipe=provenance.recipe(view),
        foot=provenance.foot([result]),
        data=pack(data),
    )
    return text.deliver(page, path)


def to_notebook(result: Result) -> str:
    view = View(result)
    still = _still(view, None, (380, 290), 8)
    return render("notebook.html", **still, title=story.headline(view), words=_words(view))


def _words(view: View) -> dict[str, Any]:
    facts = summary.facts(view.result)
    return {
        "drivers": story.drivers(view),
        "cautions": list(view.whole.warnings),
        "tiles": story.tiles(view),
        "uncertainty": facts["Uncertainty"],
        "facts": {
            name: facts[name] for name in ("Players", "Samples", "Path", "Surrogate", "Tests")
        },
    }


def _still(view: View, layout: Any, size: tuple[float, float], k: int) -> dict[str, Any]:
    """The `k` leading rows and their picture, for where no script runs."""
    table, drawn = view.table(None), None
    if view.game.remove != ("features",):
        drawn = picture(view, layout, size, Choice(k, k, view.q), 2 * size[0])
    cells = forest_cells(view.rows(table, k), view.q)
    return {"view": view, "drawn": drawn, "cells": cells, "table": table}


def _untrained(view: View, sanity: Sanity) -> dict[str, Floats]:
    """The check's p-values in the players' order, under the name of their table."""
    if not isinstance(sanity, Sanity):
        raise TypeError(
            f"sanity= takes what explainer.sanity() gives; got {type(sanity).__name__}."
        )
    checked = View(sanity.result)
    same = checked.task.label == view.task.label and checked.players.n == view.players.n
    if not same or not np.allclose(checked.game.prediction, view.game.prediction):
        raise ValueError(f"sanity= is the check of another result, for {checked.task.label}.")
    fitting = [t for t in checked.tables if len(checked.order(t)) == len(sanity.pvalues)]
    tables = [t for t in fitting if t == sanity.pvalues.name] or fitting[:1]
    return {t: sanity.pvalues.to_numpy(float)[np.argsort(checked.order(t))] for t in tables}
