import dataclasses

import numpy as np
import pandas as pd
import pytest

import surrograph as sg
from tests.selection.games import ids, play

PATH = [(0, 1), (1, 2), (2, 3), (3, 4), (0, 5)]


def linear(weights):
    return lambda on: on[:, : len(weights)] @ np.array(weights, dtype=float)


def test_the_leading_edges_by_magnitude_or_by_support():
    _, exp = play(linear([1, -5, 3, 0.5]), 12)
    sub = exp.subgraph(2)
    pd.testing.assert_frame_equal(sub.edges, exp.edges.head(2))
    assert np.flatnonzero(sub.adj_mask).tolist() == [1, 2, 13, 14]
    assert ids(exp.refit(rank_by="support").subgraph(2).edges) == [0, 2]
    assert "2 of 12 edges\n  0 - 2, 0 - 3" in repr(sub)


def test_edges_that_are_no_players_stay():
    _, exp = play(linear([1, 2, 3, 4, 5]), PATH, hops=1)
    assert np.flatnonzero(~exp.subgraph(1).adj_mask).tolist() == [0, 5]
    assert np.flatnonzero(~exp.subgraph(0).adj_mask).tolist() == [0, 4, 5, 9]
    assert exp.subgraph(99).k == 2
    assert exp.subgraph(99).adj_mask.all()


def test_a_subgraph_cannot_be_changed():
    sub = play(linear([1, 2]), 4)[1].subgraph(1)
    sub.adj_mask[:], edges = True, sub.edges
    edges["coef"] = 0.0
    assert sub.adj_mask.sum() == 2
    assert sub.edges.coef[0] > 0
    with pytest.raises(dataclasses.FrozenInstanceError):
        sub.edges = None


def test_connected_grows_from_the_target():
    _, exp = play(linear([2, 3, 0.1, 9, 1]), PATH)
    assert ids(exp.subgraph(3).edges) == [0, 1, 3]
    assert ids(exp.subgraph(3, connected=True).edges) == [0, 1, 4]
    assert ids(exp.subgraph(5, connected=True).edges) == [0, 1, 2, 3, 4]


def test_a_graph_grows_from_its_leading_edge_and_stays_in_one_piece():
    explainer, _ = play(linear([5, 1, 9, 2]), [(0, 1), (2, 3), (3, 4), (4, 5)])
    assert ids(explainer.explain(rng=0).subgraph(4, connected=True).edges) == [1, 2, 3]


@pytest.mark.parametrize("sampler", ["poisson", "poisson-count", "shapley"])
def test_cross_validation_finds_the_planted_size(sampler):
    def noisy(on):  # a parity of many edges is noise to a linear model
        return linear([2, -2, 2, 2])(on) + 0.3 * (on[:, 4:].sum(axis=1) % 2)

    _, exp = play(noisy, 30, sampler=sampler, directions="joint", n_samples=1500)
    assert ids(exp.subgraph("cv").edges) == ids(exp.subgraph().edges) == [0, 1, 2, 3]


def test_cross_validation_keeps_nothing_of_pure_noise():
    _, exp = play(lambda on: on.sum(axis=1) % 2, 40, directions="joint", n_samples=500)
    assert exp.subgraph("cv").k == 0


@pytest.mark.parametrize("rule", ["cv", "significant"])
def test_exact_results_keep_the_edges_that_matter(rule):
    _, exp = play(linear([1, 0, -0.2]), 6, directions="joint")
    assert exp.exact
    assert ids(exp.subgraph(rule).edges) == [0, 2]
    assert play(linear([0]), 6)[1].subgraph(rule).k == 0


def test_significant_follows_the_q_values():
    _, exp = play(lambda on: np.tanh(on @ np.geomspace(1, 1e-3, 30) - 3), 30)
    for result, level in [(exp, 0.05), (exp.refit(confidence=0.5), 0.5)]:
        wanted = result.edges.query("qvalue <= @level")
        assert 0 < len(wanted) < 30, level
        assert ids(result.subgraph("significant").edges) == ids(wanted)


@pytest.mark.parametrize("k", [-1, 2.5, "best", True])
def test_a_bad_size_is_refused(k):
    with pytest.raises(ValueError, match=r"k must be|'cv', 'significant'"):
        play(linear([1]), 3)[1].subgraph(k)


def test_results_without_edge_effects_or_p_values_are_refused():
    with pytest.raises(ValueError, match="'edges' in remove="):
        play(linear([1]), 3, remove="nodes")[1].subgraph(1)

    class Bare:
        def fit(self, design, outputs):
            return sg.Estimates(np.ones((design.n_players, 1)))

    with pytest.raises(ValueError, match="no p-values"):
        play(linear([1]), 20, surrogate=Bare())[1].subgraph("significant")
