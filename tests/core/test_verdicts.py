""" "Nothing here matters" is said only where it is true."""

import numpy as np
import pytest

import surrograph as sg

STAR = sg.Graph([range(1, 201), [0] * 200])


def test_a_confident_prediction_is_judged_on_its_log_odds():
    exp = sg.explain(lambda kept: 12.0 + 3 * kept[4], STAR, node=0, returns="logits", rng=0)
    assert "1 of 200 edges clearly moves" in exp.summary() and not exp.warnings
    assert exp.edges.log_odds[0] == pytest.approx(3) and exp.edges.coef[0] < 1e-5
    assert "raises the log-odds" in exp.to_html()


def test_nothing_matters_where_neither_scale_moves():
    exp = sg.explain(lambda kept: 12.0 + 1e-3 * kept[4], STAR, node=0, returns="logits", rng=0)
    assert "Nothing here matters" in exp.summary()


@pytest.mark.filterwarnings("ignore::surrograph.StatisticsWarning")
def test_a_probability_that_is_rounded_to_one_tells_nothing():
    exp = sg.explain(lambda kept: 1.0, STAR, node=0, returns="probs", rng=0)
    assert "Nothing can be told" in exp.summary()


def five_models(seed):
    """Four edges are real, four are as large but of any sign, and the rest are trifles."""
    rng = np.random.default_rng(seed)
    weights = np.c_[
        rng.normal(0.1, 0.025, (5, 4)), rng.normal(0, 0.1, (5, 4)), rng.normal(0, 1e-4, (5, 192))
    ]
    models = [lambda kept, own=own: kept @ own for own in weights]
    return sg.explain(models, STAR, node=0, sampler="poisson", rng=seed)


def test_what_five_models_agree_on_is_found_among_many_trifles():
    found = [exp.edges.query("qvalue <= 0.05").edge_id for exp in map(five_models, range(100))]
    assert np.mean([(ids < 4).sum() for ids in found]) >= 0.9 * 4
    assert np.mean([(ids >= 4).sum() / max(1, len(ids)) for ids in found]) <= 0.075  # 5%, and noise
