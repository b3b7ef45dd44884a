import re
from functools import cache

import networkx as nx
import numpy as np
import pytest

import surrograph as sg
from surrograph._report import colours, text
from tests.findings.planted import explained, molecule
from tests.report import readers
from tests.report.test_page import ILLEGIBLE, assert_headings_line_up

browser, screen, reader = readers.browser, readers.screen, readers.reader


@cache
def molecules():
    rng = np.random.default_rng(0)
    results = [explained(molecule(rng, nitro=1.0)) for _ in range(24)]
    findings = sg.aggregate(results)
    return results, findings, findings.to_html(k=2)


def test_the_page_has_the_leading_rows_and_every_clear_one_and_explains_its_terms(screen):
    _, findings, page = molecules()
    screen.open(page)
    assert screen.each("[id^=edges] .name span") == findings.edges.kind[:2].tolist()
    assert screen.each("[id^=edges].supports .name span") == ["N - O"]
    clear = findings.motifs.query("qvalue < 0.05")
    lines = screen.each(".motif", "one.querySelectorAll('line').length")
    assert len(clear) > 2 and lines == clear["size"].tolist()
    assert {"Kind", "Motif", "Clusters", "Found in", "q"} <= set(screen.each("#terms dt"))
    assert_headings_line_up(screen, ".rows:first-of-type")
    assert "Options" in screen.text("footer")
    screen.open(page, "motifs-0-1-examples")
    assert screen.value(ILLEGIBLE.replace("main *", "main :not(.drawing, .drawing *)")) == []
    assert screen.violations() == []


def test_a_finding_opens_its_examples(reader):
    results, _, page = molecules()
    reader.open(page)
    assert not reader.text(".examples")
    reader.press("#edges-0-1 a")
    nitro = "source_label + target_label in ['NO', 'ON']"
    means = [exp.edges.query(nitro, engine="python")["coef"].mean() for exp in results]
    strongest = (
        f"Graph {np.argmax(means)} of the list. Mean effect there: {text.signed(max(means))}"
    )
    assert f"Strongest: {strongest}" in reader.text(".examples")
    assert len(reader.each(":target .drawing")) == 2


def test_every_listed_row_has_pictures_and_rows_of_few_targets_are_marked(screen):
    _, findings, page = molecules()
    screen.open(page)
    n_pictures = screen.each(".examples", "one.querySelectorAll('.drawing').length")
    assert len(n_pictures) > 4 and min(n_pictures) > 0
    assert findings.edges["few_targets"][0] and screen.text("#edges-0-1 .flag") == "few targets"


@pytest.mark.filterwarnings("ignore::surrograph.StatisticsWarning")
def test_an_example_colours_every_edge_of_the_kind_and_its_report_is_written(screen, tmp_path):
    stars = [sg.Graph([range(1, n + 1), [0] * n]) for n in (19, 19)]
    results = [
        sg.explain(np.sum, star, node=0, rng=i, n_samples=200) for i, star in enumerate(stars)
    ]
    sg.aggregate(results).to_html(tmp_path / "all.html", reports=tmp_path / "node-{target}.html")
    screen.open((tmp_path / "all.html").read_text(encoding="utf-8"), "edges-0-1-examples")
    red = f":target figure:last-child path[stroke='{colours.SUPPORTS}'][fill=none]"
    assert len(screen.each(red)) >= 19
    link = screen.each(":target a.report", "one.getAttribute('href').split('#')[0]")[0]
    assert 'href="all.html"' in (tmp_path / link).read_text(encoding="utf-8")


@pytest.mark.filterwarnings("ignore::surrograph.StatisticsWarning")
def test_a_label_does_not_run_into_its_number(screen):
    papers = nx.path_graph(3)
    nx.set_node_attributes(papers, "Neural Networks", "label")
    results = []
    for effects in 1 + np.random.default_rng(0).normal(0, 0.1, (12, 2)):
        nx.set_edge_attributes(papers, dict(zip(papers.edges, effects, strict=True)), "effect")
        results.append(explained(papers, rng=len(results)))
    screen.open(sg.aggregate(results).to_html())
    assert "Neural Networks #1" in screen.text("[id^=motifs] .name")
    assert not re.search(r"Networks\d", screen.text("main"))


def test_a_motifs_example_has_one_copy_in_colour():
    _, findings, page = molecules()
    first = page.split('id="motifs-0-1-examples"')[1].split("</svg>")[0]
    assert findings.motifs["motif"][0] == "O1 - N - O2"
    assert len(re.findall(r'stroke="#[ef][0-9a-f]{5}" stroke-width="\d\d', first)) == 2


@pytest.mark.filterwarnings("ignore::surrograph.StatisticsWarning")
def test_the_summary_names_every_clear_result_of_every_table():
    rng, results = np.random.default_rng(0), []
    for _ in range(12):
        graph = sg.Graph.from_networkx(nx.path_graph(4), node_labels=["a", "b", "c", "d"])
        weights = np.array([1, 2, -3, 4]) + rng.normal(0, 0.05, 4)
        results.append(
            sg.explain(
                lambda adj_mask, node_mask, weights=weights: node_mask @ weights,
                graph,
                remove=["edges", "nodes"],
                rng=rng,
            )
        )
    said = " ".join(sg.aggregate(results, motif_size=0).summary(1).split())
    assert "No kind of edge has a clear effect." in said
    assert all(f"{kind} (+" in said for kind in "abd") and "Nodes that oppose it: c (-" in said


def test_a_class_with_findings_comes_before_one_with_none_and_the_foot_lists_no_sizes(screen):
    rng = np.random.default_rng(0)

    def explained_with_two_outputs(n_leaves):
        graph = sg.Graph([range(1, n_leaves + 1), [0] * n_leaves])
        weights = rng.normal([0, 1], 0.1, (n_leaves, 2))
        return sg.explain(lambda kept: kept @ weights, graph, node=0, output="all")

    findings = sg.aggregate([explained_with_two_outputs(2 + i % 3) for i in range(24)])
    screen.open(findings.to_html())
    first, second = screen.each("h2")[:2]
    assert "1: 24 nodes" in first and "0: 24 nodes" in second
    assert "several graphs" in screen.text("footer")
