"""What is left of a molecule reaches the featuriser in the form that the user's Mol had."""

import pytest
from rdkit import Chem
from torch_geometric.utils import from_rdmol, from_smiles

import surrograph_chem as chem

pytestmark = pytest.mark.filterwarnings("ignore::surrograph.SurrographWarning")


def seen_by_the_featuriser(molecule):
    seen = []

    def featurise(given):
        seen.append(given)
        return from_rdmol(given)

    chem.explain(lambda x, edge_index: x.float().sum(), molecule, featurise, returns="values")
    assert len(seen) > 3
    return seen


@pytest.mark.parametrize("clear_flags", [True, False])
@pytest.mark.parametrize("smiles", ["OC1=C(Cl)C=CC=C1", "OC1C(Cl)=CC=CC=1"])
def test_a_ring_keeps_its_own_double_bonds(smiles, clear_flags):
    molecule = Chem.MolFromSmiles(smiles, sanitize=False)
    Chem.SanitizeMol(molecule, Chem.SANITIZE_ALL ^ Chem.SANITIZE_SETAROMATICITY)
    for atom in molecule.GetAtoms():
        atom.SetIsAromatic(atom.IsInRing() and not clear_flags)
    between = molecule.GetBondBetweenAtoms(1, 2).GetBondType()
    for given in seen_by_the_featuriser(molecule):
        assert Chem.BondType.AROMATIC not in [bond.GetBondType() for bond in given.GetBonds()]
        assert not clear_flags or not any(atom.GetIsAromatic() for atom in given.GetAtoms())
        for _, first, second, _ in given.GetSubstructMatches(Chem.MolFromSmarts("O~*~*~Cl")):
            assert given.GetBondBetweenAtoms(first, second).GetBondType() == between


def test_polar_hydrogens_stay_the_only_ones():
    molecule = Chem.AddHs(Chem.MolFromSmiles("OCCN(C(C)=O)CCCl"), onlyOnAtoms=[0])
    for given in seen_by_the_featuriser(molecule):
        for atom in given.GetAtoms():
            has_atoms = any(other.GetSymbol() == "H" for other in atom.GetNeighbors())
            assert not has_atoms if atom.GetSymbol() == "C" else not atom.GetTotalNumHs()


@pytest.mark.parametrize("smiles", ["[H+]", "[H][H]", "[Na+].[Cl-]"])
def test_a_page_for_a_molecule_with_no_bond_or_no_heavy_atom(smiles):
    exp = chem.explain(lambda x, edge_index: x.float().sum(), smiles, from_smiles, returns="values")
    assert "<html" in exp.to_html()
