"""What PyG and DGL share when they make a graph from networkx or pandas input."""

import inspect
from typing import Any

import torch


def packages_of(model: object) -> set[str]:
    """The top-level packages that the classes of a model's layers come from."""
    parts = model if isinstance(model, list | tuple) else [model]
    layers = [
        layer for part in parts if isinstance(part, torch.nn.Module) for layer in part.modules()
    ]
    return {kind.__module__.partition(".")[0] for layer in layers for kind in type(layer).__mro__}


def parameters_of(model: Any) -> dict[str, bool]:
    """The names of its arguments, and whether each is required."""
    try:
        parameters = inspect.signature(getattr(model, "forward", model)).parameters
    except (TypeError, ValueError):  # not callable, or built in
        return {}
    return {name: given.default is given.empty for name, given in parameters.items()}


def tensor_for(model: object, array: Any) -> torch.Tensor:
    """On the model's device and, for fractions, in its precision."""
    weights = model.parameters() if isinstance(model, torch.nn.Module) else ()
    like = next((weight for weight in weights if weight.is_floating_point()), torch.empty(0))
    tensor = torch.tensor(array, device=like.device).contiguous()
    return tensor.to(like.dtype) if tensor.is_floating_point() else tensor
