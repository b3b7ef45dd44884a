"""What needs a real model: molecules from PyG, an additive model, and life after torch."""

import subprocess
import sys

import matplotlib.pyplot as plt
import numpy as np
import pytest
import torch
from torch_geometric.nn import global_add_pool
from torch_geometric.nn.models import GCN
from torch_geometric.utils import from_smiles

import surrograph as sg
import surrograph_chem as chem
from surrograph._report import colours, molecule
from surrograph._report.picture import draw, leading_scene, resolve_layout
from surrograph._report.view import View
from surrograph.extend import result_of
from surrograph_gam import GAMGCN
from surrograph_pyg import karate_club
from tests.report.results import both_ways, explain, linear
from tests.report.test_page import ILLEGIBLE, in_chromium
from tests.report.test_plots import colour_between, names, places, strokes


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


@pytest.fixture
def rdkit(missing):
    if not molecule.available():
        missing("rdkit is not installed")


class Pooled(torch.nn.Module):
    def __init__(self):
        super().__init__()
        with torch.random.fork_rng([]):
            torch.manual_seed(0)
            self.layers = GCN(9, 8, 2, 1)

    def forward(self, x, edge_index, batch=None):
        return global_add_pool(self.layers(x.float(), edge_index), batch)


def explained(data):
    return explain(Pooled().eval(), data, returns="values", n_samples=200)


def drawing_of(exp, width=420):
    view = View(result_of(exp))
    layout = resolve_layout(view, None)
    return draw(view, leading_scene(view, layout.most_edges, None, 0.05), layout, (width, 400))


@pytest.mark.parametrize(
    ("smiles", "hydrogens"), [("OC#N", True), ("C", False), ("[Na+].O", False)]
)
def test_odd_molecules_are_drawn(rdkit, smiles, hydrogens):
    data = from_smiles(smiles, with_hydrogen=hydrogens)
    assert len(drawing_of(explained(data)).placement.formula.xy) == data.num_nodes
    assert "<path" in explained(data)._repr_html_()


@in_chromium
def test_a_stereocentre_has_a_wedge_that_tells_its_mirror_image(rdkit, screen):
    def n_shapes(smiles):
        screen.open(explained(from_smiles(smiles)).to_html())
        return len(screen.each("#drawing path"))

    # A hashed wedge is many short lines, and a solid one is a polygon.
    assert abs(n_shapes("C[C@H](N)O") - n_shapes("C[C@@H](N)O")) > 4


@in_chromium
def test_a_groups_name_lies_across_no_bond(rdkit, screen):
    smiles = "C[C@H](N)C(=O)N[C@@H](Cc1ccc(O)c(Cl)c1)C(=O)O"
    exp = chem.explain(Pooled().eval(), smiles, from_smiles, returns="values", rng=0)
    screen.open(exp.to_html())
    along = "[...Array(21).keys()].map(i => one.getPointAtLength(i / 20 * one.getTotalLength()))"
    lines = screen.each(
        f"#drawing [stroke='{colours.INK}'][fill=none]", f"{along}.map(p => [p.x, p.y])"
    )
    corners = "(b => [[b.x, b.y], [b.x + b.width, b.y + b.height]])(one.getBBox())"
    bonds, boxes = np.vstack(lines), screen.each("#drawing text", corners)
    assert len(boxes) == len(exp.groups) == 5
    for low, high in boxes:
        assert not ((bonds > low) & (bonds < high)).all(axis=1).any()
    assert screen.value(ILLEGIBLE) == []


def test_smiles_name_the_atoms(rdkit):
    exp = explained(from_smiles("OCN"))
    assert set(names(exp.plot("forest", table="nodes"))) == {"O (0)", "C (1)", "N (2)"}


@pytest.mark.parametrize("smiles", ["C(O)N", "OCNC", "not a molecule"])
def test_smiles_that_do_not_match_the_graph_are_ignored(rdkit, smiles):
    data = from_smiles("OCN")
    data.smiles = smiles
    exp = explained(data)
    assert drawing_of(exp).placement.formula is None
    with pytest.raises(ValueError, match="not a known molecule"):
        exp.plot(layout="molecule")


def test_elements_give_a_molecule_with_effects_on_the_right_bonds(rdkit, monkeypatch):
    graph = sg.Graph(both_ways([(0, 1), (1, 2), (1, 3)]), node_labels=["C", "N", "O", "Cl"])
    exp = explain(linear([0, 1, -1, 0, 0, 0]), graph)
    ax = exp.plot()
    assert "Bond orders are not shown." in places(ax)
    bands = {ink: points[[0, -1]] for points, ink in strokes(ax)}
    atoms = drawing_of(exp, 520).placement.xy - drawing_of(exp, 520).placement.xy[1]
    for colour, atom in ((colours.SUPPORTS, 2), (colours.OPPOSES, 3)):
        start, end = bands[colours.band(colour)]
        assert np.allclose(end - start, atoms[atom], atol=0.2)

    monkeypatch.setattr(molecule, "available", lambda: False)
    assert colour_between(exp.plot(), "N", "O") == colours.SUPPORTS
    with pytest.raises(ImportError, match="pip install rdkit"):
        exp.plot(layout="molecule")


def test_an_additive_models_waterfall_is_its_decomposition():
    _, data = karate_club()
    data.x = torch.rand(34, 3, generator=torch.Generator().manual_seed(0))
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        model = GAMGCN(3, 1).eval()
        for weight in model.parameters():
            torch.nn.init.normal_(weight, std=0.3)
    exp = explain(model, data, 16, returns="values")
    terms, ax = exp.decomposition(), exp.plot("waterfall", k=100)
    assert names(ax)[0] == "intercept"
    assert np.allclose(sorted(bar.get_width() for bar in ax.patches), sorted(terms["effect"][1:]))
    assert ax.patches[-1].get_x() + ax.patches[-1].get_width() == pytest.approx(exp.prediction)


SCRIPT = """
import sys

class Absent:
    names = {"torch", "torch_geometric", "rdkit", "matplotlib"}

    def find_spec(self, name, path, target=None):
        if name in self.names:
            raise ModuleNotFoundError(name)

sys.meta_path.insert(0, Absent())
import surrograph as sg

exp = sg.load("saved")
exp.to_html("report.html"), exp.to_csv("edges.csv"), exp.to_latex("edges.tex"), exp.to_networkx()
Absent.names.remove("matplotlib")
for kind in ("graph", "forest", "waterfall"):
    exp.plot(kind).figure.savefig(f"{kind}.png", dpi=40)
"""


def test_a_saved_result_gives_the_same_reports_and_plots_without_torch(tmp_path):
    exp = explain(*karate_club(), 16)
    exp.save(tmp_path / "saved")
    subprocess.run([sys.executable, "-c", SCRIPT], cwd=tmp_path, check=True)
    assert (tmp_path / "report.html").read_text(encoding="utf-8") == exp.to_html()
    assert (tmp_path / "edges.csv").read_bytes().decode("utf-8-sig") == exp.to_csv()
    assert (tmp_path / "edges.tex").read_text() == exp.to_latex()
    for kind in ("graph", "forest", "waterfall"):
        exp.plot(kind).figure.savefig(tmp_path / "here.png", dpi=40)
        assert np.array_equal(
            plt.imread(tmp_path / "here.png"), plt.imread(tmp_path / f"{kind}.png")
        )
