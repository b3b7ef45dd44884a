"""GAM-GCN: a graph network that is a sum of one small network per feature."""

import sys
from typing import TYPE_CHECKING, Any

import surrograph
from surrograph.extend import Task, Terms

if TYPE_CHECKING:
    from surrograph_gam._model import GAMGCN

__all__ = ["GAMGCN"]


@surrograph.hookimpl
def surrograph_decompose(model: Any, graph: Any, target: Task) -> Terms | None:
    module = sys.modules.get("surrograph_gam._model")
    if module is None or not isinstance(model, module.GAMGCN):
        return None
    from surrograph_gam._terms import terms

    return terms(model, graph, target)


def __getattr__(name: str) -> Any:
    # Plugins are imported at discovery, which must not cost an import of torch.
    if name == "GAMGCN":
        from surrograph_gam._model import GAMGCN

        return GAMGCN
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
