"""Effects with their intervals, a row each: as a plot, and as the rows of a page's table.

Both take a DataFrame with the columns `name`, `coef`, `ci_low` and `ci_high`, and optionally
`qvalue` and `exact`. A row whose q-value is above `q` is drawn hollow and grey. The mean of several
models also has `pred_low`, `pred_high` and `sign_agreement`.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, TypedDict

import numpy as np
import pandas as pd

from surrograph._arrays import Bools
from surrograph._report import colours, text
from surrograph._report.axes import frame_rows, new_axes
from surrograph._text import p_value

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class ForestCell(TypedDict):
    """A row's texts, for the macros of parts.html."""

    name: str
    effect: str
    interval: str
    q: str
    tone: str  # "supports", "opposes" or "unclear"
    at: list[str]  # zero, the low end, the estimate and the high end, in percent of the axis


def is_clear(rows: pd.DataFrame, q: float) -> Bools:
    """Which rows stand out from noise. Without inference, all that are not zero."""
    has_effect = rows["coef"].to_numpy() != 0
    if "qvalue" not in rows:
        return has_effect
    return has_effect & ~(rows["qvalue"].to_numpy() > q)


def agreeing(share: float, n_models: int) -> str:
    return f"{round(share * n_models)} of {n_models}"


def draw_forest(
    rows: pd.DataFrame,
    *,
    q: float = 0.05,
    n_models: int = 1,
    title: str = "",
    xlabel: str = "",
    ax: Axes | None = None,
) -> Axes:
    """Draw on `ax`, or on a new figure of a fitting size, and return the axes."""
    names = [text.one_line(name, 80) for name in rows["name"]]
    width = (7.2 if n_models > 1 else 6.2) + max(map(text.ems, names), default=0) * 10 / 72
    ax = new_axes(ax, width, 1.5 + 0.15 * xlabel.count("\n") + 0.28 * max(len(rows), 2))
    is_solid, at = is_clear(rows, q), np.arange(len(rows))
    inks = [colours.of_sign(effect) for effect in np.where(is_solid, rows["coef"], 0)]
    fills = [ink if solid else colours.PAPER for ink, solid in zip(inks, is_solid, strict=True)]
    ax.axvline(0, color=colours.MUTED, linewidth=0.9)
    if n_models > 1:
        ax.hlines(at, rows["pred_low"], rows["pred_high"], colors=inks, linewidth=9, alpha=0.18)
    ax.hlines(at, rows["ci_low"], rows["ci_high"], colors=inks, linewidth=2, capstyle="round")
    ax.scatter(rows["coef"], at, s=26, facecolors=fills, edgecolors=inks, zorder=3)
    ax.set_xlim(*_limits(rows))
    values = [
        f"{cell['effect']}  ({cell['interval']})" if cell["interval"] else cell["effect"]
        for cell in forest_cells(rows, q)
    ]
    if n_models > 1:
        shares = zip(values, rows["sign_agreement"], strict=True)
        values = [f"{value}  {agreeing(share, n_models)} agree" for value, share in shares]
        xlabel += "\nPale band: where one more model's effect should fall"
    if not is_solid.all():
        xlabel += f"\nHollow: no clear effect (q > {q:g})"
    frame_rows(ax, names, values, title, xlabel)
    return ax


def forest_cells(rows: pd.DataFrame, q: float = 0.05) -> list[ForestCell]:
    left, right = _limits(rows[["coef", "ci_low", "ci_high"]])

    def percent(value: float) -> str:
        return f"{100 * (value - left) / (right - left):.1f}%"

    cells = []
    for row, is_solid in zip(rows.to_dict("records"), is_clear(rows, q), strict=True):
        effect, is_exact = row["coef"], row.get("exact", False)
        low, high = np.fmin(row["ci_low"], effect), np.fmax(row["ci_high"], effect)
        cells.append(
            ForestCell(
                name=text.one_line(row["name"]),
                effect=text.signed(effect),
                interval="exact" if is_exact else text.interval(row["ci_low"], row["ci_high"]),
                q="" if is_exact else p_value(row.get("qvalue", np.nan)),
                tone=tone_of(effect) if is_solid else "unclear",
                at=[percent(value) for value in (0, low, effect, high)],
            )
        )
    return cells


def tone_of(effect: float) -> str:
    """The style sheet's class for a clear effect."""
    return "supports" if effect > 0 else "opposes"


def _limits(rows: pd.DataFrame) -> tuple[float, float]:
    values = rows.filter(["coef", "ci_low", "ci_high", "pred_low", "pred_high"]).to_numpy(float)
    values = values[np.isfinite(values)]
    low, high = values.min(initial=0), values.max(initial=0)
    margin = 0.06 * (high - low) or 1
    return low - margin, high + margin
