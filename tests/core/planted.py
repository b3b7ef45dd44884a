"""Small graphs, and functions of their masks whose true effects are known."""

import itertools

import networkx as nx
import numpy as np

import surrograph as sg


def both_ways(pairs):
    return np.array([*pairs, *[(b, a) for a, b in pairs]]).T


def karate():
    return sg.Graph(both_ways(list(nx.karate_club_graph().edges)))


def linear(graph, seed=0):
    weights = np.random.default_rng(seed).normal(size=graph.num_edges)
    return weights, lambda adj_mask: 3 + adj_mask @ weights


def tiny_gnn(graph, seed=0, classes=3):
    """Two rounds of mean aggregation in numpy, giving a row of logits per node."""
    rng = np.random.default_rng(seed)
    x, head = rng.normal(size=(graph.num_nodes, 4)), rng.normal(size=(4, classes))

    def predict(adj_mask):
        matrix = np.eye(graph.num_nodes)
        np.add.at(matrix, tuple(graph.edge_index[::-1, adj_mask]), 1)
        matrix /= matrix.sum(axis=1, keepdims=True)
        return 3 * matrix @ np.tanh(2 * matrix @ x) @ head

    return predict


def true_effects(function, n, rate=0.2):
    """By enumeration: the mean gain from each of `n` switches while the rest go at `rate`."""
    effects = np.zeros(n)
    for bits in itertools.product([False, True], repeat=n):
        on = np.array(bits)
        chance = np.where(on, 1 - rate, rate)
        effects += function(on) * np.where(on, 1, -1) * chance.prod() / chance
    return effects


def by_id(table):
    return table.sort_values("edge_id").set_index("edge_id")
