"""Readying a user's model for perturbed graphs, and putting it back as it was found."""

import inspect
import random
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import nn

# A layer that caches its graph ignores deletions, and would keep a perturbed graph afterwards.
# Turning the flag off is not enough: a filled cache is still read. DGL refuses a node that has
# lost all its incoming edges.
_SETTINGS = {"cached": False, "_cached": False, "_allow_zero_in_degree": True}
_SCRIPTED_CACHES = ("_cached_edge_index", "_cached_adj_t", "_cached_x")
# Larger buffers are tables, which are not worth a copy for every explanation.
_LARGEST_SAVED = 1 << 16


def unwrap(model: Any) -> Any:
    """The model inside `torch.compile` or `DataParallel`, which would recompile or split graphs."""
    if isinstance(model, nn.DataParallel | nn.parallel.DistributedDataParallel):
        return unwrap(model.module)
    inner = getattr(model, "_orig_mod", None) if isinstance(model, nn.Module) else None
    return model if inner is None else unwrap(inner)


def module_of(*callables: Any) -> nn.Module | None:
    """One module that holds every module that these are, belong to, or refer to."""
    found = list({id(m): m for given in callables for m in _modules(given, 2)}.values())
    return None if not found else found[0] if len(found) == 1 else nn.ModuleList(found)


def _modules(value: Any, depth: int) -> Iterator[nn.Module]:
    value = value.__self__ if inspect.ismethod(value) else value
    if isinstance(value, nn.Module):
        yield value
    elif depth and not isinstance(value, type) and not inspect.ismodule(value):
        held = list(getattr(value, "__dict__", {}).values())
        if isinstance(value, partial):
            held = [value.func, *value.args, *value.keywords.values()]
        elif inspect.isfunction(value):
            with suppress(ValueError):  # a variable of the closure that is not set yet
                names = inspect.getclosurevars(value)
                held = [*names.nonlocals.values(), *names.globals.values()]
            held += value.__defaults__ or ()
        for item in held:
            yield from _modules(item, depth - 1)


@contextmanager
def evaluating(module: nn.Module | None, device: torch.device) -> Iterator[Callable[[], None]]:
    """Eval mode, no gradients and no caches; restores every attribute and the random state.

    Gives a function to call after each forward pass, which empties what that pass cached.
    """
    with ExitStack() as undo:
        undo.enter_context(torch.no_grad())
        undo.enter_context(torch.random.fork_rng([device] if device.type == "cuda" else []))
        undo.callback(random.setstate, random.getstate())
        undo.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
        if "torch._dynamo" in sys.modules and hasattr(torch.compiler, "set_stance"):
            # A compiled part would be compiled again for each size of graph.
            undo.enter_context(torch.compiler.set_stance("force_eager"))
        layers = [] if module is None else list(module.modules())
        for layer in layers:
            _ready(layer, undo)
        if module is not None and any(getattr(layer, "training", False) for layer in layers):
            module.eval()
        states = (state for layer in layers for state in (vars(layer), layer._buffers))
        empty = [(s, name) for s in states for name, value in s.items() if value is None]
        yield partial(_forget, empty)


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
        for buffer in layer._buffers.values():
            plain = type(buffer) is torch.Tensor and not buffer.is_inference()
            if buffer is not None and plain and buffer.numel() <= _LARGEST_SAVED:
                undo.callback(_refill, buffer, buffer._version, buffer.clone())
    for name in names:
        if name in _SETTINGS and isinstance(getattr(layer, name), bool):
            setattr(layer, name, _SETTINGS[name])
        elif name.startswith("_cached") and _holds_tensors(getattr(layer, name)):
            setattr(layer, name, None)


def _holds_tensors(value: Any) -> bool:
    # torch_sparse's matrix is no Tensor.
    return isinstance(value, torch.Tensor | tuple) or type(value).__name__ == "SparseTensor"


def _forget(empty: list[tuple[Any, str]]) -> None:
    for state, name in empty:
        if name in state and state[name] is not None and _holds_tensors(state[name]):
            state[name] = None


def _restore(state: dict[str, Any], saved: dict[str, Any]) -> None:
    for name in state.keys() - saved.keys():
        del state[name]
    state.update(saved)


def _refill(buffer: torch.Tensor, version: int, saved: torch.Tensor) -> None:
    if buffer._version != version:
        buffer.copy_(saved)
