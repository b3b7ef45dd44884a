import json
import pickle

import numpy as np
import pytest
from scipy import stats

from surrograph._samplers import Design, Poisson, PoissonCount, Shapley
from surrograph._samplers.design import extended, subset
from tests.statistics.helpers import draw

ALL = [Poisson(), Poisson(exact=False), PoissonCount(), Shapley(), Shapley(exact=False)]


@pytest.mark.parametrize("rate", [0.001, 0.05, 0.2, 1 / 3, 0.5, 0.9])
def test_players_go_at_the_rate_asked_for(rate):
    removed = ~draw(Poisson(rate), 1003, 4000).masks
    assert stats.binomtest(removed.sum(), removed.size, rate).pvalue > 1e-3
    variance = removed.sum(axis=1).var() / (1003 * rate * (1 - rate))
    assert variance == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("n_players", [40, 600])
def test_the_count_sampler_removes_a_poisson_number(n_players):
    removed = (~draw(PoissonCount(n_units=n_players // 2), n_players, 4000).masks).sum(axis=1)
    assert removed.mean() == pytest.approx(0.1 * n_players, rel=0.03)
    assert removed.var() == pytest.approx(0.1 * n_players, rel=0.1)


def test_the_count_has_mean_at_least_one_and_is_clipped():
    removed = (~draw(PoissonCount(), 2, 20_000).masks).sum(axis=1)
    expected = [np.exp(-1), np.exp(-1), 1 - 2 * np.exp(-1)]
    assert np.bincount(removed) / 20_000 == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("kind", [Poisson, Shapley])
def test_enumeration_starts_when_the_budget_covers_it(kind):
    assert draw(kind(), 6, 64).exact
    assert not draw(kind(), 6, 63).exact
    assert not draw(kind(exact=False), 6, 64).exact


@pytest.mark.parametrize("sampler", ALL)
@pytest.mark.parametrize("n_players", [0, 3, 21])
def test_a_design_survives_saving(sampler, n_players):
    design = draw(sampler, n_players, 50)
    state = design.state()
    arrays = {key: value for key, value in state.items() if isinstance(value, np.ndarray)}
    scalars = json.dumps({key: state[key] for key in state.keys() - arrays})
    for copy in Design.from_state(json.loads(scalars) | arrays), pickle.loads(pickle.dumps(design)):
        np.testing.assert_equal(copy.state(), state)
        assert copy.masks.shape == (design.n_samples, n_players)


def test_a_design_is_packed_and_immutable():
    masks = np.random.default_rng(0).random((10, 77)) < 0.5
    design = Design(masks.astype(int).tolist())
    assert design.bits.nbytes == 100
    assert (design.rows(3, 7) == masks[3:7]).all()
    assert (design.sizes() == masks.sum(axis=1)).all()
    with pytest.raises(AttributeError):
        design.exact = True
    with pytest.raises(ValueError, match="read-only"):
        design.bits[0] = 0


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Design([True, False]), "samples by players"),
        (lambda: Design([[0.5]]), "only True"),
        (lambda: Design([[1], [0]], [1]), "one per sample"),
        (lambda: Design([[1], [0]], [1, -1]), "positive"),
        (lambda: Design([[1, 1], [0, 1]], sum_constraint=True), "one with none"),
        (
            lambda: Design([[1, 1], [1, 0], [0, 0], [0, 1]], sum_constraint=True, paired=True),
            "comp",
        ),
        (lambda: Design.from_bits(np.full((2, 1), 255, np.uint8), 3), "after the last"),
        (lambda: Design.from_bits(np.zeros((2, 1), np.uint8), 9), "can't hold"),
        (lambda: Poisson(1.0), "between 0 and 1"),
        (lambda: PoissonCount(float("nan")), "between 0 and 1"),
    ],
)
def test_bad_designs_are_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.parametrize("n_players", [0, 5, 2003])
@pytest.mark.parametrize(
    "rows", [slice(16, 91), slice(3, None), np.array([100, 0, 7, 7]), np.arange(101) % 3 == 0]
)
def test_a_subset_has_those_rows_and_their_weights(n_players, rows):
    rng = np.random.default_rng(0)
    masks, weights = rng.random((101, n_players)) < 0.5, 1 + rng.random(101)
    some = subset(Design(masks, weights), rows)
    np.testing.assert_array_equal(some.masks, masks[rows])
    np.testing.assert_array_equal(some.weights, weights[rows])


@pytest.mark.parametrize("n_first", range(1, 18))
def test_two_draws_are_joined_at_any_bit(n_first):
    masks = np.random.default_rng(n_first).random((n_first + 17, 3)) < 0.5
    for stop in range(n_first + 1, len(masks) + 1):
        both = extended(Design(masks[:n_first]), Design(masks[n_first:stop]))
        np.testing.assert_array_equal(both.masks, masks[:stop])
