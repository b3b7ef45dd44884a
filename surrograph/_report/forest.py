"""Effects with their intervals, a row each: as a plot, and as the rows of a page's table.

Both take a DataFrame with the columns `name`, `coef`, `ci_low` and `ci_high`, and optionally
`qvalue` and `exact`. A row whose q-value is above `q` is drawn hollow and grey. The mean of several
models also has `pred_low`, `pred_high` and `sign_agreement`.
"""

from typing import Any

import numpy as np
import pandas as pd

from surrograph._arrays import Bools
from surrograph._report import colours, text
from surrograph._report.axes import frame_rows, new_axes
from surrograph._text import p_value


def clear(rows: pd.DataFrame, q: float) -> Bools:
    """Which rows stand out from noise. Without inference, all that are not zero."""
    doubtful = rows["qvalue"].to_numpy() > q if "qvalue" in rows else np.zeros(len(rows), bool)
    return ~doubtful & (rows["coef"].to_numpy() != 0)


def agreeing(share: float, n_models: int) -> str:
    return f"{round(share * n_models)} of {n_models}"


def draw_forest(
    rows: pd.DataFrame,
    *,
    q: float = 0.05,
    n_models: int = 1,
    title: str = "",
    xlabel: str = "",
    ax: Any = None,
) -> Any:
    """Draw on `ax`, or on a new figure of a fitting size, and return the axes."""
    names = [text.one_line(name, 80) for name in rows["name"]]
    width = 6.2 + (n_models > 1) + max(map(text.ems, names), default=0) * 10 / 72
    ax = new_axes(ax, width, 1.5 + 0.15 * xlabel.count("\n") + 0.28 * max(len(rows), 2))
    solid, at = clear(rows, q), np.arange(len(rows))
    inks = [
        colours.of_sign(c) if s else colours.MUTED for c, s in zip(rows["coef"], solid, strict=True)
    ]
    fills = [ink if s else colours.PAPER for ink, s in zip(inks, solid, strict=True)]
    ax.axvline(0, color=colours.MUTED, linewidth=0.9)
    if n_models > 1:
        ax.hlines(at, rows["pred_low"], rows["pred_high"], colors=inks, linewidth=9, alpha=0.18)
    ax.hlines(at, rows["ci_low"], rows["ci_high"], colors=inks, linewidth=2, capstyle="round")
    ax.scatter(rows["coef"], at, s=26, facecolors=fills, edgecolors=inks, zorder=3)
    ax.set_xlim(*_limits(rows))
    cells = forest_cells(rows, q)
    values = [c["effect"] + (f"  ({c['interval']})" if c["interval"] else "") for c in cells]
    if n_models > 1:
        shares = zip(values, rows["sign_agreement"], strict=True)
        values = [f"{value}  {agreeing(share, n_models)} agree" for value, share in shares]
        xlabel += "\nPale band: where one more model's effect should fall"
    if not solid.all():
        xlabel += f"\nHollow: no clear effect (q > {q:g})"
    frame_rows(ax, names, values, title, xlabel)
    return ax


def forest_cells(rows: pd.DataFrame, q: float = 0.05) -> list[dict[str, Any]]:
    """Each row's texts, and its positions in percent, for `forest_table` in parts.html."""
    left, right = _limits(rows[["coef", "ci_low", "ci_high"]])

    def percent(value: float) -> str:
        return f"{100 * (value - left) / (right - left):.1f}%"

    cells = []
    for row, solid in zip(rows.to_dict("records"), clear(rows, q), strict=True):
        coef, exact = row["coef"], row.get("exact", False)
        low, high = np.fmin(row["ci_low"], coef), np.fmax(row["ci_high"], coef)
        cells.append(
            {
                "name": text.one_line(row["name"]),
                "effect": text.signed(coef),
                "interval": "exact" if exact else text.interval(row["ci_low"], row["ci_high"]),
                "q": "" if exact else p_value(row.get("qvalue", np.nan)),
                "tone": "unclear" if not solid else "supports" if coef > 0 else "opposes",
                "at": [percent(value) for value in (0, low, coef, high)],
            }
        )
    return cells


def _limits(rows: pd.DataFrame) -> tuple[float, float]:
    values = rows.filter(["coef", "ci_low", "ci_high", "pred_low", "pred_high"]).to_numpy(float)
    values = values[np.isfinite(values)]
    low, high = values.min(initial=0), values.max(initial=0)
    margin = 0.06 * (high - low) or 1
    return low - margin, high + margin
