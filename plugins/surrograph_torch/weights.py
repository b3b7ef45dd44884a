"""A torch model's layers: resetting them in a copy, and reading what passes between them."""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import Any

import torch
from torch import nn

from surrograph.extend import Weights
from surrograph_torch.model.fingerprints import fingerprint
from surrograph_torch.model.modules import unwrap


def weights_of(model: Any) -> "TorchWeights | None":
    module = unwrap(getattr(model, "__self__", model))
    if not isinstance(module, nn.Module) or next(module.parameters(), None) is None:
        return None
    return TorchWeights(module, getattr(model, "__name__", None) if callable(model) else None)


class TorchWeights(Weights):
    def __init__(self, module: nn.Module, method: str | None) -> None:
        self._module, self._method = module, method

    @cached_property
    def layers(self) -> list[str]:
        return list(_layers(self._module, ""))

    def reset(self, layers: Sequence[str], seed: int) -> Any:
        twin = _copied(self._module)
        devices = {p.device.index for p in twin.parameters() if p.is_cuda}
        with torch.random.fork_rng(devices), torch.no_grad():
            torch.default_generator.manual_seed(seed)
            for index in devices:
                torch.cuda.default_generators[index].manual_seed(seed)
            if set(layers) == set(self.layers):
                _reset(twin)  # with the parameters that belong to no layer
            else:
                for name in layers:
                    _reset(twin.get_submodule(name))
        return getattr(twin, self._method) if self._method else twin

    def mark(self) -> str:
        parameters = (p for p in self._module.parameters() if not nn.parameter.is_lazy(p))
        return fingerprint([type(self._module).__name__, *parameters])

    @contextmanager
    def watching(self) -> Iterator[Callable[[], Any]]:
        """The values are the last with a row per node, before those that the model returns."""
        activations: dict[str, torch.Tensor] = {}

        def before(_: nn.Module, args: Any, kwargs: Any) -> None:
            if "output" in activations:
                activations["hidden"] = activations.pop("output")
            if (rows := _rows([*args, *kwargs.values()][:1])) is not None and len(self.layers) > 1:
                activations["hidden"] = rows

        def after(_: nn.Module, __: Any, output: Any) -> None:
            if (rows := _rows(output)) is not None:
                activations["output"] = rows

        def take() -> Any:
            values = activations.get("hidden", activations.get("output"))
            activations.clear()
            return None if values is None else values.detach().flatten(1).float().cpu().numpy()

        with ExitStack() as hooks:
            for layer in map(self._module.get_submodule, self.layers):
                if not isinstance(layer, torch.jit.ScriptModule):
                    hooks.enter_context(layer.register_forward_pre_hook(before, with_kwargs=True))
                    hooks.enter_context(layer.register_forward_hook(after))
            yield take


def _layers(module: nn.Module, name: str) -> Iterator[str]:
    """A graph layer counts whole, with the small networks inside it."""
    inner = [(n, m) for n, m in module.named_children() if next(m.parameters(), None) is not None]
    passes_messages = hasattr(module, "propagate") or type(module).__module__.startswith("dgl.nn")
    if not inner or passes_messages or (name and list(module.parameters(recurse=False))):
        yield name
    else:
        for child_name, child in inner:
            yield from _layers(child, f"{name}.{child_name}".lstrip("."))


def _copied(module: nn.Module) -> nn.Module:
    # A model may have kept activations from training, which deepcopy refuses.
    kept = (value for layer in module.modules() for value in vars(layer).values())
    memo = {id(v): v.detach() for v in kept if isinstance(v, torch.Tensor) and not v.is_leaf}
    with torch.inference_mode(False):
        return copy.deepcopy(module, memo)


def _reset(layer: nn.Module) -> None:
    parameters = [p for p in layer.parameters() if not nn.parameter.is_lazy(p)]
    sizes = [p.float().square().mean().sqrt() for p in parameters]
    for parameter in parameters:
        if parameter.is_floating_point():
            parameter.fill_(torch.nan)
    # Inner parts go first, as when the model was made: a layer may overrule their defaults.
    for part in reversed(list(layer.modules())):
        getattr(part, "reset_parameters", getattr(part, "_reset_parameters", lambda: None))()
    for parameter, size in zip(parameters, sizes, strict=True):
        if parameter.isnan().any():  # no layer knows how it began
            parameter.normal_().mul_(size)


def _rows(value: Any) -> torch.Tensor | None:
    while isinstance(value, list | tuple | dict) and value:
        value = next(iter(value.values() if isinstance(value, dict) else value))
    dense = isinstance(value, torch.Tensor) and value.layout == torch.strided
    return (
        value if dense and value.is_floating_point() and value.ndim > 1 and len(value) > 1 else None
    )
