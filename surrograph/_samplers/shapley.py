"""The sampler under which regression gives Shapley values."""

from dataclasses import dataclass

import numpy as np
from scipy.special import comb

from surrograph._samplers.design import Design
from surrograph._samplers.draws import can_enumerate, counted_bits, every_mask


@dataclass(frozen=True)
class Shapley:
    """Draw masks from the Shapley kernel, so that effects add up to `prediction - baseline`.

    Each mask comes with its complement, which cancels the noise from pairwise interactions. When
    the budget covers every possible mask they are enumerated instead, unless `exact` is False.

    Examples
    --------
    >>> star = sg.Graph([[1, 2, 3], [0, 0, 0]])
    >>> exp = sg.explain(lambda kept: kept[0] & kept[1], star, node=0, sampler=sg.Shapley())
    >>> exp.edges["coef"].round(3).tolist()
    [0.5, 0.5, 0.0]
    """

    exact: bool = True

    def sample(self, n_players: int, n_samples: int, rng: np.random.Generator) -> Design:
        if n_players <= 1 or (self.exact and can_enumerate(n_players, n_samples)):
            masks = every_mask(n_players)
            kept = masks.sum(axis=1)
            kernel = 1 / (comb(n_players, kept) * np.maximum(kept * (n_players - kept), 1))
            return Design(masks, kernel, exact=True, sum_constraint=True, exchangeable=True)
        if n_samples < 4:
            raise ValueError(f"The Shapley sampler needs n_samples of 4 or more; got {n_samples}.")
        sizes = np.arange(1, n_players)
        kernel = 1 / (sizes * (n_players - sizes))
        kept = rng.choice(sizes, n_samples // 2 - 1, p=kernel / kernel.sum())
        everyone = np.packbits(np.ones(n_players, bool))
        bits = np.empty((2 * len(kept) + 2, len(everyone)), np.uint8)
        bits[0], bits[2::2] = everyone, counted_bits(n_players, kept, rng)
        bits[1::2] = bits[::2] ^ everyone
        return Design.from_bits(
            bits, n_players, sum_constraint=True, exchangeable=True, paired=True
        )
