import numpy as np
from scipy.sparse import csr_array

from surrograph._inference import fit, statistics


def draw(sampler, n_players, n_samples, seed=0):
    return sampler.sample(n_players, n_samples, np.random.default_rng(seed))


def fitted(surrogate, design, outputs, resolution=0.0):
    outputs = np.reshape(outputs, (design.n_samples, -1)).astype(float)
    return fit(surrogate, design, outputs, np.full(outputs.shape[1], resolution))


def each(estimates):
    """One contrast per coefficient."""
    n = len(estimates.coef)
    return csr_array((np.ones(n), np.arange(n), np.arange(n + 1)), (n, n))


def table(surrogate, design, outputs, resolution=0.0, **options):
    """The first output's statistics, one row per coefficient."""
    estimates = fitted(surrogate, design, outputs, resolution)
    columns = statistics(estimates, each(estimates), **options)
    return {name: values[:, 0] for name, values in columns.items()}


def curved(masks):
    """A smooth function with interactions, and effects that fall off."""
    slopes = (-1.0) ** np.arange(masks.shape[1]) / np.arange(1, masks.shape[1] + 1)
    return np.tanh(2 * masks @ slopes - 0.5)
