import networkx as nx
import numpy as np
import pytest
import torch

import surrograph as sg
from tests.zoo import pyg_models as m
from tests.zoo.graphs import links, typed

pytestmark = pytest.mark.filterwarnings("ignore::surrograph.StatisticsWarning")


def pairs_of(table):
    return {frozenset(pair) for pair in zip(table.source, table.target, strict=True)}


@pytest.mark.parametrize("pair", [(30, 31), (10, 40), (5, 5)])
def test_players_lie_around_both_ends(pair):
    data = links()
    exp = sg.explain(m.Autoencoder(), data, link=pair, n_samples=30, rng=0)
    graph = nx.Graph(data.edge_index.T.tolist())
    near = {node for end in pair for node in nx.ego_graph(graph, end, 2)}
    assert pairs_of(exp.edges) == set(map(frozenset, graph.subgraph(near).edges))


def test_the_query_is_never_masked():
    class Checks(m.ScoresPairs):
        def forward(self, data):
            assert data.x[data.edge_label_index].equal(ends[:, None].expand(2, -1, 4))
            return super().forward(data.x, data.edge_index, data.edge_label_index)

    data = links()
    ends = data.x[[30, 31]]
    exp = sg.explain(
        Checks(), data, link=(30, 31), remove=["edges", "nodes"], n_samples=30, rng=0, shortcuts=()
    )
    assert not {30, 31} & set(exp.nodes.node)
    assert frozenset((30, 31)) in pairs_of(exp.edges)


def test_a_link_model_that_takes_one_pair_at_a_time():
    class Single(m.ScoresPairs):
        def forward(self, x, edge_index, edge_label_index):
            return super().forward(x, edge_index, edge_label_index.view(2, 1))

    model, data = Single().eval(), links()
    exp = sg.explain(model, data, link=(3, 9), n_samples=20, rng=0, shortcuts=("crop", "stack"))
    truth = model(data.x, data.edge_index[:, exp.samples.adj_mask(0)], torch.tensor([3, 9]))
    assert exp.path == "cropped"
    assert exp.samples.raw_outputs[0, 0] == pytest.approx(truth.item(), abs=1e-6)


SQUARE = sg.Graph.from_networkx(nx.cycle_graph("abcd"))


def common_neighbours(adj_mask):
    matrix = SQUARE.adjacency(adj_mask)
    return matrix @ matrix


@pytest.mark.parametrize("predict", [common_neighbours, lambda mask: common_neighbours(mask)[0, 2]])
def test_a_function_gives_the_score_or_all_scores(predict):
    exp = sg.explain(predict, SQUARE, link=("a", "c"), directions="joint")
    assert (exp.target, exp.prediction) == (("a", "c"), 2)
    np.testing.assert_allclose(exp.edges.coef, [0.8] * 4)


def test_a_batch_of_all_scores():
    class Batched:
        predict = staticmethod(common_neighbours)

        def predict_batch(self, masks):
            return np.stack([common_neighbours(mask) for mask in masks])

    exp = sg.explain(Batched(), SQUARE, link=("a", "c"), directions="joint")
    assert exp.path == "predict_batch"
    np.testing.assert_allclose(exp.edges.coef, [0.8] * 4)


@pytest.mark.parametrize(
    ("graph", "link", "message"),
    [
        (links, (1, 2, 3), r"is \(source, target\)"),
        (links, 1, r"is \(source, target\)"),
        (links, (1, 60), "out of range"),
        (typed, (1, 2), r"is \(edge_type, source, target\)"),
        (typed, (0, 1, 2), "Unknown edge type"),
        (typed, ("reads", 1, 2), "Unknown edge type"),
        (typed, (("author", "reads", "book"), 1, 2), "Unknown node type"),
        (typed, ("writes", 20, 2), "'author' nodes are 0 to 14"),
    ],
)
def test_bad_links(graph, link, message):
    with pytest.raises(ValueError, match=message):
        sg.explain(m.Autoencoder(), graph(), link=link)


@pytest.mark.parametrize("link", [[3, 9], np.array([3, 9]), torch.tensor([[3], [9]])])
def test_a_pair_as_people_hold_it(link):
    assert sg.explain(m.Autoencoder(), links(), link=link, n_samples=20).target == (3, 9)
