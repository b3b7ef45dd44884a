import numpy as np
import pytest

import surrograph as sg

pytestmark = pytest.mark.filterwarnings("ignore::surrograph.SurrographWarning")

STAR = sg.Graph([[1, 2, 3, 4], [0, 0, 0, 0]])


def test_influence_finds_an_edge_whose_effects_cancel(tmp_path):
    def predict(kept):
        # At rate 0.2, edge 0 adds 1 in four samples of five and takes 4 away in the fifth.
        return kept[0] * (1.0 if kept[1] else -4.0) + 0.01 * kept[2]

    exp = sg.explain(predict, STAR, node=0, rank_by="magnitude")
    assert exp.edges.edge_id.tolist()[:2] == [1, 2]
    exp.save(tmp_path / "result")
    for result in (exp, sg.load(tmp_path / "result")):
        table = result.refit(rank_by="influence").edges.set_index("edge_id")
        assert table.index.tolist()[2:] == [2, 3]
        np.testing.assert_allclose([table.coef[0], table.importance[3]], 0, atol=1e-9)


def test_rounding_is_no_influence():
    exp = sg.explain(lambda kept: 0.3 + 6e-17 * kept[0], STAR, node=0, rank_by="influence")
    assert not exp.edges.importance.any()


def test_with_nodes_divides_each_node_among_its_edges(tmp_path):
    # The path 0 - 1 - 2 - 3, the one-way edge 3 -> 4, and node 5 alone.
    graph = sg.Graph([[0, 1, 1, 2, 2, 3, 3], [1, 0, 2, 1, 3, 2, 4]], num_nodes=6)
    weights = np.array([0, -4, 0, 2, 0.5, 9])

    def predict(adj_mask, node_mask):
        return node_mask @ weights

    exp = sg.explain(predict, graph, remove=("edges", "nodes"), rank_by="with_nodes", rng=0)
    exp.save(tmp_path / "result")
    for result in (exp, sg.load(tmp_path / "result")):
        np.testing.assert_allclose(result.edges.coef, 0, atol=1e-9)
        np.testing.assert_allclose(result.edges.sort_values("edge_id").importance, [2, 2, 1, 1.5])
        directed = result.directed_edges.sort_values("edge_id")
        np.testing.assert_allclose(directed.importance, [2, 2, 2, 2, 1, 1, 1.5])
        assert result.edges.edge_id.tolist()[2:] == [6, 4]


def test_with_nodes_is_all_outputs_where_no_node_is_removed():
    exp = sg.explain(lambda kept: kept @ [1, -3, 0, 2], STAR, node=0, rank_by="with_nodes")
    np.testing.assert_allclose(exp.edges.importance, [3, 2, 1, 0], atol=1e-9)
    assert exp.edges.equals(exp.refit(rank_by="all_outputs").edges)


def test_with_nodes_on_a_graph_without_edges():
    graph = sg.Graph([[], []], num_nodes=3)
    exp = sg.explain(
        lambda adj_mask, node_mask: node_mask @ [1, 2, 3],
        graph,
        remove=("edges", "nodes"),
        rank_by="with_nodes",
    )
    assert exp.edges.empty
    assert exp.nodes.node.tolist() == [2, 1, 0]
