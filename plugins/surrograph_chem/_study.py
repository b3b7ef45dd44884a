"""From a molecule to the graph and options that the core explains."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import numpy as np
from rdkit import Chem

import surrograph as sg
from surrograph.extend import Noise, Options, Rebuilt, result_of, seed_of
from surrograph_chem._atoms import Atoms
from surrograph_chem._deletion import Deletion
from surrograph_chem._edit import read_fragment, replaced
from surrograph_chem._featuriser import Featuriser
from surrograph_chem._groups import Group, finder_for, groups_in
from surrograph_chem._molecule import Molecule, numbered, read
from surrograph_chem._remarks import NO_GROUP, playable, remarks
from surrograph_torch.arrays import Bools

OURS = ("remove", "candidates", "node_names", "node_labels", "hops", "directions")
"""Options that make no sense beside a molecule's groups."""


class Study:
    """What the molecules of one call share. It checks all of that before any is read."""

    def __init__(
        self, model: Any, featuriser: Any, groups: Any, replacement: Any, options: Mapping[str, Any]
    ) -> None:
        if taken := [name for name in options if name in OURS]:
            raise TypeError(f"{taken[0]}= has no use here: the players are those of groups=.")
        self._model, self._featuriser = model, Featuriser(featuriser)
        self._finder, self._replacement = finder_for(groups), replacement
        self._groups_by = groups if isinstance(groups, str) else dict(groups)
        self._fragment = None if replacement is None else read_fragment(replacement)
        seed = seed_of(Options().updated(options).rng)
        # With few players, a table reads best in the order of its effects. This sampler also
        # spares the flips that serve only importance, each of which would be featurised.
        sampler = {} if options.get("rank_by") == "auto" else {"sampler": "poisson"}
        self._options = {**sampler, **options, "rng": seed}
        self._given = {"groups": groups, "replacement": replacement, **options}

    def explain(self, given: Any, **changes: Any) -> sg.Explanation:
        """Its warnings are in the result, and are not raised."""
        molecule, options = read(given), self._options | changes
        groups, left_out = playable(molecule.heavy, groups_in(molecule.heavy, self._finder))
        notes = [*remarks(molecule.heavy, groups, self._replacement), *left_out]
        original = self._featuriser.original(molecule)
        members = {g.name: [molecule.numbers[at] for at in g.atoms] for g in groups}
        playing = sorted({number for numbers in members.values() for number in numbers})
        with _quiet():
            if len(playing) == len(molecule.numbers) and options.get("empty_value") is None:
                notes += self._stand_in_for_nothing(molecule, original, options)
            return sg.explain(
                self._model,
                self._graph(molecule, groups, original, notes),
                remove="nodes",
                groups={name: {"nodes": numbers} for name, numbers in members.items()},
                candidates=playing,
                **options,
            )

    def _graph(
        self, molecule: Molecule, groups: Sequence[Group], original: Any, notes: Sequence[str]
    ) -> Any:
        atoms = Atoms(molecule.smiles, molecule.heavy, molecule.numbers)
        told: dict[str, Any] = {
            "original": original,
            "context": {
                "smiles": molecule.smiles,
                "group_kinds": [g.kind for g in groups],
                "groups_by": self._groups_by,
            },
            "notes": notes,
            "warnings": [] if groups else [NO_GROUP],
        }
        told["context"]["call"] = self._call(molecule)
        if self._replacement is None:
            return Deletion(partial(self._featuriser.owners, molecule, original), atoms, **told)
        return Rebuilt(partial(self._rebuild, molecule, original), atoms, **told)

    def _call(self, molecule: Molecule) -> dict[str, Any]:
        """The user's call, for a report to state. The core adds the options that we do not set."""
        groups = self._given["groups"]
        arguments = {
            "molecule": molecule.smiles if molecule.is_text else "<Mol>",
            "featuriser": "<function>",
            "groups": groups if isinstance(groups, str) else dict(groups),
            "replacement": self._replacement,
        }
        # The core records no default, but these two are not the defaults here.
        for name in ("rank_by", "sampler"):
            if self._given.get(name) == "auto":
                arguments[name] = "auto"
        unless_given = [
            name for name in ("sampler", "empty_value") if self._given.get(name) is None
        ]
        sets = ["remove", "groups", "candidates", *unless_given]
        return {"function": "surrograph_chem.explain", "arguments": arguments, "sets": sets}

    def _rebuild(self, molecule: Molecule, original: Any, node_mask: Bools) -> Any:
        gone = np.flatnonzero(~node_mask).tolist()
        return self._featuriser.edited(
            molecule, original, replaced(numbered(molecule.heavy), gone, self._fragment)
        )

    def _stand_in_for_nothing(
        self, molecule: Molecule, original: Any, options: dict[str, Any]
    ) -> list[str]:
        """Where groups cover the molecule, some samples have no atom. Methane stands for those.

        A featuriser is not written for the empty molecule.
        """
        if self._replacement is None:
            return []
        call_options = {
            name: options[name]
            for name in ("forward", "transform", "inputs", "returns")
            if name in options
        }
        # If the model takes no methane, the core's own note says what stands in.
        with suppress(ValueError), Noise(()).borrowed():
            methane = self._featuriser.edited(molecule, original, Chem.MolFromSmiles("C"))
            exp = sg.explain(self._model, methane, remove="nodes", candidates=[], **call_options)
            each = [result_of(exp.for_model(i)).game.prediction for i in range(exp.n_models)]
            options["empty_value"] = np.mean(each, axis=0).tolist()
            return ["The groups cover the molecule. With all of them gone it counts as methane."]
        return []


def group_kinds(given: Any, groups_by: Any) -> list[str]:
    """The kinds of the groups that would be this molecule's players."""
    molecule = read(given)
    groups, _ = playable(molecule.heavy, groups_in(molecule.heavy, finder_for(groups_by)))
    return [group.kind for group in groups]


@contextmanager
def _quiet() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", sg.SurrographWarning)
        yield
