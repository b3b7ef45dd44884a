"""Taking atoms out of a molecule so that what is left is a molecule too."""

from collections.abc import Collection
from typing import Any

from rdkit import Chem

from surrograph_chem._molecule import parsed

HYDROGEN = "H"


def read_fragment(given: Any) -> Any:
    """The replacement, with one dummy atom where it is attached; None for hydrogen."""
    if not isinstance(given, str):
        raise TypeError(
            'replacement= is "H", the SMILES of a fragment such as "C" or "*OC", or None to delete '
            f"the atoms from the graph; got {given!r}."
        )
    if given.removeprefix("*") in (HYDROGEN, "[H]"):
        return None
    try:
        fragment = parsed(given if "*" in given else f"*{given}")
    except ValueError as error:
        raise ValueError(f"replacement={given!r} cannot be attached. {error}") from None
    dummies = [atom for atom in fragment.GetAtoms() if not atom.GetAtomicNum()]
    if [bond.GetBondTypeAsDouble() for atom in dummies for bond in atom.GetBonds()] != [1]:
        raise ValueError(f"replacement={given!r} must attach by one single bond, as '*OC' does.")
    dummies[0].SetIsotope(0)
    return fragment


def replaced(molecule: Any, gone: Collection[int], fragment: Any = None) -> Any:
    """Each valence that the atoms `gone` leave free takes a hydrogen, or a copy of `fragment`."""
    edited, stubs = _cut(molecule, gone)
    if fragment is not None:
        return _joined(edited, stubs, fragment)
    for stub in stubs:
        stub.SetAtomicNum(1)
    Chem.SanitizeMol(edited)
    how = Chem.RemoveHsParameters()
    how.removeDefiningBondStereo, how.showWarnings = True, False
    return Chem.RemoveHs(edited, how)


def piece(molecule: Any, atoms: Collection[int]) -> str:
    """The canonical SMILES of some atoms, with * where the rest was attached."""
    edited, _ = _cut(molecule, set(range(molecule.GetNumAtoms())) - set(atoms))
    Chem.SanitizeMol(edited)
    for atom in edited.GetAtoms():
        atom.SetAtomMapNum(0)
    return Chem.MolToSmiles(edited, isomericSmiles=False)


def _cut(molecule: Any, gone: Collection[int]) -> tuple[Any, list[Any]]:
    """What is left, with a dummy atom on each free valence; and those atoms."""
    gone, size, whole = set(gone), molecule.GetNumAtoms(), Chem.Mol(molecule)
    Chem.Kekulize(whole, clearAromaticFlags=True)
    near = ((bond, at) for at in sorted(gone) for bond in whole.GetAtomWithIdx(at).GetBonds())
    cuts = [(bond, kept) for bond, at in near if (kept := bond.GetOtherAtomIdx(at)) not in gone]
    if cuts:
        # Unlike removing the bonds, this keeps the stereochemistry at their ends.
        labels = [(n, n) for n in range(1, len(cuts) + 1)]
        single = [Chem.BondType.SINGLE] * len(cuts)
        bonds = [bond.GetIdx() for bond, _ in cuts]
        edited = Chem.RWMol(Chem.FragmentOnBonds(whole, bonds, True, labels, single))
    else:
        edited = Chem.RWMol(whole)
    for stub in [edited.GetAtomWithIdx(at) for at in range(size, edited.GetNumAtoms())]:
        bond, kept = cuts[stub.GetIsotope() - 1]
        stub.SetIsotope(0)
        stays = stub.GetNeighbors()[0].GetIdx() == kept
        free = _free_valences(bond, edited.GetAtomWithIdx(kept)) if stays else 0
        if not free:
            gone.add(stub.GetIdx())
        for _ in range(free - 1):
            edited.AddBond(kept, edited.AddAtom(Chem.Atom(0)), Chem.BondType.SINGLE)
    n_left = size - sum(at < size for at in gone)
    for at in sorted(gone, reverse=True):
        edited.RemoveAtom(at)
    return edited, [edited.GetAtomWithIdx(at) for at in range(n_left, edited.GetNumAtoms())]


def _free_valences(bond: Any, kept: Any) -> int:
    """Opposite charges across a bond, as in an N-oxide, only spell a double bond. Both go."""
    if bond.GetBondType() == Chem.BondType.DATIVE:
        return 0
    order, charge = int(bond.GetBondTypeAsDouble()), kept.GetFormalCharge()
    lost = bond.GetOwningMol().GetAtomWithIdx(bond.GetOtherAtomIdx(kept.GetIdx()))
    if charge * lost.GetFormalCharge() >= 0:
        return order
    sign = 1 if charge > 0 else -1
    kept.SetFormalCharge(charge - sign)
    return order - sign


def _joined(edited: Any, stubs: list[Any], fragment: Any) -> Any:
    edited.RemoveAllConformers()  # the fragment has no place in them
    first = 1 + max(atom.GetAtomMapNum() for atom in edited.GetAtoms())
    for label, stub in enumerate(stubs, first):
        stub.SetAtomMapNum(label)
    for label in range(first, first + len(stubs)):
        copy = Chem.Mol(fragment)
        next(atom for atom in copy.GetAtoms() if not atom.GetAtomicNum()).SetAtomMapNum(label)
        edited.InsertMol(copy)
    joined = Chem.molzip(edited)
    Chem.SanitizeMol(joined)
    return joined
