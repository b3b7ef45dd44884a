"""Models that are known functions of which undirected edges are present."""

import warnings
from itertools import combinations

import numpy as np

import surrograph as sg


class Game:
    """`function` gets samples by edges, True where both directions of an edge are kept."""

    def __init__(self, function, m):
        self.function, self.m, self.calls = function, m, 0

    def predict(self, adj_mask):
        return self.predict_batch(adj_mask[None])[0]

    def predict_batch(self, masks):
        self.calls += len(masks)
        return np.asarray(self.function(masks[:, : self.m] & masks[:, self.m :]), dtype=float)


def play(function, pairs, **options):
    """An Explainer and its result for node 0. For a number of edges, the graph is a star."""
    pairs = [(0, i + 1) for i in range(pairs)] if isinstance(pairs, int) else pairs
    ends = np.array(pairs).T
    graph = sg.Graph(np.hstack([ends, ends[::-1]]))
    explainer = sg.Explainer(Game(function, len(pairs)), graph, progress=False, **options)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", sg.StatisticsWarning)  # most games are far from linear
        return explainer, explainer.explain(node=0, rng=0)


def ids(edges):
    return sorted(np.minimum(edges.edge_id, edges.reverse_id))


def all_sets(m, k):
    """Every choice of `k` of `m` edges, a row each."""
    chosen = np.zeros((len(sets := list(combinations(range(m), k))), m), dtype=bool)
    for row, members in zip(chosen, sets, strict=True):
        row[list(members)] = True
    return chosen


def network(m, seed, outputs=1):
    """A small random network of the edges, with strong interactions."""
    rng = np.random.default_rng(seed)
    first = rng.normal(size=(m, 6)) * rng.random((m, 1)) ** 2
    bias, second = rng.normal(size=6), rng.normal(size=(6, outputs))
    return lambda on: np.tanh(on @ first + bias) @ second


def softmax(logits):
    scores = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return scores / scores.sum(axis=-1, keepdims=True)
