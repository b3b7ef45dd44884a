"""Captum's attribution methods, applied to PyG's masks on messages. Their scores are signed."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import nn
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from surrograph_pyg._peers_case import CannotRun, Case
from surrograph_torch.arrays import Floats

_ACTIVATIONS: dict[Any, Callable[..., nn.Module]] = {
    **dict.fromkeys((F.relu, torch.relu, torch.Tensor.relu), lambda inplace=False: nn.ReLU()),
    **dict.fromkeys((torch.tanh, torch.Tensor.tanh), nn.Tanh),
    **dict.fromkeys((torch.sigmoid, torch.Tensor.sigmoid), nn.Sigmoid),
    F.elu: lambda alpha=1.0, inplace=False: nn.ELU(alpha),
    F.leaky_relu: lambda negative_slope=0.01, inplace=False: nn.LeakyReLU(negative_slope),
}


def gradient(cases: Sequence[Case]) -> Iterator[Floats]:
    for case in cases:
        yield _attribute(case, _captum().Saliency(_on_masks(case)), abs=False)


def integrated_gradients(cases: Sequence[Case], n_steps: int = 50) -> Iterator[Floats]:
    for case in cases:
        method = _captum().IntegratedGradients(_on_masks(case))
        yield _attribute(case, method, n_steps=n_steps, internal_batch_size=1)


def deeplift(cases: Sequence[Case]) -> Iterator[Floats]:
    for case in cases:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Setting forward, backward hooks")
            scores = _attribute(case, _captum().DeepLift(_Pair(case)))
        yield scores


def _captum() -> Any:
    try:
        import captum.attr
    except ImportError as error:
        raise CannotRun("It needs Captum: pip install 'surrograph[compare]'") from error
    return captum.attr


def _on_masks(case: Case) -> Callable[..., torch.Tensor]:
    return lambda *masks: case.value(dict(zip(case.ones, masks, strict=True)), case.stack)


def _attribute(case: Case, method: Any, **settings: Any) -> Floats:
    attributions = method.attribute(tuple(case.ones.values()), **settings)
    return case.scores(dict(zip(case.ones, attributions, strict=True)))


class _Pair(nn.Module):
    """The graph beside its baseline, with a module for each activation of the nodes' values.

    DeepLIFT runs both in one batch, and applies its rule only to modules that are called once.
    Without this it would be a plain gradient on a model that calls `x.relu()`.
    """

    def __init__(self, case: Case) -> None:
        super().__init__()
        self.activations = nn.ModuleList()
        stack = case.stacked(2)
        lengths = {2, *map(len, stack.nodes)}

        # A closure hides the model's own activation modules from Captum.
        def run(masks: Sequence[torch.Tensor]) -> torch.Tensor:
            with _Reroute(self.activations, lengths):
                return case.value(dict(zip(case.ones, masks, strict=True)), stack)

        self.run, ones = run, list(case.ones.values())
        together = run([torch.cat([mask, 0 * mask]) for mask in ones])
        apart = torch.cat([_on_masks(case)(*(kept * m for m in ones)) for kept in (1, 0)])
        if not torch.allclose(together, apart, rtol=1e-3, atol=1e-4):
            raise CannotRun("It runs two graphs in one batch, which changes this model's output.")

    def forward(self, *masks: torch.Tensor) -> torch.Tensor:
        return self.run(masks)


class _Reroute(TorchFunctionMode):
    """Sends the n-th activation of a forward pass through the n-th module, made when first met."""

    def __init__(self, modules: nn.ModuleList, lengths: set[int]) -> None:
        super().__init__()
        self.modules, self.lengths, self.count = modules, lengths, 0

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        masked = func in _ACTIVATIONS and args[0].requires_grad and args[0].ndim
        if not masked or len(args[0]) not in self.lengths:
            return func(*args, **(kwargs or {}))
        if self.count == len(self.modules):
            self.modules.append(_ACTIVATIONS[func](*args[1:], **(kwargs or {})))
        self.count += 1
        return self.modules[self.count - 1](args[0])
