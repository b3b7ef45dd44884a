"""Paths of models that add up a known term for each path."""

import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
import pytest
import torch
from torch_geometric.data import Data
from torch_geometric.nn import SimpleConv

import surrograph as sg
from tests.questions.schemas import record_of

pytestmark = pytest.mark.filterwarnings("ignore::surrograph.SurrographWarning")

LIKED, DIRECTED = ("user", "rates", "film"), ("director", "directed", "film")
NAMES = {
    "user": ["Ada", "Bo", "Cy"],
    "film": ["Alien", "Gladiator", "Heat", "<b>$Up$"],
    "director": ["Scott", "Mann"],
}
EDGES = {
    LIKED: [[0, 0, 0, 1, 1, 2, 2], [0, 2, 3, 3, 1, 3, 1]],
    DIRECTED: [[0, 0, 0, 1], [0, 1, 2, 2]],
}


def films(*weights):
    """Ada's score for Gladiator, by two paths through Scott. Up is merely popular."""

    def model(weight):
        def predict(mask):
            rates, directed = mask[LIKED], mask[DIRECTED]
            by_scott = directed[1] * (weight * rates[0] * directed[0] - rates[1] * directed[2])
            return by_scott + 5.0 * rates[2] * (rates[3] + 1.0 * rates[5]) + 4.0 * rates[4]

        return predict

    graph = sg.Graph.from_types(EDGES, {kind: len(names) for kind, names in NAMES.items()})
    models = [model(weight) for weight in weights]
    explainer = sg.Explainer(models if weights[1:] else models[0], graph, node_names=NAMES, rng=0)
    return explainer, explainer.explain(link=(LIKED, "Ada", "Gladiator"))


def test_shared_edges_count_once_and_a_hub_not_at_all():
    explainer, exp = films(3.0)
    paths = explainer.paths(exp, wording={"rates": "liked"})
    table = paths.table
    assert paths.n_paths == 4
    assert table.coef.tolist() == pytest.approx([3, -1])
    assert table.ci_low.tolist() == pytest.approx([3, -1])
    assert table.nodes[0] == (
        ("user", "Ada"),
        ("film", "Alien"),
        ("director", "Scott"),
        ("film", "Gladiator"),
    )
    assert table.relations[0] == ("rates", "directed", "directed")
    assert paths.sentences[0] == "Ada liked Alien, which Scott directed, who directed Gladiator."
    totals = paths.metapaths
    assert totals.metapath[0] == "user -[rates]-> film <-[directed]- director -[directed]-> film"
    assert (totals.n_paths.tolist(), totals.coef.tolist()) == ([2, 2], pytest.approx([2, 0]))
    assert len(explainer.paths(exp, k=1)) == 1


def test_several_models_give_students_interval():
    explainer, exp = films(2.0, 3.0, 5.0)
    row = explainer.paths(exp).table.iloc[0]
    assert [row.coef, row.std_err] == pytest.approx([10 / 3, np.std([2, 3, 5], ddof=1) / 3**0.5])


def test_every_view_has_the_paths():
    explainer, exp = films(3.0)
    paths = explainer.paths(exp)
    assert "1. Ada rates Alien" in paths.summary()
    assert record_of(paths)["paths"][1]["nodes"][1] == ["film", "Heat"]
    ax = paths.plot()
    assert {"Ada", "Heat", "Scott"} < {text.get_text() for text in ax.texts}
    assert not any(text.get_parse_math() for text in ax.texts)
    plt.close(ax.figure)


def test_paths_that_back_each_other_up_are_both_found():
    graph = sg.Graph([[0, 1, 0, 2], [1, 3, 2, 3]])
    explainer = sg.Explainer(lambda kept: float(kept[:2].all() | kept[2:].all()), graph, rng=0)
    table = explainer.paths(explainer.explain(link=(0, 3))).table
    # One matters when the other is broken, which it is in 1 - 0.8^2 of the graphs.
    assert len(table) == 2 and (table.ci_low < 0.36).all() and (table.ci_high > 0.36).all()
    assert (table.ci_low > 0).all()


def test_a_path_into_a_node_carries_its_first_nodes_value():
    ends = torch.tensor(list(nx.gnm_random_graph(14, 40, seed=0, directed=True).edges)).T
    ends = ends[:, ends[0] > ends[1]]
    x, layer = torch.randn(14, 1, generator=torch.Generator().manual_seed(0)), SimpleConv()

    def model(x, edge_index):
        near = layer(x, edge_index)
        return 2 * near + layer(near, edge_index)

    explainer = sg.Explainer(model, Data(x, ends), returns="values", rng=0)
    paths = explainer.paths(explainer.explain(node=0), k=30)
    assert {len(nodes) for nodes in paths.table.nodes} == {2, 3}
    for row in paths.table.itertuples():
        assert row.nodes[-1] == 0
        weight = 2 if len(row.nodes) == 2 else 1
        assert row.coef == pytest.approx(weight * x[row.nodes[0]].item(), abs=1e-4)
    assert paths.table.coef.sum() == pytest.approx(paths.prediction, abs=1e-4)


def test_among_many_paths_the_strongest_lead_and_the_total_is_covered():
    weights = np.random.default_rng(0).random(300) * 0.1
    weights[[17, 250]] = 5, -4
    middle = np.arange(2, 302)
    graph = sg.Graph([[0] * 300 + [*middle], [*middle] + [1] * 300])
    explainer = sg.Explainer(lambda kept: (kept[:300] & kept[300:]) @ weights, graph, rng=0)
    paths = explainer.paths(explainer.explain(link=(0, 1)), k=2)
    assert paths.table.nodes.tolist() == [(0, 19, 1), (0, 252, 1)]
    (total,) = paths.metapaths.itertuples()
    assert total.n_paths == 300 and total.ci_low < weights.sum() < total.ci_high < total.ci_low + 4


def test_a_contrast_of_two_links_has_the_paths_of_both():
    graph = sg.Graph([[0, 1, 0, 3], [1, 2, 3, 4]])

    def predict(kept):
        scores = np.zeros((5, 5))
        scores[0, [2, 4]] = 3.0 * kept[:2].all(), 1.0 * kept[2:].all()
        return scores

    explainer = sg.Explainer(predict, graph)
    table = explainer.paths(explainer.explain(link=(0, 2), versus=(0, 4))).table
    assert dict(table[["nodes", "coef"]].values) == pytest.approx({(0, 1, 2): 3, (0, 3, 4): -1})


def test_no_path_and_bad_requests():
    explainer = sg.Explainer(np.sum, sg.Graph([[0, 2], [1, 3]]))
    exp = explainer.explain(link=(0, 3))
    paths = explainer.paths(exp)
    assert paths.table.empty and "No path" in paths.summary() and record_of(paths)
    plt.close(paths.plot().figure)
    for given, options, message in [
        (explainer.explain(), {}, "whole graph"),
        (explainer.explain(node=1, remove="nodes"), {}, "made of edges"),
        (exp, {"k": 0}, "1 or more"),
        (exp, {"max_length": 9}, "at most 6"),
        (exp, {"wording": {"likes": "liked"}}, "Unknown relation"),
    ]:
        with pytest.raises(ValueError, match=message):
            explainer.paths(given, **options)
