"""Effects that hang on a few rare samples: telling that they do, and drawing more such samples.

A confident classifier moves only when several edges go at once. Too few such samples make an
estimate too small and its error smaller still. Samples that lean towards those edges see them
often, and weights undo the lean.
"""

import numpy as np
from scipy.special import expit, logit, rel_entr

from surrograph._arrays import Floats, Ints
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
_CURVED = 4.0
"""If the surrogate's misses follow the strongest player by so many standard errors, the long tail
is the leaders' own. It often needs several of them gone at once, whatever their signs."""
# So up to this many leaders, each this many standard errors from none, go at even odds.
_LEADERS, _LEADING, _EVEN = 16, 2.0, 0.5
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


def lasting_skew(design: Design, estimates: Estimates) -> Floats | None:
    """For the outputs whose noise few samples carry even in a tilted design; else zero."""
    if not design.reweighted or not isinstance(errors := estimates.errors, Robust):
        return None
    return np.where(errors.carriers < _CARRIED * design.n_samples, errors.skew, 0)


def tilts(
    estimates: Estimates, plain: tuple[Design, Floats], heavy: tuple[Design, Floats]
) -> list[Floats]:
    """Rates that lead to the output's long tail, and to where the surrogate may fail.

    Each comes from a design and its outputs. Of the plain ones only the order is used, so the few
    extreme samples, whose weights it decides, have no more say in it than any other.
    """
    (design, y), (scouts, far) = plain, heavy
    assert design.rate is not None
    along = _parts(design, np.sign(((y - y.mean()) ** 3).sum()) * _ranks(y))
    astray = _tilt(_parts(scouts, _misses(estimates, scouts, far)), design.rate)
    misses = _misses(estimates, design, y)
    misses[misses < 1e-3 * y.std()] = 0  # so that rounding has no order
    if abs(_parts(design, _ranks(misses))[np.abs(along).argmax()]) > _CURVED:
        leaders = _leading(along, _LEADERS, _LEADING)
        astray[leaders] = np.maximum(astray[leaders], _EVEN)
    return [rates for rates in (_tilt(along, design.rate), astray) if (rates != design.rate).any()]


def _misses(estimates: Estimates, design: Design, outputs: Floats) -> Floats:
    assert estimates.intercept is not None
    return np.abs(outputs - Regression(design).predict(estimates.coef[:, 0]) - estimates.intercept)


def _ranks(values: Floats) -> Floats:
    """Equal values share the mean of their ranks."""
    _, of_value, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (counts.cumsum() - counts / 2)[of_value]


def _parts(design: Design, response: Floats) -> Floats:
    """How far each player's removal raises `response`, in standard errors."""
    if not np.ptp(response):
        return np.zeros(design.n_players)
    scores, standard = Scores(Regression(design)), (response - response.mean()) / response.std()
    return -scores.contrast(standard[:, None])[:, 0] / np.sqrt(scores.scale.clip(1e-300))


def _leading(z: Floats, most: int, least: float) -> Ints:
    first = np.argsort(-np.abs(z), kind="stable")[:most]
    return first[np.abs(z[first]) > least]


def _tilt(z: Floats, rate: float) -> Floats:
    """Rates that follow `z`, by a shift of each player's log-odds of removal."""
    rates, leading = np.full(len(z), rate), _leading(z, _MOST_TILTED, _CHANCE)
    if not len(leading):
        return rates
    direction = z[leading] - _CHANCE * np.sign(z[leading])
    steps = np.linspace(0, 3, 31)[:, None] * direction / np.abs(direction).max()
    tried = expit(logit(rates[leading]) + steps)
    nats = rel_entr(tried, rates[leading]) + rel_entr(1 - tried, 1 - rates[leading])
    chosen = tried[nats.sum(axis=1) <= _DIVERGENCE][-1]
    moved = np.abs(chosen - rates[leading]) > 1 / _GRID
    rates[leading[moved]] = np.round(chosen[moved] * _GRID).clip(1, _GRID - 1) / _GRID
    return rates
