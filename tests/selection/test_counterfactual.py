import numpy as np
import pytest

from tests.selection.games import all_sets, ids, network, play


def fewest(model, m, wanted, most):
    sizes = (k for k in range(most + 1) if wanted(model(~all_sets(m, k)).argmax(axis=1)).any())
    return next(sizes, None)


def assert_irreducible(explainer, found, reached):
    assert reached(explainer.model.predict(found.adj_mask))
    assert (~found.adj_mask).sum() == 2 * len(found.removed)
    for edge in found.removed.itertuples():
        mask = found.adj_mask
        mask[[edge.edge_id, edge.reverse_id]] = True
        assert not reached(explainer.model.predict(mask))


@pytest.mark.parametrize("seed", range(8))
def test_every_class_against_brute_force(seed):
    model = network(11, seed, 3)
    explainer, exp = play(model, 11, returns="logits")
    for to in {None, 0, 1, 2} - {exp.output}:

        def wanted(labels, to=to):
            return labels != exp.output if to is None else labels == to

        found, size = explainer.counterfactual(exp, to=to), fewest(model, 11, wanted, 11)
        assert found.exhaustive
        assert found.flipped == (size is not None)
        assert len(found.removed) == (size or 0)
        if found:
            assert_irreducible(explainer, found, lambda logits: wanted(logits.argmax()))
            assert found.label == exp.output
            assert wanted(found.new_label)


@pytest.mark.parametrize("seed", range(4))
def test_a_small_budget_still_leaves_no_removable_member(seed):
    weights = np.random.default_rng(seed).normal(0.3, size=80)
    explainer, exp = play(lambda on: on @ weights / 10, 80, returns="logits", n_samples=100)
    found = explainer.counterfactual(exp, budget=10)
    assert found.flipped
    assert_irreducible(explainer, found, lambda logit: logit <= 0)


def test_redundant_edges_must_all_go():
    explainer, exp = play(lambda on: 8.0 * on[:, [2, 30, 51]].any(axis=1) - 4, 70, returns="logits")
    found = explainer.counterfactual(exp)
    assert ids(found.removed) == [2, 30, 51]
    assert "class 1 -> 0" in repr(found)


def test_a_vote_is_overturned_by_its_margin():
    votes = np.r_[np.ones(60), -np.ones(40)]
    explainer, exp = play(lambda on: (on @ votes + 0.5) / 10, 100, returns="logits")
    found = explainer.counterfactual(exp)
    assert len(found.removed) == 21
    assert not found.exhaustive
    assert not explainer.counterfactual(exp, max_edges=20).flipped


def test_none_found_removes_nothing():
    explainer, exp = play(lambda on: 1.0 + on.sum(axis=1), 6, returns="logits")
    found = explainer.counterfactual(exp)
    assert (found.flipped, bool(found), found.exhaustive) == (False, False, True)
    assert found.removed.empty
    assert found.adj_mask.all()
    assert (found.new_label, found.new_prediction) == (found.label, found.prediction)
    assert "none found" in repr(found)


def test_a_value_is_reached_from_either_side():
    explainer, exp = play(lambda on: on @ [4.0, 3, 1, -2, -0.5], 5)
    down, up = explainer.counterfactual(exp, value=-1), explainer.counterfactual(exp, value=8)
    assert (ids(down.removed), down.new_prediction, down.label) == ([0, 1], -1.5, None)
    assert (ids(up.removed), up.new_prediction) == ([3, 4], 8)
    assert not explainer.counterfactual(exp, value=8.1).flipped


def test_a_tie_counts_as_the_model_counts_it():
    explainer, exp = play(
        lambda on: np.column_stack([on[:, :2].sum(axis=1), np.ones(len(on))]), 4, returns="logits"
    )
    assert ids(explainer.counterfactual(exp).removed) == [0, 1]


def test_one_label_of_many_is_turned():
    explainer, exp = play(lambda on: 2.0 * on[:, :3] - 1, 5, returns="multilabel_logits", output=2)
    found = explainer.counterfactual(exp)
    assert (ids(found.removed), found.label, found.new_label) == ([2], 1, 0)


@pytest.mark.parametrize(
    ("returns", "arguments", "message"),
    [
        ("values", {}, "Pass value="),
        ("values", {"value": np.nan}, "finite"),
        ("logits", {"to": 5}, "out of range"),
        ("logits", {"to": 1}, "already predicts"),
        ("logits", {"to": 0, "value": 0.2}, "not both"),
        ("logits", {"value": 3}, "no probability"),
        ("logits", {"max_edges": 0}, "max_edges must be"),
    ],
)
def test_bad_arguments(returns, arguments, message):
    explainer, exp = play(lambda on: on.sum(axis=1), 3, returns=returns)
    with pytest.raises(ValueError, match=message):
        explainer.counterfactual(exp, **arguments)


@pytest.mark.parametrize("seed", range(4))
def test_a_random_models_lucky_draw_is_no_counterfactual(seed):
    rng, weights = np.random.default_rng(seed), np.array([0.6, 0.6, 0.6, *[0.01] * 7])

    def noisy(lead):
        return lambda on: (lead + (on - 1) @ weights + rng.normal(0, 0.3, len(on)))[:, None]

    explainer, exp = play(noisy(1.4), 10, returns="logits")
    found = explainer.counterfactual(exp)
    assert ids(found.removed) == [0, 1, 2] and found.new_label == 0 and not found.exhaustive
    explainer, exp = play(noisy(2.1), 10, returns="logits")
    assert not explainer.counterfactual(exp)
