"""Calls that are replayed as the model made them, on other rows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor

from surrograph_torch.fused.ir.algebra import examples
from surrograph_torch.fused.ir.values import RowWise, Value, widened
from surrograph_torch.fused.ops.calls import TorchCall, changed


@dataclass(frozen=True)
class _Slot:
    place: int


def replayed(call: TorchCall, through: Callable[..., Any] | None = None, name: str = "") -> Any:
    """What `call` returns, as values. Every value in it must be in the same space.

    `through(function, *inputs)` may adapt the call to inputs of shape (rows, ..., samples).
    """
    operands: list[Value] = []

    def slot(item: Any) -> Any:
        if not isinstance(item, Value):
            call.require(not isinstance(item, torch.SymInt))
            return widened(item)
        operands.append(item)
        return _Slot(len(operands) - 1)

    args, kwargs = changed((call.args, call.kwargs), slot)
    function = partial(_call, function=call.function, args=args, kwargs=kwargs)
    function = partial(through, function=function) if through else function

    def value(example: Tensor, function: Callable[..., Tensor]) -> Value:
        shape, dtype = tuple(example.shape[1:-1]), widened(example.dtype)
        return RowWise(operands[0].space, shape, dtype, function, name, operands=tuple(operands))

    example = function(*examples(operands))
    if isinstance(example, Tensor):
        return value(example, function)
    picks = [partial(_pick, function=function, place=place) for place in range(len(example))]
    return type(example)(list(map(value, example, picks)))


def with_samples_as_rows(*inputs: Tensor, function: Callable[..., Any]) -> Any:
    """Give `function` a row for each row and sample, and no axis of samples."""
    rows, samples = inputs[0].shape[0], max(x.shape[-1] for x in inputs)
    cases = [x.expand(*x.shape[:-1], samples).movedim(-1, 1).flatten(0, 1) for x in inputs]

    def restored(out: Tensor) -> Tensor:
        return out.view(rows, samples, *out.shape[1:]).movedim(1, -1).contiguous()

    result = function(*cases)
    return restored(result) if isinstance(result, Tensor) else type(result)(map(restored, result))


def with_each_row_alone(*inputs: Tensor, function: Callable[..., Any]) -> Any:
    """Give `function` each sample of each row alone, so that it may do anything with it."""
    return with_samples_as_rows(*inputs, function=torch.vmap(function))


def _call(*inputs: Tensor, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    def filled(item: Any) -> Any:
        return inputs[item.place] if type(item) is _Slot else item

    return function(*changed(args, filled), **changed(kwargs, filled))


def _pick(*inputs: Tensor, function: Callable[..., Any], place: int) -> Tensor:
    return function(*inputs)[place]
