"""An additive model's output as intercept + main effects + edge effects + remainder."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from surrograph._arrays import Floats
from surrograph._errors import StatisticsWarning

if TYPE_CHECKING:
    from surrograph._explanation.explanation import Explanation


@dataclass(frozen=True, eq=False)
class Terms:
    """What an additive model gives for a target without any edge."""

    intercept: Floats  # per output
    names: tuple[Any, ...]
    effects: Floats  # terms by outputs


def decompose(exp: Explanation) -> pd.DataFrame:
    terms = exp._provenance.terms
    if terms is None:
        raise ValueError("A decomposition needs an additive model, such as surrograph_gam.GAMGCN.")
    if exp._provenance.remove != ("edges",):
        raise ValueError(
            "The main effects already account for nodes and features, so a decomposition needs "
            "an explanation that removes edges alone. Explain again with remove='edges'."
        )
    exp = exp.for_output()
    exp = exp if exp.scale == "raw" else exp.refit(scale="raw")
    output, edges = int(exp.output), exp.edges
    fixed = pd.DataFrame(
        {
            "kind": ["intercept"] + ["feature"] * len(terms.names),
            "term": ["intercept", *map(str, terms.names)],
            "effect": np.concatenate([[terms.intercept[output]], terms.effects[:, output]]),
        }
    )
    _check_baseline(exp, fixed["effect"].to_numpy())
    estimated = edges[["coef", "ci_low", "ci_high"]].rename(columns={"coef": "effect"})
    estimated = estimated.assign(kind="edge", term=exp._names("edges"))
    rest = exp.prediction - fixed["effect"].sum() - estimated["effect"].sum()
    remainder = pd.DataFrame({"kind": ["remainder"], "term": ["remainder"], "effect": [rest]})
    return pd.concat([fixed, estimated, remainder], ignore_index=True)


def _check_baseline(exp: Explanation, parts: Floats) -> None:
    """With every edge off the model must give `parts`, or the remainder is not just lack of fit."""
    rounding = 1000 * exp._readout.eps * np.abs(parts).sum()
    if abs(exp.baseline - parts.sum()) > rounding:
        warnings.warn(
            f"With every player off the output is {exp.baseline:.4g}, but the intercept and main "
            f"effects add up to {parts.sum():.4g}. The remainder includes that gap. Either edges "
            "that reach the target were held in place, or forward= changes what the model does.",
            StatisticsWarning,
            stacklevel=4,
        )
