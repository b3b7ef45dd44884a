import random

import networkx as nx
import numpy as np
import pytest

from surrograph import datasets

MOTIF_SETS = [
    (datasets.ba_shapes, nx.house_graph(), [300, 80, 160, 160], 1475 + 80 * 7 + 70),
    (datasets.ba_community, nx.house_graph(), [300, 80, 160, 160] * 2, 2 * 2105 + 350),
    (datasets.tree_cycles, nx.cycle_graph(6), [511, 480], 510 + 80 * 7),
    (datasets.tree_grid, nx.grid_2d_graph(3, 3), [511, 720], 510 + 80 * 13),
]
ALL = [row[0] for row in MOTIF_SETS] + [datasets.additive_regression]


@pytest.mark.parametrize(("make", "shape", "class_sizes", "edges"), MOTIF_SETS)
def test_marked_edges_form_the_motifs(make, shape, class_sizes, edges):
    data = make(0)
    assert np.bincount(data.y).tolist() == class_sizes
    assert data.edge_index.shape == (2, 2 * edges)
    marked = nx.Graph(data.edge_index[:, data.motif_edges].T.tolist())
    assert data.motif_edges.sum() == 2 * marked.number_of_edges()
    parts = sorted(nx.connected_components(marked), key=min)
    assert len(parts) == data.motif.max() + 1
    for number, nodes in enumerate(parts):
        assert nodes == set(np.flatnonzero(data.motif == number))
        assert nx.is_isomorphic(marked.subgraph(nodes), shape)
    assert np.array_equal(data.motif >= 0, data.y % 4 > 0)


def test_a_house_has_its_top_on_its_middle():
    data = datasets.ba_shapes(1)
    source, target = data.edge_index[:, data.motif_edges]
    assert set(data.y[target[data.y[source] == 1]]) == {2}
    assert set(np.bincount(source)[data.y == 2]) == {3}


@pytest.mark.parametrize("make", ALL)
def test_graph_is_simple_connected_and_split(make):
    data = make(0)
    pairs = [tuple(pair) for pair in data.edge_index.T.tolist()]
    assert pairs == sorted({(v, u) for u, v in pairs if u != v})
    graph = nx.Graph(pairs)
    assert nx.is_connected(graph) and data.x.shape == (len(graph), 10)
    masks = np.stack([data.train_mask, data.val_mask, data.test_mask])
    assert (masks.sum(axis=0) == 1).all()
    np.testing.assert_allclose(masks.mean(axis=1), [0.7, 0.1, 0.2], atol=0.002)
    assert not any(array.flags.writeable for array in vars(data).values())


@pytest.mark.parametrize("make", ALL)
def test_the_seed_alone_decides(make):
    state = random.getstate()
    first, again, other = make(3), make(np.random.default_rng(3)), make(4)
    assert all(np.array_equal(array, vars(again)[name]) for name, array in vars(first).items())
    assert not np.array_equal(first.edge_index, other.edge_index)
    assert random.getstate() == state


def test_only_two_features_tell_the_communities_apart():
    data = datasets.ba_community(0)
    gap = data.x[data.y >= 4].mean(axis=0) - data.x[data.y < 4].mean(axis=0)
    np.testing.assert_allclose(gap, [2, 2] + [0] * 8, atol=0.2)


def test_regression_is_its_effects_plus_noise():
    by_hand = [5, 0.15 * np.exp(4), 0, 3], [1.25, 0.15 * np.exp(2), 2, -3]
    effects = datasets.additive_effects([[0] * 10, [0.25] * 10])
    np.testing.assert_allclose(effects, np.pad(by_hand, [(0, 0), (0, 6)]), atol=1e-12)
    data = datasets.additive_regression(0)
    noise = data.y - datasets.additive_effects(data.x).sum(axis=1)
    assert noise.std() == pytest.approx(0.1, abs=0.01)
    with pytest.raises(ValueError, match="shape"):
        datasets.additive_effects([0.5] * 10)
