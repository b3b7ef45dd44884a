"""Which groups can play, and what a chemist should know about how they were removed."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from rdkit import Chem

from surrograph_chem._groups import Group, components
from surrograph_chem._molecule import in_order

NO_GROUP = (
    "The molecule has no group that could be removed, so its table is empty. Try groups='rings', "
    "groups='brics' or your own SMARTS."
)


def playable(molecule: Any, groups: Iterable[Group]) -> tuple[list[Group], list[str]]:
    """The groups that can have an effect of their own, and notes on the others."""
    kept: dict[tuple[int, ...], Group] = {}
    notes = []
    for group in groups:
        if len(group.atoms) == molecule.GetNumAtoms():
            notes.append(f"Left out: {group.name}, which is the whole molecule.")
        elif (first := kept.setdefault(group.atoms, group)) is not group:
            notes.append(f"Left out: {group.name}, which has the same atoms as {first.name}.")
    return list(kept.values()), notes


def remarks(molecule: Any, groups: Sequence[Group], replacement: str | None) -> list[str]:
    if not groups:
        return []
    notes = [
        "Groups were deleted from the graph, so their neighbours' features stay as they were."
        if replacement is None
        else f"Groups were replaced by {replacement}, and the molecule was featurised again."
    ]
    atoms, n_parts = set(range(molecule.GetNumAtoms())), len(Chem.GetMolFrags(molecule))
    if links := [g for g in groups if len(components(molecule, atoms - set(g.atoms))) > n_parts]:
        notes.append(
            f"Without {_listed(links, 'or')}, the molecule is in pieces, which the model gets as "
            "one graph."
        )
    counts = Counter(at for group in groups for at in group.atoms)
    if overlapping := [g for g in groups if any(counts[at] > 1 for at in g.atoms)]:
        notes.append(
            f"Atoms are shared among {_listed(overlapping, 'and')}. Such an atom goes with any of "
            "its groups, which makes each one's effect smaller than it would be alone."
        )
    if n_parts > 1:
        notes.append(
            f"This is a salt or a mixture of {n_parts}. A counter-ion stays when the group that it "
            "balances goes."
        )
    if replacement is not None and (rewritten := _with_other_tags(molecule)):
        notes.append(
            "RDKit writes this molecule, and what is left of it, with other chirality tags. If the "
            f"model reads those, as from_smiles lets it, pass {rewritten} instead."
        )
    return notes


def _with_other_tags(molecule: Any) -> str | None:
    """A tag says which way the bonds turn in the order they were written, so it is not R or S."""
    smiles, order = in_order(molecule)
    before = [molecule.GetAtomWithIdx(at).GetChiralTag() for at in order]
    after = [atom.GetChiralTag() for atom in Chem.MolFromSmiles(smiles).GetAtoms()]
    return None if before == after else smiles


def _listed(groups: Sequence[Group], word: str) -> str:
    *names, last = (group.name for group in groups)
    return f"{', '.join(names)} {word} {last}" if names else last
