"""The torch operations that bring rows together at nodes, or by an index of the one graph.

Each function returns None if its call does not.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from surrograph_torch.fused.ir.algebra import (
    How,
    applied,
    cast,
    counted,
    either,
    elementwise,
    is_filled,
    reduced,
    reshaped,
)
from surrograph_torch.fused.ir.forms import Unbatched
from surrograph_torch.fused.ir.maps import Inclusion, Map, Pool
from surrograph_torch.fused.ir.spaces import Subset
from surrograph_torch.fused.ir.values import Index, NotFusable, Value, widened
from surrograph_torch.fused.ops.calls import TorchCall, is_first_axis, is_zero_index
from surrograph_torch.fused.ops.gathers import on_all_rows, picked, row_index, row_shape
from surrograph_torch.fused.standins import Count

_REDUCTIONS: dict[Any, How] = {"add": "sum", "max": "amax", "min": "amin"}
_REDUCTIONS |= {how: how for how in ("sum", "mean", "amax", "amin")}


def _scatter(call: TorchCall) -> Value | None:
    target, index = call.args[0], call.get(2, "index")
    source = call.get(3, "src", call.kwargs.get("source"))
    if isinstance(target, Unbatched) or not is_first_axis(call.get(1, "dim"), target.ndim):
        return None
    call.require(isinstance(index, Tensor | Value) and call.kwargs.get("alpha", 1) == 1)
    along = _destination(call, index, source)
    message = call.rows(source, along.source)
    call.require(row_shape(index) == (() if call.name.startswith("index") else message.shape))
    asked = "sum" if call.name.endswith("add") else call.get(4, "reduce")
    if asked not in _REDUCTIONS:
        raise NotFusable(f"a layer aggregates by {asked or 'overwriting'}")
    return _added(call, target, message, along, _REDUCTIONS[asked])


def _destination(call: TorchCall, index: Any, source: Any) -> Map:
    spaces = call.spaces
    if isinstance(index, Index) and not spaces.has_one_row(index.space):
        return index.map
    if not is_zero_index(index):
        raise NotFusable(
            f"the model's {call.name} goes by other numbers than the ends of its edges"
        )
    space = (index if isinstance(index, Value) else source).space
    call.require(not spaces.has_one_row(space))
    return Pool(call.rows(index, space).space, spaces.whole)


def _added(call: TorchCall, target: Any, message: Value, along: Map, how: How) -> Value:
    empty = is_filled(target, 0) or (isinstance(target, Tensor) and not target.count_nonzero())
    start = call.rows(target, along.target)
    call.require(start.shape == message.shape)
    result = reduced(cast(message, start.dtype), along, how)
    call.require(result.dtype == start.dtype)
    if not call.kwargs.get("include_self", True):
        return result if empty else either(along, result, start)
    if how == "sum":
        return result if empty else elementwise("add", result, start)
    call.require(how != "mean")
    return either(along, elementwise(f"{how[1:]}imum", result, start), start)


def _setitem(call: TorchCall) -> Value:
    target, index, source = call.args[0], row_index(call.args[1]), call.args[2]
    if isinstance(index, Value | Tensor) and index.dtype == torch.bool:
        if isinstance(source, Value):
            return _rewritten_rows(call, target, index, source)
        space = call.space()
        start, mask = call.rows(target, space), call.rows(index, space)
        call.require(
            isinstance(source, int | float) or (torch.is_tensor(source) and not source.ndim)
        )
        mask = reshaped(mask, mask.shape + (1,) * (start.ndim - mask.ndim))
        return elementwise("masked_fill", start, mask, widened(source))
    call.require(isinstance(index, Index) and not index.shape)
    along = _destination(call, index, source)
    start, message = call.rows(target, along.target), call.rows(source, along.source)
    call.require(start.shape == message.shape)
    call.spaces.is_reusable = False
    if len(np.unique(along.table())) < along.source.size:
        raise NotFusable("the model writes several edges' numbers to the same node")
    if not along.source.size:
        return start
    return either(along, reduced(cast(message, start.dtype), along, "sum"), start)


def _rewritten_rows(call: TorchCall, target: Any, mask: Any, source: Value) -> Value:
    """`target[mask] = source`, where that is made of rows picked by the same mask."""
    call.require(isinstance(target, Value) and isinstance(mask, Value))
    old = picked(call, target, mask)
    call.require(old is not None and (old.space, old.shape) == (source.space, source.shape))
    if not isinstance(source.space, Subset) or source.space is target.space:  # it picks all rows
        return source
    new = on_all_rows(call, source, Inclusion(source.space, target.space))
    mask = reshaped(mask, (1,) * len(target.shape))
    return applied(torch.where, mask, cast(new, target.dtype), target)


def _bincount(call: TorchCall) -> Value:
    index, least = call.args[0], call.get(2, "minlength")
    call.require(isinstance(index, Index) and call.get(1, "weights") is None)
    along = _destination(call, index, None)
    nodes = along.target
    call.require(least.space is nodes if isinstance(least, Count) else least == nodes.size)
    call.require(isinstance(least, Count) == nodes.varies)
    return counted(along, torch.int64)


SCATTERS: dict[str, Callable[[TorchCall], Any]] = {
    **dict.fromkeys(
        ["index_add", "index_reduce", "scatter", "scatter_add", "scatter_reduce"], _scatter
    ),
    "__setitem__": _setitem,
    "bincount": _bincount,
}
