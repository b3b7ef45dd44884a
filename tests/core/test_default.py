"""The default design and ranking, against planted functions whose truth is known."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit

import surrograph as sg
from benchmarks import calibration_planted as planted
from tests.core.planted import karate, tiny_gnn

pytestmark = pytest.mark.filterwarnings("ignore::surrograph.StatisticsWarning")

IMPORTANCE = ["importance", "importance_std_err", "importance_ci_low", "importance_ci_high"]
UNSURE = planted.classifier(16, 14, margin=2)


def by_id(exp):
    return exp.directed_edges.sort_values("edge_id", ignore_index=True)


def covered(tables, truth, prefix=""):
    return np.array(
        [(t[f"{prefix}ci_low"] <= truth) & (truth <= t[f"{prefix}ci_high"]) for t in tables]
    )


@pytest.mark.parametrize("n_samples", [20, 400, 999, 1001, 3333])
@pytest.mark.parametrize("margin", [2, 10])
def test_every_sample_is_counted_and_is_the_models_answer(n_samples, margin):
    model = planted.classifier(16, 14, margin)
    samples = model.explainer().explain(node=0, n_samples=n_samples, rng=0).samples
    masks = np.array([samples.adj_mask(i) for i in range(len(samples))])
    assert len(samples) == n_samples
    np.testing.assert_allclose(samples.outputs, model.predict_batch(masks))


@pytest.mark.parametrize("margin", [2, 10])
def test_the_effects_are_weighted_least_squares_on_all_samples(margin):
    exp = planted.classifier(16, 14, margin).explainer().explain(node=0, rng=0)
    design, table = exp.samples.design, by_id(exp)
    x = sm.add_constant(design.masks.astype(float))
    fit = sm.WLS(exp.samples.outputs, x, design.weights).fit(cov_type="HC3")
    assert len(exp.samples) <= 2 * len(exp.refit().samples) and design.weights.max() < 3
    for theirs in (fit, exp.to_statsmodels()):
        np.testing.assert_allclose(table.coef, np.asarray(theirs.params)[1:], atol=1e-12)
        np.testing.assert_allclose(table.std_err, np.asarray(theirs.bse)[1:], rtol=1e-4)


@pytest.mark.parametrize(
    "model",
    [UNSURE, planted.classifier(16, 14, margin=12), planted.classifier(60, 240, margin=11)],
    ids=["unsure", "confident", "confident hub"],
)
def test_intervals_of_effects_and_importance_cover(model):
    explainer, truth = model.explainer(), model.effects()
    tables = [by_id(explainer.explain(node=0, rng=seed)) for seed in range(80)]
    importance = by_id(explainer.explain(node=0, n_samples=100_000, rng=1000)).importance.to_numpy()
    # All rows' moves err together here, so 80 seeds measure their coverage only roughly.
    for hits, true, least, most in (
        (covered(tables, truth), truth, 0.93, 0.975),
        (covered(tables, importance, "importance_"), importance, 0.9, 0.995),
    ):
        assert least <= hits.mean() <= most
        assert hits[:, np.argsort(-np.abs(true))[:3]].mean() >= 0.9


@pytest.mark.parametrize("surrogate", ["ridge", "lasso", "interactions"])
def test_other_surrogates_use_the_tilted_samples_too(surrogate):
    model = planted.classifier(16, 14, margin=12)
    exp = model.explainer().explain(node=0, rng=0)
    assert np.ptp(exp.samples.design.weights[exp.samples.design.weights > 1e-20]) > 0.5
    table = by_id(exp.refit(surrogate))
    assert (np.abs(table.coef - model.effects()) < 4.5 * table.std_err).all()


def test_samples_do_not_depend_on_how_they_are_read():
    model = planted.Planted(
        [(planted.classifier(16, 0, 0).blocks[0][0], lambda s: s / 8)], np.zeros(9)
    )
    explainer = model.explainer(returns="logits", rng=0)
    default, margin = (
        explainer.explain(node=0),
        explainer.explain(node=0, scale="margin", surrogate="ols"),
    )
    assert default.prediction > 0.999 and default.samples.design.weights.max() > 1
    pd.testing.assert_frame_equal(default.refit("ols", scale="margin").edges, margin.edges)


@pytest.mark.parametrize("options", [{}, {"sampler": "poisson"}], ids=["default", "plain"])
def test_precision_is_not_claimed_for_what_no_sample_has_shown(options):
    backups = planted.Planted([([1] * 6, lambda s: 1.0 * (s > 0))], np.linspace(0, 0.1, 20))
    explainer = backups.explainer(precision=2e-4, n_samples=2500, **options)
    for seed in range(10):
        exp = explainer.explain(node=0, rng=seed)
        row = by_id(exp).iloc[0]
        assert row.ci_low <= 0.2**5 <= row.ci_high or "not reached" in " ".join(exp.notes)
        assert row.ci_high > row.ci_low


def test_an_additive_function_is_known_at_once():
    exp = planted.Planted([], np.linspace(-1, 1, 30)).explainer().explain(node=0, precision=1e-6)
    assert "1e-06 reached" in " ".join(exp.notes) and len(exp.samples) < 2600


def test_an_ignored_edge_has_no_importance_whatever_its_neighbours_do():
    path = sg.Graph([[0, 1, 1, 2, 2, 3, 3, 4], [1, 0, 2, 1, 3, 2, 4, 3]])
    exp = sg.explain(lambda kept: np.tanh(kept @ [1, 1, 0, 0, 2, 1, 0, 0.01]), path, node=0)
    table = exp.edges.set_index("source")
    assert table.importance[1] == 0 < table.importance[3]
    assert exp.exact and not table.importance_std_err.any()


def test_edges_whose_effects_cancel_or_back_each_other_up_rank_high():
    def predict(kept):
        return kept[0] * (1.0 if kept[1] else -4.0) + 5.0 * (kept[2] | kept[3]) + 0.001 * kept[4]

    exp = sg.explain(predict, sg.Graph([range(1, 31), [0] * 30]), node=0, rng=0)
    assert set(exp.edges.edge_id[:4]) == {0, 1, 2, 3}
    assert exp.edges.query("edge_id == 0").qvalue.item() > 0.05


def test_enumerated_importance_is_what_sampling_approaches():
    weights = np.linspace(-1, 2, 12)
    ring = sg.Graph([[*range(12)], [*range(1, 12), 0]])
    explainer = sg.Explainer(lambda kept: expit(kept @ weights - 4), ring, rng=0)
    exact, sampled = (by_id(explainer.explain(node=0, n_samples=n)) for n in (4096, 4000))
    assert exact.exact.all() and not sampled.exact.any()
    assert (np.abs(sampled.importance - exact.importance) < 4 * sampled.importance_std_err).all()


@pytest.mark.parametrize("rank_by", ["auto", "magnitude", "support"])
def test_every_ranking_orders_the_tables_and_has_honest_errors(rank_by):
    graph = karate()
    options = {"hops": 1, "returns": "logits", "remove": ("edges", "nodes"), "rank_by": rank_by}
    explainer = sg.Explainer(tiny_gnn(graph), graph, n_samples=2500, **options)
    results = [explainer.explain(node=5, rng=seed) for seed in range(30)]
    for name in ("edges", "directed_edges", "nodes"):
        table = getattr(results[0], name)
        assert table.importance.is_monotonic_decreasing and table[IMPORTANCE].notna().all(axis=None)
        assert table.importance.between(table.importance_ci_low, table.importance_ci_high).all()
    rows = pd.concat(exp.edges for exp in results).groupby("edge_id")
    ratio = rows.importance.std() / rows.importance_std_err.mean()
    assert 0.75 < ratio.median() < 1.25
    assert results[0].top(3).settled.dtype == bool


def test_twins_are_not_settled_and_a_clear_leader_is():
    model = planted.Planted([([9, 3, 3], lambda s: np.tanh(s / 10))], np.zeros(20))
    places = [model.explainer().explain(node=0, rng=seed).top(2).settled for seed in range(20)]
    assert np.mean(places, axis=0)[0] == 1 and np.mean(places, axis=0)[1] <= 0.2


def test_a_named_sampler_gives_plain_samples_ranked_by_effect():
    exp = UNSURE.explainer().explain(node=0, rng=0, sampler="poisson")
    assert exp.samples.design.weights is None
    assert exp.edges.importance.equals(exp.edges.score.abs())


def test_a_model_that_fails_far_from_the_real_graph_is_still_explained():
    star = sg.Graph([range(1, 31), [0] * 30])
    exp = sg.explain(lambda kept: kept[3] + (0 if kept.sum() > 12 else np.nan), star, node=0, rng=0)
    assert exp.edges.edge_id[0] == 3 and "lack most" in " ".join(exp.notes)


def test_a_classifiers_subgraph_supports_its_prediction():
    star, weights = sg.Graph([[1, 2, 3, 4], [0] * 4]), np.array([-3.0, 2.0, 1.0, 0.5])
    for bias, wanted in (1.0, [1, 2]), (-3.0, [0, 3]):
        exp = sg.explain(lambda kept, b=bias: kept @ weights + b, star, node=0, returns="logits")
        assert sorted(exp.subgraph(2).edges.edge_id) == wanted
        assert sorted(exp.refit(rank_by="magnitude").subgraph(2).edges.edge_id) == [0, 1]


def test_an_effect_of_rare_events_gets_more_room_away_from_zero():
    backups = planted.Planted([([1] * 6, lambda s: 1.0 * (s > 0))], np.linspace(0, 0.1, 20))
    rows = pd.DataFrame(by_id(backups.explainer().explain(node=0, rng=s)).iloc[0] for s in range(9))
    near, far = (rows.coef - rows.ci_low) / rows.std_err, (rows.ci_high - rows.coef) / rows.std_err
    np.testing.assert_allclose(near[rows.coef > 0].astype(float), 1.96, atol=1e-3)
    assert far.median() > 2.2
