"""Means over clusters, with intervals and tests that allow for few, skewed clusters.

Each cluster gives one number, so a hub counts no more than a leaf. The mean and its error are those
of weighted least squares on the edges with cluster-robust covariance, weights being one over a
cluster's number of edges. Several models are a second source of error, crossed with the clusters.
"""

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from surrograph._arrays import Floats
from surrograph._inference import corrected

CORRECTIONS = ("bonferroni", "fdr_bh", "none")
STATISTICS = ["coef", "std_err", "ci_low", "ci_high", "pvalue", "qvalue"]
ENOUGH_CLUSTERS = 59
"""With fewer, a sort of target that makes up 5% goes unseen more than 5% of the time."""


def cluster_means(
    values: pd.DataFrame, *, min_clusters: int, confidence: float, correction: str
) -> pd.DataFrame:
    """Statistics for each `row` of `values`, which also has `cluster`, `model` and `value`.

    The rows with at least `min_clusters` are tested, as one family. An interval leaves out zero
    just when its q-value is under 1 - confidence.
    """
    cells = values.groupby(["row", "cluster", "model"])["value"].mean()
    rows = cells.groupby(["row", "cluster"]).mean().groupby("row")
    table = pd.DataFrame({"coef": rows.mean(), "n_clusters": rows.size()})
    table = table.reindex(columns=[*STATISTICS, "n_clusters"])
    table["few_targets"] = table["n_clusters"] < ENOUGH_CLUSTERS
    tested = (table["n_clusters"] >= min_clusters).to_numpy()
    if not tested.any():
        return table
    n, mean, spread = (s.to_numpy(float)[tested] for s in (rows.size(), rows.mean(), rows.std()))
    of_models, n_models = (s.to_numpy(float)[tested] for s in _between_models(cells))
    # Satterthwaite's degrees of freedom, for a sum of two variances.
    spread = np.sqrt(spread**2 + n * of_models)
    share = np.divide(n * of_models, spread**2, out=np.zeros(len(n)), where=spread > 0)
    df = 1 / ((1 - share) ** 2 / (n - 1) + share**2 / np.maximum(n_models - 1, 1))
    varies = spread > 1e-12 * np.abs(mean)
    spread = np.where(varies, spread, 0)
    scale = np.where(varies, spread, 1)
    apart = rows.obj - rows.transform("mean")
    skew = np.where(varies, (apart**3).groupby("row").mean().to_numpy()[tested] / scale**3, 0)
    # One cluster that makes most of the variance shows a tail, but not how long it is.
    carried = (apart**2).groupby("row").max().to_numpy()[tested] > (n - 1) * scale**2 / 2
    table.loc[tested, "few_targets"] |= varies & carried

    # Student's t is too narrow on the side of a long tail. Hall's (1992) transformation allows for
    # the skew, but few clusters seldom show all of it, so each side assumes one standard error
    # more. Neither side is ever tighter than Student's.
    sign, ratio, doubt = np.sign(mean), mean / scale, np.sqrt(6 / n)
    transformed = sign * _hall(ratio, skew - sign * doubt, n)
    statistic = np.sqrt(n) * np.clip(transformed, 0, np.abs(ratio))
    pvalue = np.where(varies, 2 * stdtr(df, -statistic), mean == 0)
    qvalue = corrected(pvalue, correction, 1 - confidence)
    reach = -stdtrit(df, _level(qvalue, 1 - confidence, correction) / 2) / np.sqrt(n)
    low = mean - spread * np.maximum(reach, _hall_inverse(reach, skew - doubt, n))
    high = mean - spread * np.minimum(-reach, _hall_inverse(-reach, skew + doubt, n))
    columns = [mean, spread / np.sqrt(n), low, high, pvalue, qvalue]
    table.loc[tested, STATISTICS] = np.column_stack(columns)
    return table


def _between_models(cells: pd.Series) -> tuple[pd.Series, pd.Series]:
    """For each row, the variance that its few models add to the mean, and their number."""
    within = cells.groupby(["row", "cluster"])
    # Where models share a cluster, its own level is no difference between them.
    level = within.transform("mean").where(
        within.transform("size") > 1, cells.groupby("row").transform("mean")
    )
    by_model = (cells - level).groupby(["row", "model"])
    means, noise = by_model.mean().groupby("row"), (by_model.sem() ** 2).groupby("row").mean()
    return (means.var() - noise).clip(lower=0).fillna(0) / means.size(), means.size()


def _level(qvalue: Floats, alpha: float, correction: str) -> float:
    """The error rate of one interval. For "fdr_bh", by Benjamini and Yekutieli (2005)."""
    share = {"bonferroni": 1, "fdr_bh": max(1, int((qvalue < alpha).sum())), "none": len(qvalue)}
    return alpha * share[correction] / len(qvalue)


def _hall(ratio: Floats, skew: Floats, n: Floats) -> Floats:
    return ratio + skew * ratio**2 / 3 + skew**2 * ratio**3 / 27 + skew / (6 * n)


def _hall_inverse(value: Floats, skew: Floats, n: Floats) -> Floats:
    shifted = value - skew / (6 * n)
    root = np.cbrt(1 + skew * shifted)
    return 3 * shifted / (root**2 + root + 1)
