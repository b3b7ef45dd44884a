"""Results of every shape, from functions with planted effects."""

import warnings
from dataclasses import replace
from functools import cache
from itertools import cycle, pairwise

import networkx as nx
import numpy as np
import pandas as pd

import surrograph as sg
from surrograph._results import Analysis, Result
from surrograph._results.sanity import Sanity
from surrograph.extend import result_of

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
ARABIC = ["\u0633\u0627\u0631\u0629", "\u0639\u0645\u0631", "\u0644\u064a\u0644\u0649"]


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


def _retrained(seed):
    weights = np.array(PLANTED) + np.random.default_rng(seed).normal(0, 0.04, 8)
    return linear(weights, 2)


def _at_odds():
    """One edge holds, one has either sign, one acts in three models, and one in none."""
    weights = [
        [0.5, b, c, 0] for b, c in [(0.3, 0.2), (0.3, 0.2), (0.3, 0.2), (-0.3, 0), (-0.3, 0)]
    ]
    return _path([linear(half * 2) for half in weights])


def _accounts():
    graph = sg.Graph(both_ways([(0, 1), (0, 2)]), node_names=["ACC-7", "ACC-103", "ACC-10372"])
    return explain(linear([1, 2, 3, 4]), graph, "ACC-7")


def _shops():
    edges = {("account", "owns", "shop"): [[1], [0]], ("shop", "serves", "account"): [[0], [0]]}
    graph = sg.Graph.from_types(edges, {"account": 2, "shop": 1})
    return explain(
        lambda masks: np.hstack(list(masks.values())) @ [1.0, 2.0], graph, ("account", 0)
    )


def _two_links():
    """A link's score is the number of its ends' common neighbours."""
    import torch
    from torch_geometric.data import Data

    def score(model, graph, pairs):
        source, target = graph.edge_index
        neighbours = torch.zeros_like(graph.x).index_add(0, target, graph.x[source])
        return (neighbours[pairs[0]] * neighbours[pairs[1]]).sum(dim=1)

    data = Data(torch.eye(34), torch.tensor(KARATE))
    options = {"forward": score, "returns": "values", "hops": 1, "n_samples": 600}
    return explain(torch.nn.Identity(), data, link=(4, 16), versus=(4, 5), **options)


def _saturated():
    weights = np.array(PLANTED) * 3
    return _path(lambda mask: np.array([0, 24 + mask @ weights]), returns="logits")


def _named():
    names = [f"{name} {i}" for i, name in zip(range(34), cycle(["Ann", "Robert", "Wei", "Fatima"]))]
    return explain(bent(156), sg.Graph(KARATE, node_names=names), "Ann 0", n_samples=600)


def _numbered_hub():
    graph = sg.Graph.from_networkx(nx.barabasi_albert_graph(400, 2, seed=1))
    return explain(bent(graph.num_edges), graph, 1, n_samples=1200)


def rebuilt(exp, *, context=None, **players):
    """As an adapter would give it, with more context or other tags."""
    old = result_of(exp)
    problem = replace(old.game, players=replace(old.players, **players), context=context or {})
    return sg.Explanation(Result(Analysis(problem, old.evidence, old.settings), old.run))


def _tagged():
    relations = np.array(["pays", "pays", "refunds"])
    tags = {"edge_tags": {"relation": relations, "e_id": np.array([901, 902, 903])}}
    tags["node_tags"] = {"n_id": np.array([7000, 7001, 7002])}
    context = {"model": "GCN(9, 2)", "data": "3 nodes and 3 edges", "date": "2031-05-06"}
    exp = explain(linear([1, 2, -4]), sg.Graph([[1, 1, 2], [0, 0, 1]]), 0)
    return rebuilt(exp, context=context, **tags)


SMILES = "CC(=O)Nc1ccc(O)c(Cl)c1"
FRAGMENTS = {
    "amide": [1, 2, 3],
    "carbonyl": [1, 2],
    "phenol": [4, 5, 6, 7, 8, 9, 11],
    "hydroxyl": [8],
    "chloro": [10],
}


def _fragments():
    bonds = [(0, 1), (1, 2), (1, 3), *pairwise(range(3, 9)), (7, 9), (9, 10), (9, 11), (11, 4)]
    labels = ["C", "C", "O", "N", "C", "C", "C", "C", "O", "C", "Cl", "C"]
    parts = np.array([0.1, -0.1, -0.3, -0.4, 0.3, 0.3, 0.3, 0.1, -0.5, 0.2, 0.7, 0.3])
    groups = {name: {"nodes": atoms} for name, atoms in FRAGMENTS.items()}
    graph = sg.Graph(both_ways(bonds), node_labels=labels)
    exp = explain(
        lambda adj_mask, node_mask: node_mask @ parts, graph, remove="nodes", groups=groups
    )
    return rebuilt(exp, context={"smiles": SMILES})


def _sentence():
    words = ["the", "plot", "is", "silly", "and", "rather", "crude"]
    tree = both_ways([(1, 0), (2, 1), (2, 3), (3, 4), (6, 5), (3, 6)])
    return explain(bent(12), sg.Graph(tree, node_labels=words))


def checked(exp):
    """A sanity check with made-up figures."""
    pvalues = pd.Series(np.linspace(0.01, 0.9, len(exp.edges)))
    layers = {
        "layer": ["conv<2>", "all"],
        "rank_correlation": [0.61, 0.08],
        "top_overlap": [0.6, 0.2],
    }
    verdict = "Training shows: untrained copies rank the edges differently."
    return Sanity(result_of(exp), verdict, True, 0.048, pvalues, pd.DataFrame(layers), 1.3, 20)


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
    "numbered hub": _numbered_hub,
    "named": _named,
    "two classes": lambda: _karate(
        _classifier, returns="logits", output=1, versus=2, class_names=["honest", "fraud", "mule"]
    ),
    "two links": _two_links,
    "several models": lambda: _path([_retrained(seed) for seed in range(5)]),
    "saturated": _saturated,
    "tagged": _tagged,
    "fragments": _fragments,
    "sentence": _sentence,
}


# Each of these is for one test, and is of no new shape.
SPECIAL = {
    "models at odds": _at_odds,
    "accounts": _accounts,
    "shops": _shops,
    "price": lambda: _path(linear(np.array(PLANTED) * 1000, 312_000), class_names="price"),
    "poor fit": lambda: explain(
        lambda kept: float(kept[0] ^ kept[1] ^ kept[2]), sg.Graph(KARATE), 0, hops=1
    ),
    "arabic": lambda: explain(
        linear([2, 1]), sg.Graph([[1, 2], [0, 0]], node_names=ARABIC), ARABIC[0]
    ),
}


@cache
def result(name):
    return (MAKERS | SPECIAL)[name]()
