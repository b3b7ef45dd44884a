"""Redraw the manual's pictures of plots and pages: python -m docs.images.make

The findings page needs the Mutagenicity data. The benchmarks draw their own pictures.
"""

import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import surrograph as sg
from benchmarks.accuracy.graphs import graph_set
from benchmarks.accuracy.models import graph_model
from benchmarks.findings import elements
from surrograph.extend import result_of
from surrograph_pyg import karate_club
from tests.report.browser import Browser
from tests.report.results import result

HERE = Path(__file__).parent


def first_screen(exp: sg.Explanation) -> None:
    figure = plt.figure(figsize=(11, 4.5))
    exp.plot(k=8, ax=figure.add_axes((0.01, 0.0, 0.46, 0.91)))
    exp.plot("forest", k=8, title="", ax=figure.add_axes((0.55, 0.19, 0.2, 0.74)))
    figure.savefig(HERE / "explanation.png", dpi=140)


def screenshot(html: str, name: str, width: int, view: str, down_to: str) -> None:
    with tempfile.TemporaryDirectory() as folder, Browser("chromium", folder) as browser:
        browser.open(html, width, view=view).value("scrollTo(0, 0)")
        browser.screenshot(HERE / name, down_to=down_to)


def sentence() -> sg.Explanation:
    """A toy model: a fixed weight for each arc of a parse."""
    words = ["a", "warm", "film", "with", "a", "silly", "plot"]
    arcs = np.array([[2, 2, 2, 3, 6, 6], [0, 1, 3, 6, 4, 5]])
    weights = np.array([0.02, 0.9, 0.05, -0.2, 0, -0.6])
    return sg.explain(lambda kept: kept @ weights, sg.Graph(arcs, node_labels=words), rng=0)


def gallery(exp: sg.Explanation) -> None:
    figure = plt.figure(figsize=(10, 5.6))
    left = figure.add_axes((0.0, 0.02, 0.46, 0.9))
    result("fragments").plot(title="Groups of atoms: a molecule", class_names="log P", ax=left)
    upper = figure.add_axes((0.48, 0.6, 0.5, 0.32))
    sentence().plot(title="Words: a sentence", class_names="sentiment", ax=upper)
    lower = figure.add_axes((0.68, 0.09, 0.23, 0.42))
    exp.plot("waterfall", k=4, title="A waterfall", ax=lower)
    figure.savefig(HERE / "plots.png", dpi=120)


def findings_page() -> str:
    model, molecules = graph_model("Mutagenicity", "gin"), graph_set("Mutagenicity")[1][:300]
    explainer = sg.Explainer(model, returns="logits", node_labels=elements, rng=0)
    results = explainer.explain_many(graphs=molecules)
    findings = sg.aggregate(results, class_names=["mutagen", "non-mutagen"])
    return findings.to_html(k=4, title="What drives mutagenicity")


if __name__ == "__main__":
    karate = sg.explain(*karate_club(), node=4, rng=0)
    first_screen(karate)
    gallery(karate)
    first = result_of(karate).analysis.order("edges")[0]
    screenshot(karate.to_html(k=8), "report.png", 1280, f"row={first}", ".card")
    screenshot(findings_page(), "findings-report.png", 1100, "edges-0-1-examples", ".rows + *")
