"""Does a sampler keep the promises that its designs make?"""

import numpy as np
from scipy.special import comb

from surrograph._arrays import Floats
from surrograph._samplers import Design, Sampler
from surrograph.testing._require import global_randomness_untouched, require

_SIGMAS = 5


def check_sampler(sampler: Sampler) -> None:
    """Check a sampler's shapes, its seeding, and what its designs tell inference to rely on.

    Examples
    --------
    >>> from surrograph.testing import check_sampler
    >>> check_sampler(sg.Poisson())
    """
    require(isinstance(sampler, Sampler), "A sampler needs sample(n_players, n_samples, rng).")
    for n_players, n_samples in [(0, 50), (1, 50), (4, 50), (13, 4000), (70, 4000)]:
        with global_randomness_untouched("A sampler must draw only from the rng that it is given."):
            design, again, other = (
                sampler.sample(n_players, n_samples, np.random.default_rng(seed))
                for seed in (0, 0, 1)
            )
        require(isinstance(design, Design), "sample must return a Design.")
        require(design.n_players == n_players, f"Asked for {n_players} players; got {design}.")
        require(design.n_samples <= n_samples, f"The budget was {n_samples} samples; got {design}.")
        require(
            np.array_equal(design.bits, again.bits)
            and np.array_equal(_weights(design), _weights(again)),
            "The same seed must give the same design.",
        )
        if not n_players:
            continue
        masks = design.masks
        require(
            (masks.any(axis=0) & ~masks.all(axis=0)).all(),
            f"Every player must be kept in some samples and removed in others; got {design}.",
        )
        if design.exact:
            _check_enumeration(design, other)
        elif n_players > 4:
            require(
                not np.array_equal(design.bits, other.bits),
                "Another seed must give other samples, unless the design is exact.",
            )
            _check_draws(design)


def _weights(design: Design) -> Floats:
    weights = np.ones(design.n_samples) if design.weights is None else design.weights
    return weights / (weights.sum() or 1)


def _check_enumeration(design: Design, other: Design) -> None:
    masks, p, kept = design.masks, design.n_players, design.sizes()
    require(
        np.array_equal(np.unique(masks, axis=0), np.unique(other.masks, axis=0)),
        "exact=True promises no sampling error, but the rows depend on the seed.",
    )
    if design.rate is None and not design.sum_constraint:
        return
    require(
        design.n_samples == len(np.unique(masks, axis=0)) == 2**p,
        "exact=True with rate= or sum_constraint promises every mask once.",
    )
    if design.rate is not None:
        chance = (1 - design.rate) ** kept * design.rate ** (p - kept)
        require(
            np.allclose(_weights(design), chance, atol=0),
            "The weights must be each mask's probability at the stated rate.",
        )
    elif (is_partial := (kept > 0) & (kept < p)).any():
        # The kernel weighs a mask that keeps k of p players by 1 / (C(p, k) k (p - k)).
        ratio = (_weights(design) * comb(p, kept) * kept * (p - kept))[is_partial]
        require(np.allclose(ratio, ratio[0], atol=0), "The weights must be the Shapley kernel.")


def _check_draws(design: Design) -> None:
    rows = slice(None, None, 2 if design.paired else 1)
    masks, weights = design.masks[rows].astype(float), _weights(design)[rows]
    if design.rate is not None:
        _check_rate(masks, weights / weights.sum(), design.rate)
    if design.exchangeable:
        _check_exchangeable(masks)
    centred = masks - masks.mean(axis=0)
    autocorrelation = np.mean(centred[1:] * centred[:-1]) / np.mean(centred**2)
    require(
        abs(autocorrelation) < _SIGMAS / np.sqrt(len(masks)),
        "The rows must be independent draws, but each is correlated with the one before.",
    )


def _check_rate(masks: Floats, weights: Floats, rate: float) -> None:
    """Standardised, independent masks and their products have mean 0 and variance 1.

    So a weighted mean of them has the standard error sqrt(sum of squared weights).
    """
    n_players = masks.shape[1]
    scores = (masks - 1 + rate) / np.sqrt(rate * (1 - rate))
    bound = _SIGMAS * np.linalg.norm(weights)
    means = weights @ scores
    require(
        abs(means.mean()) < bound / np.sqrt(n_players) and np.abs(means).max() < bound,
        f"rate={rate} was promised, but players are removed at other rates.",
    )
    products = (scores.T * weights @ scores)[np.triu_indices(n_players, 1)]
    require(
        abs(products.mean()) < bound / np.sqrt(len(products))
        and np.abs(products).max() < 1.5 * bound,
        "rate= promises independent removal, but the players are correlated.",
    )


def _check_exchangeable(masks: Floats) -> None:
    """Every player must have the same mean, and every pair the same covariance."""
    n_samples, n_players = masks.shape
    excess = masks - masks.mean(axis=1, keepdims=True)
    variance = np.mean(excess**2)
    covariances = (excess.T @ excess / n_samples)[np.triu_indices(n_players, 1)]
    mean_bound = _SIGMAS * np.sqrt(variance / n_samples)
    covariance_bound = 2 * _SIGMAS * variance / np.sqrt(n_samples)
    require(
        np.abs(excess.mean(axis=0)).max() < mean_bound
        and np.abs(covariances - covariances.mean()).max() < covariance_bound,
        "exchangeable=True was promised, but some players are treated differently.",
    )
