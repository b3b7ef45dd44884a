"""The torch operations that make rows, or change their shape or type."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from surrograph_torch.fused.ir.algebra import applied, cast, expanded, reshaped, spread
from surrograph_torch.fused.ir.forms import Stacked
from surrograph_torch.fused.ir.maps import Identity
from surrograph_torch.fused.ir.spaces import Nodes, Space
from surrograph_torch.fused.ir.values import Filled, Index, Table, Value, widened
from surrograph_torch.fused.ops.calls import TorchCall, changed
from surrograph_torch.fused.standins import Count

# Stands for a count while a shape is worked out: a prime, so that no other size is a part of it.
_SOME = 7919
_FILLS = {"zeros": 0, "ones": 1, "empty": 0, "full": None}


def _outline(call: TorchCall, x: Value) -> tuple[int, torch.Size]:
    """A number of rows for `x`, and the shape that the call would then return."""
    rows = _SOME if x.space.varies else x.space.size

    def plain(item: Any) -> Any:
        call.require(not isinstance(item, Value))
        if isinstance(item, Count):
            call.require(item.space is x.space)
            return rows
        return item

    args, kwargs = changed((call.args[1:], call.kwargs), plain)
    hollow = torch.empty((), dtype=x.dtype, device="cpu").expand(rows, *x.shape)
    result = call.function(hollow, *args, **kwargs)
    call.require(result.dtype == x.dtype)
    return rows, result.shape


def _reshape(call: TorchCall) -> Value | Stacked:
    x = call.args[0]
    call.require(isinstance(x, Value))
    rows, shape = _outline(call, x)
    if shape[:2] == (1, rows) != (1, 1):
        return Stacked((reshaped(x, tuple(shape[2:])),))
    call.require(shape[:1] == (rows,))
    return reshaped(x, tuple(shape[1:]))


def _expand(call: TorchCall) -> Value:
    x, (rows, *sizes) = call.args[0], call.sizes(1)
    if isinstance(x, Tensor):  # one row for all
        call.require(isinstance(rows, Count))
        return Table.of(x.expand(1, *sizes), rows.space)
    call.require(isinstance(x, Value))
    if space := _spread_over(call, x, rows):
        x = spread(x, space)
    count, shape = _outline(call, x)
    call.require(len(shape) == x.ndim and shape[0] == count)
    return expanded(x, tuple(shape[1:]))


def _repeat(call: TorchCall) -> Value:
    x, (rows, *times) = call.args[0], call.sizes(1)
    call.require(isinstance(x, Value) and len(times) == x.ndim - 1)
    call.require(all(type(number) is int for number in times))
    if space := _spread_over(call, x, rows):
        x = spread(x, space)
    else:
        call.require(type(rows) is int and rows == 1)
    return applied(partial(Tensor.repeat, repeats=(1, *times, 1)), x)


def _spread_over(call: TorchCall, x: Value, rows: Any) -> Space | None:
    """The nodes or edges that get a copy each, if the whole graph's `x` is to have `rows` rows."""
    if x.space is not call.spaces.whole:
        return None
    return rows.space if isinstance(rows, Count) else call.spaces.nodes_counting(rows)


def _cast(call: TorchCall) -> Value:
    x = call.first()
    empty = torch.empty(0, dtype=x.dtype, device=x.space.device)
    result = call.function(empty, *call.args[1:], **call.kwargs)
    call.require(isinstance(result, Tensor) and result.device == empty.device)
    return cast(x, result.dtype)


def _filled(call: TorchCall) -> Value | Stacked:
    """`torch.zeros`, `torch.full` and so on, with a count of rows on the first or second axis."""
    rows, *shape = call.sizes(0)
    n_parts = None
    if type(rows) is int:
        n_parts, (rows, *shape) = rows, shape
    number: Any = call.get(1, "fill_value") if call.name == "full" else _FILLS[call.name]
    call.require(isinstance(rows, Count) and all(type(size) is int for size in shape))
    call.require(type(number) in (bool, int, float))
    default = torch.result_type(number, number) if call.name == "full" else None
    dtype = call.kwargs.get("dtype") or default or torch.get_default_dtype()
    filled = Filled(rows.space, tuple(shape), widened(dtype), number)
    return filled if n_parts is None else Stacked((filled,) * n_parts)


def _fill(call: TorchCall) -> Value:
    x, number = call.first(), call.get(1, "value", 0)
    call.require(type(number) in (bool, int, float))
    return Filled(x.space, x.shape, x.dtype, number)


def _arange(call: TorchCall) -> Value:
    *start, stop = call.args
    call.require(isinstance(stop, Count) and start in ([], [0]) and "step" not in call.kwargs)
    call.require(isinstance(stop.space, Nodes))
    index = Index(stop.space, (), torch.int64, Identity(stop.space, stop.space))
    dtype = call.kwargs.get("dtype") or torch.int64
    call.require(dtype in (torch.int32, torch.int64))
    return cast(index, dtype)


RESHAPES = ["flatten", "reshape", "squeeze", "unflatten", "unsqueeze", "view"]
CASTS = """
    bfloat16 bool clone contiguous cpu cuda data detach double float half int long to type
""".split()  # noqa: SIM905
SHAPES: dict[str, Callable[[TorchCall], Any]] = {
    **dict.fromkeys(RESHAPES, _reshape),
    **dict.fromkeys(CASTS, _cast),
    **dict.fromkeys(_FILLS, _filled),
    **dict.fromkeys(["fill", "zero"], _fill),
    "arange": _arange,
    "expand": _expand,
    "repeat": _repeat,
}
