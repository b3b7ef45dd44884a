"""The torch operations over all of a graph's nodes or edges, such as a readout or a norm.

Each function returns None if its call works within the rows instead.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from surrograph_torch.fused.ir.algebra import (
    How,
    applied,
    counted,
    elementwise,
    reduced,
    reshaped,
    spread,
)
from surrograph_torch.fused.ir.forms import Opaque, Unbatched
from surrograph_torch.fused.ir.maps import Pool
from surrograph_torch.fused.ir.values import Value, widened
from surrograph_torch.fused.ops.calls import TorchCall, is_first_axis, is_zero_index
from surrograph_torch.fused.ops.gathers import zero_like

_HOW: dict[str, How] = {"sum": "sum", "mean": "mean", "max": "amax", "min": "amin"}
_HOW |= {"amax": "amax", "amin": "amin"}


def _pools(call: TorchCall, dim: Any) -> bool:
    """Whether the call is along the nodes or edges or, with no `dim`, over all their numbers."""
    x = call.args[0]
    if not isinstance(x, Value) or call.spaces.has_one_row(x.space):
        return False
    is_plain = call.kwargs.get("dtype") is None and "other" not in call.kwargs
    return is_plain and x.dtype.is_floating_point and (dim is None or is_first_axis(dim, x.ndim))


def _pooled(call: TorchCall, x: Value, how: How, with_columns: bool = False) -> Value:
    """The whole graph's row. `with_columns` it has one number, with as many axes as before."""
    result = reduced(x, Pool(x.space, call.spaces.whole), how)
    if not with_columns or x.width == 1:
        return result
    axes = tuple(range(1, x.ndim))
    return applied(partial(getattr(Tensor, how), dim=axes, keepdim=True), result)


def _centred(call: TorchCall, x: Value, how: How, with_columns: bool = False) -> Value:
    return elementwise("sub", x, spread(_pooled(call, x, how, with_columns), x.space))


def _form(result: Value, dim: Any, keeps_axes: Any) -> Value | Unbatched:
    return result if keeps_axes else Unbatched(reshaped(result, ()) if dim is None else result)


def _reduction(call: TorchCall) -> Any:
    x, dim = call.args[0], call.get(1, "dim")
    if dim is None and call.name in ("max", "min") and is_zero_index(x) and not call.kwargs:
        return zero_like(x)
    if not _pools(call, dim):
        return None
    result = _form(_pooled(call, x, _HOW[call.name], dim is None), dim, call.get(2, "keepdim"))
    if call.name in ("max", "min") and dim is not None:
        places = Opaque(f"the model asks which node or edge gives the {call.name}")
        return getattr(torch.return_types, call.name)((result, places))
    return result


def _softmax(call: TorchCall) -> Value | None:
    x, dim = call.args[0], call.get(1, "dim")
    if dim is None or not _pools(call, dim):
        return None
    above = elementwise("exp", _centred(call, x, "amax"))
    return elementwise("div", above, spread(_pooled(call, above, "sum"), x.space))


def _variance(call: TorchCall) -> Value | Unbatched | None:
    """`var` and `std`."""
    x, dim = call.args[0], call.get(1, "dim")
    if not _pools(call, dim):
        return None
    correction = call.kwargs.get("correction")
    correction = int(call.get(2, "unbiased", True)) if correction is None else correction
    squares = elementwise("square", _centred(call, x, "mean", dim is None))
    n_rows = counted(Pool(x.space, call.spaces.whole), x.dtype, x.ndim)
    n_numbers = elementwise("mul", n_rows, x.width if dim is None else 1)
    freedom = elementwise("clamp_min", elementwise("sub", n_numbers, correction), 0)
    result = elementwise("div", _pooled(call, squares, "sum", dim is None), freedom)
    result = elementwise("sqrt", result) if call.name == "std" else result
    return _form(result, dim, call.get(3, "keepdim"))


def _batch_norm(call: TorchCall) -> Value | None:
    """One that takes its statistics from the graph, as it does if it keeps no running ones."""
    if not call.get(5, "training"):
        return None
    x = call.first()
    call.require(call.function is torch.nn.functional.batch_norm and _pools(call, 0))
    call.require(x.ndim == 2 and call.get(1, "running_mean") is None)
    centred = _centred(call, x, "mean")
    variance = _pooled(call, elementwise("square", centred), "mean")
    scale = elementwise("rsqrt", elementwise("add", variance, call.get(7, "eps", 1e-5)))
    result = elementwise("mul", centred, spread(scale, x.space))
    for name, constant in ("mul", call.get(3, "weight")), ("add", call.get(4, "bias")):
        if constant is not None:
            result = elementwise(name, result, widened(constant).unsqueeze(-1))
    return result


POOLING: dict[str, Callable[[TorchCall], Any]] = {
    **dict.fromkeys(_HOW, _reduction),
    **dict.fromkeys(["std", "var"], _variance),
    "batch_norm": _batch_norm,
    "softmax": _softmax,
}
