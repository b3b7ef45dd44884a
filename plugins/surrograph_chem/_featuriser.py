"""Calling the user's featuriser, and finding which of its nodes are which atoms."""

import copy
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from rdkit import Chem, rdBase

from surrograph import Graph, ModelError
from surrograph.extend import Noise
from surrograph_chem._forms import in_form_of
from surrograph_chem._molecule import NUMBER, Molecule, Written, numbered
from surrograph_torch.arrays import Ints

# One molecule from either end. Its bonds alone tell all its atoms apart, so a featuriser that sorts
# atoms in any way gives other edges for one of the two.
_PROBES = ("OCC(C)CCN", "NCCC(C)CO")
_NO_MAP = "Leave out replacement=None: the default featurises again, and needs no such match."


class Featuriser:
    """It may take a SMILES, a Mol or both. The form that the user gave is tried first."""

    def __init__(self, function: Any) -> None:
        if not callable(function):
            raise TypeError(
                "The featuriser is a function from a SMILES or a Mol to the model's graph, such as "
                f"torch_geometric.utils.from_smiles; got {type(function).__name__}."
            )
        self._function = function
        self._takes_text: bool | None = None
        self._keeps_order: bool | None = None

    def original(self, molecule: Molecule) -> Any:
        """The graph of the molecule as the user gave it."""
        forms = [molecule.is_text, not molecule.is_text]
        errors = {}
        for text in forms if self._takes_text is None else [self._takes_text]:
            try:
                with Noise(()).borrowed(), rdBase.BlockLogs():
                    graph = self._call(molecule.smiles if text else Chem.Mol(molecule.given))
            except Exception as error:  # the user's code may fail in any way on the wrong form
                errors["a SMILES" if text else "a Mol"] = error
            else:
                self._takes_text = text
                return graph
        told = "".join(f" Given {form}: {_brief(error)}." for form, error in errors.items())
        raise ModelError(
            f"The featuriser failed on {molecule.smiles}.{told} It must take one SMILES or Mol and "
            "return one PyG Data or DGLGraph."
        ) from next(iter(errors.values()))

    def edited(self, molecule: Molecule, original: Any, edited: Any) -> Any:
        """The graph of what is left of `molecule`, in the form of its `original` one."""
        written = Written.of(edited)
        try:
            return _shaped_like(original, self._of(written, molecule))
        except Exception as error:
            raise ModelError(
                f"The featuriser failed on {written.smiles}, made from {molecule.smiles}: "
                f"{_brief(error)}. It must take any valid molecule, also one with no bond or in "
                "several pieces. Or pass replacement=None, to delete atoms from the graph instead."
            ) from error

    def owners(self, molecule: Molecule, original: Any, edges_of: Callable[[Any], Graph]) -> Ints:
        """For each node of `original`, the atom of `molecule.heavy` that it is or hangs on."""
        featurised = molecule.heavy if self._takes_text else molecule.given
        graph = edges_of(original)
        if (matched := _with_bonds_of(graph, numbered(featurised))) is None:
            raise ValueError(
                f"The featuriser's {graph.num_nodes} nodes and their edges are not the atoms and "
                f"bonds of {molecule.smiles} in RDKit's order. It may sort atoms, add nodes or "
                f"drop a counter-ion. {_NO_MAP}"
            )
        kept = self._probe(molecule, edges_of)
        if kept is False or (kept is None and not _bonds_tell_all(matched)):
            why = "sorts atoms" if kept is False else "could not be tested on another molecule"
            raise ValueError(
                f"The featuriser {why}, so it is not known which node is which atom of "
                f"{molecule.smiles}. {_NO_MAP}"
            )
        numbers = range(featurised.GetNumAtoms()) if self._takes_text else molecule.numbers
        places = {number: at for at, number in enumerate(numbers)}

        def owner(atom: Any) -> int:
            known = (
                a.GetIntProp(NUMBER) for a in (atom, *atom.GetNeighbors()) if a.HasProp(NUMBER)
            )
            return next(places[number] for number in known if number in places)

        return np.array([owner(atom) for atom in matched.GetAtoms()])

    def _probe(self, molecule: Molecule, edges_of: Callable[[Any], Graph]) -> bool | None:
        """Whether nodes come in the atoms' order; None if the featuriser refuses the test."""
        if self._keeps_order is None:
            with suppress(Exception), Noise(()).borrowed():
                graphs = [edges_of(self._of(Written(s, []), molecule)) for s in _PROBES]
                matches = map(_with_bonds_of, graphs, map(Chem.MolFromSmiles, _PROBES))
                self._keeps_order = all(match is not None for match in matches)
        return self._keeps_order

    def _of(self, written: Written, like: Molecule) -> Any:
        given = written.smiles if self._takes_text else in_form_of(written, like)
        return self._call(given)

    def _call(self, given: Any) -> Any:
        graph = self._function(given)
        if not hasattr(graph, "num_nodes"):
            raise TypeError(f"it returned {type(graph).__name__}, not a graph")
        return copy.copy(graph)  # a featuriser with a cache gives one object for twin groups


def _shaped_like(original: Any, graph: Any) -> Any:
    """With no bond, `torch.tensor([])` has neither the shape nor the type that a model needs."""
    if not hasattr(graph, "to_dict"):
        return graph
    for name, value in graph.to_dict().items():
        usual: Any = getattr(original, str(name), None)
        if getattr(value, "shape", None) == (0,) and hasattr(usual, "new_empty"):
            shape = list(usual.shape)
            shape[original.__cat_dim__(name, usual)] = 0
            graph[name] = usual.new_empty(shape)
    return graph


def _with_bonds_of(graph: Graph, molecule: Any) -> Any:
    """The molecule, with or without hydrogens, whose bonds are just the graph's edges; or None."""
    edges = {frozenset(ends) for ends in graph.edge_index.T.tolist() if ends[0] != ends[1]}
    for form in molecule, Chem.AddHs(molecule), Chem.RemoveHs(molecule):
        bonds = {frozenset((b.GetBeginAtomIdx(), b.GetEndAtomIdx())) for b in form.GetBonds()}
        if form.GetNumAtoms() == graph.num_nodes and bonds == edges:
            return form
    return None


def _bonds_tell_all(molecule: Any) -> bool:
    """Whether atoms that bare bonds cannot tell apart are alike anyway, unlike C-C-O's ends."""
    bare = Chem.RWMol()
    for _ in molecule.GetAtoms():
        bare.AddAtom(Chem.Atom(0))
    for bond in molecule.GetBonds():
        bare.AddBond(bond.GetBeginAtomIdx(), bond.GetEndAtomIdx(), Chem.BondType.SINGLE)
    bare.UpdatePropertyCache()
    with_elements, without_elements = (
        set(Chem.CanonicalRankAtoms(m, breakTies=False)) for m in (molecule, bare)
    )
    return len(with_elements) == len(without_elements)


def _brief(error: Exception) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())[:200].rstrip('.')}"
