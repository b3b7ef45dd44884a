"""The columns of a table: estimates, intervals, p-values and q-values of linear contrasts."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from surrograph._arrays import Bools, Floats
from surrograph._errors import unknown
from surrograph._inference.threads import blas_threads_for
from surrograph._surrogates.estimates import Contrasts, Estimates

CORRECTIONS = (
    "fdr_bh",
    "fdr_by",
    "fdr_tsbh",
    "fdr_tsbky",
    "bonferroni",
    "sidak",
    "holm",
    "holm-sidak",
    "simes-hochberg",
    "hommel",
    "none",
)
_MOST_FOR_HOMMEL = 20_000


def check_correction(name: str) -> None:
    if name not in CORRECTIONS:
        raise unknown("correction", name, CORRECTIONS)


def critical_value(confidence: float) -> float:
    if not 0 < confidence < 1:
        raise ValueError(f"confidence must be between 0 and 1, such as 0.95; got {confidence!r}.")
    return float(ndtri(0.5 + confidence / 2))


def row_sizes(contrasts: Contrasts) -> Floats:
    """The sum of each row's absolute weights."""
    running = np.concatenate([[0], np.cumsum(np.abs(contrasts.data), dtype=float)])
    return np.diff(running[contrasts.indptr])


def standard_errors(estimates: Estimates, contrasts: Contrasts) -> Floats:
    """Contrasts by outputs; NaN where there is no inference."""
    shape = (contrasts.shape[0], estimates.coef.shape[1])
    if estimates.exact or not contrasts.nnz:
        return np.zeros(shape)
    if estimates.errors is None:
        errors = np.full(shape, np.nan)
    else:
        with blas_threads_for(len(estimates.coef)):
            errors = np.sqrt(estimates.errors.variance(contrasts))
    if estimates.constant is not None:
        errors[:, estimates.constant] = 0
    if estimates.floor is not None:
        errors = np.maximum(errors, estimates.floor)
    errors[row_sizes(contrasts) == 0] = 0
    return errors


def far_stretch(estimates: Estimates, z: float) -> Floats:
    """Per output, how many more standard errors an interval reaches on its side away from zero.

    Samples that miss the largest rare events understate an effect and its error together. This
    is Edgeworth's first correction for that.
    """
    skew = np.zeros(estimates.coef.shape[1]) if estimates.skew is None else estimates.skew
    return skew * (2 * z**2 + 1) / 6


def is_rounding(estimates: Estimates, coef: Floats, std_err: Floats, sizes: Floats) -> Bools:
    """Which effects could be the model's rounding alone, however small their errors."""
    noise = sizes[:, None] * (0 if estimates.resolution is None else estimates.resolution)
    # Errors as small as the rounding are made of it, and rounding owes nothing to chance.
    return np.abs(coef) <= noise + np.where(std_err <= noise, 4 * std_err, 0)


def statistics(
    estimates: Estimates,
    contrasts: Contrasts,
    *,
    confidence: float = 0.95,
    correction: str = "fdr_bh",
    min_effect: float = 0.0,
) -> dict[str, NDArray[Any]]:
    """The statistics of each row of `contrasts`, as arrays of contrasts by outputs.

    The p-value is for the hypothesis that the effect is at most `min_effect` in size. A row of
    zeros is an effect known to be zero, and stays out of the correction.
    """
    check_correction(correction)
    z = critical_value(confidence)
    if not 0 <= min_effect < np.inf:
        raise ValueError(f"min_effect must be zero or a positive number; got {min_effect!r}.")
    sizes = row_sizes(contrasts)
    coef, std_err = contrasts @ estimates.coef, standard_errors(estimates, contrasts)
    rounding = is_rounding(estimates, coef, std_err, sizes) & ~np.isnan(std_err)
    if estimates.exact:
        coef[rounding] = 0
    # A null player's skew has no side, so an effect within its noise is stretched less.
    stretch = far_stretch(estimates, z) * np.clip(coef / z, -std_err, std_err)
    low, high = coef - z * std_err + stretch.clip(max=0), coef + z * std_err + stretch.clip(min=0)
    pvalue = np.where(rounding, 1, _pvalues(coef, std_err, min_effect))
    tails = pvalue
    if estimates.tail_errors is not None and correction != "none":
        cautious = standard_errors(replace(estimates, errors=estimates.tail_errors), contrasts)
        tails = np.where(rounding, 1, _pvalues(coef, cautious, min_effect))
    columns = {
        "coef": coef,
        "std_err": std_err,
        "ci_low": np.where(rounding, np.minimum(low, 0), low),
        "ci_high": np.where(rounding, np.maximum(high, 0), high),
        "pvalue": pvalue,
        "qvalue": qvalues(tails, sizes > 0, correction, confidence),
        "exact": np.repeat((estimates.exact | (sizes == 0))[:, None], coef.shape[1], axis=1),
    }
    if estimates.coef_penalized is not None:
        columns["coef_penalized"] = contrasts @ estimates.coef_penalized
    return columns


def _pvalues(coef: Floats, std_err: Floats, min_effect: float) -> Floats:
    """The chance of an estimate this far from zero, were the true effect just `min_effect`."""
    size, certain = np.abs(coef), std_err == 0
    scale = np.where(certain, 1, std_err)
    tails = ndtr((min_effect - size) / scale) + ndtr((-min_effect - size) / scale)
    return np.where(certain, size <= min_effect, np.minimum(tails, 1))


def interval_of_size(low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """The absolute values that an interval holds."""
    return np.maximum(np.maximum(low, -high), 0), np.maximum(high, -low)


def qvalues(pvalues: Floats, tested: Bools, correction: str, confidence: float) -> Floats:
    """Each output's p-values, corrected over the `tested` rows."""
    adjusted = pvalues.copy()
    for column in adjusted.T:
        family = tested & ~np.isnan(column)
        if family.any():
            column[family] = corrected(column[family], correction, 1 - confidence)
    return adjusted


def corrected(pvalues: Floats, correction: str, level: float) -> Floats:
    if correction == "none":
        return pvalues
    if correction == "fdr_bh":
        # Importing statsmodels or scipy.stats for this would add 0.4 s to a first explanation.
        order = np.argsort(pvalues)[::-1]
        scaled = pvalues[order] * len(order) / np.arange(len(order), 0, -1)
        qvalues = np.empty_like(pvalues)
        qvalues[order] = np.minimum.accumulate(scaled)
        return qvalues
    if correction == "hommel" and len(pvalues) > _MOST_FOR_HOMMEL:
        raise ValueError(f"'hommel' takes quadratic time: for {len(pvalues):,} rows use 'holm'.")
    from statsmodels.stats.multitest import multipletests

    with np.errstate(divide="ignore"):  # Sidak's formula takes the log of 1 - p.
        return multipletests(pvalues, alpha=level, method=correction)[1]
