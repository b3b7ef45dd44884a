"""Reading the user's molecule, and writing one down."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from rdkit import Chem, rdBase

from surrograph_torch.arrays import Floats

NUMBER = "_surrograph_number"
"""The property under which an atom keeps its index through RDKit's edits."""


@dataclass(frozen=True, eq=False)
class Written:
    """A SMILES, and what it cannot hold of a Mol."""

    smiles: str
    positions: list[Floats]
    """For each conformer, a row per atom of the SMILES."""
    origins: tuple[int | None, ...] = ()
    """For each atom of the SMILES, its `NUMBER` if it had one."""

    @classmethod
    def of(cls, molecule: Any) -> Written:
        """In the atoms' own order as far as SMILES allows, since chirality tags depend on it."""
        smiles, order = in_order(molecule)
        atoms = (molecule.GetAtomWithIdx(at) for at in order)
        origins = tuple(a.GetIntProp(NUMBER) if a.HasProp(NUMBER) else None for a in atoms)
        return cls(
            smiles,
            [conformer.GetPositions()[order] for conformer in molecule.GetConformers()],
            origins,
        )

    def molecule(self) -> Any:
        molecule = Chem.MolFromSmiles(self.smiles)
        for positions in self.positions:
            conformer = Chem.Conformer(len(positions))
            for at, position in enumerate(positions.tolist()):
                conformer.SetAtomPosition(at, position)
            molecule.AddConformer(conformer, assignId=True)
        return molecule


@dataclass(frozen=True, eq=False)
class Molecule:
    smiles: str
    heavy: Any
    """What `smiles` reads as. Its atoms are the players."""
    numbers: list[int]
    """Each one's index in `given`."""
    given: Any
    """A copy of the user's Mol, or else `heavy`."""
    is_text: bool


def read(given: Any) -> Molecule:
    if isinstance(given, str):
        heavy = parsed(smiles := given.strip())
        return Molecule(smiles, heavy, list(range(heavy.GetNumAtoms())), heavy, is_text=True)
    if not isinstance(given, Chem.Mol):
        several = isinstance(given, list | tuple) or np.ndim(getattr(given, "values", 0)) == 1
        remedy = " For several, use explain_many." if several else ""
        if given is None:
            remedy = " RDKit gives None for what it cannot read."
        raise TypeError(
            f"A molecule is a SMILES string or an RDKit Mol; got {type(given).__name__}.{remedy}"
        )
    copied = Chem.Mol(given)
    _require_sound(copied, "The Mol")
    stripped = Chem.RemoveHs(numbered(copied))
    written = Written.of(stripped)
    numbers = [number for number in written.origins if number is not None]
    return Molecule(written.smiles, written.molecule(), numbers, copied, is_text=False)


def parsed(smiles: str) -> Any:
    # RDKit would take what follows a space as the molecule's name.
    if len(smiles.partition(" |")[0].split()) > 1:
        raise ValueError(f"{smiles!r} has a space in it. Pass the SMILES alone.")
    with rdBase.BlockLogs():
        raw = Chem.MolFromSmiles(smiles, sanitize=False)
        if raw is None:
            raise ValueError(
                f"{smiles!r} is not a SMILES that RDKit can read. Check its brackets, ring numbers "
                "and element symbols."
            )
        _require_sound(raw, repr(smiles))
        return Chem.MolFromSmiles(smiles)


def numbered(molecule: Any) -> Any:
    """A copy in which each atom knows its index."""
    copy = Chem.Mol(molecule)
    for atom in copy.GetAtoms():
        atom.SetIntProp(NUMBER, atom.GetIdx())
    return copy


def _require_sound(molecule: Any, name: str) -> None:
    if not molecule.GetNumAtoms():
        raise ValueError(f"{name} has no atoms. Leave out the empty entries.")
    with rdBase.BlockLogs():
        problems = Chem.DetectChemistryProblems(molecule)
    if problems:
        raise ValueError(
            f"{name} is not a valid molecule: {' '.join(problems[0].Message().split())}. Check its "
            "charges and hydrogens, as in [N+] and [nH]."
        )


def in_order(molecule: Any) -> tuple[str, list[int]]:
    """A SMILES, and the index of each of its atoms."""
    smiles = Chem.MolToSmiles(molecule, canonical=False)
    return smiles, list(molecule.GetPropsAsDict(True, True)["_smilesAtomOutputOrder"])
