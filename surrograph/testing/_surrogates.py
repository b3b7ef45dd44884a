"""Does a surrogate estimate the effects, and are its errors honest?"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from surrograph._arrays import Bools, Floats
from surrograph._inference import fit, statistics
from surrograph._samplers import Design, Poisson
from surrograph._surrogates import Surrogate, as_surrogate
from surrograph.testing._require import global_randomness_untouched, require

_PLAYERS = 8
_SLOPES = np.array([1.0, -0.6, 0.3, 0, 0, 0, 0, 0])
_RUNS = 50


def _model(masks: Bools) -> Floats:
    """Linear, plus a pair that backs each other up, whose noise textbook errors understate."""
    return masks @ _SLOPES + 2.0 * (masks[:, 3] | masks[:, 4])


# Either of the pair adds 2 when the other is gone, which it is in a fifth of the samples.
_EFFECTS = _SLOPES + np.array([0, 0, 0, 0.4, 0.4, 0, 0, 0])


def check_surrogate(surrogate: object, *, tolerance: float = 0.15) -> None:
    """Check a surrogate, or a scikit-learn estimator, on a function whose effects are known.

    It must be repeatable, fit several outputs, respect weights, and come within `tolerance` of
    effects whose largest is 1. If it reports errors, its 95% intervals must cover the truth.

    Examples
    --------
    >>> from surrograph.testing import check_surrogate
    >>> check_surrogate(sg.OLS())
    """
    checked = as_surrogate(surrogate)
    sampled = Poisson(exact=False).sample(_PLAYERS, 4000, np.random.default_rng(0))
    enumerated = Poisson().sample(_PLAYERS, 4000, np.random.default_rng(0))
    for design, promise in [
        (sampled, "The coefficients must estimate each player's mean effect on each output"),
        (enumerated, "An enumerated design must be fitted with its weights"),
    ]:
        outputs = _model(design.masks)[:, None] * [1, -1] + [0, 5]
        with global_randomness_untouched("fit must not use global random state."):
            coef, again = (_table(checked, design, outputs)["coef"] for _ in range(2))
        require(np.array_equal(coef, again), "The same samples must give the same estimates.")
        miss = np.abs(coef - _EFFECTS[:, None] * [1, -1]).max()
        require(miss <= tolerance, f"{promise}; one is off by {miss:.3g}.")
    # No assertion: the guard sets the effects to zero, but the fit itself must not raise.
    _table(checked, sampled, np.full((sampled.n_samples, 1), 0.5))
    if not np.isnan(_table(checked, sampled, _model(sampled.masks)[:, None])["std_err"]).all():
        _check_coverage(checked)


def _table(surrogate: Surrogate, design: Design, outputs: Floats) -> dict[str, NDArray[Any]]:
    try:
        estimates = fit(surrogate, design, outputs, np.zeros(outputs.shape[1]))
    except (TypeError, ValueError) as error:
        raise AssertionError(f"The fit to {design} failed: {error}") from error
    return statistics(estimates, csr_array(np.eye(_PLAYERS, len(estimates.coef))))


def _check_coverage(surrogate: Surrogate) -> None:
    rng, hits = np.random.default_rng(1), np.zeros(_PLAYERS)
    for _ in range(_RUNS):
        design = Poisson(exact=False).sample(_PLAYERS, 800, rng)
        outputs = _model(design.masks) + rng.normal(0, 0.05, design.n_samples)
        table = _table(surrogate, design, outputs[:, None])
        hits += (table["ci_low"][:, 0] <= _EFFECTS) & (table["ci_high"][:, 0] >= _EFFECTS)
    overall, interacting = hits.mean() / _RUNS, hits[3:5].mean() / _RUNS
    require(
        overall >= 0.9 and interacting >= 0.86,
        f"95% intervals covered {overall:.0%} of the true effects, and {interacting:.0%} for "
        "players that interact. Use robust errors, or report none.",
    )
