"""Samplers: which players to switch off in each sample."""

from collections.abc import Callable

from surrograph._samplers.design import Design, Sampler
from surrograph._samplers.poisson import Poisson, PoissonCount
from surrograph._samplers.shapley import Shapley

SAMPLERS: dict[str, Callable[..., Sampler]] = {
    "poisson": Poisson,
    "poisson-count": PoissonCount,
    "shapley": Shapley,
}

__all__ = ["SAMPLERS", "Design", "Poisson", "PoissonCount", "Sampler", "Shapley"]
