import dataclasses
import io
import subprocess
import sys

import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import torch

import surrograph as sg
from tests.core.planted import karate, tiny_gnn
from tests.findings.planted import explained, molecule


@pytest.fixture(scope="module")
def molecules():
    rng = np.random.default_rng(0)
    return [molecule(rng, nitro=1.0) for _ in range(40)]


@pytest.fixture(scope="module")
def results(molecules):
    return [explained(graph) for graph in molecules]


@pytest.fixture(scope="module")
def classified():
    """Nodes of a ring, explained for all of three classes."""
    ring = sg.Graph.from_networkx(nx.cycle_graph(24))
    weights = np.random.default_rng(0).normal(size=(48, 3))
    arrives = np.eye(24)[ring.edge_index[1]]
    explainer = sg.Explainer(
        lambda mask: arrives.T @ (mask[:, None] * weights), ring, returns="logits", hops=1
    )
    return explainer.explain_many(range(24), output="all", scale="raw", rng=0)


@pytest.mark.parametrize("clusters", [None, np.arange(40) // 3])
def test_estimates_and_errors_are_statsmodels_cluster_robust_ones(molecules, results, clusters):
    rows = pd.DataFrame(
        {
            "cluster": i if clusters is None else clusters[i],
            "kind": " - ".join(sorted(graph.nodes[end]["label"] for end in (a, b))),
            "effect": effect,
        }
        for i, graph in enumerate(molecules)
        for a, b, effect in graph.edges(data="effect")
    )
    table = sg.aggregate(results, clusters=clusters, min_clusters=2).edges.set_index("kind")
    assert set(table.index) == set(rows.kind)
    for kind, part in rows.groupby("kind"):
        weights = 1 / part.groupby("cluster").effect.transform("size")
        fit = sm.WLS(part.effect.to_numpy(), np.ones(len(part)), weights).fit(
            cov_type="cluster", cov_kwds={"groups": part.cluster}, use_t=True
        )
        row = table.loc[kind]
        assert [row.coef, row.std_err] == pytest.approx([fit.params[0], fit.bse[0]], abs=1e-6)
        low, high = fit.conf_int(0.05 / len(table))[0]
        assert row.ci_low <= low + 1e-6 and high - 1e-6 <= row.ci_high
        assert (row.n_clusters, row.n_edges) == (part.cluster.nunique(), len(part))
        assert row.total == pytest.approx(part.effect.sum() / 40, abs=1e-6)


def test_the_planted_kind_is_the_only_finding(results):
    table = sg.aggregate(results).edges
    assert table.kind[table.qvalue < 0.05].tolist() == [table.kind[0]] == ["N - O"]
    assert table.ci_low[0] < 1 < table.ci_high[0]
    halves = sg.aggregate(results, directed=True).edges.head(2)
    assert set(halves.kind) == {"N -> O", "O -> N"}
    assert halves.coef.sum() == pytest.approx(table.coef[0])


def test_a_target_explained_twice_counts_once(molecules, results):
    again = [explained(graph, rng=1) for graph in molecules]
    once, twice = sg.aggregate(results).edges, sg.aggregate(results + again).edges
    pd.testing.assert_frame_equal(
        once.drop(columns="n_edges"), twice.drop(columns="n_edges"), atol=1e-5
    )


def test_a_key_sorts_edges_and_sees_no_effects(results):
    seen = []

    def key(edges, i):
        seen.append(i)
        assert "coef" not in edges
        nitro = (edges.source_label + edges.target_label).isin(["NO", "ON"])
        return nitro.map({True: "nitro", False: None}).iloc[::-1]

    with pytest.warns(sg.StatisticsWarning, match="1 of 41 targets failed"):
        findings = sg.aggregate([sg.Failure(0, ValueError("no")), *results], key)
    assert sorted(seen) == list(range(1, 41))
    assert findings.edges.kind.tolist() == ["nitro"]
    assert findings.edges.coef[0] == pytest.approx(sg.aggregate(results).edges.coef[0])
    assert "1 of 41 targets failed" in findings.summary()


def test_each_class_has_its_own_rows(classified):
    findings = sg.aggregate(classified, class_names=["a", "b", "c"])
    table = findings.edges
    assert table[["output", "kind"]].values.tolist() == [[c, "hop 0 - hop 1"] for c in range(3)]
    for c in range(3):
        wanted = np.mean([exp.for_output(c).edges.coef.mean() for exp in classified])
        assert table.coef[c] == pytest.approx(wanted)
    assert "Raw output of c: 24 nodes" in findings.summary()
    predicted = [exp.for_output() for exp in classified]
    counts = sg.aggregate(predicted, min_clusters=2).edges.n_clusters
    assert counts.tolist() == np.bincount([exp.output for exp in predicted]).tolist()


@pytest.mark.filterwarnings("ignore:Every target has the very same prediction")
def test_edges_and_nodes_of_a_graph_with_types():
    casts = np.array([np.repeat(np.arange(12), 2), np.arange(24)])
    edges = {
        ("movie", "stars", "actor"): casts,
        ("actor", "rev_stars", "movie"): casts[::-1],
        ("director", "made", "movie"): [range(12), range(12)],
    }
    graph = sg.Graph.from_types(edges, {"movie": 12, "actor": 24, "director": 12})

    def predict(mask):
        stars, _, made = mask.values()
        return stars.sum() - 3.0 * made.sum()

    explainer = sg.Explainer(predict, graph, hops=1)
    findings = sg.aggregate(explainer.explain_many({"movie": range(12)}))
    assert dict(findings.edges[["kind", "coef"]].values) == pytest.approx(
        {"director -[made]-> movie": -3, "movie -[stars]- actor": 1}
    )
    assert findings.nodes.empty
    assert dict(findings.motifs[["size", "coef"]].values) == pytest.approx({2: -2, 3: -1})
    assert all("movie*" in name and "[made]" in name for name in findings.motifs.motif)
    nodes = sg.aggregate(explainer.explain_many({"movie": range(12)}, remove="nodes")).nodes
    assert dict(nodes[["kind", "coef"]].values) == pytest.approx({"director": -3, "actor": 1})
    with pytest.raises(ValueError, match="kind of target"):
        sg.aggregate(explainer.explain_many([("movie", 0), ("actor", 0)]))


@pytest.mark.parametrize(
    "change",
    [
        {"rate": 0.5},
        {"sampler": "shapley"},
        {"directions": "joint"},
        {"remove": ["edges", "nodes"]},
    ],
)
def test_effects_of_different_meaning_are_not_mixed(molecules, results, change):
    with pytest.raises(ValueError, match=f"0 and 40 differ in {next(iter(change))}"):
        sg.aggregate([*results, explained(molecules[0], **change)])


def test_scales_are_not_mixed_but_a_spelt_out_default_is_no_difference(
    classified, molecules, results
):
    with pytest.raises(ValueError, match=r"differ in scale.*refit"):
        sg.aggregate([classified[0].refit(scale="margin"), *classified[1:]])
    assert len(sg.aggregate([*results, explained(molecules[0], rate=0.2)]).edges)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "colour"}, "choices are"),
        ({"by": "type"}, "heterogeneous"),
        ({"by": "distance"}, "node or link"),
        ({"by": lambda edges, i: "one"}, "one key for each"),
        ({"clusters": [1, 2]}, "2 entries for 40"),
        ({"clusters": [None] * 40}, "missing"),
        ({"motif_size": 9}, "at most 8"),
        ({"min_clusters": 1}, "2 or more"),
        ({"confidence": 95}, "between 0 and 1"),
        ({"correction": "holm"}, "bonferroni"),
        ({"class_names": ["a", "b", "c"]}, "3 entries"),
    ],
)
def test_bad_options(results, options, message):
    with pytest.raises(ValueError, match=message):
        sg.aggregate(results, **options)


def test_bad_lists(results):
    for given in (results[0], [results[0].edges]):
        with pytest.raises(TypeError, match="explanations"):
            sg.aggregate(given)
    with pytest.raises(ValueError, match="All 1 failed, the first with: why"):
        sg.aggregate([sg.Failure(3, ValueError("why"))])


def test_too_few_targets_give_no_test_and_every_view_says_so(results):
    lone = sg.explain(lambda mask: 1.0, sg.Graph([], 1))
    for given in (results[:3], [lone]):
        with pytest.warns(sg.StatisticsWarning, match="nothing was tested"):
            findings = sg.aggregate(given)
        assert findings.edges.qvalue.isna().all()
        assert "Too few targets" in findings.summary() and "Too few targets" in findings.to_html()
        plt.close(findings.plot().figure)


def test_shared_samples_are_warned_of():
    graphs = [nx.path_graph(9) for _ in range(12)]
    for i, graph in enumerate(graphs):
        nx.set_edge_attributes(graph, 1.0 + i, "effect")
    with pytest.warns(sg.StatisticsWarning, match="very same samples"):
        sg.aggregate([explained(graph) for graph in graphs])
    apart = sg.aggregate([explained(g, rng=i) for i, g in enumerate(graphs)])
    assert not any("same samples" in message for message in apart.warnings)


def test_findings_cannot_be_changed(results):
    findings = sg.aggregate(results)
    table = findings.edges
    table["coef"] = 0.0
    assert findings.edges.coef[0] > 0.9
    with pytest.raises(dataclasses.FrozenInstanceError):
        findings.warnings = ()


def test_plots_show_the_tables_numbers(results, classified):
    findings, ax = sg.aggregate(results), plt.subplots()[1]
    assert findings.plot("motifs", k=3, ax=ax) is ax
    assert [text.get_text() for text in ax.get_yticklabels()] == findings.motifs.motif[:3].tolist()
    np.testing.assert_allclose(ax.collections[-1].get_offsets()[:, 0], findings.motifs.coef[:3])
    several = sg.aggregate(classified)
    assert [each.get_title("left")[:12] for each in several.plot()] == [
        f"Raw output {c}" for c in range(3)
    ]
    with pytest.raises(ValueError, match="output="):
        several.plot(ax=ax)
    with pytest.raises(ValueError, match="Unknown output 7"):
        several.plot(output=7)
    plt.close("all")


def test_labels_stay_text(molecules):
    spelling = {"N": "=1+1</script>", "O": "氧\x1b[0m", "C": r"$\x_1$"}
    graphs = [graph.copy() for graph in molecules]
    for graph in graphs:
        for _, data in graph.nodes(data=True):
            data["label"] = spelling[data["label"]]
    findings = sg.aggregate(map(explained, graphs))
    for page in (findings.to_html(title="</script>"), findings._repr_html_()):
        assert "</script>" not in page and "=1+1&lt;/script&gt;" in page and "氧" in page
    assert "\x1b" not in findings.summary()
    assert pd.read_csv(io.StringIO(findings.to_csv())).kind[0].startswith("'=1+1")
    assert r"\$\textbackslash{}x\_1\$" in findings.to_latex(table="motifs")
    ax = findings.plot()
    assert not any(text.get_parse_math() for text in ax.get_yticklabels())
    plt.close(ax.figure)


def test_saved_results_aggregate_alike_without_torch(results, tmp_path):
    for i, exp in enumerate(results):
        exp.save(tmp_path / f"{i:02}.sgx")
    script = (
        "import sys, pathlib, surrograph as sg\n"
        "print(sg.aggregate(map(sg.load, sorted(pathlib.Path().glob('*.sgx')))))\n"
        "assert 'torch' not in sys.modules"
    )
    command = [sys.executable, "-c", script]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (run.returncode, run.stdout) == (0, f"{sg.aggregate(results)}\n"), run.stderr


def test_neither_the_order_nor_the_form_of_keys_changes_a_finding():
    graph = karate()
    explainer = sg.Explainer(tiny_gnn(graph), graph, hops=2, returns="logits", n_samples=400, rng=0)
    results, keys = explainer.explain_many(nodes=range(34), output=0), np.arange(34) // 2
    one = sg.aggregate(results, clusters=keys, min_clusters=3)
    order = np.random.default_rng(0).permutation(34)
    tensors = [torch.tensor([key]) for key in keys[order]]
    other = sg.aggregate([results[i] for i in order], clusters=tensors, min_clusters=3)
    assert len(one.motifs)
    for table in ("edges", "motifs"):
        pd.testing.assert_frame_equal(getattr(one, table), getattr(other, table))


def test_classes_can_be_taken_together(classified):
    findings = sg.aggregate(classified, by_class=False)
    (row,) = findings.edges.itertuples()
    wanted = np.mean([exp.for_output().edges.coef.mean() for exp in classified])
    assert (row.output, row.n_clusters, row.coef) == (-1, 24, pytest.approx(wanted))
    assert "Raw output of the explained class: 24 nodes" in findings.to_html()


def test_features_have_their_own_table():
    rng, results = np.random.default_rng(0), []
    slopes = rng.normal([2, 0, -1], 0.1, size=(12, 3))
    for slope in slopes:
        results.append(
            sg.explain(
                lambda adj_mask, feature_mask, slope=slope: feature_mask @ slope,
                sg.Graph([[1], [0]]),
                node=0,
                remove="features",
                n_features=3,
                feature_names=["age", "height", "debt"],
            )
        )
    with pytest.warns(sg.StatisticsWarning, match="too few targets"):
        findings = sg.aggregate(results)
    assert findings.features.kind.tolist() == ["age", "debt", "height"]
    np.testing.assert_allclose(findings.features.coef, slopes.mean(axis=0)[[0, 2, 1]], atol=1e-6)
    assert "Features that oppose it: debt" in " ".join(findings.summary().split())
    assert "Examples of age" in findings.to_html()
    assert findings.plot().get_yticklabels()[0].get_text() == "age"
    plt.close("all")


def test_relations_of_a_graph_without_types_are_kinds():
    ends = [np.arange(12, 36), np.repeat(np.arange(12), 2)]
    graph = sg.Graph(ends, relations=["pays", "blocks"] * 12)
    weights = np.eye(12)[ends[1]] * np.tile([1.0, -2.0], 12)[:, None] * np.linspace(0.5, 1.5, 12)
    explainer = sg.Explainer(lambda mask: np.pad(mask @ weights, (0, 24))[:, None], graph, hops=1)
    edges = sg.aggregate(explainer.explain_many(range(12))).edges
    assert dict(edges[["kind", "coef"]].values) == pytest.approx({"blocks": -2, "pays": 1})
    labelled = explainer.explain_many(range(12), node_labels=["shop"] * 12 + ["card"] * 24)
    assert sg.aggregate(labelled).edges.kind[0] == "card -[blocks]-> shop"
