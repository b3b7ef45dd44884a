import csv
import io
import re

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import surrograph as sg
from tests.report.results import AWKWARD, MAKERS, PATH, PLANTED, explain, linear, result


def test_csv_keeps_every_digit_and_every_output(tmp_path):
    exp = result("all outputs")
    assert exp.to_csv(tmp_path / "edges.csv") is None
    read = pd.read_csv(tmp_path / "edges.csv")
    pd.testing.assert_frame_equal(read, exp.edges, rtol=1e-12, atol=1e-15)
    assert len(pd.read_csv(io.StringIO(exp.to_csv(table="directed_edges")))) == 3 * 156


def test_csv_names_stay_text_and_negative_numbers_stay_numbers(tmp_path):
    result("awkward").to_csv(tmp_path / "edges.csv")
    with open(tmp_path / "edges.csv", encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    expected = ["'" + name if name[0] in "=-" else name for name in AWKWARD[1:]]
    assert [row["target"] for row in rows] == expected
    assert float(rows[1]["coef"]) == pytest.approx(-0.7)

    graph = sg.Graph(PATH, node_names=["a", -1, " @b", "+c", "\td"])
    table = csv.DictReader(io.StringIO(explain(linear(PLANTED), graph).to_csv()))
    assert {row["target"] for row in table} == {"-1", "' @b", "'+c", "'\td"}


def test_latex_of_exact_effects():
    exp = result("exact").refit(rank_by="magnitude")
    assert exp.to_latex(k=2, caption="Top $k$", label="tab:top").splitlines() == [
        r"\begin{table}",
        r"\centering",
        r"\caption{Top $k$}",
        r"\label{tab:top}",
        r"\begin{tabular}{lr}",
        r"\toprule",
        r"Edge & Effect \\",
        r"\midrule",
        r"0 -- 1 & $0.500$ \\",
        r"1 -- 2 & $-0.300$ \\",
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{table}",
    ]


def test_latex_numbers_are_the_tables():
    exp = result("node")
    lines = exp.to_latex(k=None).splitlines()[4:-2]
    lines = [re.sub(r" \\times 10\^{(.*?)}", r"e\1", line) for line in lines]
    read = [[float(n) for n in re.findall(r"-?\d+\.\d+(?:e-\d+)?", line)] for line in lines]
    columns = [
        "importance",
        "importance_std_err",
        "coef",
        "std_err",
        "ci_low",
        "ci_high",
        "pvalue",
        "qvalue",
    ]
    assert np.allclose(read, exp.edges[columns], rtol=0.05, atol=1.001e-3)


def test_latex_factors_out_a_tiny_scale():
    table = explain(linear(np.array(PLANTED) * 1e-9), sg.Graph(PATH), 0).to_latex()
    assert r"Effect ($\times 10^{-10}$)" in table
    assert "$-3.00$" in table


def test_latex_names_stay_text():
    table = result("awkward").to_latex()
    assert r"\textless{}/script\textgreater{}" in table
    assert r"\$x\_1" in table
    assert r"\$a\textasciicircum{}\$ \& 50\% \#\{b\}" in table
    assert "東京" in table


def test_networkx_carries_names_and_statistics():
    exp = result("graph")
    graph = exp.to_networkx()
    assert type(graph) is nx.Graph
    assert nx.utils.edges_equal(graph.edges, nx.karate_club_graph().edges)
    assert all(graph.edges[e.source, e.target]["coef"] == e.coef for e in exp.edges.itertuples())
    assert all(graph.nodes[n.node]["qvalue"] == n.qvalue for n in exp.nodes.itertuples())

    leading = result("exact").to_networkx(directed=True, k=1)
    assert list(leading.edges(data="coef")) == [(0, 1, pytest.approx(0.3))]
    assert dict(leading.nodes(data="is_target")) == {0: True, 1: False}
    assert list(result("awkward").to_networkx()) == AWKWARD


def test_networkx_keeps_parallel_edges_apart():
    parallel = result("parallel").to_networkx(directed=True)
    assert sorted(edge["coef"] for edge in parallel[1][0].values()) == pytest.approx([1, 2])
    typed = result("heterogeneous").to_networkx()["account", 0]["shop", 0].values()
    assert {e["edge_type"] for e in typed} == {"account__pays__shop", "account__refunds__shop"}


@pytest.mark.parametrize("name", MAKERS)
def test_every_result_exports(name):
    exp = result(name)
    main = {"groups": "groups", "nodes only": "nodes", "features only": "features"}
    main["fragments"] = "groups"
    table = main.get(name, "edges")
    assert len(pd.read_csv(io.StringIO(exp.to_csv()))) == len(getattr(exp, table))
    latex = exp.to_latex(k=None)
    assert latex.count("\\\\\n") == 1 + len(getattr(exp.for_output(), table))
    assert "nan" not in latex
    graph = exp.to_networkx()
    assert graph.number_of_edges() == len(exp.for_output().edges)
    nx.write_graphml(graph, io.BytesIO())


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="no folder"):
        result("exact").to_html(tmp_path / "absent" / "report.html")
