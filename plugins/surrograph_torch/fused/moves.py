"""The torch operations that move rows between nodes, edges and the graph: gather and scatter.

Each function returns None if its call moves no rows.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from surrograph.extend import to_numpy

from .algebra import (
    How,
    applied,
    cast,
    counted,
    either,
    elementwise,
    gathered,
    is_filled,
    reduced,
    reshaped,
)
from .calls import Call, is_first_axis, is_zero_index
from .forms import Opaque, Whole
from .replay import case_by_case
from .rowwise import ROWWISE
from .spaces import (
    Identity,
    Inclusion,
    Joined,
    Leading,
    Map,
    Messages,
    Nodes,
    Pool,
    Prefix,
    Space,
    Subset,
    Union,
)
from .standins import Count
from .values import Concat, Filled, Index, NotFusable, Table, Value, fixed_rows, widened

_ALL = slice(None)
_REDUCTIONS: dict[Any, How] = {"add": "sum", "max": "amax", "min": "amin"}
_REDUCTIONS |= {how: how for how in ("sum", "mean", "amax", "amin")}


def picked(call: Call, source: Any, index: Any) -> Value | None:
    """`source[index]`, where `index` picks rows."""
    spaces = call.spaces
    if isinstance(index, Index):
        nodes = index.map.target
        if isinstance(source, Tensor) and not nodes.varies:
            source = source[: nodes.size]
        value = gathered(call.rows(source, nodes), index.map)
        call.require(index.width == 1)
        return reshaped(value, index.shape + value.shape)
    if isinstance(index, Value) and index.dtype == torch.bool:
        return _masked(call, call.rows(source, index.space), index)
    if isinstance(source, Tensor) and isinstance(index, Value):
        look_up = partial(_look_up, table=widened(source))
        return applied(partial(case_by_case, function=look_up), index)
    if isinstance(source, Value) and source.space is spaces.single and spaces.pools:
        if isinstance(index, Filled):
            members: Sequence[Space] = [index.space]
        else:
            count = len(index) if isinstance(index, Tensor) and index.ndim == 1 else None
            members = [nodes for nodes in spaces.nodes if nodes.size == count and not nodes.varies]
        if len(members) == 1 and index.ndim == 1 and is_zero_index(index):
            return gathered(source, Pool(members[0], spaces.single))
    return None


def _look_up(index: Tensor, table: Tensor) -> Tensor:
    return table[index]


def _masked(call: Call, source: Value, mask: Value) -> Value:
    space = mask.space
    if mask.varies or not isinstance(space, Messages) or mask.shape:
        raise NotFusable("the model chooses nodes or edges by what it has computed")

    def make() -> Messages:
        members = np.flatnonzero(to_numpy(fixed_rows(mask, np.arange(space.size))))
        # Another graph, which a pooled model's recording may serve, could lose rows here.
        if len(members) == space.size and not call.spaces.pools:
            return space
        return Subset(
            len(members), space.device, ends=space.ends, parent=space, mask=mask, members=members
        )

    subset = call.spaces.once(_spelt_out(mask), make)
    if subset is space or not isinstance(subset, Subset):
        return source
    return gathered(source, Inclusion(subset, space))


def _spelt_out(value: Value) -> Hashable:
    return value.key(), *map(_spelt_out, value.operands)


def _row_index(key: Any) -> Any:
    """The `i` of `x[i]`, `x[i, :]` or `x[i, ...]`, and otherwise None."""
    first, *rest = key if isinstance(key, tuple) and key else (key,)
    plain = all(item is ... or (isinstance(item, slice) and item == _ALL) for item in rest)
    return first if plain else None


def _row_shape(item: Value | Tensor) -> tuple[int, ...]:
    return item.shape if isinstance(item, Value) else tuple(item.shape[1:])


def _getitem(call: Call) -> Value | Tensor | None:
    source, key = call.args
    if isinstance(key, tuple) and key and isinstance(key[0], Value) and not key[0].shape:
        rows = picked(call, source, key[0])
        return rows and ROWWISE[call.name](replace(call, args=(rows, (_ALL, *key[1:]))))
    index = _row_index(key)
    if isinstance(index, slice) and isinstance(source, Value) and index.start is index.step is None:
        return _leading(call, source, index.stop)
    if type(key) is int and key in (0, -1) and is_zero_index(source) and not source.shape:
        # The graph that the last node is in.
        return _zero(source) if call.spaces.nodes == [source.space] else None
    return picked(call, source, index)


def _zero(like: Value) -> Tensor:
    return torch.zeros((), dtype=like.dtype, device=like.space.device)


def _leading(call: Call, source: Value, stop: Any) -> Value | None:
    """`source[:stop]`."""
    nodes = source.space
    if isinstance(stop, Count):
        return source if stop.space is nodes else None
    if nodes.varies or not isinstance(stop, int | Tensor) or (count := int(stop)) < 0:
        return None
    if count >= nodes.size:
        return source
    if call.spaces.pools or not isinstance(nodes, Nodes):
        return None
    leading = call.spaces.once((nodes, count), partial(Leading, count, nodes.device, nodes=nodes))
    return gathered(source, Prefix(leading, nodes))


def _index_select(call: Call) -> Value | None:
    source, index = call.args[0], call.get(2, "index")
    if isinstance(source, Whole) or not is_first_axis(call.get(1, "dim"), source.ndim):
        return None
    if call.name == "gather":
        call.require(isinstance(index, Index) and index.shape == _row_shape(source))
        index = replace(index, shape=())
    return picked(call, source, index)


def _embedding(call: Call) -> Value | None:
    index = call.args[0]
    plain = isinstance(index, Index) and call.get(3, "max_norm") is None
    return picked(call, call.get(1, "weight"), index) if plain else None


def _scatter(call: Call) -> Value | None:
    target, index = call.args[0], call.get(2, "index")
    source = call.get(3, "src", call.kwargs.get("source"))
    if isinstance(target, Whole) or not is_first_axis(call.get(1, "dim"), target.ndim):
        return None
    call.require(isinstance(index, Tensor | Value) and call.kwargs.get("alpha", 1) == 1)
    along = _destination(call, index, source)
    message = call.rows(source, along.source)
    call.require(_row_shape(index) == (() if call.name.startswith("index") else message.shape))
    asked = "sum" if call.name.endswith("add") else call.get(4, "reduce")
    if asked not in _REDUCTIONS:
        raise NotFusable(f"a layer aggregates by {asked or 'overwriting'}")
    return _added(call, target, message, along, _REDUCTIONS[asked])


def _destination(call: Call, index: Any, source: Any) -> Map:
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


def _added(call: Call, target: Any, message: Value, along: Map, how: How) -> Value:
    empty = is_filled(target, 0) or (isinstance(target, Tensor) and not target.any())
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


def _setitem(call: Call) -> Value:
    target, index, source = call.args[0], _row_index(call.args[1]), call.args[2]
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
    call.spaces.portable = False
    if len(np.unique(along.table())) < along.source.size:
        raise NotFusable("the model writes several edges' numbers to the same node")
    if not along.source.size:
        return start
    return either(along, reduced(cast(message, start.dtype), along, "sum"), start)


def _bincount(call: Call) -> Value:
    index, least = call.args[0], call.get(2, "minlength")
    call.require(isinstance(index, Index) and call.get(1, "weights") is None)
    along = _destination(call, index, None)
    nodes = along.target
    call.require(least.space is nodes if isinstance(least, Count) else least == nodes.size)
    call.require(isinstance(least, Count) == nodes.varies)
    return counted(along, torch.int64)


def _pool(call: Call) -> Any:
    """A reduction or a softmax over all of a graph's nodes or edges."""
    x, dim, single = call.args[0], call.get(1, "dim"), call.spaces.single
    if not (isinstance(x, Value) and call.spaces.pools and x.space is not single):
        return None
    if dim is None and call.name in ("max", "min") and is_zero_index(x) and not call.kwargs:
        return _zero(x)
    if not is_first_axis(dim, x.ndim) or call.kwargs.get("dtype") is not None:
        return None
    call.require(x.dtype.is_floating_point)
    along = Pool(x.space, single)
    if call.name == "softmax":
        above = elementwise("sub", x, gathered(reduced(x, along, "amax"), along))
        above = elementwise("exp", above)
        return elementwise("div", above, gathered(reduced(above, along, "sum"), along))
    result = reduced(x, along, _REDUCTIONS[call.name])
    form = result if call.get(2, "keepdim") else Whole(result)
    if call.name in ("max", "min"):
        places = Opaque(f"the model asks which node or edge gives the {call.name}")
        return getattr(torch.return_types, call.name)((form, places))
    return form


def concatenated(call: Call, parts: Sequence[Any]) -> Value:
    """Edges followed by other edges, or by a self-loop for each node."""
    edges = [x.space for x in parts if isinstance(x, Value) and isinstance(x.space, Messages)]
    call.require(bool(edges))
    nodes, other = edges[0].ends
    call.require(nodes is other)
    values = [
        call.rows(x, x.space if isinstance(x, Value) and x.space in edges else nodes) for x in parts
    ]
    spaces = tuple(value.space for value in values)
    size = sum(space.size for space in spaces)
    make = partial(Union, size, nodes.device, ends=(nodes, nodes), parts=spaces)
    union = call.spaces.once(spaces, make)
    first = next(x for x in parts if isinstance(x, Value))
    call.require(all(value.shape == first.shape for value in values))
    if any(isinstance(value, Index) for value in values):
        maps = tuple(map(partial(_map_of, call), values))
        return Index(union, first.shape, first.dtype, Joined(union, nodes, maps))
    dtype = first.dtype
    for value in values:
        dtype = torch.promote_types(dtype, value.dtype)
    return Concat(union, first.shape, dtype, operands=tuple(cast(x, dtype) for x in values))


def _map_of(call: Call, value: Value) -> Map:
    if isinstance(value, Index):
        return value.map
    space = value.space
    call.require(isinstance(value, Table | Filled) and not value.shape and not space.varies)
    numbers = value.tensor if isinstance(value, Table) else fixed_rows(value, np.arange(space.size))
    if not np.array_equal(to_numpy(numbers).ravel(), np.arange(space.size)):
        raise NotFusable("the model adds edges of its own that are not a loop for each node")
    return Identity(space, space)


def _cat(call: Call) -> Value | None:
    parts = call.get(0, "tensors")
    values = [x for x in parts if isinstance(x, Value) and x.space is not call.spaces.single]
    if not values or not is_first_axis(
        call.get(1, "dim", call.kwargs.get("axis", 0)), values[0].ndim
    ):
        return None
    return values[0] if len(parts) == 1 else concatenated(call, parts)


MOVES: dict[str, Callable[[Call], Any]] = {
    **dict.fromkeys(["index_select", "gather"], _index_select),
    **dict.fromkeys(
        ["index_add", "index_reduce", "scatter", "scatter_add", "scatter_reduce"], _scatter
    ),
    **dict.fromkeys(["amax", "amin", "max", "mean", "min", "softmax", "sum"], _pool),
    "__getitem__": _getitem,
    "__setitem__": _setitem,
    "bincount": _bincount,
    "cat": _cat,
    "embedding": _embedding,
}
