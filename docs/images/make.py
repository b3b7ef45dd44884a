"""Redraw the pictures of the README and of reports.md: python docs/images/make.py"""

import shutil
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
from playwright.sync_api import sync_playwright
from rdkit import Chem
from rdkit.Chem import rdMolDescriptors

import surrograph as sg
from surrograph_pyg import karate_club

HERE = Path(__file__).parent


def first_screen(exp: sg.Explanation) -> None:
    figure = plt.figure(figsize=(11, 4.5))
    exp.plot(k=8, ax=figure.add_axes((0.01, 0.0, 0.46, 0.91)))
    exp.plot("forest", k=8, title="", ax=figure.add_axes((0.55, 0.15, 0.2, 0.78)))
    figure.savefig(HERE / "explanation.png", dpi=140)


def screenshot(exp: sg.Explanation) -> None:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        exp.to_html(report := Path(folder, "report.html"))
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1200, "height": 1000})
        page.goto(report.as_uri())
        page.click("#rows tr")
        card = page.locator(".card").first.bounding_box()
        clip = {"x": 0, "y": 0, "width": 1200, "height": card["y"] + card["height"] + 14}
        page.screenshot(path=HERE / "report.png", clip=clip)


def molecule() -> sg.Explanation:
    """A toy model: the Crippen log P of the atoms that are still joined to the first ring atom."""
    mol = Chem.MolFromSmiles("c1c(Cl)ccc(C(=O)N)c1O")
    pairs = [(bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()) for bond in mol.GetBonds()]
    parts = [log_p for log_p, _ in rdMolDescriptors._CalcCrippenContribs(mol)]
    ends = np.array(pairs + [pair[::-1] for pair in pairs]).T

    def predict(adj_mask: np.ndarray) -> float:
        kept = nx.Graph([(0, 0), *ends.T[adj_mask].tolist()])
        return sum(parts[atom] for atom in nx.node_connected_component(kept, 0))

    graph = sg.Graph(ends, node_labels=[atom.GetSymbol() for atom in mol.GetAtoms()])
    return sg.explain(predict, graph, directions="joint", rng=0)


def sentence() -> sg.Explanation:
    """A toy model: a fixed weight for each arc of a parse."""
    words = ["a", "warm", "film", "with", "a", "silly", "plot"]
    arcs = np.array([[2, 2, 2, 3, 6, 6], [0, 1, 3, 6, 4, 5]])
    weights = np.array([0.02, 0.9, 0.05, -0.2, 0, -0.6])
    return sg.explain(lambda kept: kept @ weights, sg.Graph(arcs, node_labels=words), rng=0)


def gallery(exp: sg.Explanation) -> None:
    figure = plt.figure(figsize=(10, 5.6))
    left = figure.add_axes((0.0, 0.02, 0.46, 0.9))
    molecule().plot(title="Element labels: a molecule", class_names="log P", ax=left)
    upper = figure.add_axes((0.48, 0.6, 0.5, 0.32))
    sentence().plot(title="Words: a sentence", class_names="sentiment", ax=upper)
    lower = figure.add_axes((0.68, 0.09, 0.23, 0.42))
    exp.plot("waterfall", k=4, title="A waterfall", ax=lower)
    figure.savefig(HERE / "plots.png", dpi=120)


if __name__ == "__main__":
    result = sg.explain(*karate_club(), node=4, rng=0)
    first_screen(result)
    screenshot(result)
    gallery(result)
