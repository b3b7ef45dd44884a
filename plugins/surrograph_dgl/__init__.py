"""DGL models and graphs. Importing this package imports neither torch nor DGL."""

import sys
from typing import Any

from surrograph import hookimpl
from surrograph.extend import Adapter, Options


@hookimpl
def surrograph_adapter(model: Any, graph: Any, options: Options) -> Adapter | None:
    if not _is_graph(graph):
        return None
    from surrograph_dgl._adapter import DGLAdapter

    return DGLAdapter(model, graph, options)


@hookimpl
def surrograph_split(graphs: Any) -> Any:
    return sys.modules["dgl"].unbatch(graphs) if _is_graph(graphs) else None


def _is_graph(value: Any) -> bool:
    # Whoever holds a DGL graph has imported DGL.
    return isinstance(value, getattr(sys.modules.get("dgl"), "DGLGraph", ()))
