"""From a starting value, effect by effect, to the prediction."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from surrograph._report import colours, text
from surrograph._report.axes import frame_rows, new_axes
from surrograph._report.view import NOUNS, View
from surrograph._results.decomposition import decompose
from surrograph._text import counted

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class _Step(NamedTuple):
    name: str
    effect: float


class _Sum(NamedTuple):
    start: _Step
    terms: pd.DataFrame  # `kind` and `effect`, the largest first
    leading_names: list[str]
    total: float


def draw_waterfall(view: View, *, k: int, title: str, ax: Axes | None) -> Axes:
    steps = _steps(view, k)
    effects, n_steps = np.array([step.effect for step in steps]), len(steps)
    levels = np.cumsum(effects)
    names = [*(text.one_line(step.name, 80) for step in steps), "prediction"]
    ax = new_axes(ax, 5.4 + max(map(text.ems, names)) * 10 / 72, 1.5 + 0.28 * len(names))

    inks = [*map(colours.of_sign, effects[1:-1]), colours.OUTLINE]
    rows = np.arange(n_steps)
    ax.barh(rows[1:], effects[1:], 0.62, levels[:-1], color=inks, linewidth=0)
    ax.vlines(levels, rows - 0.31, rows + 1.31, colours.MUTED, linewidth=0.6)
    ax.scatter(levels[[0, -1]], [0, n_steps], s=42, marker="D", color=colours.INK, zorder=3)
    margin = 0.05 * (np.ptp(levels) or 1)
    ax.set_xlim(levels.min() - margin, levels.max() + margin)

    start, end = (text.number(level, view.result.least_effect) for level in levels[[0, -1]])
    xlabel = view.quantity
    if view.game.terms is not None and view.result.readout.scale != "raw":
        xlabel = f"raw output for the {xlabel}"
    frame_rows(ax, names, [start, *map(text.signed, effects[1:]), end], title, text.capital(xlabel))
    return ax


def _steps(view: View, k: int) -> list[_Step]:
    """A start, the `k` largest effects, the others by kind, and a remainder.

    They add up to the prediction: for an additive model, to its raw output.
    """
    is_additive = view.game.terms is not None
    start, terms, names, total = _sum_of_terms(view, k) if is_additive else _sum_of_effects(view, k)
    if terms["kind"].nunique() > 1:
        names = [f"{kind} {name}" for kind, name in zip(terms["kind"], names, strict=False)]
    steps = [start, *map(_Step, names, terms["effect"])]
    for kind, effects in terms.iloc[k:].groupby("kind", sort=False)["effect"]:
        steps.append(_Step(counted(len(effects), f"other {kind}"), effects.sum()))
    effects = np.array([step.effect for step in steps])
    remainder = total - effects.sum()
    rounding = 1e-5 * np.abs(effects[1:]).sum() + 4 * view.result.readout.eps * abs(total)
    return [
        *steps,
        _Step("remainder (not additive)", remainder if abs(remainder) > rounding else 0),
    ]


def _sum_of_terms(view: View, k: int) -> _Sum:
    table = decompose(view.result)
    terms = table[~table["kind"].isin(["intercept", "remainder"])]
    terms = terms.sort_values("effect", key=np.abs, ascending=False, kind="stable")
    start = _Step("intercept", table["effect"].iloc[0])
    return _Sum(start, terms, list(terms["term"].iloc[:k]), table["effect"].sum())


def _sum_of_effects(view: View, k: int) -> _Sum:
    if not np.isfinite(view.result.baseline):
        raise ValueError(
            "The model gave no finite output with every player off, so a waterfall has no "
            "start. Use plot('forest')."
        )
    rows = view.player_rows.sort_values("coef", key=np.abs, ascending=False, kind="stable")
    nouns = {table: view.noun(table.removeprefix("directed_")) for table in NOUNS}
    terms = rows.assign(kind=rows["table"].map(nouns), effect=rows["coef"])
    names = [view.name(row.table, row.rank, 32) for row in rows.head(k).itertuples()]
    start = _Step("baseline (all removed)", view.result.baseline)
    return _Sum(start, terms, names, view.result.prediction)
