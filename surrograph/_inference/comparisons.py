"""Questions about several effects at once."""

import numpy as np
from scipy.sparse import csr_array
from scipy.special import chdtrc

from surrograph._arrays import Bools, Floats, Ints
from surrograph._inference.intervals import (
    critical_value,
    is_rounding,
    row_sizes,
    standard_errors,
)
from surrograph._surrogates.estimates import Contrasts, Estimates

_MOST_JOINT = 1000


def joint_test(estimates: Estimates, contrasts: Contrasts) -> tuple[Floats, Ints, Floats]:
    """Wald's test that every row is zero: statistic, degrees of freedom and p-value per output."""
    contrasts = contrasts[np.flatnonzero(row_sizes(contrasts))]
    q, c = contrasts.shape[0], estimates.coef.shape[1]
    if q > _MOST_JOINT:
        raise ValueError(
            f"A joint test takes at most {_MOST_JOINT:,} effects; got {q:,}. "
            "Tie them into one player with groups= instead."
        )
    coef, std_err = contrasts @ estimates.coef, standard_errors(estimates, contrasts)
    real = ~is_rounding(estimates, coef, std_err, row_sizes(contrasts))
    statistic, df, pvalue = np.zeros(c), np.full(c, q), np.ones(c)
    for column in range(c):
        if np.isnan(std_err[:, column]).any():
            statistic[column] = pvalue[column] = np.nan
        elif (real[:, column] & (std_err[:, column] == 0)).any():
            statistic[column], pvalue[column] = np.inf, 0
        elif real[:, column].any():
            errors = estimates.tail_errors or estimates.errors
            assert errors is not None
            values, vectors = np.linalg.eigh(errors.covariance(contrasts, column))
            free = values > 1e-9 * values[-1]
            along = coef[:, column] @ vectors
            df[column], statistic[column] = free.sum(), (along[free] ** 2 / values[free]).sum()
            # A combination with no error, such as the sum of all Shapley values, settles it.
            if np.linalg.norm(along[~free]) > 1e-3 * np.sqrt(values[-1]):
                statistic[column] = np.inf
            pvalue[column] = chdtrc(df[column], statistic[column])
    return statistic, df, pvalue


def settled(
    estimates: Estimates,
    contrasts: Contrasts,
    order: Ints,
    k: int,
    column: int,
    signs: Floats,
    confidence: float,
) -> Bools:
    """Which of the first `k` rows in `order` are surely ahead of every row after them.

    Rows are compared on `signs` (one per row of `contrasts`) times their effect on the output
    `column`. A row must beat all its rivals, so the tests need no correction for their number.
    """
    z, q = critical_value(confidence), contrasts.shape[0]
    signs = np.broadcast_to(signs, (q,))
    score = signs * (contrasts @ estimates.coef[:, column])
    error = standard_errors(estimates, contrasts)[:, column]
    noise = 0 if estimates.resolution is None else 2 * estimates.resolution[column]
    leaders, rest = np.asarray(order[:k]), np.asarray(order[k:])
    result = np.zeros(len(leaders), bool)
    for place, leader in enumerate(leaders):
        lead = score[leader] - score[rest] - noise
        # The error of a difference lies between the difference and the sum of the two errors.
        if not (lead > z * np.abs(error[leader] - error[rest])).all():
            continue
        close = lead <= z * (error[leader] + error[rest])
        if not len(rivals := rest[close]):
            result[place] = True
            continue
        rows = np.column_stack([np.full(len(rivals), leader), rivals])
        weights = (signs[rows] * [1.0, -1.0]).ravel()
        picks = csr_array((weights, rows.ravel(), np.arange(0, rows.size + 1, 2)), (len(rows), q))
        gaps = standard_errors(estimates, picks @ contrasts)[:, column]
        result[place] = (lead[close] > z * gaps).all()
    return result
