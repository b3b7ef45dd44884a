"""`explain` and `explain_many`, from SMILES."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import surrograph as sg
from surrograph.extend import progress_bar, result_of
from surrograph_chem._groups import Groups
from surrograph_chem._study import Study

_MOST_WARNINGS = 5
"""Those that quote figures differ for each molecule. All are in the results."""


def explain(
    model: Any,
    molecule: Any,
    featuriser: Callable[[Any], Any],
    *,
    groups: Groups = "functional",
    replacement: str | None = "H",
    **options: Any,
) -> sg.Explanation:
    """Explain a molecule's prediction by its groups.

    An effect is averaged over forms of the molecule in which each other group is there four times
    in five, and is exact for up to ten groups. Where a linking group goes, both sides are capped.
    If the groups cover the molecule, it counts as methane with all of them gone, unless
    `empty_value` is given. With no group, or one that is the whole molecule, the table is empty.

    Parameters
    ----------
    model
        A trained PyG or DGL model of whole graphs. For a list of them, such as retrainings, the
        result is their mean, with intervals that cover the models.
    molecule
        A SMILES string or an RDKit Mol. A Mol that is kekulised, or has hydrogens as atoms, keeps
        that form.
    featuriser
        The function that made the model's training graphs, from a SMILES or from a Mol.
    groups
        "functional", "rings", "brics", "scaffold" (Murcko's, with its side chains), or your own
        SMARTS by name. If a pattern has atoms with a map number, only those are the group. Under
        "functional", an atom goes to its largest group, so an acid's OH is no hydroxyl, and other
        non-aromatic heteroatoms are listed by their SMILES. Fused rings count as one.
    replacement
        What takes a group's place before the molecule is featurised again: "H", or a fragment such
        as "C" or "*OC". With None, the group's nodes are deleted from the graph instead, which
        needs a featuriser that keeps RDKit's order of the atoms.
    **options
        Those of `sg.explain`, such as `returns`, `output` and `forward`.

    Returns
    -------
    surrograph.Explanation
        Its `groups` has a row for each group.

    Examples
    --------
    >>> import surrograph_chem as chem
    >>> from torch_geometric.utils import from_smiles
    >>> def protons(x, edge_index):
    ...     return (x[:, 0] + x[:, 4]).sum().float()
    >>> exp = chem.explain(protons, "OCCCCl", from_smiles, returns="values")
    >>> exp.groups[["group", "coef"]].round(3)
          group  coef
    0    chloro  16.0
    1  hydroxyl   8.0
    """
    exp = Study(model, featuriser, groups, replacement, options).explain(molecule)
    _warn([exp])
    return exp


def explain_many(
    model: Any,
    molecules: Iterable[Any],
    featuriser: Callable[[Any], Any],
    *,
    groups: Groups = "functional",
    replacement: str | None = "H",
    **options: Any,
) -> list[sg.Explanation | sg.Failure]:
    """Explain each of many molecules. `sg.aggregate(results).groups` pools them by kind of group.

    Parameters
    ----------
    molecules
        SMILES strings or RDKit Mols.
    model, featuriser, groups, replacement, **options
        As in `explain`.

    Returns
    -------
    list
        In the order given, with a `Failure` for each molecule that could not be explained.

    Examples
    --------
    >>> import surrograph_chem as chem
    >>> from torch_geometric.utils import from_smiles
    >>> def size(x, edge_index):
    ...     return x.float().new_tensor(len(x))
    >>> results = chem.explain_many(size, ["CCO", "CCC#N"], from_smiles, returns="values")
    >>> [exp.groups["coef"].round(3).item() for exp in results]
    [1.0, 2.0]
    """
    if isinstance(molecules, str) or not isinstance(molecules, Iterable):
        raise TypeError("explain_many takes a list of molecules. For one, use explain.")
    if hasattr(molecules, "columns"):
        raise TypeError("Pass the table's column of SMILES, not the whole table.")
    study, listed = Study(model, featuriser, groups, replacement, options), list(molecules)

    def attempt(molecule: Any, **changes: Any) -> sg.Explanation | sg.Failure:
        try:
            return study.explain(molecule, progress=False, **changes)
        except Exception as error:  # one molecule must not cost the others
            return sg.Failure(molecule, error)

    results = []
    with progress_bar(options.get("progress"), len(listed), "Explaining", "molecule") as bar:
        for molecule in listed:
            results.append(attempt(molecule))
            bar.update()
    if options.get("returns") is None and (common := _common_returns(results)):
        for at, exp in enumerate(results):
            if isinstance(exp, sg.Explanation) and _returns(exp) != common:
                results[at] = attempt(listed[at], returns=common)
    _warn(results)
    return results


def _returns(exp: sg.Explanation) -> str:
    """Of the models themselves, where they agree. Their mean is in probabilities."""
    kinds = {exp.for_model(model).returns for model in range(exp.n_models)}
    return kinds.pop() if len(kinds) == 1 else ""


def _common_returns(results: Sequence[sg.Explanation | sg.Failure]) -> str:
    """One reading of the outputs for all molecules: alone, a label of 0.0 looks like a class."""
    votes = Counter(_returns(exp) for exp in results if isinstance(exp, sg.Explanation))
    return votes.most_common(1)[0][0] if len(votes) > 1 else ""


def _warn(results: Sequence[sg.Explanation | sg.Failure]) -> None:
    """Each warning once, with how many molecules it is about."""
    targets_by_warning: dict[tuple[str, type[sg.SurrographWarning]], list[Any]] = {}
    for exp in results:
        if isinstance(exp, sg.Explanation):
            for text in exp.warnings:
                of_run = text in result_of(exp).run.warnings
                kind = sg.SurrographWarning if of_run else sg.StatisticsWarning
                targets_by_warning.setdefault((text, kind), []).append(exp.target)
    for (text, kind), targets in list(targets_by_warning.items())[:_MOST_WARNINGS]:
        which = f"For {len(targets)} of {len(results)} molecules, such as {targets[0]}: "
        warnings.warn(which + text if len(targets) < len(results) else text, kind, stacklevel=3)
    if failed := [result for result in results if isinstance(result, sg.Failure)]:
        warnings.warn(
            f"{len(failed)} of {len(results)} molecules failed, and have a Failure in their place. "
            f"The first: {failed[0].error}",
            sg.SurrographWarning,
            stacklevel=3,
        )
