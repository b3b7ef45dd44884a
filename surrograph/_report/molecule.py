"""Recognising a molecule, and its structural formula from RDKit."""

from __future__ import annotations

from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import numpy as np

from surrograph._arrays import Floats
from surrograph._players import Players

_MOST_ATOMS = 300
_SUBSCRIPTS = str.maketrans("0123456789", "".join(chr(0x2080 + digit) for digit in range(10)))


@dataclass(frozen=True, eq=False)
class Formula:
    """Every atom of the molecule, numbered as the graph's nodes, and the strokes between them."""

    xy: Floats
    symbols: list[str]  # empty for a carbon that is only a corner
    strokes: list[tuple[list[int], Floats]]  # two atoms and two points; a double bond has two


def available() -> bool:
    return find_spec("rdkit") is not None


def from_smiles(smiles: Any, players: Players) -> Any:
    """RDKit's molecule, if its atoms are the graph's nodes in order; otherwise None."""
    if not isinstance(smiles, str) or players.schema.heterogeneous or not available():
        return None
    from rdkit import Chem, rdBase

    with rdBase.BlockLogs():
        molecule = Chem.MolFromSmiles(smiles)
    if molecule is None:
        return None
    if molecule.GetNumAtoms() < players.schema.node_counts[0]:
        molecule = Chem.AddHs(molecule)
    if not molecule.GetNumAtoms() == players.schema.node_counts[0] <= _MOST_ATOMS:
        return None
    # A graph built in another atom order would put its effects on the wrong bonds.
    if any(molecule.GetBondBetweenAtoms(a, b) is None for a, b in _bonds(players)):
        return None
    labels = zip(players.node_id.tolist(), players.node_labels or (), strict=False)
    elements = _elements()
    if any(s in elements and s != molecule.GetAtomWithIdx(i).GetSymbol() for i, s in labels):
        return None
    Chem.Kekulize(molecule, clearAromaticFlags=True)
    return molecule


def from_labels(players: Players) -> Any:
    """A molecule without bond orders, if the players are a whole graph labelled by element."""
    labels, schema = players.node_labels, players.schema
    if labels is None or schema.heterogeneous or len(labels) > _MOST_ATOMS or not available():
        return None
    if not {"C", "H", "O"} & set(labels):  # "Y" and "N" are seldom yttrium and nitrogen
        return None
    n_nodes, n_edges = schema.node_counts[0], schema.edge_counts[0]
    whole = len(labels) == n_nodes and len(players.edge_id) in (n_edges, n_edges - n_nodes)
    bonds = _bonds(players)
    crowded = np.bincount(np.ravel(bonds).astype(int)).max(initial=0) > 8
    if not whole or crowded or not set(labels) <= _elements():
        return None
    from rdkit import Chem

    molecule = Chem.RWMol()
    for label in labels:
        atom = Chem.Atom(label)
        atom.SetNoImplicit(True)
        molecule.AddAtom(atom)
    for a, b in bonds:
        molecule.AddBond(a, b, Chem.BondType.SINGLE)
    molecule.UpdatePropertyCache(strict=False)
    Chem.GetSymmSSSR(molecule)
    return molecule


def formula(molecule: Any, *, skeletal: bool) -> Formula:
    """Bonds are one unit long. Without `skeletal`, carbons are written out too."""
    from rdkit import Chem
    from rdkit.Chem import rdCoordGen, rdDepictor

    molecule = Chem.Mol(molecule)
    # The better layout needs bonds, and heavy atoms to go by.
    if not molecule.GetNumBonds() or not molecule.GetNumHeavyAtoms():
        rdDepictor.Compute2DCoords(molecule)
    else:
        rdCoordGen.AddCoords(molecule)
        rdDepictor.NormalizeDepiction(molecule)
        rdDepictor.StraightenDepiction(molecule)
    xy = molecule.GetConformer().GetPositions()[:, :2]
    pairs = [[bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()] for bond in molecule.GetBonds()]
    if pairs:
        xy = xy / np.median([np.linalg.norm(xy[a] - xy[b]) for a, b in pairs])
    rings = sorted(molecule.GetRingInfo().AtomRings(), key=lambda ring: abs(len(ring) - 6))
    strokes = []
    for bond, pair in zip(molecule.GetBonds(), pairs, strict=True):
        ring = next((list(ring) for ring in rings if set(pair) <= set(ring)), None)
        centre = None if ring is None else xy[ring].mean(axis=0)
        order = int(bond.GetBondTypeAsDouble())
        strokes += [(pair, stroke) for stroke in _strokes(xy[pair], order, centre)]
    return Formula(xy, [_symbol(atom, skeletal) for atom in molecule.GetAtoms()], strokes)


def _strokes(ends: Floats, order: int, ring_centre: Floats | None) -> list[Floats]:
    along = ends[1] - ends[0]
    across = 0.16 * np.array([-along[1], along[0]])
    if order == 2 and ring_centre is not None:
        inward = across * np.sign(across @ (ring_centre - ends[0]))
        return [ends, ends + inward + np.outer([0.15, -0.15], along)]
    order = max(order, 1)
    return [ends + across * (i - (order - 1) / 2) for i in range(order)]


def _symbol(atom: Any, skeletal: bool) -> str:
    hydrogens, charge = atom.GetTotalNumHs(), atom.GetFormalCharge()
    if skeletal and atom.GetSymbol() == "C" and atom.GetDegree() and not charge:
        return ""
    count = str(hydrogens).translate(_SUBSCRIPTS) if hydrogens > 1 else ""
    sign = "\N{SUPERSCRIPT PLUS SIGN}" * charge + "\N{SUPERSCRIPT MINUS}" * -charge
    return atom.GetSymbol() + "H" * (hydrogens > 0) + count + sign


def _bonds(players: Players) -> list[tuple[int, int]]:
    ends = np.sort(players.node_id[players.edge_ends], axis=0).T.tolist()
    return sorted({(a, b) for a, b in ends if a != b})


def _elements() -> set[str]:
    from rdkit import Chem

    return {Chem.GetPeriodicTable().GetElementSymbol(number) for number in range(1, 104)}
