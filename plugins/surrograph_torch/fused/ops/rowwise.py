"""The torch operations that treat each row on its own."""

import string
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor

from surrograph_torch.fused.ir.algebra import (
    applied,
    elementwise,
    expanded,
    joined,
    mapped,
    reshaped,
    spread,
)
from surrograph_torch.fused.ir.forms import Unbatched, ndim_of, value_in
from surrograph_torch.fused.ir.spaces import Space
from surrograph_torch.fused.ir.values import RowWise, Value, broadcast_shape, widened
from surrograph_torch.fused.ops.calls import TorchCall, changed, is_first_axis
from surrograph_torch.fused.ops.generic import replayed, with_samples_as_rows

ELEMENTWISE = """
    abs add addcdiv addcmul asin atan atan2 bitwise_and bitwise_not bitwise_or ceil celu clamp
    clamp_max clamp_min clip cos cosh div elu eq erf exp expm1 floor ge gelu gt hardshrink
    hardsigmoid hardswish hardtanh isfinite isinf isnan le leaky_relu lerp log log10 log1p log2
    log_sigmoid logaddexp logical_and logical_not logical_or lt masked_fill maximum minimum mish mul
    nan_to_num ne neg pow reciprocal relu relu6 round rsqrt rsub selu sigmoid sign silu sin sinh
    softplus softshrink softsign special_expit sqrt square sub tanh tanhshrink threshold _threshold
    where __and__ __invert__ __or__ __rdiv__ __rpow__ __rsub__ __rtruediv__
""".split()  # noqa: SIM905
# These are replayed as methods, and known to the rewrites by name.
_NAMED = {
    "add",
    "div",
    "eq",
    "exp",
    "masked_fill",
    "mul",
    "ne",
    "pow",
    "relu",
    "sigmoid",
    "sub",
    "tanh",
}
# Operations along an axis: the position of `dim` among the arguments, and its default.
AXES: dict[str, tuple[int, int | None]] = {
    **dict.fromkeys(["softmax", "log_softmax", "logsumexp", "cumsum", "prod"], (1, None)),
    **dict.fromkeys(["sum", "mean", "amax", "amin", "max", "min", "std", "var"], (1, None)),
    **dict.fromkeys(["all", "any", "argmax", "argmin", "index_select", "narrow"], (1, None)),
    **dict.fromkeys(["norm", "linalg_norm", "linalg_vector_norm"], (2, None)),
    "normalize": (2, 1),
    "glu": (1, -1),
    "chunk": (2, 0),
    "split": (2, 0),
    "unbind": (1, 0),
}


def _elementwise(call: TorchCall) -> Value:
    space = call.space()
    given = [*call.args, *call.kwargs.values()]
    ndim = max(ndim_of(item) for item in given)
    args, kwargs = changed((call.args, call.kwargs), partial(_aligned, call, space, ndim))
    kwargs.pop("inplace", None)
    if call.name in ("add", "mul", "eq", "ne") and not isinstance(args[0], Value):
        args = args[::-1]
    values = [item for item in (*args, *kwargs.values()) if isinstance(item, Value)]
    if call.name not in _NAMED or kwargs or not all(map(_is_value, args[: len(values)])):
        return replayed(replace(call, args=args, kwargs=kwargs), name="elementwise")
    # Broadcasting does what an expansion did, at less cost.
    lean = [x.operands[0] if isinstance(x, RowWise) and x.name == "expand" else x for x in args]
    if call.name == "masked_fill":
        lean[0] = args[0]
    shape = broadcast_shape(values)
    result = elementwise(call.name, *lean)
    return expanded(result, tuple(map(max, shape, result.shape)))


def _is_value(item: Any) -> bool:
    return isinstance(item, Value)


def _aligned(call: TorchCall, space: Space, ndim: int, item: Any) -> Any:
    """An argument of an element-wise call, as a value in `space` or as a constant for all rows."""
    if isinstance(item, Unbatched) or (isinstance(item, Value) and item.space is not space):
        value = value_in(item)
        shape = (1,) * ndim + value.shape
        call.require(ndim > 0 and shape[-ndim] == 1)
        return spread(reshaped(value, shape[len(shape) - ndim + 1 :]), space)
    if isinstance(item, Value):
        call.require(item.ndim == ndim)
    elif isinstance(item, Tensor):
        if item.ndim == ndim and len(item) != 1:
            return call.rows(item, space)
        return widened(item).unsqueeze(-1) if item.ndim else widened(item)
    return item


def _along_axis(call: TorchCall) -> Any:
    if call.name in ("max", "min") and isinstance(call.get(1, "other"), Tensor | Value | Unbatched):
        return _elementwise(call)
    x = call.first()
    position, default = AXES[call.name]
    dim = call.get(position, "dim", default)
    many = isinstance(dim, list | tuple) and len(dim) > 0
    dim = [call.axis(axis, x.ndim) for axis in dim] if many else call.axis(dim, x.ndim)
    call.set(position, "dim", dim)
    return replayed(call)


def _per_channel(call: TorchCall) -> Value:
    """These take the channels second, and any axes after them as they come."""
    call.require(call.first().ndim > 1)
    return replayed(call, name="elementwise")


def _transpose(call: TorchCall) -> Value:
    x = call.first()
    for position, name in enumerate(("dim0", "dim1"), 1):
        call.set(position, name, call.axis(call.get(position, name), x.ndim))
    return replayed(call)


def _permute(call: TorchCall) -> Value:
    x = call.args[0]
    first, *others = call.sizes(1)
    call.require(isinstance(x, Value) and is_first_axis(first, x.ndim))
    order = 0, *(call.axis(axis, x.ndim) for axis in others), x.ndim
    return applied(partial(Tensor.permute, dims=order), x)


def _join(call: TorchCall) -> Value:
    space = call.space()
    parts = [call.rows(part, space) for part in call.get(0, "tensors")]
    ndim = parts[0].ndim + (call.name == "stack")
    dim = call.axis(call.get(1, "dim", 0), ndim)
    return joined(call.name, parts, dim)


def _slice(call: TorchCall) -> Value:
    x, index = call.first(), call.args[1]
    index = index if isinstance(index, tuple) else (index,)
    call.require(all(item is None or item is ... or type(item) in (int, slice) for item in index))
    axes_named = sum(item is not None and item is not ... for item in index)
    call.require(index[:1] == (slice(None),) or (index[:1] == (...,) and axes_named < x.ndim))
    result = applied(partial(_sliced, index=(*index, slice(None))), x)
    return reshaped(x, result.shape) if result.width == x.width else result


def _sliced(x: Tensor, index: tuple[Any, ...]) -> Tensor:
    return x[index]


def _linear(call: TorchCall) -> Value:
    x, weight, bias = call.first(), call.get(1, "weight"), call.get(2, "bias")
    call.require(x.ndim > 1 and weight.ndim == 2 and weight.layout == torch.strided)
    return mapped(x, widened(weight), widened(bias))


def _added_product(call: TorchCall) -> Value:
    """`addmm`."""
    product = _product(replace(call, args=call.args[1:], kwargs={}))
    start = elementwise("mul", call.rows(call.args[0], product.space), call.kwargs.get("beta", 1))
    return elementwise("add", elementwise("mul", product, call.kwargs.get("alpha", 1)), start)


def _product(call: TorchCall) -> Value:
    left, right = call.args[0], call.get(1, "other", call.kwargs.get("mat2"))
    call.require(isinstance(left, Tensor | Value) and isinstance(right, Tensor | Value))
    if isinstance(right, Tensor) and right.ndim < 3:
        x = call.first()
        call.require(x.ndim > 1 and right.layout == torch.strided)
        out = mapped(x, widened(right).reshape(len(right), -1).T)
        return out if right.ndim == 2 else reshaped(out, out.shape[:-1])
    call.require(left.ndim == right.ndim > 2)
    batch = string.ascii_lowercase[: left.ndim - 2]
    return _einsum(replace(call, args=(f"{batch}xy,{batch}yz->{batch}xz", left, right)))


def _einsum(call: TorchCall) -> Value:
    equation, space = call.args[0].replace(" ", ""), call.space()
    given = call.args[1] if isinstance(call.args[1], list | tuple) else call.args[1:]
    call.require("->" in equation and "." not in equation and not equation.endswith(">"))
    left, out = equation.split("->")
    sample = next(letter for letter in string.ascii_letters if letter not in equation)
    terms, items = [], []
    for term, item in zip(left.split(","), given, strict=True):
        per_row = term[:1] == out[0]
        call.require(out[0] not in term[1:] and (per_row or isinstance(item, Tensor)))
        terms.append(term + sample * per_row)
        items.append(call.rows(item, space) if per_row else item)
    equation = f"{','.join(terms)}->{out}{sample}"
    return replayed(replace(call, function=torch.einsum, args=(equation, *items), kwargs={}))


def _layer_norm(call: TorchCall) -> Value:
    call.require(len(call.get(1, "normalized_shape")) < call.first().ndim)
    return replayed(call, with_samples_as_rows)


def _convolution(call: TorchCall) -> Value:
    """With fewer axes than its weight, the input's rows would be its channels."""
    call.require(call.first().ndim == call.get(1, "weight").ndim)
    return replayed(call, with_samples_as_rows)


def _pad(call: TorchCall) -> Value:
    call.require(len(call.get(1, "pad")) // 2 < call.first().ndim)
    return replayed(call, with_samples_as_rows)


def _look_up(call: TorchCall) -> Value:
    call.first()
    call.require(call.name != "one_hot" or call.get(1, "num_classes", -1) > 0)
    # With max_norm, a look-up writes to its table.
    call.require(call.name != "embedding" or call.get(3, "max_norm") is None)
    return replayed(call, with_samples_as_rows)


def _of_two(call: TorchCall) -> Value:
    """Calls whose first two arguments have rows."""
    space = call.space()
    call.require(len(call.args) >= 2 and not any(map(_is_value, call.items()[2:])))
    call.args = (*(call.rows(item, space) for item in call.args[:2]), *call.args[2:])
    call.require(call.args[0].ndim == call.args[1].ndim > 1)
    if call.name == "cosine_similarity":
        call.axis(call.get(2, "dim", 1), call.args[0].ndim)
    return replayed(call, with_samples_as_rows)


def _within_rows(call: TorchCall) -> Value:
    """`gather` and `scatter` along an axis of the row."""
    space = call.space()
    call.axis(call.get(1, "dim"), call.args[0].ndim)
    call.args, call.kwargs = changed(
        (call.args, call.kwargs),
        lambda item: call.rows(item, space) if isinstance(item, Tensor | Value) else item,
    )
    return replayed(call, with_samples_as_rows)


ROWWISE: dict[str, Callable[[TorchCall], Any]] = {
    **dict.fromkeys(ELEMENTWISE, _elementwise),
    **dict.fromkeys(AXES, _along_axis),
    **dict.fromkeys(["batch_norm", "prelu"], _per_channel),
    **dict.fromkeys(["bmm", "matmul", "mm", "mv"], _product),
    **dict.fromkeys(["cat", "stack"], _join),
    **dict.fromkeys(["layer_norm", "rms_norm"], _layer_norm),
    **dict.fromkeys(["embedding", "group_norm", "one_hot"], _look_up),
    **dict.fromkeys(["bilinear", "cosine_similarity", "gru_cell"], _of_two),
    **dict.fromkeys(["gather", "scatter", "scatter_add"], _within_rows),
    **dict.fromkeys(["conv1d", "conv2d"], _convolution),
    "__getitem__": _slice,
    "addmm": _added_product,
    "einsum": _einsum,
    "linear": _linear,
    "pad": _pad,
    "permute": _permute,
    "transpose": _transpose,
}
