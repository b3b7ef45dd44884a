import runpy
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.filterwarnings("ignore::surrograph.StatisticsWarning")
@pytest.mark.filterwarnings("error:The model:surrograph.SurrographWarning")
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("mutag", ["Explanation of the graph", "C (", "fused"]),
        ("esol", ["measured log solubility", "C (", "fused"]),
        ("cora_links", ["Explanation of link", "fused"]),
        ("imdb", ["Explanation of movie 7", "fused", "played in movie 7", "metapath"]),
        ("dgl_cora", ["Explanation of node 2000", "fused"]),
        ("functional_groups", ["methoxy", "n_clusters", "The true effect of chloro"]),
        ("payments", ["1. Its own dispute rate is 5", "1's refund rate is 5", "1. The amount of"]),
        ("audit", ["Audit of 1,000 nodes", "It also leans on the feature 700"]),
        ("rules", ["Rules for mutagenic", "1. If the graph has", "A new molecule matches"]),
        ("what_if", ["would go from", "Counterfactual for node 2002"]),
    ],
)
def test_an_example_runs_on_real_data(name, expected, data_root, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [name, str(data_root)])
    runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
    printed = capsys.readouterr().out
    assert [text for text in expected if text not in printed] == [], printed
    print(printed)
