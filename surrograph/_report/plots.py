"""The plots of a result, and of some of its edges."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import TYPE_CHECKING

import numpy as np

from surrograph._arrays import Ints
from surrograph._errors import unknown
from surrograph._options import whole_number
from surrograph._report import story, text
from surrograph._report.forest import draw_forest
from surrograph._report.graph_plot import draw_graph
from surrograph._report.picture import (
    Focus,
    LayoutOption,
    focused_scene,
    leading_scene,
    resolve_layout,
)
from surrograph._report.summary import uncertainty
from surrograph._report.view import ClassNames, View
from surrograph._report.waterfall import draw_waterfall
from surrograph._results import Result
from surrograph._text import counted

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TAKES = {"graph": ("q", "layout"), "forest": ("q", "table"), "waterfall": ()}


def plot(
    result: Result,
    kind: str = "graph",
    *,
    k: int | None = None,
    q: float | None = None,
    table: str | None = None,
    layout: LayoutOption = None,
    class_names: ClassNames = None,
    title: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    if kind not in _TAKES:
        raise unknown("kind of plot", kind, _TAKES)
    for name, given in {"q": q, "table": table, "layout": layout}.items():
        if given is not None and name not in _TAKES[kind]:
            raise TypeError(f"A {kind} plot takes no {name}=.")
    view = View(result, class_names)
    k = None if k is None else whole_number("k", k, 1)
    if q is not None and not (isinstance(q, Real) and 0 < float(q) <= 1):
        raise ValueError(f"q must be above 0 and at most 1, such as 0.05; got {q!r}.")
    q = view.q if q is None else q
    title = text.one_line(story.headline(view), 72) if title is None else title
    if kind == "waterfall":
        return draw_waterfall(view, k=k or 10, title=title, ax=ax)
    if kind == "graph" and view.has_picture:
        resolved = resolve_layout(view, layout)
        scene = leading_scene(view, resolved.most_edges, k, q)
        return draw_graph(view, scene, resolved, title=title, ax=ax)
    return _plot_forest(view, view.table(table), k or 15, q, title, ax)


def _plot_forest(view: View, table: str, k: int, q: float, title: str, ax: Axes | None) -> Axes:
    rows, n_rows, n_models = view.rows(table, k, 32), view.n_rows(table), view.result.n_models
    xlabel = f"Effect on the {view.quantity}"
    if rows["std_err"].gt(0).any():
        xlabel += f", with {view.level} interval"
    leading = f"The {len(rows)} most important of" if len(rows) < n_rows else "By importance, all"
    xlabel += f"\n{leading} {counted(n_rows, view.noun(table))}"
    if n_models > 1:
        xlabel += f"\nUncertainty: {uncertainty(n_models)}"
    return draw_forest(rows, q=q, n_models=n_models, title=title, xlabel=xlabel, ax=ax)


def plot_edges(
    view: View,
    ranks: Ints,
    *,
    deleted: bool = False,
    added: Sequence[tuple[int, int]] = (),
    texts: Mapping[int, str] | None = None,
    layout: LayoutOption = None,
    title: str,
    ax: Axes | None = None,
) -> Axes:
    """The graph with only these rows of the edges' table in colour, and crossed out if `deleted`.

    `added` pairs are drawn dashed. Their nodes are positions in the whole graph, and `texts` has a
    name or label for those that the result may not list.
    """
    extra_nodes = {node: str(node) for pair in added for node in pair} | dict(texts or {})
    view = View(view.whole, view.class_names, extra_nodes)
    pairs = np.searchsorted(view.players.node_id, np.array(added, dtype=np.int64).reshape(-1, 2).T)
    resolved = resolve_layout(view, layout)
    scene = focused_scene(view, resolved.most_edges, Focus(ranks, added=pairs, is_deleted=deleted))
    return draw_graph(view, scene, resolved, title=title, ax=ax)
