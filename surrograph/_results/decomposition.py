"""An additive model's output as intercept + main effects + edge effects + remainder."""

from __future__ import annotations

import warnings

import numpy as np
import pandas as pd

from surrograph._arrays import Floats
from surrograph._errors import StatisticsWarning
from surrograph._results.result import Result


def decompose(result: Result) -> pd.DataFrame:
    terms = result.game.terms
    if terms is None:
        raise ValueError("A decomposition needs an additive model, such as surrograph_gam.GAMGCN.")
    if result.game.remove != ("edges",):
        raise ValueError(
            "The main effects already account for nodes and features, so a decomposition needs "
            "an explanation that removes edges alone. Explain again with remove='edges'."
        )
    result = result.for_output().on_scale("raw")
    output, edges = int(result.readout.output), result.table("edges")
    fixed = pd.DataFrame(
        {
            "kind": ["intercept"] + ["feature"] * len(terms.names),
            "term": ["intercept", *map(str, terms.names)],
            "effect": np.concatenate([[terms.intercept[output]], terms.effects[:, output]]),
        }
    )
    _check_baseline(result, fixed["effect"].to_numpy())
    estimated = edges[["coef", "ci_low", "ci_high"]].rename(columns={"coef": "effect"})
    estimated = estimated.assign(kind="edge", term=result.names("edges"))
    rest = result.prediction - fixed["effect"].sum() - estimated["effect"].sum()
    remainder = pd.DataFrame({"kind": ["remainder"], "term": ["remainder"], "effect": [rest]})
    return pd.concat([fixed, estimated, remainder], ignore_index=True)


def _check_baseline(result: Result, parts: Floats) -> None:
    """With every edge off the model must give `parts`, or the remainder is not just lack of fit."""
    rounding = 1000 * result.readout.eps * np.abs(parts).sum()
    if abs(result.baseline - parts.sum()) > rounding:
        warnings.warn(
            f"With every player off the output is {result.baseline:.4g}, but the intercept and "
            f"main effects add up to {parts.sum():.4g}. The remainder includes that gap. Either "
            "edges that reach the target were held in place, or forward= changes what it does.",
            StatisticsWarning,
            stacklevel=4,
        )
