"""The default design: several strata of samples, each with its own job.

Effects are means over graphs that lack a fifth of the players. A few graphs that lack most show
what it takes to shake a confident model. Importance comes from flips.

Control variates cut the variance by only 12 to 30%, and balanced or antithetic designs by nothing,
so none is used.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from surrograph._arrays import Floats, Ints
from surrograph._samplers.bits import pieces
from surrograph._samplers.design import Design, subset

Role = Literal["effect", "heavy", "flip"]
FEWEST_SAMPLES = 400
"""With fewer, there is no room for flips."""
FLIP_SHARE = 0.3
# What these shares and the flips leave is a reserve.
_EFFECT_SHARE, _HEAVY_SHARE = 0.5, 0.04
_HEAVY_RATE = 0.6
_FEWEST_WITH_RESERVE = 1000
# Weights must be positive. This one takes a sample out of any weighted sum.
_NO_WEIGHT = 1e-30


@dataclass(frozen=True, eq=False)
class Stratum:
    """A run of samples in which each switch is off independently, with one rate or its own.

    Under the role "flip" those are backgrounds. Each is followed by a copy for each of the
    `flipped` switches, in which that one is the other way.
    """

    role: Role
    n_samples: int
    rates: float | Floats
    flipped: Ints | None = None

    @property
    def tilted(self) -> bool:
        """Whether it serves the effects at other rates than those that define them."""
        return self.role == "effect" and np.ndim(self.rates) > 0


def first_strata(n_samples: int, n_flips: int, rate: float) -> list[Stratum]:
    """What is drawn before any answer, out of `n_samples`: in whole bytes but for the last."""
    effect, heavy = (int(share * n_samples) // 8 * 8 for share in (_EFFECT_SHARE, _HEAVY_SHARE))
    if n_samples < _FEWEST_WITH_RESERVE:
        effect = (n_samples - n_flips - heavy) // 8 * 8
        heavy = n_samples - n_flips - effect
    return [Stratum("effect", effect, rate), Stratum("heavy", heavy, _HEAVY_RATE)]


def rows_of(strata: Sequence[Stratum], role: Role) -> Ints | slice:
    """The samples of one role. Tilted ones are dealt in evenly, so any run is a fair share."""
    stops = np.cumsum([stratum.n_samples for stratum in strata]).tolist()
    of_role = [(s, stop) for s, stop in zip(strata, stops, strict=True) if s.role == role]
    if len(of_role) == 1:
        return slice(of_role[0][1] - of_role[0][0].n_samples, of_role[0][1])
    rows = np.concatenate([np.arange(stop - s.n_samples, stop) for s, stop in of_role])
    if not any(s.tilted for s, _ in of_role):
        return rows
    places = np.concatenate([(np.arange(s.n_samples) + 0.5) / s.n_samples for s, _ in of_role])
    return rows[np.argsort(places, kind="stable")]


def weighted(design: Design, strata: Sequence[Stratum], earlier: Floats | None = None) -> Design:
    """All the samples, weighted to stand for removal at the effects' rate.

    Give the `earlier` samples' weights if the new ones do not serve the effects.
    """
    weights, rate = np.full(design.n_samples, _NO_WEIGHT), _rate_of(strata, "effect")
    for_effects = [stratum for stratum in strata if stratum.role == "effect"]
    if earlier is not None:
        weights[: len(earlier)] = earlier
    elif any(stratum.tilted for stratum in for_effects):
        # The balance heuristic: a sample's chance at the plain rate, over that in the mixture.
        n_samples, rows = sum(s.n_samples for s in for_effects), rows_of(strata, "effect")
        with np.errstate(over="ignore"):
            in_mixture = sum(
                stratum.n_samples / n_samples * np.exp(_log_ratios(design, stratum.rates, rate))
                for stratum in for_effects
            )
        weights[rows] = np.maximum(1 / np.asarray(in_mixture)[rows], _NO_WEIGHT)
    else:
        weights[rows_of(strata, "effect")] = 1
    return Design.from_columns(
        design.columns, design.n_samples, weights, rate=rate, reweighted=True
    )


def part(design: Design, strata: Sequence[Stratum], role: Role) -> tuple[Design, Ints | slice]:
    """The effects' samples or the heavy ones as a design of their own, and which rows they are."""
    rows, rate = rows_of(strata, role), _rate_of(strata, role)
    samples = subset(design, rows)
    tilted = role == "effect" and any(stratum.tilted for stratum in strata)
    weights = samples.weights if tilted else None
    columns = samples.columns
    return Design.from_columns(
        columns, samples.n_samples, weights, rate=rate, reweighted=tilted
    ), rows


def _rate_of(strata: Sequence[Stratum], role: Role) -> float:
    """A role's first stratum is never tilted."""
    return float(next(stratum.rates for stratum in strata if stratum.role == role))


def _log_ratios(design: Design, rates: float | Floats, plain: float) -> Floats:
    """How much likelier each sample is at these rates than at the plain one."""
    total = np.zeros(design.n_samples)
    moved = np.flatnonzero(np.atleast_1d(rates) != plain)
    for piece in pieces(len(moved), design.n_samples):
        tilted = np.asarray(rates)[moved[piece]]
        off, on = np.log(tilted / plain), np.log((1 - tilted) / (1 - plain))
        kept = np.unpackbits(design.columns[moved[piece]], axis=1, count=design.n_samples)
        total += off.sum() + (on - off) @ kept
    return total
