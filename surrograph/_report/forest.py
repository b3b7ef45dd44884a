"""Effects with their intervals, a row each: as a plot, and as the rows of a page's table.

Both take a DataFrame with the columns `name`, `coef`, `ci_low` and `ci_high`, and optionally
`qvalue` and `exact`. A row whose q-value is above `q` is drawn hollow and grey.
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


def draw_forest(
    rows: pd.DataFrame, *, q: float = 0.05, title: str = "", xlabel: str = "", ax: Any = None
) -> Any:
    """Draw on `ax`, or on a new figure of a fitting size, and return the axes."""
    names = [text.one_line(name, 80) for name in rows["name"]]
    width = 6.2 + max(map(text.ems, names), default=0) * 10 / 72
    ax = new_axes(ax, width, 1.6 + 0.28 * max(len(rows), 2))
    solid, at = clear(rows, q), np.arange(len(rows))
    inks = [
        colours.of_sign(c) if s else colours.MUTED for c, s in zip(rows["coef"], solid, strict=True)
    ]
    fills = [ink if s else colours.PAPER for ink, s in zip(inks, solid, strict=True)]
    ax.axvline(0, color=colours.MUTED, linewidth=0.9)
    ax.hlines(at, rows["ci_low"], rows["ci_high"], colors=inks, linewidth=2, capstyle="round")
    ax.scatter(rows["coef"], at, s=26, facecolors=fills, edgecolors=inks, zorder=3)
    ax.set_xlim(*_limits(rows))
    cells = forest_cells(rows, q)
    values = [c["effect"] + (f"  ({c['interval']})" if c["interval"] else "") for c in cells]
    if not solid.all():
        xlabel += f"\nHollow: no clear effect (q > {q:g})"
    frame_rows(ax, names, values, title, xlabel)
    return ax


def forest_cells(rows: pd.DataFrame, q: float = 0.05) -> list[dict[str, Any]]:
    """Each row's texts, and its positions in percent, for `forest_table` in parts.html."""
    left, right = _limits(rows)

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
                "colour": colours.of_sign(coef) if solid else colours.MUTED,
                "at": [percent(value) for value in (0, low, coef, high)],
            }
        )
    return cells


def _limits(rows: pd.DataFrame) -> tuple[float, float]:
    values = rows[["coef", "ci_low", "ci_high"]].to_numpy(dtype=float)
    values = values[np.isfinite(values)]
    low, high = values.min(initial=0), values.max(initial=0)
    margin = 0.06 * (high - low) or 1
    return low - margin, high + margin
