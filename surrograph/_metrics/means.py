"""The measures' means over the results."""

import pandas as pd

from surrograph._metrics.measures import characterization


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
