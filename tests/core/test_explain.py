"""Effects through a plain numpy function, against planted truth and statsmodels."""

import dataclasses
import random
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import softmax
from statsmodels.stats.multitest import multipletests

import surrograph as sg
from tests.core.planted import both_ways, by_id, karate, linear, tiny_gnn, true_effects

pytestmark = pytest.mark.filterwarnings("ignore:(Poor fit|Rare events)")

GRAPH = karate()
GNN = tiny_gnn(GRAPH)


def explain(graph=GRAPH, predict=GNN, **options):
    defaults = {"node": 5, "hops": 2, "returns": "logits", "rng": 0, "n_samples": 600}
    return sg.explain(predict, graph, **defaults | options)


@pytest.mark.parametrize("sampler", ["poisson", "poisson-count"])
def test_a_planted_linear_function_is_recovered(sampler):
    weights, predict = linear(GRAPH)
    exp = sg.explain(predict, GRAPH, node=5, hops=2, rng=0, sampler=sampler)
    directed, edges = exp.directed_edges, exp.edges
    assert np.allclose(directed.coef, weights[directed.edge_id])
    assert np.allclose(edges.coef, weights[edges.edge_id] + weights[edges.reverse_id])
    assert np.allclose(edges.score, edges.coef / 2)
    assert edges.score.abs().is_monotonic_decreasing
    assert (directed[["source", "target"]] == GRAPH.edge_index[:, directed.edge_id].T).all(
        axis=None
    )
    assert exp.prediction - exp.baseline == pytest.approx(directed.coef.sum())


def test_tables_agree_with_statsmodels():
    exp = explain(surrogate="ols", sampler="poisson")
    table = by_id(exp.directed_edges)
    masks = np.array([exp.samples.adj_mask(i)[table.index] for i in range(len(exp.samples))])
    fit = sm.OLS(exp.samples.outputs, sm.add_constant(masks.astype(float))).fit(cov_type="HC3")
    assert np.allclose(table.coef, fit.params[1:], atol=1e-9)
    assert np.allclose(table.std_err, fit.bse[1:], rtol=1e-5)
    assert np.allclose(table[["ci_low", "ci_high"]], fit.conf_int()[1:], atol=1e-7)
    assert np.allclose(table.qvalue, multipletests(fit.pvalues[1:], method="fdr_bh")[1], atol=1e-5)
    first = exp.edges.iloc[0]
    both = np.r_[0, table.index.isin([first.edge_id, first.reverse_id])]
    assert first.std_err == pytest.approx(fit.t_test(both).sd.item(), rel=1e-5)
    handed = exp.to_statsmodels()
    assert handed.params[f"{first.source} -> {first.target}"] == pytest.approx(
        table.coef[first.edge_id]
    )


@pytest.mark.parametrize("remove", ["edges", "nodes", ["nodes", "edges"]])
def test_the_evidence_is_what_the_model_gives(remove):
    exp = explain(remove=remove)
    assert exp.prediction == pytest.approx(softmax(GNN(np.ones(156, bool))[5]).max())
    for i in range(0, len(exp.samples), 50):
        mask, nodes = exp.samples.adj_mask(i), exp.samples.node_mask(i)
        assert np.allclose(exp.samples.raw_outputs[i], GNN(mask)[5])
        assert exp.samples.outputs[i] == pytest.approx(softmax(GNN(mask)[5])[exp.output])
        ends_kept = nodes[GRAPH.edge_index].all(axis=0)
        assert nodes[5] and not (mask & ~ends_kept).any()
        assert remove != "nodes" or (mask == ends_kept).all()


def test_directed_edges_duplicates_and_loops():
    graph = sg.Graph([[1, 1, 0, 0, 2, 3], [0, 0, 1, 0, 1, 2]])
    weights, predict = linear(graph)
    exp = sg.explain(predict, graph, node=0, hops=2)
    edges = by_id(exp.edges)
    assert sorted(exp.directed_edges.edge_id) == [0, 1, 2, 4]
    assert edges.reverse_id.to_dict() == {1: -1, 2: 0, 4: -1}
    assert np.allclose(edges.coef, [weights[1], weights[0] + weights[2], weights[4]])
    assert np.allclose(edges.score, edges.coef / [1, 2, 1])
    assert all(exp.samples.adj_mask(i)[[3, 5]].all() for i in range(len(exp.samples)))


def test_joint_directions_match_enumeration():
    graph = sg.Graph(both_ways([(0, 1), (0, 2), (1, 2), (2, 3), (3, 4)]))
    predict = tiny_gnn(graph, classes=1)
    exp = sg.explain(predict, graph, node=0, directions="joint")
    truth = true_effects(lambda on: predict(np.tile(on, 2))[0, 0], 5)
    assert exp.exact and "exact" in exp.summary()
    assert np.allclose(by_id(exp.edges).coef, truth)
    assert np.allclose(by_id(exp.directed_edges).coef, np.tile(truth, 2) / 2)


def test_node_effects_match_enumeration():
    graph = sg.Graph(both_ways([(0, 1), (0, 2), (1, 2), (2, 3), (3, 4)]))
    predict = tiny_gnn(graph, classes=1)
    exp = sg.explain(predict, graph, node=0, remove="nodes")
    truth = true_effects(lambda on: predict(np.r_[True, on][graph.edge_index].all(0))[0, 0], 4)
    assert np.allclose(exp.nodes.sort_values("node").coef, truth)
    assert exp.edges.empty


def test_edge_order_and_names_change_nothing():
    order = np.random.default_rng(1).permutation(GRAPH.num_edges)
    named = sg.Graph([[f"member {n}" for n in row] for row in GRAPH.edge_index[:, order]])
    clean, messy = explain().edges, explain(named, tiny_gnn(named), node="member 5").edges
    assert np.allclose(clean.coef, messy.coef) and np.allclose(clean.pvalue, messy.pvalue)
    assert list(order[messy.edge_id]) == list(clean.edge_id)
    assert list(messy.source) == [f"member {n}" for n in clean.source]


class Batched:
    def __init__(self, offset=0.0):
        self.offset, self.sizes = offset, []

    def predict(self, adj_mask):
        return GNN(adj_mask)

    def predict_batch(self, masks):
        self.sizes.append(len(masks))
        return np.array([GNN(mask)[5] for mask in masks]) + self.offset * masks[:, :1]


@pytest.mark.parametrize("batch_size", [1, 7, 5000])
def test_same_seed_same_answer_whatever_the_batch_size(batch_size):
    model = Batched()
    exp = explain(predict=model, batch_size=batch_size)
    assert (
        exp.path == "predict_batch" and min(batch_size, 400) <= max(model.sizes[1:]) <= batch_size
    )
    pd.testing.assert_frame_equal(exp.edges, explain().edges)


def test_a_predict_batch_that_disagrees_is_dropped():
    exp = explain(predict=Batched(offset=1e-4))
    assert "Not predict_batch" in exp.summary()
    pd.testing.assert_frame_equal(exp.edges, explain().edges)


def test_batches_halve_when_memory_runs_out():
    class Cramped(Batched):
        def predict_batch(self, masks):
            if len(masks) > 100:
                raise MemoryError
            return super().predict_batch(masks)

    model = Cramped()
    exp = explain(predict=model)
    assert exp.path == "predict_batch" and 50 < max(model.sizes) <= 100
    pd.testing.assert_frame_equal(exp.edges, explain().edges)


def test_a_shortcut_that_fails_after_its_check_is_dropped():
    class Brittle(Batched):
        def predict_batch(self, masks):
            return super().predict_batch(masks)[:4]

    exp = explain(predict=Brittle())
    assert exp.path.startswith("whole graph")
    pd.testing.assert_frame_equal(exp.edges, explain().edges)


def test_memory_bounds_the_batches():
    model = Batched()
    explain(predict=model, memory=100_000)
    assert 4 < max(model.sizes) < 100_000 / GRAPH.num_edges


def test_seeds_are_recorded_and_global_state_is_left_alone():
    before = random.getstate(), np.random.get_state()[1].tolist()  # noqa: NPY002
    for rng in [None, np.random.default_rng(3)]:
        exp = explain(rng=rng)
        pd.testing.assert_frame_equal(exp.edges, explain(rng=exp.seed).edges)
        assert not np.allclose(exp.edges.coef, explain(rng=exp.seed + 1).edges.coef)
    assert before == (random.getstate(), np.random.get_state()[1].tolist())  # noqa: NPY002


def test_the_default_budget_grows_with_the_players():
    predict = linear(GRAPH)[1]
    small, large = (sg.explain(predict, GRAPH, node=5, hops=hops) for hops in (1, 3))
    assert len(small.samples) < len(large.samples)


@pytest.mark.parametrize(
    "candidates", [[3, 81, 37, 115], [(0, 4), (6, 5)], np.isin(np.arange(156), [3, 81, 37, 115])]
)
def test_candidates_restrict_the_players(candidates):
    exp = explain(candidates=candidates)
    assert sorted(exp.directed_edges.edge_id) == [3, 37, 81, 115]
    assert min(exp.samples.adj_mask(i).sum() for i in range(len(exp.samples))) == 152


def test_groups_switch_together():
    weights, predict = linear(GRAPH)
    groups = {"family": [3, 4, 37], "far away": [77]}
    exp = sg.explain(predict, GRAPH, node=5, hops=2, groups=groups, rng=0)
    assert exp.groups.group.tolist() == ["family"]
    assert exp.groups.coef[0] == pytest.approx(weights[[3, 4, 37]].sum())
    assert all(len(set(exp.samples.adj_mask(i)[[3, 4, 37]])) == 1 for i in range(100))
    assert exp.edges.coef.sum() == pytest.approx(exp.prediction - exp.baseline)


def test_subgraph_keeps_the_strongest_and_what_is_not_a_player():
    exp = explain(rank_by="magnitude")
    chosen = exp.subgraph(4)
    assert chosen.edges.edge_id.tolist() == exp.edges.edge_id[:4].tolist()
    dropped = exp.edges[4:]
    assert sorted(np.flatnonzero(~chosen.adj_mask)) == sorted(
        [*dropped.edge_id, *dropped.reverse_id]
    )


def test_all_outputs_and_scales():
    exp = explain(output="all", surrogate="ols")
    assert np.allclose(exp.edges.groupby("edge_id").coef.sum(), 0, atol=1e-9)
    pd.testing.assert_frame_equal(exp.for_output(1).edges, explain(output=1, surrogate="ols").edges)
    margin, p = exp.refit(output=1, scale="margin"), exp.samples.outputs[:, 1]
    assert np.allclose(margin.samples.outputs, np.log(p / (1 - p)))
    assert exp.refit(output=1, rank_by="support").edges.coef.is_monotonic_decreasing


def test_a_saturated_classifier_keeps_its_margin():
    weights, predict = linear(GRAPH)

    def logits(adj_mask):
        return np.array([200 + predict(adj_mask), 0], dtype=np.float32)

    table = explain(predict=logits, scale="margin").directed_edges
    assert np.allclose(table.coef, weights[table.edge_id], atol=1e-4)


def test_a_result_cannot_be_changed():
    exp = explain()
    before = exp.edges.copy(deep=True)
    table = exp.edges
    table.loc[:, ["coef", "edge_id"]] = 0
    exp.samples.adj_mask(0)[:] = False
    with pytest.raises(dataclasses.FrozenInstanceError):
        exp.prediction = 1
    for array in (exp.samples.outputs, exp.samples.raw_outputs):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0
    pd.testing.assert_frame_equal(exp.edges, before)


def test_names_stay_text_in_the_summary():
    graph = sg.Graph([[0, 1], [1, 0]], node_names=["a\x1b[2J", "東京\nb"])
    text = sg.explain(lambda mask: mask.sum(), graph, node="a\x1b[2J").summary()
    assert "\x1b" not in text and "東京\\nb" in text


def test_progress_goes_to_stderr(capsys):
    explain(progress=True)
    assert "sample" in capsys.readouterr().err
    explain(progress=False)
    assert capsys.readouterr() == ("", "")


def test_the_core_imports_no_framework():
    code = (
        "import sys, surrograph as sg\n"
        "sg.explain(lambda m: m.sum(), sg.Graph([[0, 1], [1, 0]]), link=(0, 1)).summary()\n"
        "assert not {'torch', 'dgl', 'matplotlib', 'distributed'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-W", "error", "-c", code], check=True)
