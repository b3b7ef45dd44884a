"""What it takes to explain a torch model on any framework's graphs. See docs/plugins.md.

Write a `Framework`, and return `TorchAdapter(framework)` from the hook `surrograph_adapter`.
Importing this package imports no torch; using one of its names does.
"""

import importlib
import sys
from typing import TYPE_CHECKING, Any

from surrograph import hookimpl
from surrograph.extend import Adapter, Options, Rebuilt, Weights

if TYPE_CHECKING:
    from surrograph_torch.adapter import TorchAdapter
    from surrograph_torch.calls import Call
    from surrograph_torch.framework import Framework, PreparedCall
    from surrograph_torch.inputs.kinds import Candidates, Input
    from surrograph_torch.tracing.tracer import Tracer

__all__ = ["Call", "Candidates", "Framework", "Input", "PreparedCall", "TorchAdapter", "Tracer"]

_MODULES = {
    "Call": "calls",
    "Candidates": "inputs.kinds",
    "Framework": "framework",
    "Input": "inputs.kinds",
    "PreparedCall": "framework",
    "TorchAdapter": "adapter",
    "Tracer": "tracing.tracer",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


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
