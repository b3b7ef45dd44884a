"""The measures' means over the results, and the differences between methods."""

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from surrograph._arrays import Floats
from surrograph._metrics.measures import characterization

_NOT_MEASURES = ("target", "k", "sparsity", "n_edges")


def summarise(
    rows: pd.DataFrame, classifier: bool, pooled: dict[str, float]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """`rows` has a column `size`, which tells the sizes that were asked for apart."""
    groups = rows.drop(columns=["result", "target"]).groupby(["method", "size"], sort=False)
    table = groups.mean()
    # The mean of equal numbers can round, and these are the keys that callers look rows up by.
    for name in ("k", "sparsity"):
        table[name] = groups[name].first().where(groups[name].nunique() == 1, table[name])
    if (table["k"] % 1 == 0).all():
        table["k"] = table["k"].astype(int)
    table = table.reset_index().drop(columns="size")
    forms = [(a, b) for a in ("", "phenomenon_") for b in ("", "_prob")] if classifier else []
    for before, after in forms:
        plus, minus = f"{before}fid_plus{after}", f"{before}fid_minus{after}"
        if plus in table:
            score = characterization(table[plus].to_numpy(), table[minus].to_numpy())
            name = f"{before}characterization{after}"
            table.insert(table.columns.get_loc(minus) + 1, name, score)
    if pooled:
        table.insert(table.columns.get_loc("auc") + 1, "auc_pooled", table["method"].map(pooled))
    return table, rows.drop(columns="size")


def paired_differences(per_target: pd.DataFrame, confidence: float = 0.95) -> pd.DataFrame:
    """Our mean lead over each other method, with Student's t on the targets' differences."""
    size = per_target.groupby(["result", "method"]).cumcount()
    rows = per_target.set_index(["method", size.rename("size"), "result"]).sort_index()
    measures = [name for name in rows if name not in _NOT_MEASURES]
    differences = []
    for (method, position), theirs in rows.groupby(["method", "size"]):
        if method == "surrograph" or ("surrograph", position) not in rows.index:
            continue
        ours, theirs = rows.loc[("surrograph", position)], theirs.droplevel(["method", "size"])
        # A given subgraph has its own size, and is no match for ours of another.
        alike = theirs.index[theirs["n_edges"] == ours["n_edges"]]
        for measure in measures:
            gaps = (ours.loc[alike, measure] - theirs.loc[alike, measure]).dropna()
            if len(gaps):
                sizes = ours[["k", "sparsity"]].mean().tolist()
                differences.append(
                    [method, *sizes, measure, *_t_test(gaps.to_numpy(float), confidence)]
                )
    names = ["difference", "ci_low", "ci_high", "pvalue", "n_targets"]
    return pd.DataFrame(differences, columns=["method", "k", "sparsity", "measure", *names])


def _t_test(gaps: Floats, confidence: float) -> tuple[float, float, float, float, int]:
    mean, n = float(gaps.mean()), len(gaps)
    if n < 2:
        return mean, np.nan, np.nan, np.nan, n
    error = gaps.std(ddof=1) / np.sqrt(n)
    half_width = stdtrit(n - 1, 0.5 + confidence / 2) * error
    pvalue = 2 * stdtr(n - 1, -abs(mean) / error) if error else float(mean == 0)
    return mean, mean - half_width, mean + half_width, pvalue, n
