"""Explain a molecule's prediction by its groups. Importing this package imports no RDKit."""

import importlib.util
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from surrograph import Graph, hookimpl
from surrograph.extend import Adapter, Options, Task
from surrograph_chem._atoms import Atoms
from surrograph_chem._deletion import Deletion, DeletionAdapter

if TYPE_CHECKING:
    from surrograph_chem._explain import explain, explain_many
    from surrograph_chem._groups import find_groups

__all__ = ["explain", "explain_many", "find_groups"]

_HOMES = {"explain": "_explain", "explain_many": "_explain", "find_groups": "_groups"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if importlib.util.find_spec("rdkit") is None:
        raise ImportError(f"{__name__}.{name} needs RDKit: pip install 'surrograph[chem]'")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


@hookimpl
def surrograph_adapter(model: Any, graph: Any, options: Options) -> Adapter | None:
    return DeletionAdapter(model, graph, options) if isinstance(graph, Deletion) else None


@hookimpl(tryfirst=True)
def surrograph_task(graph: Graph, request: Mapping[str, Any]) -> Task | None:
    if request or not isinstance(graph, Atoms):
        return None
    return Task("graph", (), graph.smiles, f"the molecule {graph.smiles}")


@hookimpl
def surrograph_group_kinds(graph: Any, context: Mapping[str, Any]) -> list[str] | None:
    if "groups_by" not in context:
        return None
    from surrograph_chem._study import group_kinds

    return group_kinds(graph, context["groups_by"])
