"""GAM-GCN: a graph network that is a sum of one small network per feature."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from surrograph_gam._model import GAMGCN

__all__ = ["GAMGCN"]


def __getattr__(name: str) -> Any:
    # Plugins are imported at discovery, which must not cost an import of torch.
    if name == "GAMGCN":
        from surrograph_gam._model import GAMGCN

        return GAMGCN
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
