"""Explanations of linear models, whose effects are known."""

import networkx as nx
import numpy as np

import surrograph as sg


def explained(graph, node=None, **options):
    """A networkx graph whose output is the sum of its kept edges' `effect`."""
    labels = [label for _, label in graph.nodes(data="label")]
    ours = sg.Graph.from_networkx(graph, node_labels=labels if labels[0] else None)
    names = list(graph)
    effects = [graph.edges[names[a], names[b]]["effect"] for a, b in ours.edge_index.T]
    weights = np.array(effects) / (1 if graph.is_directed() else 2)
    options = {"n_samples": 60 + 6 * len(weights), "rng": 0, "surrogate": "ols"} | options
    return sg.explain(lambda mask: mask @ weights, ours, node, **options)


def molecule(rng, nitro=0.0, noise=0.1):
    """A random tree of C, N and O, with one nitro group whose two N-O bonds have effect `nitro`."""
    size = int(rng.integers(4, 9))
    graph = nx.Graph([(node, int(rng.integers(node))) for node in range(1, size)])
    nx.set_node_attributes(graph, {n: str(rng.choice(["C", "C", "O"])) for n in graph}, "label")
    nx.set_edge_attributes(graph, 0.0, "effect")
    graph.add_nodes_from([(100, {"label": "N"}), (101, {"label": "O"}), (102, {"label": "O"})])
    graph.nodes[0]["label"] = "C"
    graph.add_edges_from([(100, 101), (102, 100)], effect=nitro)
    graph.add_edge(0, 100, effect=0.0)
    shared = rng.normal(0, noise)
    for *_, data in graph.edges(data=True):
        data["effect"] += shared + rng.normal(0, noise)
    return graph
