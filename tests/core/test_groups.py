"""Groups of edges and of nodes, which may overlap, against enumeration."""

import itertools

import numpy as np
import pandas as pd
import pytest

import surrograph as sg

pytestmark = pytest.mark.filterwarnings("ignore::surrograph.StatisticsWarning")

CHAIN = sg.Graph([[0, 1, 1, 2, 2, 3, 3, 4], [1, 0, 2, 1, 3, 2, 4, 3]], node_labels="CCNOO")
ATOMS, BONDS = np.array([0.5, -1, 2, 1, 0.25]), np.linspace(-1, 1, 8)


def predict(adj_mask, node_mask):
    return np.tanh(node_mask @ ATOMS + adj_mask @ BONDS)


def enumerated(sets):
    """The effect of each (nodes, edges), when each goes with chance 0.2."""
    effects = np.zeros(len(sets))
    for kept in map(np.array, itertools.product([False, True], repeat=len(sets))):
        nodes, edges = np.ones(5, bool), np.ones(8, bool)
        for on, (own_nodes, own_edges) in zip(kept, sets, strict=True):
            nodes[own_nodes] &= on
            edges[own_edges] &= on
        value = predict(edges & nodes[CHAIN.edge_index].all(axis=0), nodes) if nodes.any() else 0
        chances = np.where(kept, 0.8, 0.2)
        effects += value * chances.prod() / chances * np.where(kept, 1, -1)
    return effects


def test_overlapping_groups_of_nodes(tmp_path):
    groups = {"nitro": {"nodes": [2, 3, 4]}, "amine": {"nodes": [1, 2]}}
    exp = sg.explain(predict, CHAIN, remove="nodes", groups=groups)
    truth = enumerated([([2, 3, 4], []), ([1, 2], []), ([0], [])])
    table = exp.groups.set_index("group")
    np.testing.assert_allclose(table.coef[["nitro", "amine"]], truth[:2])
    assert (
        table.members["nitro"] == "nodes N (2), O (3), O (4)"
        and table.members["nitro"] in exp.summary()
    )
    nodes = exp.nodes.set_index("node").coef
    np.testing.assert_allclose(nodes[[0, 2]], [truth[2], truth[0] / 3 + truth[1] / 2])
    exp.save(tmp_path / "groups.sgx")
    pd.testing.assert_frame_equal(sg.load(tmp_path / "groups.sgx").refit().groups, exp.groups)
    assert "nitro" in exp.to_html()


def test_overlapping_groups_of_edges_keep_the_plain_form():
    groups = {"left": [0, 1, 2, 3], "right": {"edges": [(1, 2), (2, 3)]}}
    exp = sg.explain(predict, CHAIN, groups=groups, directions="joint")
    truth = enumerated([([], [0, 1, 2, 3]), ([], [2, 3, 4, 5]), ([], [6, 7])])
    np.testing.assert_allclose(exp.groups.set_index("group").coef[["left", "right"]], truth[:2])
    assert "left: edges C (0) - C (1), C (1) - N (2)" in exp.summary()
    assert exp.edges.coef.sum() == pytest.approx(truth.sum())


def test_sampled_groups_beside_single_players():
    groups = {"a": {"nodes": [2, 3], "edges": [0]}, "b": {"nodes": [3, 4]}}
    exp = sg.explain(predict, CHAIN, groups=groups, n_samples=1500, rng=0)
    assert not exp.exact and len(exp.nodes) == 5
    singles = [([], [edge]) for edge in range(1, 8)] + [([0], []), ([1], [])]
    truth, table = (
        enumerated([([2, 3], [0]), ([3, 4], []), *singles]),
        exp.groups.sort_values("group"),
    )
    assert (np.abs(table.coef - truth[:2]) < 4 * table.std_err).all()


def test_a_test_of_nodes_says_what_it_tested():
    exp = sg.explain(predict, CHAIN, remove=("edges", "nodes"), rng=0)
    atoms, bonds = exp.test_group(nodes=[3, 4]), exp.test_group([3, 4])
    assert atoms.coef == pytest.approx(exp.nodes.query("node >= 3").coef.sum())
    assert exp.test_group({"nodes": [3, 4]}).equals(atoms)
    assert (atoms.name, bonds.name) == (
        "nodes O (3), O (4)",
        "edges N (2) -> C (1), N (2) -> O (3)",
    )
    with pytest.raises(ValueError, match="includes 'nodes'"):
        sg.explain(predict, CHAIN).test_group(nodes=[3])
    with pytest.raises(ValueError, match="group of nodes"):
        sg.explain(predict, CHAIN, remove="nodes", groups={"nitro": [2, 3, 4]})
