import numpy as np
import pytest

import surrograph as sg

PATH = sg.Graph([[0, 1, 1, 2], [1, 0, 2, 1]])


def degrees(adj_mask):
    return PATH.adjacency(adj_mask).sum(axis=0)


@pytest.mark.filterwarnings("ignore::surrograph.StatisticsWarning")
def test_one_number_per_node_must_be_a_column():
    with pytest.warns(sg.SurrographWarning, match=r"out\[:, None\]"):
        sg.explain(degrees, PATH, node=0)
    assert sg.explain(lambda mask: degrees(mask)[:, None], PATH, node=0).prediction == 1


def test_batches_of_masks_by_type():
    writes, cites = ("author", "writes", "paper"), ("paper", "cites", "paper")
    edges = {writes: [[0, 1], [0, 0]], cites: [[1], [0]]}
    graph = sg.Graph.from_types(edges, {"author": 2, "paper": 2})

    class Model:
        def predict(self, adj_mask, node_mask):
            return (
                adj_mask[writes] @ [1, 2] + 4 * adj_mask[cites][..., 0] * node_mask["paper"][..., 0]
            )

        predict_batch = predict

    exp = sg.explain(Model(), graph, node=("paper", 0))
    assert exp.path == "predict_batch"
    np.testing.assert_allclose(exp.edges.coef, [4, 2, 1])
    assert exp.edges.edge_type.tolist() == [cites, writes, writes]
