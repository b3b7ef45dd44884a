"""The torch operations that bring rows together at nodes, or for the whole graph.

Each function returns None if its call does not.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from surrograph_torch.fused.ir.algebra import (
    How,
    cast,
    counted,
    either,
    elementwise,
    gathered,
    is_filled,
    reduced,
    reshaped,
)
from surrograph_torch.fused.ir.forms import Opaque, Unbatched
from surrograph_torch.fused.ir.maps import Map, Pool
from surrograph_torch.fused.ir.values import Index, NotFusable, Value, widened
from surrograph_torch.fused.ops.calls import TorchCall, is_first_axis, is_zero_index
from surrograph_torch.fused.ops.gathers import row_index, row_shape, zero_like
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
    single = call.spaces.single
    if isinstance(index, Index) and index.space is not single:
        return index.map
    if not (call.spaces.pools and is_zero_index(index)):
        raise NotFusable(
            f"the model's {call.name} goes by other numbers than the ends of its edges"
        )
    space = (index if isinstance(index, Value) else source).space
    call.require(space is not single)
    return Pool(call.rows(index, space).space, single)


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


def _bincount(call: TorchCall) -> Value:
    index, least = call.args[0], call.get(2, "minlength")
    call.require(isinstance(index, Index) and call.get(1, "weights") is None)
    along = _destination(call, index, None)
    nodes = along.target
    call.require(least.space is nodes if isinstance(least, Count) else least == nodes.size)
    call.require(isinstance(least, Count) == nodes.varies)
    return counted(along, torch.int64)


def _pool(call: TorchCall) -> Any:
    """A reduction or a softmax over all of a graph's nodes or edges."""
    x, dim, single = call.args[0], call.get(1, "dim"), call.spaces.single
    if not (isinstance(x, Value) and call.spaces.pools and x.space is not single):
        return None
    if dim is None and call.name in ("max", "min") and is_zero_index(x) and not call.kwargs:
        return zero_like(x)
    if not is_first_axis(dim, x.ndim) or call.kwargs.get("dtype") is not None:
        return None
    call.require(x.dtype.is_floating_point)
    along = Pool(x.space, single)
    if call.name == "softmax":
        above = elementwise("sub", x, gathered(reduced(x, along, "amax"), along))
        above = elementwise("exp", above)
        return elementwise("div", above, gathered(reduced(above, along, "sum"), along))
    result = reduced(x, along, _REDUCTIONS[call.name])
    form = result if call.get(2, "keepdim") else Unbatched(result)
    if call.name in ("max", "min"):
        places = Opaque(f"the model asks which node or edge gives the {call.name}")
        return getattr(torch.return_types, call.name)((form, places))
    return form


SCATTERS: dict[str, Callable[[TorchCall], Any]] = {
    **dict.fromkeys(
        ["index_add", "index_reduce", "scatter", "scatter_add", "scatter_reduce"], _scatter
    ),
    **dict.fromkeys(["amax", "amin", "max", "mean", "min", "softmax", "sum"], _pool),
    "__setitem__": _setitem,
    "bincount": _bincount,
}
