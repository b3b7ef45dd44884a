"""PyTorch Geometric models and graphs. Importing this package imports no torch."""

import importlib
import sys
from typing import TYPE_CHECKING, Any

from surrograph import hookimpl
from surrograph.extend import Adapter, Options

if TYPE_CHECKING:
    from surrograph_pyg._demo import karate_club

__all__ = ["karate_club"]

_HOMES = {"karate_club": "_demo"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


@hookimpl
def surrograph_adapter(model: Any, graph: Any, options: Options) -> Adapter | None:
    # Whoever holds a PyG graph has imported PyG.
    pyg = sys.modules.get("torch_geometric.data")
    if pyg is None or not isinstance(graph, pyg.Data | pyg.HeteroData):
        return None
    from surrograph_pyg._adapter import PyGAdapter

    return PyGAdapter(model, graph, options)


@hookimpl
def surrograph_split(graphs: Any) -> Any:
    pyg = sys.modules.get("torch_geometric.data")
    return graphs.to_data_list() if pyg is not None and isinstance(graphs, pyg.Batch) else None
