"""Finding a molecule's groups."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import cache, partial
from typing import Any, Literal, NamedTuple

import networkx as nx
from rdkit import Chem, rdBase
from rdkit.Chem import BRICS
from rdkit.Chem.Scaffolds import MurckoScaffold

from surrograph_chem._edit import piece, replaced
from surrograph_chem._molecule import NUMBER, numbered, read
from surrograph_chem._names import FUNCTIONAL, RINGS

Groups = Literal["functional", "rings", "brics", "scaffold"] | Mapping[str, str]
Finder = Callable[[Any], Iterable[tuple[str, Collection[int]]]]
"""From a molecule to the kind and the atoms of each group."""


class Group(NamedTuple):
    name: str
    kind: str
    atoms: tuple[int, ...]


def find_groups(molecule: Any, groups: Groups = "functional") -> dict[str, list[int]]:
    """A molecule's groups, to look at before any model is run.

    Parameters
    ----------
    molecule
        A SMILES string or an RDKit Mol.
    groups
        As in `explain`.

    Returns
    -------
    dict
        By name, each group's atoms as RDKit numbers them.

    Examples
    --------
    >>> from surrograph_chem import find_groups
    >>> find_groups("OCC(O)CC(=O)O")
    {'hydroxyl 1': [0], 'hydroxyl 2': [3], 'carboxylic acid': [5, 6, 7]}
    >>> find_groups("Oc1ccccc1CO", {"phenol": "c[OH:1]"})
    {'phenol': [0]}
    """
    parsed = read(molecule)
    matches = groups_in(parsed.heavy, finder_for(groups))
    return {group.name: sorted(parsed.numbers[at] for at in group.atoms) for group in matches}


def finder_for(groups: Any) -> Finder:
    if isinstance(groups, Mapping) and groups:
        patterns = {str(name): _pattern(smarts) for name, smarts in groups.items()}
        return partial(_matching, patterns)
    named = {"functional": _functional, "rings": _rings, "brics": _brics, "scaffold": _scaffold}
    if not isinstance(groups, str) or groups.lower() not in named:
        raise ValueError(
            f"groups= is one of {', '.join(map(repr, named))}, or your own SMARTS by name, as in "
            f"{{'phenol': 'c[OH:1]'}}; got {groups!r}."
        )
    return named[groups.lower()]


def groups_in(molecule: Any, finder: Finder) -> list[Group]:
    """In the order of their atoms, and numbered where a kind repeats."""
    matches = sorted((_with_hydrogens(molecule, atoms), kind) for kind, atoms in finder(molecule))
    totals, counts, groups = Counter(kind for _, kind in matches), Counter[str](), []
    for atoms, kind in matches:
        name = kind
        while name in totals and (totals[kind] > 1 or name != kind):  # the user's may end in 1
            counts[kind] += 1
            name = f"{kind} {counts[kind]}"
        groups.append(Group(name, kind, atoms))
    return groups


def components(molecule: Any, atoms: Iterable[int], bonds: Iterable[Any] = ()) -> list[set[int]]:
    """The connected sets among `atoms`, once these `bonds` are cut."""
    graph = nx.Graph((bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()) for bond in molecule.GetBonds())
    graph.add_nodes_from(range(molecule.GetNumAtoms()))
    graph.remove_edges_from(bonds)
    return list(nx.connected_components(graph.subgraph(atoms)))


def _functional(molecule: Any) -> Iterator[tuple[str, Collection[int]]]:
    taken: set[int] = set()
    for kind, atoms in _matching({n: _pattern(s) for n, s in FUNCTIONAL.items()}, molecule):
        if taken.isdisjoint(atoms):
            taken.update(atoms)
            yield kind, atoms
    # What the table lacks is still reported, under its SMILES.
    others = {at for at, _ in molecule.GetSubstructMatches(_pattern("[A;!#6;!#1;!#0]~*"))}
    for atoms in components(molecule, others - taken):
        yield piece(molecule, atoms), atoms


def _rings(molecule: Any) -> Iterator[tuple[str, Collection[int]]]:
    """Fused rings are one group, and so is a ring with its =O."""
    inside = {at for atoms in molecule.GetRingInfo().AtomRings() for at in atoms}
    inside |= {at for _, at in molecule.GetSubstructMatches(_pattern("[R]=[D1]"))}
    links, everything = molecule.GetSubstructMatches(_pattern("[R]!@[R]")), _atoms(molecule)
    for atoms in components(molecule, inside, links):
        smiles = Chem.MolToSmiles(replaced(molecule, everything - atoms), isomericSmiles=False)
        yield _ring_names().get(smiles, smiles), atoms


def _brics(molecule: Any) -> Iterator[tuple[str, Collection[int]]]:
    bonds = [ends for ends, _ in BRICS.FindBRICSBonds(molecule)]
    for atoms in components(molecule, _atoms(molecule), bonds):
        yield piece(molecule, atoms), atoms


def _scaffold(molecule: Any) -> Iterator[tuple[str, Collection[int]]]:
    scaffold = MurckoScaffold.GetScaffoldForMol(numbered(molecule))
    inside = {atom.GetIntProp(NUMBER) for atom in scaffold.GetAtoms()}
    if inside:
        smiles = Chem.MolToSmiles(scaffold, isomericSmiles=False)
        yield f"scaffold {_ring_names().get(smiles, smiles)}", inside
    attached = {at for part in Chem.GetMolFrags(molecule) if inside & set(part) for at in part}
    for atoms in components(molecule, attached - inside):
        yield f"side chain {piece(molecule, atoms)}", atoms


def _matching(patterns: Mapping[str, Any], molecule: Any) -> Iterator[tuple[str, Collection[int]]]:
    for kind, pattern in patterns.items():
        places = [atom.GetIdx() for atom in pattern.GetAtoms() if atom.GetAtomMapNum()]
        # Matches on the same atoms may differ in which of them are the group.
        matches = molecule.GetSubstructMatches(
            pattern, uniquify=not places, useChirality=True, maxMatches=100_000
        )
        atom_sets = {tuple(sorted([match[at] for at in places] or match)) for match in matches}
        yield from ((kind, atoms) for atoms in sorted(atom_sets))


def _pattern(smarts: Any) -> Any:
    pattern = _compiled(smarts.strip()) if isinstance(smarts, str) else None
    if pattern is None or not pattern.GetNumAtoms():
        raise ValueError(
            f"{smarts!r} in groups= is not a SMARTS that RDKit can read. Give each group as a "
            "pattern, such as {'acid': 'C(=O)[OH]'}."
        )
    return pattern


@cache
def _compiled(smarts: str) -> Any:
    with rdBase.BlockLogs():
        pattern = Chem.MolFromSmarts(smarts)
        # Hydrogens are not atoms here, so O[H] would match nothing.
        return None if pattern is None else Chem.MergeQueryHs(pattern)


@cache
def _ring_names() -> dict[str, str]:
    return {Chem.CanonSmiles(smiles): name for name, smiles in RINGS.items()}


def _atoms(molecule: Any) -> set[int]:
    return set(range(molecule.GetNumAtoms()))


def _with_hydrogens(molecule: Any, atoms: Collection[int]) -> tuple[int, ...]:
    """Deuterium is an atom of its own."""
    near = (other for at in atoms for other in molecule.GetAtomWithIdx(at).GetNeighbors())
    return tuple(sorted({*atoms, *(atom.GetIdx() for atom in near if atom.GetAtomicNum() == 1)}))
