"""Rules of models whose rule is known."""

import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
import pytest
import torch
from scipy import stats
from torch_geometric.data import Data
from torch_geometric.utils import from_smiles

import surrograph as sg
import surrograph_chem as chem
from tests.questions.schemas import record_of

pytestmark = pytest.mark.filterwarnings("ignore::surrograph.SurrographWarning")


def tree(rng):
    """A tree of A, B and C, with perhaps an X beside a Y, and perhaps a Z."""
    graph = nx.Graph([(node, int(rng.integers(node))) for node in range(1, 5)])
    labels = rng.choice(list("ABC"), 5).tolist()
    for added in [("XY", "X", "Y")[rng.choice(3, p=[0.6, 0.2, 0.2])], "Z"[: rng.integers(2)]]:
        for place, label in enumerate(added):
            graph.add_edge(len(labels), len(labels) - 1 if place else int(rng.integers(5)))
            labels.append(label)
    return sg.Graph.from_networkx(graph, node_labels=labels)


def has_pair(graph, kept=slice(None)):
    return any(
        graph.node_labels[a] + graph.node_labels[b] == "XY" for a, b in graph.edge_index.T[kept]
    )


def explained(graph, *rules):
    """Each of `rules` says from (has an X - Y, the labels left) whether the class is 1."""

    def model(rule):
        def predict(adj_mask, node_mask):
            left = set(np.array(graph.node_labels)[node_mask])
            return [0.0, 2.0 if rule(has_pair(graph, adj_mask), left) else -2.0]

        return predict

    models = [model(rule) for rule in rules]
    options = {
        "returns": "logits",
        "remove": "nodes",
        "n_samples": 40,
        "surrogate": "ols",
        "rng": 0,
    }
    return sg.explain(models if len(models) > 1 else models[0], graph, **options)


def pair_without_z(pair, labels):
    return pair and "Z" not in labels


@pytest.fixture(scope="module")
def trees():
    rng = np.random.default_rng(0)
    return [tree(rng) for _ in range(120)]


@pytest.fixture(scope="module")
def findings(trees):
    results = [explained(graph, pair_without_z) for graph in trees]
    return sg.aggregate(results, class_names=["safe", "<b>toxic$"], motif_size=3)


def test_the_planted_rule_is_the_only_one_and_applies_to_new_graphs(findings):
    rules = findings.rules(output=1)
    (row,) = rules.table.itertuples()
    assert row.rule == "[X - Y] and no [Z]"
    assert (row.precision, row.recall, rules.fidelity) == (1, 1, 1)
    assert row.coverage == row.base_rate == row.n_clusters / 60
    exact = stats.binomtest(row.n_clusters, 60).proportion_ci()
    assert (row.coverage_ci_low, row.coverage_ci_high) == pytest.approx(exact)
    rng = np.random.default_rng(1)
    for graph in (tree(rng) for _ in range(30)):
        wanted = pair_without_z(has_pair(graph), graph.node_labels)
        assert rules.matches(graph).tolist() == [wanted]
        assert rules.matches(explained(graph, pair_without_z)).tolist() == [wanted]


def test_the_other_class_has_the_opposite_rules(findings):
    rules = findings.rules(output=0)
    assert set(rules.table.rule) == {"[Z]", "no [X - Y]"}
    assert rules.table.fidelity.iloc[0] < rules.fidelity == 1
    assert len(findings.rules(output=0, k=1)) == 1


def test_what_goes_with_the_class_but_is_not_used_makes_no_rule():
    rng, results = np.random.default_rng(0), []
    for number in range(40):
        labels = [*rng.choice(list("BC"), 3), *("ADZ" if number % 2 else "BBC")]
        graph = sg.Graph.from_networkx(nx.star_graph(5), node_labels=labels)
        results.append(explained(graph, lambda pair, left: "D" in left))
    assert sg.aggregate(results).rules().table.rule.tolist() == ["[D]"]


def test_rules_that_fit_noise_do_not_look_good(trees):
    coins = np.random.default_rng(0).random(len(trees)) < 0.5
    results = [
        explained(graph, lambda pair, left, coin=coin: coin and len(left) > 2)
        for graph, coin in zip(trees, coins, strict=True)
    ]
    table = sg.aggregate(results, motif_size=3).rules().table
    assert len(table) and (table.precision_ci_low < table.base_rate).all()


def test_models_that_disagree_widen_the_interval(trees):
    models = [lambda pair, left: pair, lambda pair, left: pair, pair_without_z]
    rules = sg.aggregate([explained(graph, *models) for graph in trees[:40]], motif_size=2).rules()
    row = rules.table.iloc[0]
    assert row.rule == "[X - Y]" and 0.7 < row.precision < 0.95 and row.precision_ci_low < 0.4
    assert "over 3 models" in " ".join(rules.summary().split())


def test_rules_about_nodes_of_a_graph_with_types():
    rng = np.random.default_rng(0)
    edges = {
        ("shop", name, "user"): [rng.integers(20, size=len(users)), users]
        for name in ("blocked", "served")
        for users in [np.flatnonzero(rng.random(60) < 0.5)]
    }
    graph = sg.Graph.from_types(edges, {"user": 60, "shop": 20})
    blocked = np.array(edges["shop", "blocked", "user"][1])

    def predict(mask):
        return 4.0 * np.bincount(blocked, mask["shop", "blocked", "user"], 60)[:, None] - 2

    explainer = sg.Explainer(predict, graph, hops=1, returns="logits")
    rules = sg.aggregate(explainer.explain_many({"user": range(40)})).rules()
    assert rules.table.rule.tolist() == ["[target <-[blocked]- shop]"]
    matched = [rules.matches(graph, ("user", user)).item() for user in range(60)]
    assert np.flatnonzero(matched).tolist() == blocked.tolist()
    with pytest.raises(ValueError, match="node="):
        rules.matches(graph)


def test_a_new_pyg_graph_is_labelled_as_the_explained_ones_were(trees):
    def data(graph):
        x = torch.tensor([["ABCXYZ".index(label)] for label in graph.node_labels]).float()
        return Data(x, torch.tensor(graph.edge_index), element=list(graph.node_labels))

    def model(x, edge_index):
        return 4 * (x == 5).sum().float()[None, None] - 2

    options = {"returns": "logits", "remove": "nodes", "n_samples": 64, "node_labels": "element"}
    results = sg.Explainer(model, **options).explain_many(graphs=list(map(data, trees[:16])))
    rules = sg.aggregate(results).rules()
    for graph in trees[20:30]:
        assert rules.matches(data(graph)).tolist() == ["Z" in graph.node_labels]


def test_a_molecules_groups_make_rules():
    def model(x, edge_index):
        return 4.0 * ((x[:, 0] == 17).any() & (x[:, 0] == 8).any())[None, None] - 2

    ends = ["Cl", "O", "F", "N"]
    pairs = [("Cl", "O")] * 4 + [(a, b) for a in ends for b in ends if a < b]
    smiles = [f"{a}{'C' * n}{b}" for a, b in pairs for n in range(2, 5)]
    rules = sg.aggregate(chem.explain_many(model, smiles, from_smiles, returns="logits")).rules()
    assert set(rules.table.rule.item().split(" and ")) == {"chloro", "hydroxyl"}
    assert rules.matches("OCC(C)CCl").all() and not rules.matches("NCC(C)CCl").any()


def test_every_view_has_the_rule(findings):
    rules = findings.rules()
    assert rules.sentences[0].startswith(
        "If the graph has [X - Y] and no [Z], the model says <b>toxic$. That holds for 100% ("
    )
    (record,) = record_of(rules)["rules"]
    assert record["conditions"][1] == {"kind": "motif", "name": "Z", "present": False}
    ax = rules.plot()
    assert ax.get_yticklabels()[0].get_text() == record["rule"]
    assert ax.collections[-1].get_offsets()[0, 0] == record["precision"]
    plt.close(ax.figure)


def test_bad_requests(findings, trees):
    with pytest.raises(ValueError, match="0 to 1"):
        findings.rules(output=2)
    with pytest.raises(ValueError, match="node_labels="):
        findings.rules().matches(sg.Graph([[0], [1]]))
    with pytest.raises(ValueError, match="both sides"):
        sg.aggregate([explained(graph, lambda *_: True) for graph in trees[:4]]).rules()
    with pytest.raises(ValueError, match="returns='logits'"):
        sg.aggregate([sg.explain(np.sum, trees[0])]).rules()
