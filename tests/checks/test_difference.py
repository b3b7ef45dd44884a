"""Differences, against planted ones and against statsmodels."""

import numpy as np
import pytest
from statsmodels.stats.weightstats import CompareMeans, DescrStatsW

import surrograph as sg
from benchmarks import calibration_planted as planted

pytestmark = pytest.mark.filterwarnings("ignore::surrograph.StatisticsWarning")

SMALL = sg.Graph([[1, 2, 3], [0, 0, 0]])


def by_id(found):
    return found.edges.sort_values("edge_id", ignore_index=True)


def version(shift, strength=2.0):
    slopes = np.linspace(-1, 1, 22)
    slopes[:4] += shift
    return planted.Planted([([1] * 8, lambda s: strength * (s % 2))], slopes)


@pytest.mark.parametrize("paired", [True, False])
def test_intervals_cover_and_shared_samples_narrow_them(paired):
    a, b = version(0.05, 2.2), version(0.0)
    truth, held, widths = a.effects() - b.effects(), [], []
    for seed in range(40):
        first = a.explainer().explain(node=0, rng=seed, n_samples=900)
        second = b.explainer().explain(node=0, rng=seed if paired else 99 + seed, n_samples=900)
        table = by_id(sg.difference(first, second))
        np.testing.assert_allclose(table.coef, by_id(first).coef - by_id(second).coef)
        held.append((table.ci_low <= truth) & (truth <= table.ci_high))
        widths.append((table.std_err / by_id(first).std_err).mean())
    assert 0.93 <= np.mean(held) <= 0.98
    assert np.mean(widths) < 0.15 if paired else np.mean(widths) > 1.2


def test_a_result_does_not_differ_from_itself():
    exp = version(0).explainer().explain(node=0, rng=0)
    table = sg.difference(exp, exp).edges
    assert (table.coef == 0).all() and (table.pvalue == 1).all()


def test_two_classes_of_the_same_models_get_a_paired_t_test():
    weights = np.random.default_rng(0).normal(size=(4, 3, 2))
    exp = sg.explain([lambda kept, w=w: kept @ w for w in weights], SMALL, node=0, output=0)
    table, theirs = (
        by_id(sg.difference(exp, exp.for_output(1))),
        DescrStatsW(-np.diff(weights)[..., 0]),
    )
    np.testing.assert_allclose(table[["ci_low", "ci_high"]].T, theirs.tconfint_mean())
    np.testing.assert_allclose(table.pvalue, theirs.ttest_mean()[1])


def test_two_sets_of_models_get_welchs_test():
    sets = [np.random.default_rng(n).normal(size=(n, 3)) * n for n in (3, 5)]
    found = sg.difference(*(sg.explain([w.dot for w in own], SMALL, node=0) for own in sets))
    theirs = CompareMeans(*map(DescrStatsW, sets))
    np.testing.assert_allclose(by_id(found).pvalue, theirs.ttest_ind(usevar="unequal")[1])
    assert "3 and 5 separate models" in found.summary()


def test_rows_are_matched_by_edge_and_the_rest_are_told_of(tmp_path):
    path = sg.Graph([[3, 2, 1], [2, 1, 0]])
    near, far = (sg.explain(np.arange(3.0).dot, path, node=0, hops=h) for h in (1, 3))
    far.save(tmp_path / "far.sgx")
    found = sg.difference(near, sg.load(tmp_path / "far.sgx"))
    assert found.edges[["edge_id", "pvalue"]].to_numpy().tolist() == [[2, 1]]
    assert "Left out are 2" in found.summary()
    assert found.plot().get_yticklabels()[0].get_text() == "1 -> 0"


@pytest.mark.parametrize(
    ("graph", "options", "message"),
    [
        (SMALL, {"node": 1}, "one target's"),
        (sg.Graph([[3, 2, 1], [0, 0, 0]]), {"node": 0}, "different graphs"),
        (SMALL, {"node": 0, "rate": 0.5}, "differ in rate"),
        (SMALL, {"node": 0, "returns": "multilabel_logits"}, "refit"),
    ],
)
def test_unlike_results_are_refused(graph, options, message):
    with pytest.raises(ValueError, match=message):
        sg.difference(sg.explain(sum, SMALL, node=0), sg.explain(sum, graph, **options))
