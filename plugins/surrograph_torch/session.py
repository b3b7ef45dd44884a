"""Readying a user's model for perturbed graphs, and putting it back as it was found."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import nn

# A layer that caches its graph ignores deletions, and would keep a perturbed graph afterwards.
# Turning the flag off is not enough: a filled cache is still read. DGL refuses a node that has
# lost all its incoming edges.
_SETTINGS = {"cached": False, "_cached": False, "_allow_zero_in_degree": True}
_SCRIPTED_CACHES = ("_cached_edge_index", "_cached_adj_t", "_cached_x")


def unwrap(model: Any) -> Any:
    """The model inside `torch.compile` or `DataParallel`, which would recompile or split graphs."""
    if isinstance(model, nn.DataParallel | nn.parallel.DistributedDataParallel):
        return unwrap(model.module)
    inner = getattr(model, "_orig_mod", None) if isinstance(model, nn.Module) else None
    return model if inner is None else unwrap(inner)


def module_of(model: Any) -> nn.Module | None:
    """The module itself, or the owner of a bound method."""
    owner = getattr(model, "__self__", model)
    return owner if isinstance(owner, nn.Module) else None


@contextmanager
def evaluating(module: nn.Module | None, device: torch.device) -> Iterator[None]:
    """Eval mode, no gradients and no caches; restores every attribute and the random state."""
    with ExitStack() as undo:
        undo.enter_context(torch.no_grad())
        undo.enter_context(torch.random.fork_rng([device] if device.type == "cuda" else []))
        if module is not None:
            for layer in module.modules():
                _ready(layer, undo)
            module.eval()
        yield


def _ready(layer: nn.Module, undo: ExitStack) -> None:
    if isinstance(layer, torch.jit.ScriptModule):
        # Its attributes live outside Python, and can only be asked for by name.
        names = [n for n in ("training", *_SETTINGS, *_SCRIPTED_CACHES) if layer._c.hasattr(n)]
        for name in names:
            undo.callback(setattr, layer, name, getattr(layer, name))
    else:
        names = list(vars(layer))
        for state in (vars(layer), layer._buffers):
            undo.callback(_restore, state, dict(state))
    for name in names:
        if name in _SETTINGS and isinstance(getattr(layer, name), bool):
            setattr(layer, name, _SETTINGS[name])
        elif name.startswith("_cached"):
            setattr(layer, name, None)


def _restore(state: dict[str, Any], saved: dict[str, Any]) -> None:
    for name in state.keys() - saved.keys():
        del state[name]
    state.update(saved)
