"""Samplers that remove a small share of the players."""

from dataclasses import dataclass

import numpy as np

from surrograph._backend import NUMPY, Draw
from surrograph._samplers.bits import trimmed
from surrograph._samplers.design import Design, check_rate
from surrograph._samplers.draws import can_enumerate, counted_bits, every_mask


@dataclass(frozen=True)
class Poisson:
    """Remove each player independently with probability `rate`.

    An effect is then the mean change from keeping a player rather than removing it. When the
    budget covers every possible mask they are enumerated instead, unless `exact` is False.

    Examples
    --------
    >>> design = sg.Poisson(rate=0.1).sample(20, 400, np.random.default_rng(0))
    >>> design.masks.shape
    (400, 20)
    """

    rate: float = 0.2
    exact: bool = True

    def __post_init__(self) -> None:
        check_rate(self.rate)
        object.__setattr__(self, "rate", float(self.rate))

    def sample(self, n_players: int, n_samples: int, rng: np.random.Generator) -> Design:
        if not n_players or (self.exact and can_enumerate(n_players, n_samples)):
            masks = every_mask(n_players)
            kept = masks.sum(axis=1)
            chance = (1 - self.rate) ** kept * self.rate ** (n_players - kept)
            return Design(masks, chance, rate=self.rate, exact=True)
        keys = rng.integers(2**63, size=n_players)
        (columns,) = NUMPY.draw([Draw(keys, self.rate, n_samples)])
        return Design.from_columns(trimmed(columns, n_samples), n_samples, rate=self.rate)


@dataclass(frozen=True)
class PoissonCount:
    """Remove a Poisson number of players, with mean `max(1, rate * n_units)`.

    This is Algorithm 1 of the GAM-GCN paper, where `n_units` counts undirected edges; it defaults
    to the number of players. The count ties the players together, so in a small neighbourhood one
    that the model ignores can get a small effect. Prefer `Poisson` except to reproduce the paper.

    Examples
    --------
    >>> design = sg.PoissonCount().sample(20, 400, np.random.default_rng(0))
    >>> design.masks.shape
    (400, 20)
    """

    rate: float = 0.2
    n_units: int | None = None

    def __post_init__(self) -> None:
        check_rate(self.rate)
        object.__setattr__(self, "rate", float(self.rate))
        if self.n_units is not None:
            if self.n_units < 0:
                raise ValueError(f"n_units can't be negative; got {self.n_units}.")
            object.__setattr__(self, "n_units", int(self.n_units))

    def sample(self, n_players: int, n_samples: int, rng: np.random.Generator) -> Design:
        if not n_players:
            return Design(every_mask(0), exact=True)
        mean = max(1, self.rate * (n_players if self.n_units is None else self.n_units))
        removed = np.minimum(rng.poisson(mean, n_samples), n_players)
        bits = counted_bits(n_players, n_players - removed, rng)
        return Design.from_bits(bits, n_players, exchangeable=True)
