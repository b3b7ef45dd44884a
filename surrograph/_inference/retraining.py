"""A mean over a few models, whose estimates share the noise of their common samples.

The spread between the models' estimates holds their true differences and the noise that each has
of its own. It cannot show the noise that they share, so that is added. With exact effects this is
Student's one-sample t; otherwise the degrees of freedom are Satterthwaite's.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr, stdtrit

from surrograph._arrays import Bools, Floats
from surrograph._inference.intervals import corrected


@dataclass(frozen=True, eq=False)
class Across:
    """`values` and their sampling `errors` have a model on each row of their first axis."""

    values: Floats
    errors: Floats
    error_of_mean: Floats
    """The sampling error of the models' mean, from a fit to their mean output."""

    @property
    def mean(self) -> Floats:
        return self.values.mean(axis=0)

    @property
    def size(self) -> Floats:
        """The root mean square. Where the true mean is 0, it says nothing of the t statistic."""
        return np.sqrt(np.square(self.values).mean(axis=0))

    @property
    def std_err(self) -> Floats:
        return np.sqrt(self._between / len(self.values) + self._shared)

    @property
    def spread(self) -> Floats:
        """The standard deviation between models, less what sampling adds to it."""
        unshared = np.maximum(np.square(self.errors).mean(axis=0) - self._shared, 0)
        return np.sqrt(np.maximum(self._between - np.nan_to_num(unshared), 0))

    @property
    def freedom(self) -> Floats:
        """The degrees of freedom of `std_err`."""
        return self._freedom(self._between / len(self.values), self._shared)

    def half_width(self, confidence: float) -> Floats:
        """Half the width of the mean's interval."""
        return self._half_width(1 / len(self.values), 1, confidence)

    def half_width_for_another(self, confidence: float) -> Floats:
        """Half the width of the interval for one more model's estimate, from samples of its own."""
        return self._half_width(1 + 1 / len(self.values), 2, confidence)

    def pvalues(self, min_effect: float) -> Floats:
        """The chance of a mean this far from zero, were the true one just `min_effect`."""
        size, error, df = np.abs(self.mean), self.std_err, self.freedom
        scale = np.where(error == 0, 1, error)
        tails = stdtr(df, (min_effect - size) / scale) + stdtr(df, (-min_effect - size) / scale)
        return np.where(error == 0, size <= min_effect, np.minimum(tails, 1))

    @property
    def _between(self) -> Floats:
        return self.values.var(axis=0, ddof=1)

    @property
    def _shared(self) -> Floats:
        """The mean covariance of two models' sampling errors."""
        m, variance = len(self.values), np.square(self.errors).mean(axis=0)
        return np.maximum((m * self.error_of_mean**2 - variance) / (m - 1), 0)

    def _half_width(self, of_between: float, of_shared: float, confidence: float) -> Floats:
        between, shared = of_between * self._between, of_shared * self._shared
        quantile = stdtrit(self._freedom(between, shared), 0.5 + confidence / 2)
        return quantile * np.sqrt(between + shared)

    def _freedom(self, between: Floats, shared: Floats) -> Floats:
        share = np.divide(between, between + shared, out=np.ones_like(between), where=shared > 0)
        return (len(self.values) - 1) / np.maximum(share, 1e-3) ** 2


def screened_qvalues(pvalues: Floats, tested: Bools, is_large: Bools) -> Floats:
    """Benjamini and Hochberg's q-values, with the large rows of each output as a family apart.

    A few models cannot give p-values small enough to survive hundreds of trifling rows. Screening
    by `Across.size` is independent of the test (Bourgon, Gentleman and Huber 2010). Most large rows
    are real, so their q-values are scaled by Storey's share of nulls, (1 + #{p > 1/2}) / (n / 2).
    """
    qvalues = pvalues.copy()
    for column, large in zip(qvalues.T, is_large.T, strict=True):
        usable = tested & ~np.isnan(column)
        if (small := usable & ~large).any():
            column[small] = corrected(column[small], "fdr_bh", 0.05)
        if len(of_large := column[usable & large]):
            null_share = min(1, (1 + (of_large > 0.5).sum()) / (len(of_large) / 2))
            scaled = null_share * corrected(of_large, "fdr_bh", 0.05)
            column[usable & large] = np.maximum(of_large, scaled)
    return qvalues
