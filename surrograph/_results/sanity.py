"""What a sanity check found."""

from dataclasses import dataclass

import pandas as pd

from surrograph._results.result import Result


@dataclass(frozen=True, eq=False, repr=False)
class Checked:
    """A result, held against copies of its model with fresh weights."""

    result: Result
    verdict: str
    """In a plain sentence."""
    passed: bool
    """Whether training shows in the result."""
    pvalue: float
    """That the result as a whole is like an untrained model's."""
    pvalues: pd.Series
    """That a row of the main table stands out no more than untrained, in the table's order."""
    layers: pd.DataFrame
    """A row per `layer` that was reset, the last for all of them, with how much of the ranking
    survives: its `rank_correlation`, and `top_overlap`, the share of the five leading rows."""
    distance: float
    """How far the perturbed graphs lie from real ones, where 1 is how far those lie from each
    other. NaN if the model's representation cannot be read."""
    n_copies: int
