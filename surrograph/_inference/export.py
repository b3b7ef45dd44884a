"""The regression as a statsmodels results object."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from surrograph._arrays import Floats
from surrograph._samplers import Design
from surrograph._surrogates import OLS
from surrograph._surrogates.regression import MAX_ENTRIES


def to_statsmodels(design: Design, outputs: Floats, names: Sequence[Any]) -> Any:
    """Least squares of one output on a constant and the players, with HC3 errors.

    An enumerated design has no sampling error, so its covariance is zero.
    """
    from statsmodels.regression import linear_model

    if design.sum_constraint:
        raise ValueError(
            "Shapley values come from a constrained regression, which statsmodels can't give with "
            "the right errors. Read them from the tables, or use sampler='poisson'."
        )
    if not design.n_players:
        raise ValueError("There are no players, so there is no regression to hand over.")
    if (entries := design.n_samples * design.n_players) > MAX_ENTRIES:
        raise ValueError(
            f"statsmodels needs the masks unpacked, {entries * 8 / 1e9:.1f} GB for each copy. "
            "Use fewer samples or players (candidates=, hops=)."
        )
    # statsmodels answers a singular design with made-up numbers; our own fit refuses it.
    OLS().fit(design, outputs[:, None])
    masks = design.masks
    if (fixed := masks.all(axis=0) | ~masks.any(axis=0)).any():
        raise ValueError(
            f"Player {names[int(fixed.argmax())]} is the same in every sample, and statsmodels "
            "would give it part of the intercept. Raise n_samples."
        )
    x = pd.DataFrame(np.column_stack([np.ones(len(masks)), masks]), columns=["const", *names])
    y = pd.Series(outputs, name="output")
    if design.weights is None:
        model = linear_model.OLS(y, x)
    else:
        model = linear_model.WLS(y, x, weights=design.weights / design.weights.mean())
    if design.exact:
        return model.fit(cov_type="fixed scale", cov_kwds={"scale": 0.0})
    return model.fit(cov_type="HC3")
