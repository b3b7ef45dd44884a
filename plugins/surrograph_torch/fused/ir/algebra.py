"""Making values of values, in their simplest form."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import torch
from torch import Tensor

from surrograph_torch.fused.ir.maps import End, Identity, Map, Pool, chained
from surrograph_torch.fused.ir.spaces import Edges, Space
from surrograph_torch.fused.ir.values import Filled, Gather, Index, Reduce, RowWise, Value, widened

How = Literal["sum", "mean", "amax", "amin"]


def examples(operands: Sequence[Value]) -> list[Tensor]:
    """One row and one sample of each, on which a function shows what it returns."""
    return [torch.zeros(1, *x.shape, 1, dtype=x.dtype, device=x.space.device) for x in operands]


def applied(
    function: Callable[..., Tensor], *operands: Value, name: str = "", constants: Any = ()
) -> RowWise:
    example = function(*examples(operands))
    shape, dtype = tuple(example.shape[1:-1]), widened(example.dtype)
    return RowWise(operands[0].space, shape, dtype, function, name, constants, operands=operands)


def elementwise(name: str, *arguments: Any) -> RowWise:
    """The method `name` of the first argument. Values come before constants."""
    operands = [item for item in arguments if isinstance(item, Value)]
    constants = arguments[len(operands) :]
    function = partial(method, name=name, constants=constants)
    return applied(function, *operands, name=name, constants=constants)


def method(first: Tensor, *others: Tensor, name: str, constants: tuple[Any, ...]) -> Tensor:
    return getattr(first, name)(*others, *constants)


def reshaped(value: Value, shape: tuple[int, ...]) -> Value:
    if isinstance(value, RowWise) and value.name == "reshape":
        value = value.operands[0]
    if shape == value.shape:
        return value
    if isinstance(value, Filled | Index):
        return replace(value, shape=shape)
    if isinstance(value, Gather):
        return gathered(reshaped(value.operands[0], shape), value.map)
    function = partial(_reshape, shape=shape)
    return RowWise(value.space, shape, value.dtype, function, "reshape", operands=(value,))


def _reshape(x: Tensor, shape: tuple[int, ...]) -> Tensor:
    return x.reshape(x.shape[0], *shape, x.shape[-1])


def expanded(value: Value, shape: tuple[int, ...]) -> Value:
    if shape == value.shape:
        return value
    if isinstance(value, Filled | Index):
        return replace(value, shape=shape)
    function = partial(Tensor.expand, size=(-1, *shape, -1))
    return RowWise(value.space, shape, value.dtype, function, "expand", operands=(value,))


def joined(name: str, parts: Sequence[Value], dim: int) -> Value:
    """`torch.cat` or `torch.stack`, by `name`, along an axis within the rows."""
    return applied(partial(_joined, name=name, dim=dim), *parts, name=name, constants=(dim,))


def _joined(*inputs: Tensor, name: str, dim: int) -> Tensor:
    samples = max(x.shape[-1] for x in inputs)
    return getattr(torch, name)([x.expand(*x.shape[:-1], samples) for x in inputs], dim)


def entries_of(value: Value) -> tuple[Value, ...]:
    """The rows' first entries, then their second, and so on. It undoes a stack along axis 1."""
    return tuple(
        applied(partial(Tensor.select, dim=1, index=at), value) for at in range(value.shape[0])
    )


def cast(value: Value, dtype: torch.dtype) -> Value:
    if (dtype := widened(dtype)) == value.dtype:
        return value
    keeps_numbers = dtype in (torch.int32, torch.int64)
    if (isinstance(value, Index) and keeps_numbers) or is_filled(value, 0) or is_filled(value, 1):
        return replace(value, dtype=dtype)
    return RowWise(
        value.space, value.shape, dtype, partial(Tensor.to, dtype=dtype), operands=(value,)
    )


def is_filled(value: Any, number: float) -> bool:
    return isinstance(value, Filled) and value.number == number


def mapped(value: Value, weight: Tensor, bias: Tensor | None = None) -> RowWise:
    """A linear map of each row's last axis."""
    function = partial(linear, weight=weight, bias=bias)
    shape = (*value.shape[:-1], len(weight))
    operands = (cast(value, weight.dtype),)
    return RowWise(
        value.space, shape, weight.dtype, function, "linear", (weight, bias), operands=operands
    )


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`torch.nn.functional.linear` on the axis before the samples."""
    if x.shape[-1] == 1:
        return torch.nn.functional.linear(x.squeeze(-1), weight, bias).unsqueeze(-1)
    flat = x.flatten(0, -3)
    out = torch.bmm(weight.expand(flat.shape[0], -1, -1), flat)
    out = out if bias is None else out.add_(bias.unsqueeze(1))
    return out.view(*x.shape[:-2], *out.shape[1:])


def ends_of(edges: Edges) -> tuple[Index, Index]:
    """Each edge's source, and its target."""
    source, target = (End(edges, nodes, side) for side, nodes in enumerate(edges.ends))
    return Index(edges, (), torch.int64, source), Index(edges, (), torch.int64, target)


def gathered(value: Value, along: Map) -> Value:
    if isinstance(along, Identity):
        return value
    if isinstance(value, Filled):
        return replace(value, space=along.source)
    if isinstance(value, Index):
        return replace(value, space=along.source, map=chained(along, value.map))
    return Gather(along.source, value.shape, value.dtype, along, operands=(value,))


def spread(value: Value, space: Space) -> Value:
    """`value` in `space`. If it is the whole graph's, each row gets a copy."""
    return value if value.space is space else gathered(value, Pool(space, value.space))


def counted(along: Map, dtype: torch.dtype, ndim: int = 1) -> Value:
    """How many messages each row gets."""
    return reshaped(reduced(Filled(along.source, (), dtype, 1), along, "sum"), (1,) * (ndim - 1))


def reduced(message: Value, along: Map, how: How) -> Value:
    dtype = message.dtype
    if how == "mean":
        count = elementwise("clamp_min", counted(along, dtype, message.ndim), 1)
        return elementwise("div", reduced(message, along, "sum"), count)
    if not dtype.is_floating_point:
        exact = torch.float32 if is_filled(message, 1) else torch.float64
        return cast(reduced(cast(message, exact), along, how), dtype)
    return Reduce(along.target, message.shape, dtype, along, how, operands=(message,))


def either(along: Map, reached: Value, otherwise: Value) -> Value:
    """`reached` in the rows that get any message."""
    none = elementwise("eq", counted(along, torch.float32, reached.ndim), 0)
    return applied(torch.where, none, otherwise, reached)
