import numpy as np
import pytest

import surrograph as sg
from tests.selection.games import Game, all_sets, ids, network, play, softmax


def test_and_needs_every_member_and_any_one_is_necessary():
    explainer, exp = play(lambda on: on[:, [3, 17, 40]].all(axis=1), 60)
    fewest = explainer.select(exp)
    assert (ids(fewest.edges), fewest.fidelity) == ([3, 17, 40], 0)
    assert explainer.select(exp, 2).fidelity == 1
    assert explainer.select(exp, 1, goal="necessary").necessity == 1


def test_or_needs_one_member_and_only_all_are_necessary():
    explainer, exp = play(lambda on: on[:, [3, 17, 40]].any(axis=1), 60)
    assert ids(explainer.select(exp).edges) in ([3], [17], [40])
    for goal in ("necessary", "both"):
        found = explainer.select(exp, 3, goal=goal)
        assert (ids(found.edges), found.fidelity, found.necessity) == ([3, 17, 40], 0, 1)


def test_redundant_motifs_are_not_mixed():
    motifs = np.arange(15).reshape(3, 5)
    explainer, exp = play(lambda on: on[:, motifs].all(axis=2).any(axis=1), 50)
    assert explainer.model.predict(exp.subgraph(5).adj_mask) == 0
    assert ids(explainer.select(exp, 5).edges) in motifs.tolist()
    assert ids(explainer.select(exp).edges) in motifs.tolist()
    cut = explainer.select(exp, 3, goal="necessary")
    assert [edge // 5 for edge in ids(cut.edges)] == [0, 1, 2]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("m", "k", "slack"), [(10, 4, 1e-9), (24, 5, 0.02)])
def test_against_brute_force(seed, m, k, slack):
    """The first size is enumerated. Of the second, a tenth can be tried."""
    model = network(m, seed)
    explainer, exp = play(model, m)
    sets = all_sets(m, k)
    kept, deleted = (np.abs(model(on) - exp.prediction) for on in (sets, ~sets))
    found = {
        goal: explainer.select(exp, k, goal=goal, tolerance=0)
        for goal in ("sufficient", "necessary", "both")
    }
    slack *= deleted.max()
    assert found["sufficient"].fidelity <= kept.min() + slack
    assert found["necessary"].necessity >= deleted.max() - slack
    assert found["both"].necessity - found["both"].fidelity >= (deleted - kept).max() - slack


@pytest.mark.parametrize("seed", range(4))
def test_the_fewest_within_a_tolerance(seed):
    model = network(12, seed)
    explainer, exp = play(model, 12)
    errors = [np.abs(model(all_sets(12, k)) - exp.prediction).min() for k in range(13)]
    found = explainer.select(exp, tolerance=0.02)
    assert found.fidelity <= 0.02
    assert found.k == np.argmax(np.array(errors) <= 0.02)


@pytest.mark.parametrize("options", [{}, {"scale": "margin"}, {"output": "all"}, {"output": 0}])
def test_a_classifier_is_measured_by_probability_on_the_plain_model(options):
    explainer, exp = play(network(30, 1, 3), 30, returns="logits", **options)
    found, column = explainer.select(exp, 4), exp.for_output().output

    def probability(mask):
        return softmax(explainer.model.predict(mask))[column]

    assert found.prediction == pytest.approx(probability(np.ones(60, bool)))
    assert found.prediction_with == pytest.approx(probability(found.adj_mask))
    assert found.prediction_without == pytest.approx(probability(~found.adj_mask))
    assert found.fidelity <= abs(probability(exp.subgraph(4).adj_mask) - found.prediction)
    assert f"probability of class {column}" in repr(found)


def test_rival_classes_are_held_too():
    def probabilities(on):
        rival = np.where(on[:, 1] | on[:, 2], 0.4, 0.05)
        return np.column_stack([np.full(len(on), 0.45), rival, 0.55 - rival])

    explainer, exp = play(probabilities, 30, returns="probs")
    assert ids(explainer.select(exp, 1).edges) in ([1], [2])


def test_all_outputs_are_held_when_all_are_explained():
    explainer, exp = play(lambda on: on[:, [4, 9]] * [2.0, 1], 30, output="all")
    assert ids(explainer.select(exp).edges) == [4, 9]
    assert ids(explainer.select(exp.for_output()).edges) == [4]


def test_a_negative_prediction_needs_the_edges_that_hold_it_down():
    explainer, exp = play(lambda on: on[:, :3] @ [-4.0, 6, -5], 10, returns="logits")
    assert ids(explainer.select(exp, 2, goal="necessary").edges) == [0, 2]


def test_the_ranking_stands_when_it_is_good_enough():
    explainer, exp = play(lambda on: on @ np.r_[5, 4, 3, np.full(37, 1e-4)], 40)
    found = explainer.select(exp, 3)
    assert ids(found.edges) == [0, 1, 2]
    assert found.n_calls < 10


def test_results_do_not_depend_on_units():
    model = network(20, 0)
    plays = [play(lambda on, unit=unit: unit * model(on), 20) for unit in (1e-6, 1, 1e6)]
    assert len({tuple(ids(explainer.select(exp, 4).edges)) for explainer, exp in plays}) == 1


def test_connected_selections_reach_the_target():
    pairs = [(0, 1), (1, 2), (2, 3), *((0, i) for i in range(4, 34))]
    explainer, exp = play(lambda on: 5.0 * on[:, 2] + 1e-3 * on[:, 3:].sum(axis=1), pairs)
    assert ids(explainer.select(exp).edges) == [2]
    assert ids(explainer.select(exp, 3, connected=True).edges) == [0, 1, 2]
    assert ids(explainer.select(exp, connected=True).edges) == [0, 1, 2]


def test_the_smallest_and_largest_sizes():
    explainer, exp = play(network(6, 0), 6)
    assert not explainer.select(exp, 0).adj_mask.any()
    everything = explainer.select(exp, 100)
    assert (everything.k, everything.fidelity, everything.adj_mask.all()) == (6, 0, True)
    explainer, exp = play(network(2, 0), [(1, 2), (2, 3)], hops=1)
    assert explainer.select(exp, 3).k == explainer.select(exp).k == exp.subgraph().k == 0


@pytest.mark.parametrize("budget", [1, 7, 300])
@pytest.mark.parametrize("k", [None, 5, 150])
def test_the_budget_bounds_the_work(budget, k):
    explainer, exp = play(network(200, 0), 200, n_samples=300)
    found = explainer.select(exp, k, tolerance=0, budget=budget)
    assert found.n_calls <= budget + 400
    assert found.k == k or found.fidelity < 1e-12


def test_a_hub_takes_a_bounded_number_of_calls():
    weights = np.r_[np.full(5, 2.0), np.full(49_995, 1e-5)]
    explainer, exp = play(lambda on: on @ weights, 50_000, n_samples=300, directions="joint")
    found = explainer.select(exp, 10)
    assert found.n_calls < 1500
    assert ids(found.edges)[:5] == [0, 1, 2, 3, 4]


def test_a_shortcut_that_is_wrong_on_sparse_graphs_is_dropped():
    class Faulty(Game):
        def predict(self, adj_mask):
            return float(adj_mask[:3].sum())

        def predict_batch(self, masks):
            return np.where(masks.sum(axis=1) == 4, 3.0, masks[:, :3].sum(axis=1))

    explainer = sg.Explainer(Faulty(None, 40), play(network(40, 0), 40)[0].graph)
    exp = explainer.explain(node=0, rng=0)
    assert exp.path == "predict_batch"
    with pytest.warns(sg.SurrographWarning, match="disagreed"):
        assert explainer.select(exp).k == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"k": 2, "goal": "best"}, "Unknown goal"),
        ({"goal": "necessary"}, "needs k"),
        ({"k": -2}, "k must be"),
        ({"k": 2, "tolerance": -1}, "tolerance must be"),
        ({"k": 2, "budget": 0}, "budget must be"),
    ],
)
def test_bad_arguments(arguments, message):
    explainer, exp = play(network(4, 0), 4)
    with pytest.raises(ValueError, match=message):
        explainer.select(exp, **arguments)
