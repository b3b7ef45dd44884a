"""What a recorded forward is made of: recipes for any rows of a tensor.

Recipes work on tensors of shape (rows, ..., samples), where the last axis has length 1 if no
deletion changes the value. With the samples last, every inner loop is long and contiguous, however
narrow the model is. Half precision is replayed in float32.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from math import prod
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from surrograph_torch.arrays import Ints
from surrograph_torch.fused.ir.maps import Map
from surrograph_torch.fused.ir.spaces import Space, Union

_serials = count()


class NotFusable(Exception):
    """The model does something that the fused path cannot replay. The message says what."""


@dataclass(eq=False, repr=False)
class Value:
    space: Space
    shape: tuple[int, ...]
    """Of one row."""
    dtype: torch.dtype
    operands: tuple[Value, ...] = field(default=(), kw_only=True)

    def __post_init__(self) -> None:
        self.width, self.ndim = prod(self.shape), len(self.shape) + 1
        # Whether a deletion can change a row that it leaves in place.
        self.varies: bool = isinstance(self, Reduce | Kept) or any(x.varies for x in self.operands)
        # Operands exist first, so the order of creation is an order of evaluation.
        self.serial = next(_serials)
        # Removing a node renumbers the others, which keeps only whether two numbers are equal.
        numbers = [x.map.target for x in self.operands if isinstance(x, Index)]
        if any(nodes.varies for nodes in numbers):
            compares = isinstance(self, RowWise) and self.name in ("eq", "ne")
            if not (compares and len(numbers) == 2 and numbers[0] is numbers[1]):
                raise NotFusable("the model computes with the numbers of its nodes")

    def on(self, *operands: Value) -> Value:
        """The same recipe, with other operands of the same shapes."""
        return self if operands == self.operands else replace(self, operands=operands)

    def recipe(self) -> Hashable:
        """What sets it apart from others of its class and shape with the same operands."""
        return None

    def key(self) -> tuple[Any, ...]:
        """With equal operands, values with the same key are equal."""
        return type(self), self.space, self.shape, self.dtype, self.recipe()


@dataclass(eq=False, repr=False)
class Table(Value):
    """Rows that are known."""

    tensor: Tensor
    source: Hashable = None
    """The attribute of the graph that they are, if any."""

    @classmethod
    def of(cls, tensor: Tensor, space: Space, source: Hashable = None) -> Table:
        if tensor.layout != torch.strided:
            raise NotFusable("the model passes a sparse tensor along its edges")
        held = widened(tensor.detach()).to(space.device)
        return cls(space, tuple(held.shape[1:]), held.dtype, held, source)

    def recipe(self) -> Hashable:
        return self.source or frozen(self.tensor)


@dataclass(eq=False, repr=False)
class Filled(Value):
    number: float

    def recipe(self) -> Hashable:
        return self.number


@dataclass(eq=False, repr=False)
class Index(Value):
    """The number of a node in every entry of a row."""

    map: Map

    def recipe(self) -> Hashable:
        return self.map


@dataclass(eq=False, repr=False)
class Kept(Value):
    """In every row, 1 for each feature that stays. `first` is the number of the first feature."""

    first: int

    def recipe(self) -> Hashable:
        return self.first


@dataclass(eq=False, repr=False)
class RowWise(Value):
    """A function of the same rows of its operands. Rewrites know some by `name`."""

    function: Callable[..., Tensor]
    name: str = ""
    constants: tuple[Any, ...] = ()
    """For an element-wise function with a name, the arguments that follow the operands."""

    def recipe(self) -> Hashable:
        return frozen(self.function)


@dataclass(eq=False, repr=False)
class Gather(Value):
    """For each row, the operand's row that `map` leads to."""

    map: Map

    def recipe(self) -> Hashable:
        return self.map


@dataclass(eq=False, repr=False)
class Concat(Value):
    """An operand for each part of the space."""

    space: Union


@dataclass(eq=False, repr=False)
class Reduce(Value):
    """For each row, the sum or an extreme of the surviving messages that `map` leads to it.

    A message is the product of the operands. With no message, the result is 0. The last `n_scales`
    operands are not part of the message: they multiply the result.
    """

    map: Map
    how: Literal["sum", "amax", "amin"]
    n_scales: int = 0

    @property
    def factors(self) -> tuple[Value, ...]:
        return self.operands[: len(self.operands) - self.n_scales]

    @property
    def message_shape(self) -> tuple[int, ...]:
        return broadcast_shape(self.factors)

    @property
    def scales(self) -> tuple[Value, ...]:
        return self.operands[len(self.operands) - self.n_scales :]

    def recipe(self) -> Hashable:
        return self.map, self.how, self.n_scales


def widened(item: Any) -> Any:
    """A tensor or a dtype, with float32 in place of half precision."""
    dtype = item.dtype if isinstance(item, Tensor) else item
    if not (dtype is torch.float16 or dtype is torch.bfloat16):
        return item
    return item.float() if isinstance(item, Tensor) else torch.float32


def frozen(item: Any) -> Hashable:
    """A key that is equal for arguments that act alike, as long as both are alive."""
    if isinstance(item, Tensor):
        held = item.item() if item.numel() == 1 else (item.data_ptr(), item.stride())
        return held, item.shape, item.dtype, item.device
    if isinstance(item, partial):
        return item.func, frozen(item.keywords)
    if isinstance(item, dict):
        return tuple((key, frozen(part)) for key, part in item.items())
    if isinstance(item, list | tuple):
        return type(item), *map(frozen, item)
    if isinstance(item, slice):
        return slice, item.start, item.stop, item.step
    return (type(item), item) if isinstance(item, Hashable) else id(item)


def ancestry(output: Value, through: Callable[[Value], bool] = bool) -> list[Value]:
    """`output` and all that it is made of, operands first. `through` says which to look into."""
    ancestors, waiting = {output}, [output]
    while waiting:
        if through(value := waiting.pop()):
            new = set(value.operands) - ancestors
            ancestors |= new
            waiting += new
    return sorted(ancestors, key=lambda value: value.serial)


def varying(output: Value) -> list[Value]:
    """The part of `output`'s ancestry that a deletion can change."""
    return [value for value in ancestry(output, lambda value: value.varies) if value.varies]


def broadcast_shape(values: Sequence[Value]) -> tuple[int, ...]:
    """Of one row, for values with the same number of axes."""
    return tuple(map(max, zip(*(value.shape for value in values), strict=True)))


def on_device(array: Any, device: torch.device) -> Tensor:
    return torch.from_numpy(array).to(device)


def interleaved(parts: Sequence[Tensor], places: Tensor) -> Tensor:
    """The rows of `parts`, one part after another, each moved to its place."""
    samples = max(part.shape[-1] for part in parts)
    rows = torch.cat([part.expand(*part.shape[:-1], samples) for part in parts])
    return torch.empty_like(rows).index_copy_(0, places, rows)


def known_rows(value: Value, rows: Ints, table: Callable[[Map], Ints] | None = None) -> Tensor:
    """Some rows of a value without operands. `table` may give all rows of its map instead."""
    device, shape = value.space.device, (len(rows), *value.shape, 1)
    if isinstance(value, Filled):
        return torch.full((), value.number, dtype=value.dtype, device=device).expand(shape)
    if isinstance(value, Index):
        numbers = on_device(table(value.map) if table else value.map(rows), device)
        return numbers.to(value.dtype).view(len(rows), *[1] * value.ndim).expand(shape)
    assert isinstance(value, Table)
    tensor = value.tensor
    taken = tensor if tensor.shape[0] == 1 else tensor.index_select(0, on_device(rows, device))
    return taken.unsqueeze(-1).expand(shape)


def fixed_rows(value: Value, rows: Ints) -> Tensor:
    """Some rows of a value that does not vary."""
    known: dict[Value, Tensor] = {}
    for step in ancestry(value, lambda inner: isinstance(inner, RowWise)):
        if isinstance(step, RowWise):
            result = step.function(*[known[operand] for operand in step.operands])
        elif isinstance(step, Gather):
            result = fixed_rows(step.operands[0], step.map(rows))
        elif isinstance(step, Concat):
            masks, part_rows = zip(*step.space.split(rows), strict=True)
            places = np.concatenate([np.flatnonzero(mask) for mask in masks])
            parts = list(map(fixed_rows, step.operands, part_rows))
            result = interleaved(parts, on_device(places, step.space.device))
        else:
            result = known_rows(step, rows)
        known[step] = result
    return known[value]
