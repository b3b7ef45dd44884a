"""Results of every shape, from functions with planted effects."""

import warnings
from functools import cache

import networkx as nx
import numpy as np

import surrograph as sg

AWKWARD = [
    "</script><img src=x>",
    "=1+1",
    "$x_1",
    "$a^$ & 50% #{b}",
    "東京",
    "-dash",
    "{{ 7 * 7 }}",
    'say "hi",\nthen',
]


def both_ways(pairs):
    ends = np.array(pairs).T
    return np.hstack([ends, ends[::-1]])


def linear(weights, offset=0.0):
    return lambda adj_mask: offset + adj_mask @ np.asarray(weights, dtype=float)


def bent(n, seed=0):
    weights = np.random.default_rng(seed).normal(size=n) ** 3 / n**0.5
    return lambda adj_mask: np.tanh((adj_mask - 0.8) @ weights / 3)


def explain(*args, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", sg.SurrographWarning)
        return sg.explain(*args, **{"rng": 0, "progress": False} | options)


KARATE = both_ways(list(nx.karate_club_graph().edges))
PATH = both_ways([(0, 1), (1, 2), (2, 3), (0, 4)])
CHAIN = both_ways([(i, i + 1) for i in range(299)])
# The edges' effects are 0.5, -0.3, 0 and 0.1, and the baseline is 2.
PLANTED = [0.3, -0.2, 0, 0.1, 0.2, -0.1, 0, 0]


class MeansOnly:
    def fit(self, design, outputs):
        rows = design.rows(0, design.n_samples).astype(float)
        return sg.Estimates(np.linalg.lstsq(rows - rows.mean(axis=0), outputs, rcond=None)[0])


def _classifier(adj_mask):
    return np.array([0.0, 1 + 3 * bent(156)(adj_mask), 3 * bent(156, 1)(adj_mask)])


def _with_features(adj_mask, feature_mask):
    return feature_mask @ [1.0, -2.0, 0.0] + adj_mask @ PLANTED


def _heterogeneous():
    pays = np.array([[0, 0, 1, 2], [0, 1, 1, 1]])
    edges = {
        ("account", "pays", "shop"): pays,
        ("shop", "rev_pays", "account"): pays[::-1],
        ("account", "refunds", "shop"): pays[:, :1],
    }
    graph = sg.Graph.from_types(edges, {"account": 3, "shop": 2})
    weigh = linear(np.arange(9) - 3)
    return explain(lambda masks: weigh(np.hstack(list(masks.values()))), graph, ("account", 0))


def _hub():
    rng = np.random.default_rng(0)
    inner = [(0, i) for i in range(1, 121)]
    outer = [(int(rng.integers(1, 121)), i) for i in range(121, 230)]
    ends = both_ways(inner + outer)
    graph = sg.Graph(ends, node_names=[f"account {i}" for i in range(230)])
    return explain(bent(ends.shape[1]), graph, "account 0", n_samples=800)


def _karate(model=None, node=0, **options):
    return explain(model or bent(156), sg.Graph(KARATE), node, n_samples=600, **options)


def _path(model=None, node=0, **options):
    return explain(model or linear(PLANTED, 2), sg.Graph(PATH), node, **options)


def _star(**names):
    graph = sg.Graph(both_ways([(0, i) for i in range(1, 8)]), **names)
    weights = [(-1) ** i * (8 - i) / 20 for i in range(7)]
    return explain(linear(weights * 2), graph, graph.name(0), directions="joint")


MAKERS = {
    "exact": _path,
    "node": lambda: _karate(_classifier, returns="logits"),
    "all outputs": lambda: _karate(_classifier, returns="logits", output="all"),
    "link": lambda: _karate(node=None, link=(4, 16), hops=1),
    "link on an edge": lambda: _path(node=None, link=(0, 1)),
    "link to itself": lambda: _path(node=None, link=(1, 1)),
    "long chain": lambda: explain(bent(598), sg.Graph(CHAIN), 0, n_samples=400),
    "graph": lambda: _karate(node=None, remove=["edges", "nodes"]),
    "heterogeneous": _heterogeneous,
    "nodes only": lambda: _karate(remove="nodes"),
    "features only": lambda: _path(_with_features, remove="features", feature_names=AWKWARD[:3]),
    "edges and features": lambda: _path(_with_features, remove=["edges", "features"], n_features=3),
    "groups": lambda: _path(groups={"near": [(0, 1), (0, 4)], "half": [1]}),
    "interactions": lambda: _karate(hops=1, surrogate="interactions"),
    "shapley": lambda: _path(lambda mask: float(mask[0] & mask[1]) + mask[3], sampler="shapley"),
    "no inference": lambda: _karate(surrogate=MeansOnly()),
    "no effect": lambda: _karate(lambda adj_mask: 1.0),
    "empty": lambda: explain(lambda adj_mask: 1.0, sg.Graph(PATH, 6), 5, hops=2),
    "parallel": lambda: explain(linear([1, 2, -4]), sg.Graph([[1, 1, 2], [0, 0, 1]]), 0),
    "awkward": lambda: _star(node_names=AWKWARD),
    "hub": _hub,
}


@cache
def result(name):
    return MAKERS[name]()
