"""Pairwise terms among the leading players."""

from dataclasses import dataclass, replace

import numpy as np

from surrograph._arrays import Floats
from surrograph._backend import NUMPY
from surrograph._samplers.design import Design, subset
from surrograph._surrogates.auto import Auto, fit_suitably
from surrograph._surrogates.debias import FEWEST_ROWS
from surrograph._surrogates.estimates import Estimates
from surrograph._surrogates.regression import Regression

_MOST_LEADERS = 40


@dataclass(frozen=True)
class Interactions:
    """Every player's effect, and a term for each pair of the `n_leaders` strongest.

    A pair's term is how much more one player's effect is with the other kept than removed. With
    two supporting players, positive means jointly necessary and negative means redundant. The
    leaders are chosen on a quarter of the samples and everything is estimated on the rest. It takes
    one model, and not the Shapley sampler.

    Examples
    --------
    >>> star = sg.Graph([[1, 2, 3], [0, 0, 0]])
    >>> exp = sg.explain(lambda kept: kept[0] & kept[1], star, node=0, surrogate=sg.Interactions())
    >>> exp.interactions["coef"].round(3).tolist()
    [1.0, 0.0, 0.0]
    """

    n_leaders: int = 10

    def __post_init__(self) -> None:
        if self.n_leaders not in range(2, _MOST_LEADERS + 1):
            raise ValueError(
                f"n_leaders must be a whole number from 2 to {_MOST_LEADERS}; "
                f"got {self.n_leaders!r}."
            )
        object.__setattr__(self, "n_leaders", int(self.n_leaders))

    def budget(self, n_players: int) -> int:
        """The fewest samples to take when the user names no number: pairs are seldom both off."""
        return max(4096, 16 * self.n_leaders**2)

    def check(self, design: Design) -> None:
        """Refuse a design before the model is run on it."""
        if design.sum_constraint:
            raise ValueError(
                "surrogate='interactions' has no valid inference with sampler='shapley', whose "
                "effects already share out every interaction. Use sampler='poisson'."
            )
        if not design.exact and design.n_samples < 4 * FEWEST_ROWS:
            raise ValueError(f"Interactions need n_samples of at least {4 * FEWEST_ROWS}.")

    def fit(self, design: Design, outputs: Floats) -> Estimates:
        self.check(design)
        leaders = np.arange(design.n_players)
        notes = []
        if design.n_players > self.n_leaders:
            choosing, seen = design, outputs
            if not design.exact:
                cut = design.n_samples // 4
                choosing, seen = subset(design, slice(cut)), outputs[:cut]
                design, outputs = subset(design, slice(cut, None)), outputs[cut:]
                notes.append(
                    f"The {self.n_leaders} players with pair terms were chosen on {cut:,} samples; "
                    f"the estimates use the other {design.n_samples:,}."
                )
            strength = np.abs(Auto().fit(choosing, seen).coef).sum(axis=1)
            leaders = np.sort(np.argsort(-strength, kind="stable")[: self.n_leaders])
        if design.rate is None:
            notes.append(
                "The sampler does not remove players independently, so their effects depend on "
                "which pair terms are in the model."
            )
        pairs = leaders[np.column_stack(np.triu_indices(len(leaders), 1))]
        estimates = fit_suitably([(Regression(design, pairs), outputs)], NUMPY)[0]
        method = f"{estimates.method}, and {len(pairs)} pair terms"
        return replace(estimates, method=method, notes=tuple(notes))
