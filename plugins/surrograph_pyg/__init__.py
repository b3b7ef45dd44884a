"""PyTorch Geometric models and graphs. Importing this package imports no torch."""

import importlib.util
import sys
from functools import partial
from typing import TYPE_CHECKING, Any

from surrograph import hookimpl
from surrograph.extend import Adapter, Options, Tables
from surrograph_pyg._seeds import seeds_of

if TYPE_CHECKING:
    from surrograph_pyg._bridge import SurrographExplainer
    from surrograph_pyg._compare import compare
    from surrograph_pyg._demo import karate_club

__all__ = ["SurrographExplainer", "compare", "karate_club"]

_HOMES = {"SurrographExplainer": "_bridge", "compare": "_compare", "karate_club": "_demo"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


@hookimpl
def surrograph_adapter(model: Any, graph: Any, options: Options) -> Adapter | None:
    # Whoever holds a PyG graph has imported PyG.
    pyg = sys.modules.get("torch_geometric.data")
    if pyg is None or not isinstance(graph, pyg.Data | pyg.HeteroData | pyg.TemporalData):
        return None
    from surrograph_pyg._framework import PyG
    from surrograph_torch import TorchAdapter

    return TorchAdapter(PyG(model, graph, options))


@hookimpl
def surrograph_graph(model: Any, tables: Tables, options: Options) -> Any:
    if "torch_geometric" not in sys.modules:
        return None
    from surrograph_pyg._conversion import to_data

    return to_data(model, tables, options)


@hookimpl
def surrograph_split(graphs: Any) -> Any:
    if (pyg := sys.modules.get("torch_geometric.data")) is None:
        return None
    from surrograph_pyg._layers import send_generated_code_along

    send_generated_code_along()  # these graphs may go to workers before any adapter is made
    return graphs.to_data_list() if isinstance(graphs, pyg.Batch) else None


@hookimpl
def surrograph_seeds(batch: Any) -> Any:
    pyg = sys.modules.get("torch_geometric.data")
    if pyg is None or not isinstance(batch, pyg.Data | pyg.HeteroData):
        return None
    from surrograph_pyg._layers import send_generated_code_along

    send_generated_code_along()
    requests = seeds_of(batch)
    return None if requests is None else (batch, requests)


@hookimpl
def surrograph_demos() -> dict[str, Any]:
    return {name: partial(_load_demo, name) for name in ("karate", "cora")}


def _load_demo(name: str, root: Any) -> Any:
    if not all(map(importlib.util.find_spec, ("torch", "torch_geometric"))):
        raise ImportError("The demo needs PyTorch Geometric: pip install 'surrograph[pyg]'")
    from surrograph_pyg._demo import load

    return load(name, root)
