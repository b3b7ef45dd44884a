"""A molecule's structural formula, as RDKit draws it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING
from xml.etree import ElementTree

import numpy as np

from surrograph._arrays import Floats
from surrograph._report import colours
from surrograph._report.picture.shapes import Shape

if TYPE_CHECKING:
    from rdkit.Chem import Mol

_RDKIT_BOND = 1.5  # in a conformer's units
_LONGEST_BOND = 52


@dataclass(frozen=True, eq=False)
class Formula:
    xy: Floats
    """Of every atom of the molecule."""
    bond_length: float
    shapes: list[Shape]
    """Bonds, wedges, and the outlines of the letters."""


def structural_formula(
    molecule: Mol,
    size: tuple[float, float],
    *,
    notes: Mapping[int, str],
    margin: float,
    is_skeletal: bool,
) -> Formula:
    """`notes` are written small beside their atoms. A skeletal formula leaves out the letter C."""
    from rdkit.Chem.Draw import rdMolDraw2D

    molecule = _with_coordinates(molecule)
    for atom in molecule.GetAtoms():
        if atom.GetIdx() in notes:
            # RDKit reads <sub> and the like as markup.
            atom.SetProp("atomNote", notes[atom.GetIdx()].replace("<", "("))
        if not is_skeletal:
            atom.SetProp("atomLabel", atom.GetSymbol())

    width, height = size
    drawer = rdMolDraw2D.MolDraw2DSVG(int(width), int(height))
    options = drawer.drawOptions()
    options.useBWAtomPalette()
    options.clearBackground = False
    options.padding = margin / width
    options.fixedBondLength = _LONGEST_BOND / _RDKIT_BOND
    options.bondLineWidth = 1.3
    options.baseFontSize = 0.44
    options.minFontSize = 10
    options.annotationFontScale = 0.68
    options.rotate = 90 if height > 1.2 * width else 0
    drawer.DrawMolecule(rdMolDraw2D.PrepareMolForDrawing(molecule, addChiralHs=False))
    drawer.FinishDrawing()

    xy = np.array([tuple(drawer.GetDrawCoords(atom.GetIdx())) for atom in molecule.GetAtoms()])
    lengths = [
        np.linalg.norm(xy[bond.GetBeginAtomIdx()] - xy[bond.GetEndAtomIdx()])
        for bond in molecule.GetBonds()
    ]
    paths = ElementTree.fromstring(drawer.GetDrawingText()).iterfind(".//{*}path")
    shapes = [_shape(path.attrib) for path in paths if path.get("d", "").strip()]
    return Formula(xy, float(np.median(lengths or _LONGEST_BOND)), shapes)


def _with_coordinates(molecule: Mol) -> Mol:
    from rdkit import Chem
    from rdkit.Chem import rdCoordGen, rdDepictor

    molecule = Chem.Mol(molecule)
    # The better layout needs bonds, and heavy atoms to go by.
    if molecule.GetNumBonds() and molecule.GetNumHeavyAtoms():
        rdCoordGen.AddCoords(molecule)
        rdDepictor.NormalizeDepiction(molecule)
        rdDepictor.StraightenDepiction(molecule)
    else:
        rdDepictor.Compute2DCoords(molecule)
    return molecule


def _shape(attributes: Mapping[str, str]) -> Shape:
    path = " ".join(attributes["d"].split())
    if "style" not in attributes:  # a letter
        is_note = attributes.get("class") == "note"
        return Shape(path, fill=colours.MUTED if is_note else colours.INK)
    style = dict(item.split(":") for item in attributes["style"].split(";") if item)
    return Shape(
        path,
        stroke=colours.INK,
        width=float(style.get("stroke-width", "1").removesuffix("px")),
        fill="none" if style.get("fill") == "none" else colours.INK,
        is_dashed="stroke-dasharray" in style,
    )
