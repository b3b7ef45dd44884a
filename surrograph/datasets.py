"""Synthetic graphs whose right explanation is known.

The four motif sets follow Ying et al. (2019), "GNNExplainer": a motif is attached to a base graph
by one edge, and a node's class says what part of a motif it is. `additive_regression` has a known
effect for each feature instead. Every set is split at random: 70% of the nodes for training, 10%
for validation and 20% for testing.
"""

from dataclasses import dataclass
from typing import Any

import networkx as nx
import numpy as np
from numpy.typing import ArrayLike, NDArray

from surrograph._arrays import Bools, Floats, Ints, frozen

__all__ = [
    "Dataset",
    "additive_effects",
    "additive_regression",
    "ba_community",
    "ba_shapes",
    "tree_cycles",
    "tree_grid",
]

_Seed = int | np.random.Generator | None
_FEATURES = 10
_MOTIFS = 80


@dataclass(frozen=True, eq=False)
class Dataset:
    """A graph of n nodes and m directed edges, in read-only arrays.

    For PyG: `Data(**{name: torch.tensor(array) for name, array in vars(dataset).items()})`.

    Attributes:
        x: (n, 10) float32 features.
        edge_index: (2, m), both directions of every edge, sorted, with no loop and no duplicate.
        y: (n,) int64 classes, or float32 values for a regression.
        motif_edges: (m,) True for the columns of `edge_index` that belong to a motif. The edge
            that attaches a motif does not.
        motif: (n,) which motif each node is in, or -1.
        train_mask, val_mask, test_mask: (n,) the split.
    """

    x: NDArray[np.float32]
    edge_index: Ints
    y: NDArray[Any]
    motif_edges: Bools
    motif: Ints
    train_mask: Bools
    val_mask: Bools
    test_mask: Bools


def ba_shapes(rng: _Seed = None) -> Dataset:
    """80 five-node houses on a Barabási-Albert graph of 300 nodes, plus 70 random edges.

    Class 0 is the base; 1, 2 and 3 are a house's top, middle and bottom. All features are 1.
    """
    rng = np.random.default_rng(rng)
    return _record(_houses(rng), rng)


def ba_community(rng: _Seed = None) -> Dataset:
    """Two `ba_shapes` graphs joined by 350 random edges; the second has classes 4 to 7.

    Features 0 and 1 are normal with deviation 0.5 about -1 in the first community and +1 in the
    second. The other eight are standard normal noise.
    """
    rng = np.random.default_rng(rng)
    first, second = _houses(rng), _houses(rng)
    for _, node in second.nodes(data=True):
        node["y"] += 4
        if node["motif"] >= 0:
            node["motif"] += _MOTIFS
    size = len(first)
    graph = nx.disjoint_union(first, second)
    _add_random_edges(graph, size // 2, range(size), range(size, 2 * size), rng)
    x = rng.standard_normal((2 * size, _FEATURES))
    x[:, :2] = 0.5 * x[:, :2] + np.repeat([-1, 1], size)[:, None]
    return _record(graph, rng, x)


def tree_cycles(rng: _Seed = None) -> Dataset:
    """80 six-node cycles (class 1) on a balanced binary tree of height 8. All features are 1."""
    rng = np.random.default_rng(rng)
    return _record(_attach(nx.balanced_tree(2, 8), nx.cycle_graph(6), [1] * 6, rng), rng)


def tree_grid(rng: _Seed = None) -> Dataset:
    """80 grids of 3 by 3 (class 1) on a balanced binary tree of height 8. All features are 1."""
    rng = np.random.default_rng(rng)
    grid = nx.convert_node_labels_to_integers(nx.grid_2d_graph(3, 3))
    return _record(_attach(nx.balanced_tree(2, 8), grid, [1] * 9, rng), rng)


def additive_regression(rng: _Seed = None) -> Dataset:
    """A Barabási-Albert graph of 2,000 nodes whose edges say nothing about `y`.

    The ten features are uniform on [0, 1], and `y` is the row sum of `additive_effects(x)` plus
    normal noise with deviation 0.1. There are no motifs.
    """
    rng = np.random.default_rng(rng)
    graph = _barabasi_albert(2000, rng)
    x = rng.random((len(graph), _FEATURES), dtype=np.float32)
    y = additive_effects(x).sum(axis=1) + rng.normal(0, 0.1, len(x))
    return _record(graph, rng, x, y.astype(np.float32))


def additive_effects(x: ArrayLike) -> Floats:
    """The true effect of each feature of `additive_regression`, in the shape of `x`, (n, 10).

    They are 20 (x - 1/2)^2, 0.15 exp(4 - 8x), 2 sin(2 pi x), 3 cos(4 pi x), and six times zero.
    """
    x = np.asarray(x, dtype=np.float64)
    if x.ndim != 2 or x.shape[1] != _FEATURES:
        raise ValueError(f"x must have the shape (nodes, {_FEATURES}), not {x.shape}.")
    effects = np.zeros_like(x)
    effects[:, 0] = 20 * (x[:, 0] - 0.5) ** 2
    effects[:, 1] = 0.15 * np.exp(4 - 8 * x[:, 1])
    effects[:, 2] = 2 * np.sin(2 * np.pi * x[:, 2])
    effects[:, 3] = 3 * np.cos(4 * np.pi * x[:, 3])
    return effects


def _barabasi_albert(size: int, rng: np.random.Generator) -> nx.Graph:
    return nx.barabasi_albert_graph(size, 5, seed=int(rng.integers(2**32)))


def _houses(rng: np.random.Generator) -> nx.Graph:
    house = nx.Graph([(0, 1), (1, 2), (2, 3), (3, 0), (0, 4), (1, 4)])
    graph = _attach(_barabasi_albert(300, rng), house, [2, 2, 3, 3, 1], rng)
    _add_random_edges(graph, len(graph) // 10, range(len(graph)), range(len(graph)), rng)
    return graph


def _attach(
    graph: nx.Graph, motif: nx.Graph, classes: list[int], rng: np.random.Generator
) -> nx.Graph:
    """Hang copies of `motif`, each by its node 0, on different nodes of `graph`."""
    nx.set_node_attributes(graph, 0, "y")
    nx.set_node_attributes(graph, -1, "motif")
    for number, base_node in enumerate(rng.choice(len(graph), _MOTIFS, replace=False).tolist()):
        start = len(graph)
        for offset, label in enumerate(classes):
            graph.add_node(start + offset, y=label, motif=number)
        graph.add_edges_from(((start + u, start + v) for u, v in motif.edges), in_motif=True)
        graph.add_edge(base_node, start)
    return graph


def _add_random_edges(
    graph: nx.Graph, count: int, sources: range, targets: range, rng: np.random.Generator
) -> None:
    while count:
        u, v = (int(rng.integers(ends.start, ends.stop)) for ends in (sources, targets))
        if u != v and not graph.has_edge(u, v):
            graph.add_edge(u, v)
            count -= 1


def _record(
    graph: nx.Graph,
    rng: np.random.Generator,
    x: NDArray[Any] | None = None,
    y: NDArray[Any] | None = None,
) -> Dataset:
    size = len(graph)
    edges = np.array(sorted(graph.to_directed().edges(data="in_motif", default=False)), np.int64)
    nodes = [graph.nodes[node] for node in range(size)]
    part = np.digitize(rng.permutation(size), [round(0.7 * size), round(0.8 * size)])
    return Dataset(
        x=frozen((np.ones((size, _FEATURES)) if x is None else x).astype(np.float32)),
        edge_index=frozen(np.ascontiguousarray(edges[:, :2].T)),
        y=frozen(np.array([node["y"] for node in nodes], np.int64) if y is None else y),
        motif_edges=frozen(edges[:, 2].astype(bool)),
        motif=frozen(np.array([node.get("motif", -1) for node in nodes], np.int64)),
        train_mask=frozen(part == 0),
        val_mask=frozen(part == 1),
        test_mask=frozen(part == 2),
    )
