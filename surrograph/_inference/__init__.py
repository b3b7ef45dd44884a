"""From a surrogate's estimates to intervals, tests and a budget of samples."""

from surrograph._inference.comparisons import joint_test, settled
from surrograph._inference.export import to_statsmodels
from surrograph._inference.fit import Observed, fit, fit_all
from surrograph._inference.intervals import check_correction, corrected, statistics

__all__ = [
    "Observed",
    "check_correction",
    "corrected",
    "fit",
    "fit_all",
    "joint_test",
    "settled",
    "statistics",
    "to_statsmodels",
]
