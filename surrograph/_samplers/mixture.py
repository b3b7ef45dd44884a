"""The default design: several strata, each with its own rates of removal and its own job.

Effects are means over graphs that lack a fifth of the players. Weak edges drown in that, and are
told apart in graphs that lack very few. What a pooled model makes of a node, and what it takes to
shake a confident model, shows only in graphs that lack most. docs/statistics.md has the figures.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import logsumexp

from surrograph._arrays import Bools, Floats, Ints
from surrograph._samplers.bits import pieces
from surrograph._samplers.design import Design, subset
from surrograph._samplers.poisson import Poisson

Role = Literal["effect", "light", "heavy"]
RATES: dict[Role, float] = {"effect": Poisson.rate, "light": 3 / 64, "heavy": 0.6}
FEWEST_SAMPLES = 400
"""With fewer, the light stratum would remove each player only a handful of times."""

# Shares of the samples, without and with nodes that leave a pooled model. The rest is a reserve.
_SHARES: dict[bool, dict[Role, float]] = {
    False: {"effect": 0.5, "light": 0.3, "heavy": 0.04},
    True: {"effect": 0.425, "light": 0.15, "heavy": 0.3},
}
_FEWEST_WITH_RESERVE = 1000
# Weights must be positive. This one takes a sample out of any weighted sum.
_NO_WEIGHT = 1e-30


@dataclass(frozen=True, eq=False)
class Stratum:
    """A run of samples in which each switch is off independently, with one rate or its own."""

    role: Role
    n_samples: int
    rates: float | Floats

    @property
    def tilted(self) -> bool:
        """Whether it serves the effects at other rates than those that define them."""
        return self.role == "effect" and np.ndim(self.rates) > 0


def rates_for(role: Role, pooled: Bools) -> float | Floats:
    """`pooled` marks the nodes that leave a pooled model. Light samples keep them all."""
    return np.where(pooled, 0.0, RATES[role]) if role == "light" and pooled.any() else RATES[role]


def first_strata(n_samples: int, pooled: Bools) -> list[Stratum]:
    """What is drawn before any answer, out of `n_samples`: in whole bytes but for the last."""
    shares = dict(_SHARES[bool(pooled.any())])
    if pooled.all():
        shares["heavy"] += shares.pop("light")
    sizes = {role: int(share * n_samples) // 8 * 8 for role, share in shares.items()}
    if n_samples < _FEWEST_WITH_RESERVE:
        sizes["effect"] += (n_samples - sum(sizes.values())) // 8 * 8
        sizes["heavy"] += n_samples - sum(sizes.values())
    return [Stratum(role, size, rates_for(role, pooled)) for role, size in sizes.items()]


def rows_of(strata: Sequence[Stratum], role: Role) -> Ints | slice:
    """The samples of one role. Tilted ones are dealt in evenly, so any run is a fair share."""
    stops = np.cumsum([stratum.n_samples for stratum in strata]).tolist()
    own = [(s, stop) for s, stop in zip(strata, stops, strict=True) if s.role == role]
    if len(own) == 1:
        return slice(own[0][1] - own[0][0].n_samples, own[0][1])
    rows = np.concatenate([np.arange(stop - s.n_samples, stop) for s, stop in own])
    if not any(s.tilted for s, _ in own):
        return rows
    places = np.concatenate([(np.arange(s.n_samples) + 0.5) / s.n_samples for s, _ in own])
    return rows[np.argsort(places, kind="stable")]


def weighted(design: Design, strata: Sequence[Stratum]) -> Design:
    """All the samples, weighted to stand for removal at the effects' rate."""
    weights, rows = np.full(design.n_samples, _NO_WEIGHT), rows_of(strata, "effect")
    weights[rows] = 1
    own = [stratum for stratum in strata if stratum.role == "effect"]
    if any(stratum.tilted for stratum in own):
        # The balance heuristic: a sample's chance at the plain rate, over that in the mixture.
        sizes = np.array([stratum.n_samples for stratum in own])
        ratios = np.stack([_log_ratios(design, stratum.rates)[rows] for stratum in own])
        mixed = logsumexp(ratios, axis=0, b=sizes[:, None] / sizes.sum())
        weights[rows] = np.maximum(np.exp(-mixed), _NO_WEIGHT)
    return Design.from_columns(
        design.columns, design.n_samples, weights, rate=RATES["effect"], reweighted=True
    )


def part(
    design: Design, strata: Sequence[Stratum], role: Role, pooled: Bools
) -> tuple[Design, Ints | slice]:
    """One role's samples as a design of their own, and which rows they are.

    The light one leaves out the `pooled` switches. Without `strata`, `design` lists every
    combination, and is weighted anew.
    """
    playing = ~pooled if role == "light" else np.ones(len(pooled), dtype=bool)
    rate = RATES[role]
    if not strata:
        masks = design.masks
        rows: Ints | slice = np.flatnonzero(masks[:, ~playing].all(axis=1))
        kept = (masks := masks[rows][:, playing]).sum(axis=1)
        chances = (1 - rate) ** kept * rate ** (playing.sum() - kept)
        return Design(masks, chances, rate=rate, exact=True), rows
    rows = rows_of(strata, role)
    own = subset(design, rows)
    tilted = role == "effect" and any(stratum.tilted for stratum in strata)
    columns = own.columns if playing.all() else own.columns[playing]
    weights = own.weights if tilted else None
    return Design.from_columns(columns, own.n_samples, weights, rate=rate, reweighted=tilted), rows


def _log_ratios(design: Design, rates: float | Floats) -> Floats:
    """How much likelier each sample is at these rates than at the plain one."""
    plain, total = RATES["effect"], np.zeros(design.n_samples)
    moved = np.flatnonzero(np.atleast_1d(rates) != plain)
    for piece in pieces(len(moved), design.n_samples):
        own = np.asarray(rates)[moved[piece]]
        off, on = np.log(own / plain), np.log((1 - own) / (1 - plain))
        kept = np.unpackbits(design.columns[moved[piece]], axis=1, count=design.n_samples)
        total += off.sum() + (on - off) @ kept
    return total
