"""What `report` makes of saved results is what the run itself made."""

import os
import random
from pathlib import Path

import pandas as pd
import pytest

import surrograph as sg
from tests.cli import sources
from tests.report import readers

browser, screen = readers.browser, readers.screen
FILES = "-o {0}/findings.html -o {0}/g-{{target}}.html -o {0}/all.csv -o {0}/all.tex --findings"


def contents(folder):
    return {file.name: file.read_bytes() for file in Path(folder).iterdir()}


@pytest.fixture
def run(cli):
    def into(folder, line):
        os.mkdir(folder)
        return cli(f"{line} {FILES.format(folder)}")

    return into


def test_a_store_gives_the_runs_pages_names_and_failures(run):
    direct = run("direct", "explain @chains --graph 2..13 --seed 0 --store store")
    saved = run("saved", "report store")
    assert contents("saved") == contents("direct") and "g-13.html" in contents("saved")
    assert (saved.status, saved.out) == (direct.status, direct.out)
    assert saved.status == 1 and "Failed: 5: " in saved.out
    assert b"1 of 12 targets failed" in contents("saved")["findings.html"]
    assert b"<title>Graph 13: " in contents("saved")["g-13.html"]


def test_the_order_of_the_files_changes_nothing(run):
    run("direct", "explain @named --node 7 ann Ann =1+1 g h i j k l --seed 0 -o {target}.sgx")
    files = sorted(map(str, Path().glob("*.sgx")))
    random.Random(0).shuffle(files)
    run("saved", f"report {' '.join(files)}")
    pages = [
        {n: data for n, data in contents(f).items() if n != "all.csv"} for f in ("direct", "saved")
    ]
    assert pages[0] == pages[1]


def test_a_target_that_has_since_succeeded_is_no_longer_a_failure(cli):
    model, graphs = sources.chains()
    explainer = sg.Explainer(model, rng=0)
    with pytest.warns(sg.SurrographWarning, match="1 of 2 targets failed"):
        explainer.explain_many(graphs={"good": graphs[4], "bad": graphs[5]}, store="store")
    assert "Failed: bad" in cli("report store").out
    explainer.explain_many(graphs={"first": graphs[3], "second": graphs[4]}, store="store")
    run = cli("report store -o all.csv")
    assert run.status == 0 and set(pd.read_csv("all.csv").explained) == {"first", "second"}


def test_several_molecules_are_reported_by_their_groups(cli):
    chem = pytest.importorskip("surrograph_chem")
    from torch_geometric.utils import from_smiles

    def protons(x, edge_index):
        return (x[:, 0] + x[:, 4]).sum().float()

    molecules = ["CCC(=O)O", "CCCCl"]
    for i, exp in enumerate(chem.explain_many(protons, molecules, from_smiles, returns="values")):
        exp.save(f"{i}.sgx")
    assert "carboxylic acid" in cli("report 0.sgx 1.sgx -o all.csv").out
    table = pd.read_csv("all.csv")
    assert dict(zip(table.explained, table.group, strict=True)) == {
        "CCC(=O)O": "carboxylic acid",
        "CCCCl": "chloro",
    }


@pytest.mark.parametrize("browser", ["chromium"], indirect=True)
def test_a_finding_leads_to_its_examples_report_and_back(cli, screen):
    os.mkdir("each one")
    cli("explain @chains --graph 6..13 --seed 0 -o findings.html -o", "each one/g-{target}.html")
    screen.browser.resize(screen.width)
    screen.browser.driver.get(Path("findings.html").resolve().as_uri())
    screen.press("#edges-0-1 a")
    assert "Strongest: Graph 13." in screen.text(":target")
    screen.press(":target figure:last-child a.report")
    screen.browser.wait("document.querySelector('#rows .picked')")
    assert screen.text("h1").startswith("Graph 13: ")
    screen.press("#back")
    screen.browser.wait("document.querySelector('.examples:target')")
    assert screen.each(":target", "one.id") == ["edges-0-1-examples"]
