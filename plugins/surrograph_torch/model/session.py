"""Readying a user's model for perturbed graphs, and putting it back as it was found."""

import sys
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from types import BuiltinFunctionType, FunctionType
from typing import Any

import torch
from torch import nn

from surrograph.extend import Noise
from surrograph_torch.model.modules import layers_of
from surrograph_torch.model.state import TORCH_OWN, Snapshot, holds_tensors, scripted_attributes

# A layer that caches its graph ignores deletions, and would keep a perturbed graph afterwards.
# Turning the flag off is not enough: a filled cache is still read. DGL refuses a node that has
# lost all its incoming edges.
_SETTINGS = {"cached": False, "_cached": False, "_allow_zero_in_degree": True}
_NO_SETTING = TORCH_OWN | _SETTINGS.keys()
_PLAIN = (int, float, str, FunctionType, BuiltinFunctionType)


def settings_of(layers: Iterable[nn.Module]) -> Hashable:
    """What can be changed in a model, short of its tensors, and stays the same in a session."""
    settings: list[Hashable] = []
    for layer in layers:
        settings += (id(layer), *layer._forward_hooks, *layer._forward_pre_hooks)
        for name, value in vars(layer).items():
            # NaN is unequal to itself, and would make every model look changed.
            if name not in _NO_SETTING and isinstance(value, _PLAIN) and value == value:
                settings.append(value)
    return tuple(settings)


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
        original = Snapshot([*layers, *helpers], thorough)
        undo.callback(original.restore, True)
        changed = [layer for layer in layers if _turn_off_caches(layer)]
        if module is not None and training:
            module.eval()
        yield Snapshot([*layers, *helpers], thorough, original) if changed or training else original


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


def _turn_off_caches(layer: nn.Module) -> bool:
    """Turn off and empty the layer's caches, and say if that changed it."""
    scripted = isinstance(layer, torch.jit.ScriptModule)
    names = scripted_attributes(layer) if scripted else vars(layer).keys() - TORCH_OWN
    changes: dict[str, Any] = {}
    for name in (name for name in names if "cache" in name or name in _SETTINGS):
        value = getattr(layer, name)
        if name in _SETTINGS and isinstance(value, bool):
            if value != _SETTINGS[name]:
                changes[name] = _SETTINGS[name]
        elif (name.startswith("_cached") or "cached" in names) and holds_tensors(value):
            changes[name] = None
    for name, value in changes.items():
        setattr(layer, name, value)
    return bool(changes)
