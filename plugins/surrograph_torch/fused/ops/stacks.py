"""The torch operations on values that are stacked along a first axis, such as `edge_index`."""

from dataclasses import replace
from functools import reduce
from typing import Any

import torch
from torch import Tensor

from surrograph_torch.fused.ir.algebra import elementwise, joined
from surrograph_torch.fused.ir.forms import Opaque, Stacked
from surrograph_torch.fused.ir.values import Value
from surrograph_torch.fused.ops.calls import TorchCall, is_first_axis
from surrograph_torch.fused.ops.gathers import concatenated, picked
from surrograph_torch.fused.ops.rowwise import ROWWISE
from surrograph_torch.fused.ops.shapes import CASTS, SHAPES

_FOLDS = {"sum": "add", "mean": "add", "max": "maximum", "min": "minimum"}
_FOLDS |= {"amax": "maximum", "amin": "minimum"}


def stacked(call: TorchCall) -> Stacked | None:
    """What `torch.stack` returns, if it stacks along a new first axis."""
    given, space = call.get(0, "tensors"), call.space()
    if not is_first_axis(call.get(1, "dim", 0), getattr(given[0], "ndim", 0) + 1):
        return None
    parts = tuple(call.rows(item, space) for item in given)
    call.require(len({(part.shape, part.dtype) for part in parts}) == 1)
    return Stacked(parts)


def on_stacked(call: TorchCall) -> Any:
    """A call that picks, adds or folds the parts. None for any other."""
    name, first = call.name, call.args[0] if call.args else None
    if name == "cat":
        return _cat(call)
    if name == "__getitem__":
        return _getitem(call)
    if name == "einsum":
        return _einsum(call)
    if not isinstance(first, Stacked):
        return None
    parts, ndim = first.parts, first.parts[0].ndim + 1
    if name in CASTS:
        return Stacked(tuple(SHAPES[name](replace(call, args=(x, *call.args[1:]))) for x in parts))
    if name == "repeat":
        times, *rest = call.sizes(1)
        call.require(type(times) is int and rest == [1] * (ndim - 1))
        return Stacked(parts * times)
    if name == "flip":
        call.require(call.get(1, "dims") in (0, [0], (0,)) and len(call.args) < 3)
        return Stacked(parts[::-1])
    if not is_first_axis(call.get(1, "dim", 0 if name == "unbind" else None), ndim):
        return None
    if name == "unbind":
        return parts
    if name == "squeeze" and len(parts) == 1:
        return parts[0]
    if name not in _FOLDS:
        return None
    call.require(not call.get(2, "keepdim") and "dtype" not in call.kwargs)
    call.require(parts[0].dtype.is_floating_point)
    total: Value = reduce(lambda a, b: elementwise(_FOLDS[name], a, b), parts)
    if name in ("max", "min"):
        places = Opaque(f"the model asks which of several tensors gives the {name}")
        return getattr(torch.return_types, name)((total, places))
    return elementwise("div", total, len(parts)) if name == "mean" else total


def _getitem(call: TorchCall) -> Value | Stacked:
    source, key = call.args
    if isinstance(key, Stacked):  # z[edge_index]
        return _picked(call, [(source, index) for index in key.parts])
    call.require(isinstance(source, Stacked))
    which, rows, *rest = (*key, slice(None)) if isinstance(key, tuple) else (key, slice(None))
    call.require(all(isinstance(item, slice) and item == slice(None) for item in rest))
    if isinstance(which, list) and all(type(item) is int for item in which):
        parts = tuple(source.parts[item] for item in which)
    else:
        call.require(type(which) in (int, slice))
        parts = (source.parts[which],) if type(which) is int else source.parts[which]
    whole = isinstance(rows, slice) and rows == slice(None)
    call.require(bool(parts) and (whole or not isinstance(which, list)))
    bundle = Stacked(tuple(parts)) if whole else _picked(call, [(part, rows) for part in parts])
    return bundle.parts[0] if type(which) is int else bundle


def _picked(call: TorchCall, pairs: list[tuple[Any, Any]]) -> Stacked:
    parts = [picked(call, source, index) for source, index in pairs]
    call.require(all(parts))
    return Stacked(tuple(part for part in parts if part))


def _einsum(call: TorchCall) -> Value:
    """With each operand's parts laid within its rows, and its first two letters swapped."""
    equation, *operands = call.items()
    left, out = equation.replace(" ", "").split("->")
    terms = left.split(",")
    for place, operand in enumerate(operands):
        if isinstance(operand, Stacked):
            first, second, *others = terms[place]
            terms[place] = "".join([second, first, *others])
            operands[place] = joined("stack", operand.parts, 1)
    return ROWWISE["einsum"](replace(call, args=(f"{','.join(terms)}->{out}", *operands)))


def _cat(call: TorchCall) -> Stacked | None:
    given = call.get(0, "tensors")
    call.require(all(isinstance(item, Stacked | Tensor) for item in given))
    layers = [item.parts if isinstance(item, Stacked) else item.unbind(0) for item in given]
    first = next(item for item in given if isinstance(item, Stacked)).parts[0]
    dim = call.get(1, "dim", 0) % (first.ndim + 1)
    if dim == 0:
        return Stacked(tuple(call.rows(part, first.space) for layer in layers for part in layer))
    if dim > 1:
        return None
    return Stacked(tuple(concatenated(call, parts) for parts in zip(*layers, strict=True)))
