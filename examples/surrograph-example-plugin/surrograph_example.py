"""A surrograph plugin that adds surrogate="difference" and sampler="leave-out"."""

from dataclasses import dataclass

import numpy as np

import surrograph as sg


class Difference:
    """The mean output with a player kept, less the mean with it removed."""

    def fit(self, design, outputs):
        kept = design.masks
        weights = np.ones((len(kept), 1)) if design.weights is None else design.weights[:, None]
        on, off = kept * weights, ~kept * weights
        influence = on / on.sum(axis=0) - off / off.sum(axis=0)
        coef = influence.T @ outputs
        if design.rate is None:
            warning = "A difference of means is an effect only if players go independently."
            return sg.Estimates(coef, warnings=(warning,))
        if design.exact:
            return sg.Estimates(coef, exact=True)
        centred = outputs - np.average(outputs, axis=0, weights=weights[:, 0])
        covariance = [(influence.T * y**2) @ influence for y in centred.T]
        return sg.Estimates(coef, covariance=covariance, method="differences of means")


@dataclass(frozen=True)
class LeaveOut:
    """Remove up to `most` players at a time, to stay close to the real graph."""

    most: int = 2

    def sample(self, n_players, n_samples, rng):
        removed = rng.integers(0, self.most, size=(n_samples, 1), endpoint=True)
        masks = rng.permuted(np.arange(n_players) >= removed, axis=1)
        return sg.Design(masks, exchangeable=True)


@sg.hookimpl
def surrograph_surrogates():
    return {"difference": Difference}


@sg.hookimpl
def surrograph_samplers():
    return {"leave-out": LeaveOut}
