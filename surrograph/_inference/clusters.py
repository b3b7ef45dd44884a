"""Means over clusters, with intervals and tests that allow for few, skewed clusters.

Each cluster gives one number, so a hub counts no more than a leaf. The mean and its error are those
of weighted least squares on the edges with cluster-robust covariance, weights being one over a
cluster's number of edges. Several models are a second source of error, crossed with the clusters.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from surrograph._arrays import Bools, Floats
from surrograph._inference.intervals import corrected

CORRECTIONS = ("bonferroni", "fdr_bh", "none")
STATISTICS = ["coef", "std_err", "ci_low", "ci_high", "pvalue", "qvalue"]
ENOUGH_CLUSTERS = 59
"""With fewer, a sort of target that makes up 5% goes unseen more than 5% of the time."""


class _Moments(NamedTuple):
    """For each row, how its clusters' values are distributed."""

    n: Floats
    mean: Floats
    deviation: Floats  # such that the mean's standard error is deviation / sqrt(n)
    skew: Floats
    df: Floats
    has_outlier: Bools  # whether one cluster makes most of the variance


def cluster_means(
    values: pd.DataFrame, *, min_clusters: int, confidence: float, correction: str
) -> pd.DataFrame:
    """Statistics for each `row` of `values`, which also has `cluster`, `model` and `value`.

    The rows with at least `min_clusters` are tested, as one family. An interval leaves out zero
    just when its q-value is under 1 - confidence.
    """
    cells = values.groupby(["row", "cluster", "model"])["value"].mean()
    by_row = cells.groupby(["row", "cluster"]).mean().groupby("row")
    table = pd.DataFrame({"coef": by_row.mean(), "n_clusters": by_row.size()})
    table = table.reindex(columns=[*STATISTICS, "n_clusters"])
    table["few_targets"] = table["n_clusters"] < ENOUGH_CLUSTERS
    is_tested = (table["n_clusters"] >= min_clusters).to_numpy()
    if not is_tested.any():
        return table
    moments = _moments(cells, is_tested)
    # An outlier shows that there is a tail, but not how long it is.
    table.loc[is_tested, "few_targets"] |= moments.has_outlier
    table.loc[is_tested, STATISTICS] = _statistics(moments, 1 - confidence, correction)
    return table


def _moments(cells: pd.Series, is_tested: Bools) -> _Moments:
    """The mean's variance is s^2 / n + v, from n clusters of deviation s, and v from m models.

    With w the share of v in it, Satterthwaite's degrees of freedom are
    1 / ((1 - w)^2 / (n - 1) + w^2 / (m - 1)).
    """

    def tested(of_rows: pd.Series) -> Floats:
        return of_rows.to_numpy(float)[is_tested]

    of_clusters = cells.groupby(["row", "cluster"]).mean()
    by_row = of_clusters.groupby("row")
    n, mean = tested(by_row.size()), tested(by_row.mean())
    model_variance, n_models = map(tested, _between_models(cells))
    deviation = np.sqrt(tested(by_row.std()) ** 2 + n * model_variance)
    share = np.divide(n * model_variance, deviation**2, out=np.zeros(len(n)), where=deviation > 0)
    df = 1 / ((1 - share) ** 2 / (n - 1) + share**2 / np.maximum(n_models - 1, 1))

    varies = deviation > 1e-12 * np.abs(mean)
    residuals = of_clusters - by_row.transform("mean")
    third_moment = tested((residuals**3).groupby("row").mean())
    skew = np.divide(third_moment, deviation**3, out=np.zeros(len(n)), where=varies)
    largest_square = tested((residuals**2).groupby("row").max())
    has_outlier = varies & (largest_square > (n - 1) * deviation**2 / 2)
    return _Moments(n, mean, np.where(varies, deviation, 0), skew, df, has_outlier)


def _statistics(moments: _Moments, alpha: float, correction: str) -> Floats:
    """The columns of `STATISTICS`, from t = sqrt(n) * hall(mean / deviation).

    Student's t is too narrow on the side of a long tail. Hall's transformation allows for the skew,
    but few clusters seldom show all of it, so each side assumes that the skew is worse by its own
    standard error, sqrt(6 / n). Neither side is ever tighter than Student's.
    """
    n, mean, deviation, skew, df, _ = moments
    varies, sign, skew_error = deviation > 0, np.sign(mean), np.sqrt(6 / n)
    ratio = mean / np.where(varies, deviation, 1)
    transformed = sign * _hall(ratio, skew - sign * skew_error, n)
    t = np.sqrt(n) * np.clip(transformed, 0, np.abs(ratio))
    pvalue = np.where(varies, 2 * stdtr(df, -t), mean == 0)
    qvalue = corrected(pvalue, correction, alpha)

    # Student's half width, in deviations.
    student = -stdtrit(df, _error_rate(qvalue, alpha, correction) / 2) / np.sqrt(n)
    low = mean - deviation * np.maximum(student, _hall_inverse(student, skew - skew_error, n))
    high = mean - deviation * np.minimum(-student, _hall_inverse(-student, skew + skew_error, n))
    return np.column_stack([mean, deviation / np.sqrt(n), low, high, pvalue, qvalue])


def _between_models(cells: pd.Series) -> tuple[pd.Series, pd.Series]:
    """For each row, the variance that its few models add to the mean, and their number m.

    That is (the variance of the models' means - their mean squared error) / m, or 0 if negative.
    """
    by_cluster = cells.groupby(["row", "cluster"])
    # Where models share a cluster, that cluster's level is no difference between them.
    is_shared = by_cluster.transform("size") > 1
    level = by_cluster.transform("mean").where(is_shared, cells.groupby("row").transform("mean"))
    by_model = (cells - level).groupby(["row", "model"])
    model_means = by_model.mean().groupby("row")
    squared_error = (by_model.sem() ** 2).groupby("row").mean()
    variance = (model_means.var() - squared_error).clip(lower=0).fillna(0)
    return variance / model_means.size(), model_means.size()


def _error_rate(qvalue: Floats, alpha: float, correction: str) -> float:
    """Of one interval among k: alpha / k by Bonferroni.

    For "fdr_bh" it is alpha * discoveries / k (Benjamini and Yekutieli 2005).
    """
    if correction == "none":
        return alpha
    n_discoveries = int((qvalue < alpha).sum()) if correction == "fdr_bh" else 1
    return alpha * max(n_discoveries, 1) / len(qvalue)


def _hall(ratio: Floats, skew: Floats, n: Floats) -> Floats:
    """Hall's (1992) cubic, which takes the skew out of a studentised mean."""
    return ratio + skew * ratio**2 / 3 + skew**2 * ratio**3 / 27 + skew / (6 * n)


def _hall_inverse(value: Floats, skew: Floats, n: Floats) -> Floats:
    """3 (cbrt(1 + skew * shifted) - 1) / skew, in a form that holds at a skew of 0 too."""
    shifted = value - skew / (6 * n)
    root = np.cbrt(1 + skew * shifted)
    return 3 * shifted / (root**2 + root + 1)
