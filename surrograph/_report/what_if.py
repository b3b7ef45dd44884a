"""How far to trust the prediction less some rows' effects, as the output without those rows.

Effects are means over many graphs and need not add up, so their standard errors are the least of
it. The page adds two more parts, both measured on the model's own answers:

- `misfit` times the root of the sum of the squared effects. It is the ratio that the same estimate
  stayed within for most of the samples.
- A share of `gap`, which is what the estimate misses by with everything removed. Samples seldom
  lack all the leading rows at once, and readers like to try just that.
"""

import numpy as np

from surrograph._arrays import Floats
from surrograph._report.view import View

_MOST_SAMPLES = 2000
_MOST_CELLS = 4e7


def doubts(view: View) -> dict[str, float]:
    effects, result = _by_switch(view), view.result
    design = result.evidence.masks.design
    count = int(np.clip(_MOST_CELLS / max(len(effects), 1), 200, _MOST_SAMPLES))
    rows = np.unique(np.linspace(0, design.n_samples - 1, count).astype(int))
    terms = np.column_stack([effects, effects**2])
    off = np.unpackbits(~design.bits[rows], axis=1, count=len(effects))
    # A few rows at a time, since the product turns them into floats.
    lost, squares = np.vstack([part @ terms for part in np.array_split(off, 20)]).T
    missed = np.abs(view.analysis.explained(rows)[0][:, 0] - (result.prediction - lost))
    ratios = missed[squares > 0] / np.sqrt(squares[squares > 0])
    gap = abs(result.baseline - (result.prediction - effects.sum()))
    return {
        "misfit": float(np.quantile(ratios, result.settings.confidence)) if len(ratios) else 0,
        "gap": float(gap if np.isfinite(gap) else np.abs(effects).sum()),
    }


def removable(view: View, table: str) -> bool:
    """Whether the rows have effects of their own, and not shares of a group's or of a pair's."""
    contrasts = view.analysis.contrasts(table)
    members = {"nodes": view.players.group_nodes}.get(table, view.players.group_edges)
    shared = table not in ("groups", "features") and (members.size or (contrasts.data != 1).any())
    return table != "interactions" and not shared and bool(view.players.n)


def _by_switch(view: View) -> Floats:
    """From the tables, since a loaded result may be unable to fit again."""
    analysis, n = view.analysis, view.players.n
    effects = np.zeros(n)
    for table in ("directed_edges", "nodes", "features"):
        coef = analysis.statistics(table)["coef"][:, 0]
        effects += ((analysis.contrasts(table) != 0).T @ coef)[:n]
    switch = view.players.group_switch
    effects[switch[switch >= 0]] = analysis.statistics("groups")["coef"][switch >= 0, 0]
    return effects
