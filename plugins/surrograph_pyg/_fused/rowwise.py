"""The torch operations that treat each row on its own, rewritten for a last axis of samples.

`translate` gets a call as the user's code made it, and either refuses it or returns which of its
tensors have a row per node, with a function of those tensors in the layout (rows, ..., samples).
"""

import string
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor

from surrograph.extend import Ints

from .gates import Gates
from .values import NotFusable, Stage, Value

Replay = tuple[list[Tensor], Callable[..., Tensor]]

_ELEMENTWISE = """
    abs add celu clamp clamp_max clamp_min clip cos div elu eq erf exp expm1 ge gelu gt hardshrink
    hardsigmoid hardswish hardtanh le leaky_relu lerp log log1p log_sigmoid lt masked_fill maximum
    minimum mish mul nan_to_num ne neg pow reciprocal relu relu6 rsqrt rsub selu sigmoid sign silu
    sin softplus softshrink softsign sqrt square sub tanh tanhshrink threshold _threshold
    true_divide where addcmul __add__ __radd__ __sub__ __rsub__ __mul__ __rmul__ __truediv__
    __rtruediv__ __rdiv__ __pow__ __rpow__ __eq__
"""
# Operations along an axis: the position of `dim` among the arguments, and its default.
_AXES: dict[str, tuple[int, int | None]] = {
    **dict.fromkeys(["softmax", "log_softmax", "logsumexp", "cumsum", "prod"], (1, None)),
    **dict.fromkeys(["sum", "mean", "amax", "amin", "max", "min", "std", "var"], (1, None)),
    **dict.fromkeys(["norm", "linalg_norm", "linalg_vector_norm"], (2, None)),
    "normalize": (2, 1),
    "glu": (1, -1),
    "index_select": (1, None),
    "chunk": (2, 0),
    "split": (2, 0),
    "unbind": (1, 0),
}


class RowWise(Value):
    """A function of the same rows of its operands."""

    def __init__(
        self,
        operands: Sequence[Value | Tensor],
        row_shape: Sequence[int],
        function: Callable[..., Tensor],
        name: str = "",
    ) -> None:
        super().__init__(operands, row_shape)
        self.function, self.name = function, name

    def stage(self, rows: Ints, gates: Gates) -> Stage:
        return Stage([(operand, rows) for operand in self.operands], self.function)


@dataclass
class Call:
    """One call of a torch function, and which of its tensors deletions change."""

    name: str
    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    varies: Callable[[Tensor], bool]
    num_rows: int

    def get(self, position: int, name: str, default: Any = None) -> Any:
        return self.args[position] if position < len(self.args) else self.kwargs.get(name, default)

    def first(self) -> Tensor:
        """The first argument, which must be the only one that varies."""
        rest = tensors_in((self.args[1:], self.kwargs))
        self.require(bool(self.args) and not any(map(self.varies, rest)))
        return self.args[0]

    def require(self, condition: bool) -> None:
        if not condition:
            raise NotFusable(f"the model uses {self.name} in a way that is not row by row")

    def axis(self, dim: Any, ndim: int) -> int:
        """`dim` counted from the front, where the samples' axis does not shift it."""
        self.require(type(dim) is int and dim % ndim != 0)
        return dim % ndim


def tensors_in(nested: Any) -> list[Tensor]:
    if isinstance(nested, Tensor):
        return [nested]
    if isinstance(nested, dict):
        nested = list(nested.values())
    if isinstance(nested, list | tuple):
        return [tensor for item in nested for tensor in tensors_in(item)]
    return []


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`torch.nn.functional.linear` on the axis before the samples."""
    flat = x if x.ndim == 3 else x.reshape(-1, *x.shape[-2:])
    out = torch.bmm(weight.expand(len(flat), -1, -1), flat)
    out = out if bias is None else out.add_(bias.view(-1, 1))
    return out if x.ndim == 3 else out.view(*x.shape[:-2], *out.shape[1:])


def linear_parts(call: Call) -> tuple[Tensor, Tensor, Tensor | None]:
    """The input, weight and bias of `linear`, or of a product with a fixed matrix."""
    x = call.first()
    weight = call.get(1, "weight" if call.name == "linear" else "other")
    call.require(x.ndim > 1 and weight is not None and weight.ndim == 2)
    if call.name == "linear":
        return x, weight, call.get(2, "bias")
    return x, weight.T, None


def _linear(call: Call, result: Tensor) -> Replay:
    x, weight, bias = linear_parts(call)
    return [x], partial(linear, weight=weight, bias=bias)


def _elementwise(call: Call, result: Tensor) -> Replay:
    given = [*call.args, *call.kwargs.values()]
    places = []
    for place, item in enumerate(given):
        if not isinstance(item, Tensor):
            continue
        if item.ndim == result.ndim and len(item) == call.num_rows:
            places.append(place)
        else:
            call.require(not call.varies(item) and (item.ndim < result.ndim or len(item) == 1))
            given[place] = item.unsqueeze(-1) if item.ndim else item
    operands = [given[place] for place in places]
    for place in places:
        given[place] = None
    function, count, names = call.function, len(call.args), list(call.kwargs)

    def replay(*inputs: Tensor) -> Tensor:
        items = given.copy()
        for place, tensor in zip(places, inputs, strict=True):
            items[place] = tensor
        return function(*items[:count], **dict(zip(names, items[count:], strict=True)))

    return operands, replay


def _same_call(call: Call, result: Tensor) -> Replay:
    """For operations that take any number of trailing axes as they come."""
    function, rest, kwargs = call.function, call.args[1:], call.kwargs
    return [call.first()], lambda x: function(x, *rest, **kwargs)


def _along_axis(call: Call, result: Tensor) -> Replay:
    if call.name in ("max", "min") and isinstance(call.get(1, "other"), Tensor):
        return _elementwise(call, result)
    x = call.first()
    position, default = _AXES[call.name]
    dim = call.get(position, "dim", call.kwargs.pop("axis", default))
    many = isinstance(dim, list | tuple) and len(dim) > 0
    dim = [call.axis(one, x.ndim) for one in dim] if many else call.axis(dim, x.ndim)
    if position < len(call.args):
        call.args = (*call.args[:position], dim, *call.args[position + 1 :])
    else:
        call.kwargs["dim"] = dim
    return _same_call(call, result)


def _join(call: Call, result: Tensor) -> Replay:
    function = call.function
    dim = call.axis(call.get(1, "dim", call.kwargs.get("axis", 0)), result.ndim)
    parts = list(call.get(0, "tensors"))
    call.require(all(part.shape[:1] == result.shape[:1] for part in parts))

    def replay(*inputs: Tensor) -> Tensor:
        samples = max(x.shape[-1] for x in inputs)
        return function([x.expand(*x.shape[:-1], samples) for x in inputs], dim)

    return parts, replay


def _reshape(call: Call, result: Tensor) -> Replay:
    x, shape = call.first(), result.shape[1:]
    call.require(result.dtype == x.dtype)
    return [x], lambda x: x.reshape(len(x), *shape, x.shape[-1])


def _cast(call: Call, result: Tensor) -> Replay:
    x, dtype = call.first(), result.dtype
    return [x], lambda x: x.to(dtype)


def _index(call: Call, result: Tensor) -> Replay:
    x, index = call.first(), call.args[1]
    index = index if isinstance(index, tuple) else (index,)
    call.require(all(item is None or item is ... or type(item) in (int, slice) for item in index))
    axes_named = sum(item is not None and item is not ... for item in index)
    call.require(index[:1] == (slice(None),) or (index[:1] == (...,) and axes_named < x.ndim))
    index = (*index, slice(None))
    return [x], lambda x: x[index]


def _layer_norm(call: Call, result: Tensor) -> Replay:
    call.require(len(call.get(1, "normalized_shape")) < result.ndim)
    operands, replay = _same_call(call, result)
    return operands, lambda x: replay(x.movedim(-1, 0)).movedim(0, -1).contiguous()


def _einsum(call: Call, result: Tensor) -> Replay:
    equation, tensors = call.args[0].replace(" ", ""), tensors_in(call.args[1:])
    call.require("->" in equation and "." not in equation)
    left, out = equation.split("->")
    terms = left.split(",")
    per_row = [term[:1] == out[:1] for term in terms]
    for term, tensor, rowed in zip(terms, tensors, per_row, strict=True):
        call.require(out[:1] not in term[1:])
        call.require(len(tensor) == call.num_rows if rowed else not call.varies(tensor))
    sample = next(letter for letter in string.ascii_letters if letter not in equation)
    terms = [term + sample * rowed for term, rowed in zip(terms, per_row, strict=True)]
    equation = f"{','.join(terms)}->{out}{sample}"
    fixed = [None if rowed else tensor for tensor, rowed in zip(tensors, per_row, strict=True)]

    def replay(*inputs: Tensor) -> Tensor:
        given = iter(inputs)
        return torch.einsum(equation, *[next(given) if x is None else x for x in fixed])

    return [tensor for tensor, rowed in zip(tensors, per_row, strict=True) if rowed], replay


LINEAR = ("linear", "matmul", "mm", "__matmul__")
_TRANSLATORS: dict[str, Callable[[Call, Tensor], Replay]] = {
    **dict.fromkeys(_ELEMENTWISE.split(), _elementwise),
    **dict.fromkeys(_AXES, _along_axis),
    **dict.fromkeys(LINEAR, _linear),
    **dict.fromkeys(["cat", "concat", "concatenate", "stack"], _join),
    **dict.fromkeys(["view", "reshape", "flatten", "unflatten", "squeeze", "unsqueeze"], _reshape),
    **dict.fromkeys(["clone", "detach", "contiguous", "to", "float", "double", "type"], _cast),
    **dict.fromkeys(["layer_norm", "rms_norm"], _layer_norm),
    "__getitem__": _index,
    "batch_norm": _same_call,
    "einsum": _einsum,
    "prelu": _same_call,
}


def is_known(name: str) -> bool:
    return name in _TRANSLATORS


def translate(call: Call, result: Any) -> Replay:
    """The per-row operands of `call`, and its form for samples. `result` is what it returned."""
    outputs = tensors_in(result)
    device = next(filter(call.varies, tensors_in((call.args, call.kwargs)))).device
    call.require(bool(outputs) and "out" not in call.kwargs)
    call.require(all(x.shape[:1] == (call.num_rows,) and x.device == device for x in outputs))
    return _TRANSLATORS[call.name](call, outputs[0])
