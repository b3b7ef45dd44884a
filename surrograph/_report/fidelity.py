"""Curves of `evaluate`'s measures against the size of the subgraph."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import cycle
from typing import TYPE_CHECKING

import pandas as pd

from surrograph._errors import unknown
from surrograph._report import colours, text
from surrograph._report.axes import literal, new_axes, tidy

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_AXES = {"sparsity": "Sparsity (share of the edges left out)", "k": "Edges kept (k)"}
_MEASURES = {
    "fidelity": "Fidelity error (lower is better)",
    "fid_plus": "Fidelity+ (higher is better)",
    "fid_minus": f"Fidelity{text.MINUS} (lower is better)",
    "characterization": "Characterization (higher is better)",
}
# Okabe and Ito's colours, which readers with any colour vision tell apart.
_INKS = (colours.INK, "#e69f00", "#009e73", "#56b4e9", "#cc79a7", "#d55e00", "#0072b2")
_STROKES = (("-", "o"), ("--", "s"), (":", "^"), ("-.", "D"))


def plot_fidelity(
    table: pd.DataFrame,
    metrics: str | Sequence[str] = "fidelity",
    *,
    x: str = "sparsity",
    title: str = "",
    ax: Axes | None = None,
) -> Axes:
    """A curve per method and metric, from a table with a row per method and size."""
    if x not in _AXES:
        raise unknown("x=", x, _AXES)
    metrics = [metrics] if isinstance(metrics, str) else list(metrics)
    known = [name for name in table.select_dtypes("number") if name not in _AXES]
    for metric in metrics:
        if metric not in known:
            raise unknown("metric", metric, known)
    ax, inks = new_axes(ax, 6.2, 4), cycle(_INKS)
    lines, names = [], []
    for method, unsorted in table.groupby("method", sort=False):
        rows = unsorted.sort_values(x)
        ink = colours.OUTLINE if method == "random" else next(inks)
        for metric, (dashes, marker) in zip(metrics, cycle(_STROKES)):
            lines += ax.plot(rows[x], rows[metric], dashes, color=ink, marker=marker, markersize=4)
            name = text.one_line(method, 40)
            names.append(f"{name}, {metric}" if len(metrics) > 1 else name)
    tidy(ax, title, _AXES[x])
    quiet = literal(fontsize=9, color=colours.MUTED)
    ax.set_ylabel(_MEASURES.get(metrics[0], metrics[0]) if len(metrics) == 1 else "", **quiet)
    ax.tick_params(axis="y", labelsize=9, labelcolor=colours.MUTED, color=colours.TRIVIAL)
    if x == "k":
        ax.locator_params(axis="x", integer=True)
    legend = ax.legend(lines, ["..."] * len(lines), frameon=False)
    for entry, name in zip(legend.get_texts(), names, strict=True):
        entry.set(text=name, **literal(fontsize=9))
    return ax
