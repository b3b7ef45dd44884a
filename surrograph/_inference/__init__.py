"""From a surrogate's estimates to intervals, tests and a budget of samples."""

from surrograph._inference.collect import collect, default_budget
from surrograph._inference.comparisons import joint_test, settled
from surrograph._inference.export import to_statsmodels
from surrograph._inference.fit import fit
from surrograph._inference.intervals import check_correction, corrected, statistics

__all__ = [
    "check_correction",
    "collect",
    "corrected",
    "default_budget",
    "fit",
    "joint_test",
    "settled",
    "statistics",
    "to_statsmodels",
]
