"""Giving what is left of a molecule the form that the user's Mol had."""

from typing import Any

from rdkit import Chem

from surrograph_chem._molecule import Molecule, Written

_POLAR = {"N", "O", "S"}


def in_form_of(written: Written, whole: Molecule) -> Any:
    """A Mol that is kekulised if the user's was, and has hydrogens as atoms where that had them."""
    molecule = written.molecule()
    origins = [None if at is None else whole.numbers[at] for at in written.origins]
    origins += [None] * (molecule.GetNumAtoms() - len(origins))
    if _is_kekulised(whole):
        has_flags = any(atom.GetIsAromatic() for atom in whole.given.GetAtoms())
        molecule = _kekulised_like(whole.given, molecule, origins, has_flags)
    chosen = _with_hydrogen_atoms(whole.given, molecule, origins)
    if not chosen:  # to RDKit, an empty list means all
        return molecule
    return Chem.AddHs(molecule, addCoords=bool(written.positions), onlyOnAtoms=chosen)


def _is_kekulised(whole: Molecule) -> bool:
    def has_aromatic_bonds(molecule: Any) -> bool:
        return any(bond.GetBondType() == Chem.BondType.AROMATIC for bond in molecule.GetBonds())

    return has_aromatic_bonds(whole.heavy) and not has_aromatic_bonds(whole.given)


def _kekulised_like(given: Any, molecule: Any, origins: list[int | None], has_flags: bool) -> Any:
    """A ring has two Kekulé forms. Flipping to the other would pass for the effect of a group."""
    aromatic = [bond.GetIdx() for bond in molecule.GetBonds() if bond.GetIsAromatic()]
    Chem.Kekulize(molecule, clearAromaticFlags=not has_flags)
    as_given = Chem.Mol(molecule)
    for bond in map(as_given.GetBondWithIdx, aromatic):
        ends = origins[bond.GetBeginAtomIdx()], origins[bond.GetEndAtomIdx()]
        if None not in ends and (original := given.GetBondBetweenAtoms(*ends)):
            bond.SetBondType(original.GetBondType())
    return as_given if _valences(as_given) == _valences(molecule) else molecule


def _valences(molecule: Any) -> list[float]:
    return [sum(b.GetBondTypeAsDouble() for b in atom.GetBonds()) for atom in molecule.GetAtoms()]


def _with_hydrogen_atoms(given: Any, molecule: Any, origins: list[int | None]) -> list[int]:
    """The atoms whose hydrogens are to be atoms too. One that had none follows its element."""
    spelt_out, implied = {}, {}
    for atom in given.GetAtoms():
        # Deuterium and the like are atoms in any form.
        near = (other for other in atom.GetNeighbors() if not other.GetIsotope())
        if atom.GetAtomicNum() > 1 and any(other.GetAtomicNum() == 1 for other in near):
            spelt_out[atom.GetIdx()] = atom.GetSymbol()
        elif atom.GetTotalNumHs():
            implied[atom.GetIdx()] = atom.GetSymbol()
    if not spelt_out or not implied:
        return list(range(molecule.GetNumAtoms())) if spelt_out else []
    elements = (set(spelt_out.values()) | _POLAR) - set(implied.values())
    return [
        atom.GetIdx()
        for atom, origin in zip(molecule.GetAtoms(), origins, strict=True)
        if origin in spelt_out or (origin not in implied and atom.GetSymbol() in elements)
    ]
