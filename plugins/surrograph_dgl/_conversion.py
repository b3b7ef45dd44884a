"""A DGL graph from networkx or pandas input."""

import sys
from typing import Any

import dgl

from surrograph.extend import Options, Tables
from surrograph_torch.conversion import packages_of, parameters_of, tensor_for

_UNTYPED_NODES, _UNTYPED_EDGES = "_N", ("_N", "_E", "_N")


def to_dgl_graph(model: Any, tables: Tables, options: Options) -> Any:
    """None unless the model is DGL's."""
    if not _is_for_dgl(model, options):
        return None
    graph = dgl.heterograph(
        {
            kind or _UNTYPED_EDGES: tuple(tensor_for(model, table.ends))
            for kind, table in tables.edges.items()
        },
        {kind or _UNTYPED_NODES: len(table.ids) for kind, table in tables.nodes.items()},
    )
    for kind, table in tables.nodes.items():
        arrays = dict(table.numbers)
        if table.feature_names and table.features is not None:
            arrays["feat"] = table.features
        for name, array in arrays.items():
            graph.nodes[kind or _UNTYPED_NODES].data[name] = tensor_for(model, array)
    for kind, table in tables.edges.items():
        for name, array in table.numbers.items():
            graph.edges[kind or _UNTYPED_EDGES].data[name] = tensor_for(model, array)
    return graph


def _is_for_dgl(model: Any, options: Options) -> bool:
    """By its layers or, if it has none of either framework's, by how it is called."""
    packages = packages_of(model)
    if packages & {"dgl", "torch_geometric"}:
        return "dgl" in packages
    if next(iter(parameters_of(model)), None) in ("g", "graph", "blocks"):
        return True
    return bool(packages or options.forward) and "torch_geometric" not in sys.modules
