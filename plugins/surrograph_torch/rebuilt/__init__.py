"""`Rebuilt` for PyG and DGL models. Importing this package imports no torch."""

from typing import Any

from surrograph import hookimpl
from surrograph.extend import Adapter, Options, Rebuilt


@hookimpl
def surrograph_adapter(model: Any, graph: Any, options: Options) -> Adapter | None:
    if not isinstance(graph, Rebuilt):
        return None
    from surrograph_torch.rebuilt.adapter import RebuiltAdapter

    return RebuiltAdapter(model, graph, options)
