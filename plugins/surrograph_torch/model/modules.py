"""Finding the torch modules behind whatever the user passes as a model."""

from collections.abc import Iterable
from typing import Any

from torch import nn

from surrograph.extend import referred_to


def unwrap(model: Any) -> Any:
    """The model inside `torch.compile` or `DataParallel`, which would recompile or split graphs."""
    if isinstance(model, nn.DataParallel | nn.parallel.DistributedDataParallel):
        return unwrap(model.module)
    inner = getattr(model, "_orig_mod", None) if isinstance(model, nn.Module) else None
    return model if inner is None else unwrap(inner)


def parts_of(*callables: object) -> list[Any]:
    """The modules and other objects that these are, belong to, or refer to."""
    parts = {}
    for given in callables:
        for part in referred_to(given, 0 if isinstance(given, nn.Module) else 2):
            parts[id(part)] = part
    return list(parts.values())


def module_of(*callables: object) -> nn.Module | None:
    """One module that holds every module among the parts of these."""
    return joined(parts_of(*callables))


def joined(parts: Iterable[object]) -> nn.Module | None:
    """The one module among `parts`, or a list of those that lie in no other."""
    modules = [part for part in parts if isinstance(part, nn.Module)]
    if len(modules) > 1:
        inner = {id(layer) for module in modules for layer in layers_of(module)[1:]}
        modules = [module for module in modules if id(module) not in inner]
    if len(modules) > 1:
        return nn.ModuleList(modules)
    return modules[0] if modules else None


def layers_of(module: nn.Module | None) -> list[nn.Module]:
    """The module and all within it, several times faster than torch lists them."""
    layers = [] if module is None else [module]
    visited = set(map(id, layers))
    for layer in layers:
        for child in layer._modules.values():
            if child is not None and id(child) not in visited:
                visited.add(id(child))
                layers.append(child)
    return layers
