"""What the PyG and DGL adapters share. Internal, and importing it imports no torch."""

import sys
from typing import Any

from surrograph import hookimpl
from surrograph.extend import Adapter, Options, Rebuilt, Weights


@hookimpl
def surrograph_adapter(model: Any, graph: Any, options: Options) -> Adapter | None:
    if not isinstance(graph, Rebuilt):
        return None
    from surrograph_torch.rebuilt.adapter import RebuiltAdapter

    return RebuiltAdapter(model, graph, options)


@hookimpl
def surrograph_weights(model: Any) -> Weights | None:
    if "torch" not in sys.modules:
        return None
    from surrograph_torch.weights import weights_of

    return weights_of(model)
