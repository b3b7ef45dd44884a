"""Effects that hang on a few rare samples: telling that they do, and drawing more such samples.

A confident classifier moves only when several edges go at once. Too few such samples make an
estimate too small and its error smaller still. Samples that lean towards those edges see them
often, and weights undo the lean.
"""

import numpy as np
from scipy.special import expit, logit, rel_entr

from surrograph._arrays import Floats
from surrograph._samplers import Design
from surrograph._surrogates import Estimates
from surrograph._surrogates.debias import Scores
from surrograph._surrogates.regression import Regression
from surrograph._surrogates.robust import Robust

_CARRIED = 1 / 20
"""Noise that a smaller share of the samples carries gives intervals that are too narrow."""
_DIVERGENCE = 2.0
"""How far a tilt goes, in nats: to about two standard deviations along its direction."""
_MOST_TILTED = 64
_CHANCE = 1.5
"""So many standard errors of each player's part in a direction are taken for noise."""
# Rates are rounded to this grid, so that a model's rounding seldom changes a sample.
_GRID = 32


def is_rare(estimates: Estimates, baseline: float, n_samples: int) -> bool:
    """Whether few samples carry the first output's noise, or one unseen sample would."""
    errors, resolution = estimates.errors, estimates.resolution
    if not isinstance(errors, Robust) or resolution is None or estimates.intercept is None:
        return False
    noisy = errors.noise[0] > resolution[0] ** 2
    unseen = estimates.floor is not None and estimates.floor[0] > 0
    outlier = np.square(baseline - estimates.intercept[0]) > 8 * n_samples * errors.noise[0]
    return bool(unseen or (noisy and (outlier or errors.carriers[0] < _CARRIED * n_samples)))


def tilts(
    estimates: Estimates, plain: tuple[Design, Floats], heavy: tuple[Design, Floats]
) -> list[Floats]:
    """Rates that lead to the output's long tail, and to where the surrogate fails worst.

    Each comes from a design and its outputs. The first uses only their order, so the few extreme
    samples, whose weights it decides, have no more say in it than any other.
    """
    assert estimates.intercept is not None
    (design, y), (scouts, far) = plain, heavy
    ranks = np.searchsorted(np.sort(y), y) + np.searchsorted(np.sort(y), y, side="right")
    side = np.sign(((y - y.mean()) ** 3).sum())
    missed = np.abs(far - Regression(scouts).predict(estimates.coef[:, 0]) - estimates.intercept)
    found = [_tilt(design, side * ranks, design.rate), _tilt(scouts, missed, design.rate)]
    return [rates for rates in found if (rates != design.rate).any()]


def _tilt(design: Design, response: Floats, rate: float | None) -> Floats:
    """Rates that raise `response`, by a shift of each player's log-odds of removal."""
    scores, rates = Scores(Regression(design)), np.full(design.n_players, rate)
    if not np.ptp(response):
        return rates
    standard = (response - response.mean()) / response.std()
    z = -scores.contrast(standard[:, None])[:, 0] / np.sqrt(scores.scale.clip(1e-300))
    leading = np.argsort(-np.abs(z), kind="stable")[:_MOST_TILTED]
    leading = leading[np.abs(z[leading]) > _CHANCE]
    if not len(leading):
        return rates
    direction = z[leading] - _CHANCE * np.sign(z[leading])
    steps = np.linspace(0, 3, 31)[:, None] * direction / np.abs(direction).max()
    tried = expit(logit(rates[leading]) + steps)
    nats = rel_entr(tried, rates[leading]) + rel_entr(1 - tried, 1 - rates[leading])
    chosen = tried[nats.sum(axis=1) <= _DIVERGENCE][-1]
    moved = np.abs(chosen - rates[leading]) > 1 / _GRID
    rates[leading[moved]] = np.round(chosen[moved] * _GRID).clip(1) / _GRID
    return rates
