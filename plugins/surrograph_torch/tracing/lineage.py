"""What went into each tensor of one forward pass: which weights, and whether a squashing step."""

from dataclasses import dataclass
from typing import Any

import torch
from torch.utils.weak import WeakIdKeyDictionary

from surrograph_torch.tensors import tensors_in
from surrograph_torch.tracing.frozen_noise import FrozenNoise

# Whatever makes a probability, or its logarithm, out of a score goes through one of these.
_SQUASHING = {
    *("sigmoid", "special_expit", "hardsigmoid", "log_sigmoid", "softplus", "softmax"),
    *("log_softmax", "gumbel_softmax", "exp", "expm1", "log", "log1p", "erf", "special_ndtr"),
    *("tanh", "hardtanh", "clamp", "clip"),
}


@dataclass(frozen=True)
class Origin:
    weights: frozenset[int] = frozenset()
    """The ids of the parameters that the tensor was computed from."""
    is_score: bool = False
    """Whether some weight reaches the tensor with no squashing step on the way."""


class Lineage(FrozenNoise):
    """Follows a pass, after which `origin` answers for any tensor that is still alive."""

    def __init__(self) -> None:
        super().__init__()
        self._origins: Any = WeakIdKeyDictionary()

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = super().__torch_function__(func, types, args, kwargs)
        name = getattr(func, "__name__", "")
        written = tensors_in(args[0] if name == "__setitem__" else result)
        if not written:
            return result
        operands = [self.origin(tensor) for tensor in tensors_in((args, kwargs))]
        origin = Origin(
            frozenset().union(*(operand.weights for operand in operands)),
            name.rstrip("_") not in _SQUASHING and any(operand.is_score for operand in operands),
        )
        for tensor in written:
            self._origins[tensor] = origin
        return result

    def origin(self, tensor: torch.Tensor) -> Origin:
        """Nothing is known of what compiled code made."""
        if isinstance(tensor, torch.nn.Parameter):
            return Origin(frozenset([id(tensor)]), is_score=True)
        return self._origins.get(tensor, Origin())
