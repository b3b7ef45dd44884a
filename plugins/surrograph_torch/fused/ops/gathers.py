"""The torch operations that pick rows, or lay edges end to end.

Each function returns None if its call does neither.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from surrograph.extend import to_numpy
from surrograph_torch.fused.ir.algebra import (
    applied,
    cast,
    gathered,
    reshaped,
    spread,
)
from surrograph_torch.fused.ir.forms import Unbatched
from surrograph_torch.fused.ir.maps import Identity, Inclusion, Joined, Map, Prefix
from surrograph_torch.fused.ir.spaces import Leading, Messages, Nodes, Space, Subset, Union
from surrograph_torch.fused.ir.values import (
    Concat,
    Filled,
    Gather,
    Index,
    NotFusable,
    RowWise,
    Table,
    Value,
    fixed_rows,
    widened,
)
from surrograph_torch.fused.ops.calls import TorchCall, is_first_axis, is_zero_index
from surrograph_torch.fused.ops.generic import with_samples_as_rows
from surrograph_torch.fused.ops.rowwise import ROWWISE
from surrograph_torch.fused.standins import Count

_ALL = slice(None)


def picked(call: TorchCall, source: Any, index: Any) -> Value | None:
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
        return applied(partial(with_samples_as_rows, function=look_up), index)
    if isinstance(source, Value) and _lists_every_row(index, source.space):
        return source
    if isinstance(source, Value) and source.space is spaces.whole and is_zero_index(index):
        call.require(index.ndim == 1)
        members = index.space if isinstance(index, Filled) else spaces.nodes_counting(len(index))
        return None if members is None else spread(source, members)
    return None


def _lists_every_row(index: object, space: Space) -> bool:
    """Whether `index` is `arange` of the nodes, as DGL passes to a function of nodes."""
    if not (isinstance(index, Tensor) and isinstance(space, Nodes)) or space.varies:
        return False
    is_vector = index.dtype in (torch.int32, torch.int64) and index.shape == (space.size,)
    return is_vector and np.array_equal(to_numpy(index), np.arange(space.size))


def _look_up(index: Tensor, table: Tensor) -> Tensor:
    return table[index]


def _masked(call: TorchCall, source: Value, mask: Value) -> Value:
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

    subset = call.spaces.once(_full_key(mask), make)
    if subset is space or not isinstance(subset, Subset):
        return source
    return gathered(source, Inclusion(subset, space))


def on_all_rows(call: TorchCall, value: Value, picking: Map) -> Value:
    """The same recipe for every row, where `value` is made of the rows that a mask has picked."""
    if isinstance(value, Gather) and value.map == picking:
        return value.operands[0]
    if isinstance(value, Filled):
        return replace(value, space=picking.target)
    call.require(isinstance(value, RowWise))
    operands = tuple(on_all_rows(call, operand, picking) for operand in value.operands)
    return replace(value, space=picking.target, operands=operands)


def _full_key(value: Value) -> Hashable:
    return value.key(), *map(_full_key, value.operands)


def row_index(key: Any) -> Any:
    """The `i` of `x[i]`, `x[i, :]` or `x[i, ...]`, and otherwise None."""
    first, *rest = key if isinstance(key, tuple) and key else (key,)
    plain = all(item is ... or (isinstance(item, slice) and item == _ALL) for item in rest)
    return first if plain else None


def row_shape(item: Value | Tensor) -> tuple[int, ...]:
    return item.shape if isinstance(item, Value) else tuple(item.shape[1:])


def _getitem(call: TorchCall) -> Value | Tensor | None:
    source, key = call.args
    if isinstance(key, tuple) and key and isinstance(key[0], Value) and not key[0].shape:
        rows = picked(call, source, key[0])
        return rows and ROWWISE[call.name](replace(call, args=(rows, (_ALL, *key[1:]))))
    index = row_index(key)
    if isinstance(index, slice) and isinstance(source, Value) and index.start is index.step is None:
        return _leading(call, source, index.stop)
    if type(key) is int and key in (0, -1) and is_zero_index(source) and not source.shape:
        # The graph that the last node is in.
        return zero_like(source) if call.spaces.nodes == [source.space] else None
    return picked(call, source, index)


def zero_like(like: Value) -> Tensor:
    return torch.zeros((), dtype=like.dtype, device=like.space.device)


def _leading(call: TorchCall, source: Value, stop: Any) -> Value | None:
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


def _index_select(call: TorchCall) -> Value | None:
    source, index = call.args[0], call.get(2, "index")
    if isinstance(source, Unbatched) or not is_first_axis(call.get(1, "dim"), source.ndim):
        return None
    if call.name == "gather":
        call.require(isinstance(index, Index) and index.shape == row_shape(source))
        index = replace(index, shape=())
    return picked(call, source, index)


def _embedding(call: TorchCall) -> Value | None:
    index = call.args[0]
    plain = isinstance(index, Index) and call.get(3, "max_norm") is None
    return picked(call, call.get(1, "weight"), index) if plain else None


def concatenated(call: TorchCall, parts: Sequence[Any]) -> Value:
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


def _map_of(call: TorchCall, value: Value) -> Map:
    if isinstance(value, Index):
        return value.map
    space = value.space
    call.require(isinstance(value, Table | Filled) and not value.shape and not space.varies)
    numbers = value.tensor if isinstance(value, Table) else fixed_rows(value, np.arange(space.size))
    if not np.array_equal(to_numpy(numbers).ravel(), np.arange(space.size)):
        raise NotFusable("the model adds edges of its own that are not a loop for each node")
    return Identity(space, space)


def _cat(call: TorchCall) -> Value | None:
    parts = call.get(0, "tensors")
    values = [x for x in parts if isinstance(x, Value) and not call.spaces.has_one_row(x.space)]
    if not values or not is_first_axis(call.get(1, "dim", 0), values[0].ndim):
        return None
    return values[0] if len(parts) == 1 else concatenated(call, parts)


GATHERS: dict[str, Callable[[TorchCall], Any]] = {
    "__getitem__": _getitem,
    "cat": _cat,
    "embedding": _embedding,
    "gather": _index_select,
    "index_select": _index_select,
}
