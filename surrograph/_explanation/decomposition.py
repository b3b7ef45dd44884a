"""An additive model's output as intercept + main effects + edge effects + remainder."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from surrograph._arrays import Floats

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
    estimated = edges[["coef", "ci_low", "ci_high"]].rename(columns={"coef": "effect"})
    estimated = estimated.assign(kind="edge", term=exp._names("edges"))
    rest = exp.prediction - fixed["effect"].sum() - estimated["effect"].sum()
    remainder = pd.DataFrame({"kind": ["remainder"], "term": ["remainder"], "effect": [rest]})
    return pd.concat([fixed, estimated, remainder], ignore_index=True)
