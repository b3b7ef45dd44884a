"""Readying a user's model for perturbed graphs, and putting it back as it was found."""

import sys
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from types import BuiltinFunctionType, FunctionType
from typing import Any

import torch
from torch import nn

from surrograph.extend import Noise, referred_to
from surrograph_torch.state import TORCH_OWN, Snapshot, holds_tensors, scripted_attributes

# A layer that caches its graph ignores deletions, and would keep a perturbed graph afterwards.
# Turning the flag off is not enough: a filled cache is still read. DGL refuses a node that has
# lost all its incoming edges.
_SETTINGS = {"cached": False, "_cached": False, "_allow_zero_in_degree": True}
_NO_SETTING = TORCH_OWN | _SETTINGS.keys()
_PLAIN = (int, float, str, FunctionType, BuiltinFunctionType)


def unwrap(model: Any) -> Any:
    """The model inside `torch.compile` or `DataParallel`, which would recompile or split graphs."""
    if isinstance(model, nn.DataParallel | nn.parallel.DistributedDataParallel):
        return unwrap(model.module)
    inner = getattr(model, "_orig_mod", None) if isinstance(model, nn.Module) else None
    return model if inner is None else unwrap(inner)


def parts_of(*callables: Any) -> list[Any]:
    """The modules and other objects that these are, belong to, or refer to."""
    found = {}
    for given in callables:
        for part in referred_to(given, 0 if isinstance(given, nn.Module) else 2):
            found[id(part)] = part
    return list(found.values())


def module_of(*callables: Any) -> nn.Module | None:
    """One module that holds every module among the parts of these."""
    return joined(parts_of(*callables))


def joined(parts: Iterable[Any]) -> nn.Module | None:
    found = [part for part in parts if isinstance(part, nn.Module)]
    if len(found) > 1:
        inner = {id(layer) for module in found for layer in layers_of(module)[1:]}
        found = [module for module in found if id(module) not in inner]
    return None if not found else found[0] if len(found) == 1 else nn.ModuleList(found)


def layers_of(module: nn.Module | None) -> list[nn.Module]:
    """The module and all within it, several times faster than torch lists them."""
    layers = [] if module is None else [module]
    seen = set(map(id, layers))
    for layer in layers:
        for child in layer._modules.values():
            if child is not None and id(child) not in seen:
                seen.add(id(child))
                layers.append(child)
    return layers


def settings_of(layers: Iterable[nn.Module]) -> Hashable:
    """What can be changed in a model, short of its tensors, and stays the same in a session."""
    return tuple(
        (
            id(layer),
            *layer._forward_hooks,
            *layer._forward_pre_hooks,
            *(
                v
                for n, v in vars(layer).items()
                if n not in _NO_SETTING and isinstance(v, _PLAIN) and v == v
            ),
        )
        for layer in layers
    )


@contextmanager
def evaluating(
    module: nn.Module | None,
    device: torch.device,
    noise: Noise | None = None,
    helpers: Sequence[Any] = (),
    thorough: bool = True,
) -> Iterator[Snapshot]:
    """Eval mode, no gradients and no caches; restores the model and the random state.

    Gives the readied model's state, to go back to between calls. Threads take turns, since the
    random state and the compiler's stance are the whole process's.
    """
    if device.type == "cuda":
        torch.cuda.init()  # its generators can be saved only once they exist
    with ExitStack() as undo:
        undo.enter_context((noise or Noise(())).borrowed())
        undo.enter_context(torch.no_grad())
        if "torch._dynamo" in sys.modules and hasattr(torch.compiler, "set_stance"):
            # A compiled part would be compiled again for each size of graph.
            undo.enter_context(torch.compiler.set_stance("force_eager"))
        layers = layers_of(module)
        training = [layer for layer in layers if getattr(layer, "training", False)]
        # A memory of events takes in its pending messages when it leaves training mode.
        thorough |= any(type(layer).train is not nn.Module.train for layer in training)
        found = Snapshot([*layers, *helpers], thorough)
        undo.callback(found.restore, True)
        readied = [layer for layer in layers if _ready(layer)]
        if module is not None and training:
            module.eval()
        yield Snapshot([*layers, *helpers], thorough, found) if readied or training else found


@contextmanager
def differentiating(weights: Sequence[torch.Tensor]) -> Iterator[None]:
    """Gradients on, for a model that works out forces. A `backward()` in it leaves no trace."""
    gradients = [(weight, weight.grad) for weight in weights if weight.requires_grad]
    for weight, _ in gradients:
        weight.grad = None
    try:
        with torch.inference_mode(False), torch.enable_grad():
            yield
    finally:
        for weight, gradient in gradients:
            weight.grad = gradient


def _ready(layer: nn.Module) -> bool:
    """Turn off and empty the layer's caches, and say if that changed it."""
    scripted = isinstance(layer, torch.jit.ScriptModule)
    names = scripted_attributes(layer) if scripted else vars(layer).keys() - TORCH_OWN
    changes: dict[str, Any] = {}
    for name in (name for name in names if "cache" in name or name in _SETTINGS):
        value = getattr(layer, name)
        if name in _SETTINGS and isinstance(value, bool):
            changes |= {name: _SETTINGS[name]} if value != _SETTINGS[name] else {}
        elif (name.startswith("_cached") or "cached" in names) and holds_tensors(value):
            changes[name] = None
    for name, value in changes.items():
        setattr(layer, name, value)
    return bool(changes)
