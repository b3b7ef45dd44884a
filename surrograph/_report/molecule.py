"""Recognising a graph as a molecule."""

from __future__ import annotations

from importlib.util import find_spec
from typing import TYPE_CHECKING

import numpy as np

from surrograph._players import Players

if TYPE_CHECKING:
    from rdkit.Chem import Mol

_MOST_ATOMS = 300
_MOST_BONDS_AT_AN_ATOM = 8


def available() -> bool:
    return find_spec("rdkit") is not None


def from_smiles(smiles: object, players: Players) -> Mol | None:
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
    elements = _elements()
    for atom, label in zip(players.node_id.tolist(), players.node_labels or (), strict=False):
        if label in elements and label != molecule.GetAtomWithIdx(atom).GetSymbol():
            return None
    Chem.Kekulize(molecule, clearAromaticFlags=True)
    return molecule


def from_labels(players: Players) -> Mol | None:
    """A molecule without bond orders, if the players are a whole graph labelled by element."""
    labels, schema = players.node_labels, players.schema
    if labels is None or schema.heterogeneous or len(labels) > _MOST_ATOMS or not available():
        return None
    if not {"C", "H", "O"} & set(labels):  # "Y" and "N" are seldom yttrium and nitrogen
        return None
    n_nodes, n_edges = schema.node_counts[0], schema.edge_counts[0]
    # Self-loops are no players, so a graph with one at every node is still whole.
    is_whole = len(labels) == n_nodes and len(players.edge_id) in (n_edges, n_edges - n_nodes)
    bonds = _bonds(players)
    most_bonds = np.bincount(np.ravel(bonds).astype(int)).max(initial=0)
    if not is_whole or most_bonds > _MOST_BONDS_AT_AN_ATOM or not set(labels) <= _elements():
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


def _bonds(players: Players) -> list[tuple[int, int]]:
    ends = np.sort(players.node_id[players.edge_ends], axis=0).T.tolist()
    return sorted({(a, b) for a, b in ends if a != b})


def _elements() -> set[str]:
    from rdkit import Chem

    return {Chem.GetPeriodicTable().GetElementSymbol(number) for number in range(1, 104)}
