import json
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import surrograph as sg
from tests.cli import sources


def test_it_prints_and_writes_what_the_library_gives(cli):
    run = cli("explain @ring --node 3 --seed 1 -o a.html -o a.csv -o a.tex -o a.sgx -o a.png")
    exp = sg.explain(*sources.ring()[:2], node=3, hops=1, rng=1)
    assert (run.status, run.out) == (0, f"{exp.summary()}\n")
    assert run.err.count("Wrote") == 5
    pd.testing.assert_frame_equal(sg.load("a.sgx").edges, exp.edges)
    assert pd.read_csv("a.csv").coef.tolist() == pytest.approx([4, 3])
    assert Path("a.tex").read_text() == exp.to_latex()
    assert Path("a.html").read_text(encoding="utf-8") == exp.to_html()
    assert Path("a.png").read_bytes().startswith(b"\x89PNG")


def test_flags_reach_the_library_and_override_the_functions_options(cli):
    flags = "--hops 5 --n-samples 99 --rate 0.3 --surrogate ols --rank-by support --confidence 0.9"
    run = cli(f"explain @ring --node 3 {flags} --class 0 --remove edges nodes --seed 4 -q -o a.sgx")
    exp = sg.load("a.sgx")
    assert (run.status, run.out, exp.seed, len(exp.samples)) == (0, "", 4, 99)
    assert exp.options == {
        **{"hops": 5, "n_samples": 99, "rate": 0.3, "surrogate": "ols", "rank_by": "support"},
        **{"confidence": 0.9, "output": 0, "remove": ["edges", "nodes"]},
    }


def test_versus_explains_the_lead_over_another_class(cli):
    assert cli("explain @classes --node 3 --class 0 --versus 2 -o a.sgx").status == 0
    assert sg.load("a.sgx").edges["coef"].tolist() == pytest.approx([-0.08, -0.06])


@pytest.mark.parametrize(
    ("line", "target"),
    [
        ("@named --node ann", "ann"),
        ("@named --node 7", "7"),
        ("@named --node all", "all"),
        ("@numbered --node 103", 103),
        ("@typed --node item:1", ("item", 1)),
        ("@ring --link 2 7", (2, 7)),
        ("@named --link ann 7", ("ann", "7")),
        ("@typed --link user:1 user:0", (("user", "knows", "user"), 1, 0)),
        ("@typed --link user:1 item:0 --relation buys", (("user", "buys", "item"), 1, 0)),
        ("@ring", None),
    ],
)
def test_targets(cli, line, target):
    assert cli(f"explain {line} -o a.sgx").status == 0
    assert sg.load("a.sgx").target == target


@pytest.mark.parametrize(
    ("line", "explained"),
    [
        ("@ring --node 5 1..3 --node 5", ["5", "1", "2", "3"]),
        ("@numbered --node 110..111", ["110", "111"]),
        ("@typed --node user:all", ["user 0", "user 1"]),
        ("@ring --link 0 1 --link 4 2", ["0 1", "4 2"]),
        ("@paths --graph 2 0", ["2", "0"]),
    ],
)
def test_several_targets_share_one_table(cli, line, explained):
    run = cli(f"explain {line} -o all.csv")
    assert run.status == 0 and f"Explained {len(explained)} of {len(explained)}" in run.out
    table = pd.read_csv("all.csv", dtype={"explained": str})
    assert table.explained.unique().tolist() == explained
    if "typed" not in line:
        assert table.coef.tolist() == pytest.approx(table.edge_id + 1)


def test_each_target_gets_its_own_file_inside_the_folder(cli):
    assert cli("explain @named --node ann Ann ../x =1+1 -o {target}.sgx -o all.csv").status == 0
    saved = {file.stem: sg.load(file).target for file in Path().glob("*.sgx")}
    assert saved == {"ann": "ann", "Ann_": "Ann", "x": "../x", "1-1": "=1+1"}
    assert pd.read_csv("all.csv").explained.iloc[-1] == "'=1+1"


def test_a_graphs_report_says_which_it_is(cli):
    assert cli("explain @paths --graph 2 --class-names yield -o a.html").status == 0
    page = Path("a.html").read_text(encoding="utf-8")
    assert "<title>Graph 2: yield is 6" in page


def test_a_report_that_cannot_be_made_costs_no_numbers(cli):
    run = cli("explain @ring --node all --findings labels -o a.html -o a.csv")
    assert run.status == 2 and "node_labels" in run.err and "Explained 12" in run.out
    assert os.listdir() == ["a.csv"]


def test_findings_across_targets_also_from_a_store(cli):
    run = cli("explain @ring --node all --store run --findings -o first.html -o a.svg -o a.tex")
    assert run.status == 0 and "hop 0 -> hop 1" in run.out and "+6.50" in run.out
    assert "Findings from 12 explanations" in Path("first.html").read_text(encoding="utf-8")
    assert "+6.50" in cli("report run --findings distance").out
    stamps = {file: file.stat().st_mtime_ns for file in Path("run").glob("*.sgx")}
    assert cli("explain @ring --node all --store run").status == 0
    assert stamps == {file: file.stat().st_mtime_ns for file in stamps} and len(stamps) == 12
    assert "other options (hops)" in cli("explain @ring --node all --store run --hops 2").err


def test_a_failed_target_costs_only_itself_and_the_status(cli):
    run = cli("explain @fragile --node 5 0 6 -o {target}.sgx")
    assert run.status == 1 and "Explained 2 of 3" in run.out and "Failed: 0: " in run.out
    assert sorted(os.listdir()) == ["5.sgx", "6.sgx"]


def test_report_needs_only_the_file(cli):
    first = cli("explain @ring --node 3 -o a.sgx -o first.csv")
    assert cli("report a.sgx -o again.csv")[:2] == (0, first.out)
    assert Path("again.csv").read_bytes() == Path("first.csv").read_bytes()
    Path("cut.sgx").write_bytes(Path("a.sgx").read_bytes()[:100])
    run = cli("report cut.sgx")
    assert run.status == 2 and "damaged" in run.err


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("explain", 2, "required: SOURCE"),
        ("explain @ring --node 1 --link 1 2", 2, "not allowed with"),
        ("explain ring", 2, "module:function"),
        ("explain no.such:f", 2, "no module 'no.such'"),
        ("explain none.py:f", 2, "no file none.py"),
        ("explain @rnig", 2, "It defines: _predict, ring"),
        ("explain @RING", 2, "not a function"),
        ("explain @model_only", 2, "got (function)"),
        ("explain @crashes", 1, "at sources.py:"),
        ("explain @interrupted", 130, "interrupted"),
        ("explain @fragile --node 0", 1, "NaN"),
        ("explain @ring --node 3 12", 2, "0 to 11"),
        ("explain @ring --node 0..99999999999", 2, "0 to 11"),
        ("explain @ring --node 5..2", 2, "FIRST..LAST"),
        ("explain @named --node anne", 2, "'ann'"),
        ("explain @numbered --node 3", 2, "Unknown node"),
        ("explain @typed --node 1", 2, "as in user:1"),
        ("explain @typed --link user:0 item:0", 2, "buys, views"),
        ("explain @ring --link all 1", 2, "one node"),
        ("explain @ring --graph 0", 2, "single graph"),
        ("explain @paths", 2, "--graph"),
        ("explain @paths --graph 3", 2, "0 to 2"),
        ("explain @ring --node all -o a.sgx", 2, "{target}"),
        ("report none.sgx", 2, "no saved result"),
        ("demo --dataset pubmed", 2, "'cora', 'karate'"),
    ],
)
def test_errors_take_one_line(cli, line, status, message):
    run = cli(line)
    assert (run.status, run.out, run.err.count("\n")) == (status, "", 1)
    assert run.err.startswith("surrograph: ") and message in run.err


@pytest.mark.parametrize(
    "flags",
    [
        *("-o no/a.html", "-o a.docx", "-o folder.html", "-o file/a.csv", "--node 1 2 -o a.sgx"),
        *("--rate 2", "--sampler nope", "--store file", "--jobs 0", "--relation r"),
    ],
)
def test_bad_paths_and_options_are_refused_before_the_function_runs(cli, flags):
    Path("folder.html").mkdir()
    Path("file").touch()
    sources.calls.clear()
    assert cli(f"explain @ring {flags}").status == 2
    assert not sources.calls


def test_traceback_lets_the_error_through(cli):
    with pytest.raises(RuntimeError) as caught:
        cli("explain @crashes --traceback")
    assert isinstance(caught.value.__cause__, FileNotFoundError)


def test_a_missing_import_in_the_users_file_is_theirs(cli):
    Path("needy.py").write_text("\nimport no_such_package\n")
    run = cli("explain needy.py:load")
    assert run.status == 1 and "needy.py:2" in run.err and "no_such_package" in run.err
    Path("json.py").touch()
    assert "Rename json.py" in cli("explain json.py:load").err


def test_a_file_in_another_folder_runs_in_worker_processes(tmp_path):
    line = f"{Path(sources.__file__)}:ring", *["--node", "1..4", "--jobs", "2", "-o", "a.csv"]
    command = [sys.executable, "-m", "surrograph", "explain", *line]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert pd.read_csv(tmp_path / "a.csv").coef.tolist() == pytest.approx([2, 1, 3, 2, 4, 3, 5, 4])


@pytest.mark.parametrize("source", ["labelled_paths", "molecules"])
def test_a_graph_is_chosen_from_a_data_set(cli, source):
    assert cli(f"explain @{source} --graph 1 -o a.sgx").status == 0
    assert len(sg.load("a.sgx").edges) == 2
    assert "3 graphs" in cli(f"explain @{source}").err


def test_json_goes_to_a_file_or_the_screen_with_failures_in_place(cli):
    run = cli("explain @ring --node 3 --seed 1 -o a.json --json")
    exp = sg.explain(*sources.ring()[:2], node=3, hops=1, rng=1)
    assert run.out == Path("a.json").read_text() == exp.to_json()
    run = cli("explain @fragile --node 0 5 -o all.json --json")
    failed, done = json.loads(run.out)
    assert (run.status, run.out) == (1, Path("all.json").read_text())
    assert "NaN" in failed["error"] and [row["edge_id"] for row in done["edges"]] == [5, 4]


def test_a_list_of_models_gives_their_mean_and_the_difference_of_two_results(cli):
    assert "retraining and sampling" in cli("explain @retrained --node 3 -o a.sgx").out
    cli("explain @ring --node 3 -o b.sgx")
    run = cli("difference a.sgx b.sgx -o gap.csv")
    assert run.status == 0 and "over 3 and 1 separate models" in run.out
    assert pd.read_csv("gap.csv").coef.tolist() == pytest.approx([4, 3])


def test_an_edge_is_named_by_its_id(cli):
    rows = json.loads(cli("explain @per_edge --edge 3 --json").out)["edges"]
    assert {row["edge_id"]: round(row["coef"]) for row in rows if row["coef"]} == {4: 5, 2: 3}
    assert "no edge '12'" in cli("explain @per_edge --edge 12").err


def test_sanity_follows_the_summary(cli):
    run = cli("explain @molecules --graph 2 --sanity --seed 0")
    assert run.status == 0 and run.out.index("Explanation of") < run.out.index("untrained copies")
