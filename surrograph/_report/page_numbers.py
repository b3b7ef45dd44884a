"""The page's statistics for each output and scale, column by column and in the order of rank."""

from typing import Any

import numpy as np

from surrograph._arrays import Floats
from surrograph._report import what_if
from surrograph._report.forest import clear
from surrograph._report.view import View

_FIGURES = (
    *("importance", "importance_ci_low", "importance_ci_high"),
    *("coef", "ci_low", "ci_high"),
    *("model_std", "pred_low", "pred_high"),
)
# The first view has every row. The others share what it leaves of this, which is about 1.5 MB.
_MOST_ROWS = 100_000
_FEWEST_ROWS = 400


def numbers(views: list[View], untrained: dict[str, Floats]) -> dict[str, Any]:
    """`untrained` has a sanity check's p-values by table, in the players' order."""
    first, *others = views
    levels = sorted({0.001, 0.01, 0.05, 0.1, 0.2, first.q})
    spare = _MOST_ROWS - sum(len(first.order(table)) for table in first.tables)
    most = max(_FEWEST_ROWS, spare // max(len(others) * len(first.tables), 1))
    found = [_variant(first, levels, None), *(_variant(view, levels, most) for view in others)]
    for table, pvalues in untrained.items():
        found[0]["tables"][table]["untrained"] = _thousandths(pvalues[first.order(table)])
    return {
        "variants": found,
        "levels": levels,
        "level": levels.index(first.q),
        "percent": first.level,
        "models": first.result.n_models,
    }


def _variant(view: View, levels: list[float], most: int | None) -> dict[str, Any]:
    result = view.result
    return {
        "output": int(result.readout.output),
        "scale": result.readout.scale,
        "quantity": view.quantity,
        "prediction": result.prediction,
        "least": result.least_effect,
        **(what_if.doubts(view) if view.players.n else {}),
        "tables": {table: _columns(view, table, levels, most) for table in view.tables},
    }


def _columns(view: View, table: str, levels: list[float], most: int | None) -> dict[str, Any]:
    whole = view.statistics(table)
    rows = whole
    if most is not None:
        mattering = whole["matters"] & (whole["matters"].cumsum() <= most)
        rows = whole[(whole.index < most) | mattering]
    columns = {name: rows[name].to_numpy(float) for name in _FIGURES if name in rows}
    if "sign_agreement" in rows:
        columns["agree"] = np.rint(rows["sign_agreement"].to_numpy() * view.result.n_models)
    return columns | {
        "rank": rows.index.to_numpy(),
        "row": view.order(table)[rows.index],
        "qvalue": _thousandths(rows["qvalue"].to_numpy()),
        "exact": rows["exact"].to_numpy(),
        "matters": rows["matters"].to_numpy(),
        "opposes": np.isin(rows.index, view.result.opponents(table)),
        # The strictest level that a row passes, judged before any rounding.
        "passes": np.sum([~clear(rows, level) for level in levels], axis=0),
        "tested": bool((rows["qvalue"].notna() & ~rows["exact"]).any()),
        "squares": float(np.square(whole["coef"]).sum()),
        "limit": max(float(whole["coef"].abs().max()), view.result.least_effect),
    }


def _thousandths(chances: Floats) -> Any:
    """0 for what is under a thousandth, and -1 for NaN."""
    return np.nan_to_num(np.where(chances < 0.001, 0, np.rint(chances * 1000)), nan=-1).astype(int)
