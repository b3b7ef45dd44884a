"""From a starting value, effect by effect, to the prediction."""

from typing import Any

import numpy as np
import pandas as pd

from surrograph._report import colours, text
from surrograph._report.axes import frame_rows, new_axes
from surrograph._report.view import NOUNS, View
from surrograph._results.decomposition import decompose
from surrograph._text import counted

_REMAINDER = "remainder (not additive)"


def steps(view: View, k: int) -> pd.DataFrame:
    """A start, the `k` largest effects, the others by kind, and a remainder: `name` and `effect`.

    They add up to the prediction: for an additive model, to its raw output.
    """
    if view.game.terms is not None:
        terms = decompose(view.result)
        start = ("intercept", terms["effect"].iloc[0])
        total, parts = terms["effect"].sum(), terms[~terms["kind"].isin(["intercept", "remainder"])]
        parts = parts.sort_values("effect", key=np.abs, ascending=False, kind="stable")
        names = list(parts["term"].iloc[:k])
    else:
        if not np.isfinite(view.result.baseline):
            raise ValueError(
                "The model gave no finite output with every player off, so a waterfall has no "
                "start. Use plot('forest')."
            )
        start, total = ("baseline (all removed)", view.result.baseline), view.result.prediction
        parts = view.parts.sort_values("coef", key=np.abs, ascending=False, kind="stable")
        nouns = {table: view.noun(table.removeprefix("directed_")) for table in NOUNS}
        parts = parts.assign(kind=parts["table"].map(nouns), effect=parts["coef"])
        names = [
            view.part_name(table, rank, 32)
            for table, rank in parts[["table", "rank"]].iloc[:k].to_numpy()
        ]
    if parts["kind"].nunique() > 1:
        names = [f"{kind} {name}" for kind, name in zip(parts["kind"], names, strict=False)]
    rows = [start, *zip(names, parts["effect"], strict=False)]
    for kind, rest in parts.iloc[k:].groupby("kind", sort=False)["effect"]:
        rows.append((counted(len(rest), f"other {kind}"), rest.sum()))
    sizes = np.array([effect for _, effect in rows])
    remainder = total - sizes.sum()
    rounding = 1e-5 * np.abs(sizes[1:]).sum() + 4 * view.result.readout.eps * abs(total)
    rows.append((_REMAINDER, 0 if abs(remainder) <= rounding else remainder))
    return pd.DataFrame(rows, columns=["name", "effect"])


def draw_waterfall(view: View, *, k: int, title: str, ax: Any) -> Any:
    rows = steps(view, k)
    effects, n = rows["effect"].to_numpy(), len(rows)
    levels = np.cumsum(effects)
    names = [*(text.one_line(name, 80) for name in rows["name"]), "prediction"]
    ax = new_axes(ax, 5.4 + max(map(text.ems, names)) * 10 / 72, 1.5 + 0.28 * len(names))

    inks = [*map(colours.of_sign, effects[1:-1]), colours.OUTLINE]
    ax.barh(range(1, n), effects[1:], 0.62, levels[:-1], color=inks, linewidth=0)
    ax.vlines(levels, np.arange(n) - 0.31, np.arange(n) + 1.31, colours.MUTED, linewidth=0.6)
    ax.scatter(levels[[0, -1]], [0, n], s=42, marker="D", color=colours.INK, zorder=3)
    margin = 0.05 * (np.ptp(levels) or 1)
    ax.set_xlim(levels.min() - margin, levels.max() + margin)
    values = [text.number(levels[0]), *map(text.signed, effects[1:]), text.number(levels[-1])]
    additive = view.game.terms is not None and view.result.readout.scale != "raw"
    xlabel = f"raw output for the {view.quantity}" if additive else view.quantity
    frame_rows(ax, names, values, title, text.capital(xlabel))
    return ax
