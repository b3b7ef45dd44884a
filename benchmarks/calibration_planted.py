"""Non-linear functions of many players whose true effects are known to rounding.

Each is a sum of blocks, and a block is any function of a whole-number weighted count of its own
players. That count's distribution is a convolution, so no sampling is needed for the truth.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

import surrograph as sg


@dataclass(frozen=True)
class Planted:
    blocks: list
    """(weights, link) pairs, on consecutive players."""
    linear: np.ndarray
    """The slopes of the players after the blocks; zero for those that the function ignores."""
    dtype: type = np.float64

    @property
    def n_players(self):
        return sum(len(weights) for weights, _ in self.blocks) + len(self.linear)

    def __call__(self, mask):
        return self.predict_batch(mask[None])[0]

    def predict_batch(self, masks):
        at, total = 0, 0.0
        for weights, link in self.blocks:
            total = total + link(masks[:, at : at + len(weights)] @ np.array(weights, float))
            at += len(weights)
        return (total + np.einsum("ij,j->i", masks[:, at:], self.linear)).astype(self.dtype)

    def explainer(self, **options):
        """The players are the edges into node 0 of a star, in order."""
        leaves = np.arange(1, self.n_players + 1)
        return sg.Explainer(self, sg.Graph([leaves, 0 * leaves]), progress=False, **options)

    def effects(self, rate=0.2):
        """The mean change from keeping each player, while the others go at `rate`."""
        effects = []
        for weights, link in self.blocks:
            for player, of_player in enumerate(weights):
                others = np.delete(weights, player)
                chances = np.ones(1)
                for weight in others:
                    step = np.zeros(abs(weight) + 1)
                    step[[0, -1]] = (rate, 1 - rate) if weight > 0 else (1 - rate, rate)
                    chances = np.convolve(chances, step)
                counts = np.arange(len(chances)) + others[others < 0].sum()
                effects.append(chances @ (link(counts + of_player) - link(counts)))
        return np.append(effects, self.linear)

    def shapley(self):
        """The effects averaged over all rates: a polynomial, so quadrature is exact."""
        largest = max(len(weights) for weights, _ in self.blocks)
        nodes, weights = np.polynomial.legendre.leggauss(largest // 2 + 1)
        return weights / 2 @ np.array([self.effects((node + 1) / 2) for node in nodes])


def _votes(n, strongest):
    """Weights that fall off like a neighbourhood's, every fourth one against."""
    weights = np.ceil(strongest / np.arange(1, n + 1) ** 0.8).astype(int)
    weights[3::4] *= -1
    return weights


def classifier(n, nulls, margin):
    """A probability whose log-odds are `margin` with every player on."""
    weights = _votes(n, 30)
    return Planted([(weights, lambda s: expit(margin + (s - weights.sum()) / 12))], np.zeros(nulls))


def logic(nulls):
    """An AND of three, an OR of two, an exclusive OR and a majority of five."""
    blocks = [
        ([1] * 3, lambda s: 1.0 * (s == 3)),
        ([1] * 2, lambda s: 1.5 * (s > 0)),
        ([1] * 2, lambda s: 0.6 * (s == 1)),
        ([1] * 5, lambda s: 1.0 * (s > 2)),
    ]
    return Planted(blocks, np.zeros(nulls))


def rare(nulls):
    """Three players that back each other up: the output drops in 1 sample of 125."""
    return Planted([([1] * 3, lambda s: 1.0 * (s > 0))], np.zeros(nulls))


def hub(n_players):
    """A classifier on 40 players, a tenth of the rest with tiny effects, and no effect beyond."""
    small = np.zeros(n_players - 40)
    small[::10] = np.random.default_rng(0).normal(0, 0.001, len(small[::10]))
    return Planted(classifier(40, 0, 2.0).blocks, small)
