"""Importance, against the manual's equations worked out in plain numpy."""

import itertools

import numpy as np
import pytest
from scipy.special import log_softmax

import surrograph as sg

pytestmark = pytest.mark.filterwarnings("ignore::surrograph.SurrographWarning")

# The triangle 0, 1, 2 and the tail 2 - 3, with each edge's directions side by side.
PAIRS = np.array([(0, 1), (0, 2), (1, 2), (2, 3)])
KITE = sg.Graph(np.stack([PAIRS, PAIRS[:, ::-1]], axis=1).reshape(-1, 2).T)


def mean_moves(n_players, rate, move):
    """For each player, the mean of move(with it, without it) over all settings of the others."""
    means = np.zeros(n_players)
    for kept in map(np.array, itertools.product([True, False], repeat=n_players)):
        for player in np.flatnonzero(kept):
            without = kept & (np.arange(n_players) != player)
            chance = np.where(kept, 1 - rate, rate).prod() / (1 - rate)
            means[player] += chance * move(kept, without)
    return means


def joined(moves):
    totals = np.bincount(PAIRS.ravel(), np.repeat(moves, 2))
    return np.cbrt(moves * totals[PAIRS].min(axis=1) ** 2)


def network(n_inputs, seed=0):
    rng = np.random.default_rng(seed)
    first, second = rng.normal(size=(n_inputs, 6)), rng.normal(size=(6, 3))
    return lambda kept: np.tanh(kept @ first) @ second


def by_id(table, key="edge_id"):
    return table.sort_values(key).importance.to_numpy()


def test_a_nodes_edges_follow_the_equation():
    logits = network(8)

    def distance(kept, without):
        gap = logits(kept) - logits(without)
        return np.linalg.norm(gap - gap.mean())

    moves = mean_moves(8, 1 / 16, distance).reshape(4, 2).sum(axis=1)
    exp = sg.explain(logits, KITE, node=0, returns="logits")
    np.testing.assert_allclose(by_id(exp.edges), joined(moves))


@pytest.mark.parametrize("returns", ["logits", "values"])
@pytest.mark.parametrize("n_samples", [4096, 4000], ids=["enumerated", "sampled"])
def test_a_whole_graphs_nodes_and_edges_follow_the_equation(returns, n_samples):
    outputs = network(4)

    def move(kept, without):
        if returns == "values":
            return abs(outputs(kept)[1] - outputs(without)[1])
        return max(0, log_softmax(outputs(kept))[1] - log_softmax(outputs(without))[1])

    nodes = mean_moves(4, 1 / 2, move)
    shares = nodes / np.bincount(PAIRS.ravel()) ** 2
    exp = sg.explain(
        lambda adj_mask, node_mask: outputs(node_mask),
        KITE,
        remove=("edges", "nodes"),
        returns=returns,
        output=1,
        empty_value=[0, 0, 0],
        n_samples=n_samples,
        rng=0,
    )
    tolerance = 1e-9 if exp.exact else 0.06 * nodes.max()
    np.testing.assert_allclose(by_id(exp.nodes, "node"), nodes, atol=tolerance)
    np.testing.assert_allclose(by_id(exp.edges), shares[PAIRS].sum(axis=1), atol=tolerance)


def test_sampled_importance_is_the_equation_on_the_samples_that_are_reported():
    star, value = sg.Graph([range(1, 21), [0] * 20]), network(20)
    exp = sg.explain(lambda kept: value(kept)[0], star, node=0, rng=0)
    masks, outputs = exp.samples.design.masks, exp.samples.outputs
    n_backgrounds = int(exp.methods().split("was flipped in ")[1].split()[0])
    masks, outputs = (a[-21 * n_backgrounds :] for a in (masks, outputs))
    assert ((~masks[::21]).sum(axis=0) == n_backgrounds / 16).all()
    outputs = outputs.reshape(-1, 21)
    np.testing.assert_allclose(by_id(exp.edges), np.abs(outputs[:, 1:] - outputs[:, :1]).mean(0))


@pytest.mark.parametrize("degree", [8, 60, 600, 6000])
def test_edges_that_back_each_other_up_rank_above_ignored_ones(degree):
    star = sg.Graph([range(1, degree + 1), [0] * degree])
    exp = sg.explain(lambda kept: (kept[5] | kept[6]) + 0.5 * kept[7], star, node=0, rng=0)
    assert set(exp.edges.edge_id[:3]) == {5, 6, 7}
    assert exp.edges.importance[2] > 0.03 and not exp.edges.importance[3:].any()
    assert len(exp.samples) <= 10_000


def test_rounding_has_no_importance():
    exp = sg.explain(lambda kept: 0.3 + 6e-17 * kept[0], KITE, node=0)
    assert not exp.edges.importance.any()


def test_a_node_that_opposes_the_class_stays_in_the_summary():
    weights = np.r_[np.linspace(0.3, 1, 19), -4]
    exp = sg.explain(
        lambda adj_mask, node_mask: node_mask @ weights - 5,
        sg.Graph([[], []], num_nodes=20),
        remove="nodes",
        returns="logits",
        node_names=[f"atom{i}" for i in range(20)],
        rng=0,
    )
    assert exp.nodes.importance.iloc[-1] == 0
    assert "atom19" in exp.summary(3) and "atom0 " not in exp.summary(3)


@pytest.mark.parametrize("rate", [0.001, 0.05, 0.2, 0.7])
def test_rate_sets_the_effects_and_leaves_importance_alone(rate):
    star = sg.Graph([range(1, 21), [0] * 20])
    explainer = sg.Explainer(lambda kept: 1.0 * (kept[0] & kept[1]), star, rng=0, n_samples=60_000)
    exp = explainer.explain(node=0, rate=rate)
    assert exp.edges.coef[0] == pytest.approx(1 - rate, abs=0.03)
    assert 1 - exp.samples.design.masks[:30_000].mean() == pytest.approx(rate, rel=0.1)
    assert exp.edges.importance[0] == pytest.approx(15 / 16)


def test_the_default_rate_and_any_ranking_give_the_default_samples():
    explainer = sg.Explainer(network(30), sg.Graph([range(1, 31), [0] * 30]), rng=0)
    default = explainer.explain(node=0)
    assert default.edges.equals(explainer.explain(node=0, rate=0.2).edges)
    for rank_by in ("magnitude", "support"):
        named = explainer.explain(node=0, rank_by=rank_by)
        assert np.array_equal(named.samples.design.bits, default.samples.design.bits)
        assert named.refit(rank_by="auto").edges.equals(default.edges)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, ["probability 0.2", "1/16", "Latin blocks", "Benjamini-Hochberg", "seed 7"]),
        ({"rate": 0.3, "confidence": 0.9}, ["probability 0.3", "90% intervals"]),
        ({"sampler": "shapley"}, ["Shapley value", "absolute effect"]),
    ],
)
def test_the_methods_paragraph_tells_of_this_run(options, words):
    star = sg.Graph([range(1, 31), [0] * 30])
    paragraph = sg.explain(network(30), star, node=0, rng=7, **options).methods()
    assert [word for word in words if word not in paragraph] == []


def test_an_edge_that_no_flip_moved_is_not_sure_to_have_no_importance():
    star = sg.Graph([range(1, 31), [0] * 30])
    edges = sg.explain(lambda kept: 1.0 * kept[:4].any(), star, node=0, rng=0).edges
    assert set(edges.edge_id[:4]) == {0, 1, 2, 3}
    assert (edges.importance_ci_high[:4] > 16.0**-3).all()
