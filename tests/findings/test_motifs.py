import networkx as nx
import numpy as np
import pytest
from networkx.algorithms.isomorphism import DiGraphMatcher, GraphMatcher

import surrograph as sg
from surrograph._findings import matching
from surrograph._findings.cases import Case, Layout
from surrograph._findings.motifs import motif_of
from surrograph._findings.notation import describe
from tests.findings.planted import explained, molecule


def case_of(graph):
    number = {node: i for i, node in enumerate(graph)}
    ends = np.array([[number[a], number[b]] for a, b in graph.edges]).T
    effects = np.array([effect for *_, effect in graph.edges(data="effect", default=0.0)])
    layout = Layout(
        "edges",
        ends,
        np.full(len(effects), not graph.is_directed()),
        np.array([number[n] for n, anchor in graph.nodes(data="anchor") if anchor], dtype=int),
        [label for _, label in graph.nodes(data="label", default="")],
        [text for *_, text in graph.edges(data="text", default="")],
        {},
    )
    return Case(layout, 0, 0, {"edges": effects}, np.abs(effects))


def whole(graph):
    return motif_of(case_of(graph).layout, range(graph.number_of_edges()))


def random_graph(rng, n, m, directed):
    plain = nx.gnm_random_graph(n, m, seed=int(rng.integers(2**31)))
    graph = nx.DiGraph() if directed else nx.Graph()
    for node in plain:
        graph.add_node(node, label=str(rng.choice(["A", "A", "A", "B"])), anchor=node == 0)
    for edge in plain.edges:
        text = str(rng.choice(["", "", "", "x"]))
        graph.add_edge(*rng.permutation(edge).tolist(), effect=rng.normal(), text=text)
    return graph


def test_canonical_forms_tell_all_small_graphs_apart_and_ignore_their_numbering():
    rng = np.random.default_rng(0)
    graphs = [g for g in nx.graph_atlas_g() if 2 <= len(g.edges) <= 6 and nx.is_connected(g)]
    assert len({whole(graph) for graph in graphs}) == len(graphs) == 51
    assert len({describe(whole(graph)) for graph in graphs}) == 51
    for graph in graphs:
        shuffled = nx.Graph([rng.permutation(e).tolist() for e in rng.permutation(graph.edges)])
        assert whole(shuffled) == whole(graph)


@pytest.mark.parametrize("directed", [False, True])
def test_matching_agrees_with_networkx(directed):
    rng = np.random.default_rng(1)
    graphs = [random_graph(rng, 8, 14, directed) for _ in range(6)]
    patterns = []
    while len(patterns) < 25:
        source = graphs[rng.integers(6)]
        edges = rng.permutation(source.edges)[: rng.integers(2, 7)].tolist()
        if nx.is_connected(nx.Graph(edges)):
            patterns.append(source.edge_subgraph(map(tuple, edges)))
    matched = matching.mean_effects(list(map(case_of, graphs)), list(map(whole, patterns)), rng)
    for pattern, means in zip(patterns, matched, strict=True):
        for graph, mean in zip(graphs, means, strict=True):
            matcher = (DiGraphMatcher if directed else GraphMatcher)(
                graph, pattern, lambda a, b: a == b, lambda a, b: a["text"] == b["text"]
            )
            sums = []
            for mapping in matcher.subgraph_monomorphisms_iter():
                at = {theirs: ours for ours, theirs in mapping.items()}
                sums.append(sum(graph.edges[at[a], at[b]]["effect"] for a, b in pattern.edges))
            assert mean == pytest.approx(np.mean(sums) if sums else np.nan, nan_ok=True)


def test_a_hubs_copies_are_sampled_evenly():
    hub = nx.star_graph(600)
    nx.set_edge_attributes(hub, {edge: edge[1] / 600 for edge in hub.edges}, "effect")
    star = whole(nx.star_graph(5))
    matched = matching.mean_effects([case_of(hub)], [star], np.random.default_rng(0))
    assert matched[0, 0] == pytest.approx(5 * 0.5, abs=0.05)


def test_a_planted_group_leads():
    rng = np.random.default_rng(2)
    motifs = sg.aggregate([explained(molecule(rng, nitro=1.0)) for _ in range(60)]).motifs
    pair = motifs.set_index("motif").loc["O1 - N - O2"]
    assert pair.ci_low < 2 < pair.ci_high < 2.3
    assert (pair.n_clusters, pair.share, pair["size"]) == (40, 1, 2)
    assert "N - O2" in motifs.motif[0]


def test_a_house_around_the_target_is_found_and_named():
    rng, results = np.random.default_rng(3), []
    for seed in range(30):
        graph = nx.house_graph()
        nx.set_edge_attributes(graph, {e: rng.normal(1, 0.1) for e in graph.edges}, "effect")
        graph.add_edges_from([(int(rng.integers(5)), n) for n in range(5, 9)], effect=0.0)
        results.append(explained(graph, node=4, rng=seed))
    first = sg.aggregate(results).motifs.iloc[0]
    assert first.motif.startswith("house: ") and "target" in first.motif
    assert first.ci_low < 6 < first.ci_high


def test_motifs_picked_for_large_effects_are_not_findings_when_effects_are_noise():
    rng = np.random.default_rng(4)
    results = [explained(molecule(rng, noise=1.0), rank_by="support") for _ in range(120)]
    motifs = sg.aggregate(results).motifs
    assert motifs.qvalue.notna().sum() >= 10
    assert not (motifs.qvalue < 0.05).any()


def test_the_clusters_that_choose_a_motif_do_not_measure_it():
    rng = np.random.default_rng(5)
    results = [explained(molecule(rng, nitro=1.0)) for _ in range(18)]
    twice = sg.aggregate(results + results, min_clusters=2).motifs
    assert twice.n_clusters.max() == 12
    assert sg.aggregate(results, motif_size=3, min_clusters=2).motifs["size"].max() == 3
    assert sg.aggregate(results, motif_size=0).motifs.empty
