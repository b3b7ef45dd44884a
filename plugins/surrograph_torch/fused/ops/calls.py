"""One call of a torch function, with forms in place of its stand-ins."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from surrograph_torch.fused.ir.forms import Unbatched, value_in
from surrograph_torch.fused.ir.spaces import Messages, Space, Spaces
from surrograph_torch.fused.ir.values import Filled, NotFusable, Table, Value


@dataclass
class TorchCall:
    name: str
    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    spaces: Spaces

    def get(self, position: int, name: str, default: Any = None) -> Any:
        return self.args[position] if position < len(self.args) else self.kwargs.get(name, default)

    def set(self, position: int, name: str, item: Any) -> None:
        if position < len(self.args):
            self.args = (*self.args[:position], item, *self.args[position + 1 :])
        else:
            self.kwargs[name] = item

    def sizes(self, position: int) -> tuple[Any, ...]:
        """A shape or an order of axes, given from `position` on as numbers or as one sequence."""
        first = self.get(position, "size", self.kwargs.get("shape", self.kwargs.get("dims")))
        return tuple(first) if isinstance(first, list | tuple) else self.args[position:]

    def items(self) -> list[Any]:
        return list(leaves((*self.args, *self.kwargs.values())))

    def first(self) -> Value:
        """The first argument, where the others are all constants."""
        first, *rest = self.items()
        self.require(isinstance(first, Value) and bool(self.args) and first is self.args[0])
        self.require(not any(isinstance(item, Value | Unbatched | torch.SymInt) for item in rest))
        return first

    def space(self) -> Space:
        """Where the call works. What is pooled over the graph can join any other rows."""
        forms = (item for item in self.items() if isinstance(item, Value | Unbatched))
        spaces = {value_in(form).space for form in forms} - {self.spaces.whole}
        if len(spaces) > 1:
            raise NotFusable(f"the model gives {self.name} rows of different kinds")
        return spaces.pop() if spaces else self.spaces.whole

    def rows(self, item: Any, space: Space) -> Value:
        """`item`, which must have a row for each of `space`, as a value."""
        if isinstance(item, Value):
            self.require(item.space is space)
            return item
        self.require(isinstance(item, Tensor) and item.ndim > 0)
        if space.varies:
            kind = "edge" if isinstance(space, Messages) else "node"
            raise NotFusable(
                f"the model gives {self.name} a tensor that would not lose a row with each {kind}"
            )
        self.require(len(item) == space.size)
        if self.spaces.pools and is_zero_index(item):
            return Filled(space, tuple(item.shape[1:]), item.dtype, 0)
        return Table.of(item, space)

    def require(self, condition: bool) -> None:
        if not condition:
            raise NotFusable(f"the model uses {self.name} in a way that is not row by row")

    def axis(self, dim: Any, ndim: int) -> int:
        """An axis within a row, counted from the front, where the samples do not shift it."""
        self.require(type(dim) is int and dim % ndim != 0)
        return dim % ndim


def is_zero_index(item: Any) -> bool:
    """Whether `item` could be the vector that puts each row in the one graph."""
    if isinstance(item, Filled):
        return item.number == 0 and item.dtype == torch.int64
    return isinstance(item, Tensor) and item.dtype == torch.int64 and not item.any()


def is_first_axis(dim: Any, ndim: int) -> bool:
    return type(dim) is int and dim in (0, -ndim)


def leaves(items: Any) -> Iterator[Any]:
    """All that lies in these arguments, within sequences and slices too."""
    for item in items:
        if isinstance(item, list | tuple):
            yield from leaves(item)
        elif isinstance(item, slice):
            yield from (item.start, item.stop, item.step)
        else:
            yield item


def changed(item: Any, change: Callable[[Any], Any]) -> Any:
    """A copy of the arguments `item`, with `change` applied to each of their leaves."""
    if isinstance(item, list):
        return [changed(part, change) for part in item]
    if isinstance(item, tuple):
        return tuple([changed(part, change) for part in item])
    if isinstance(item, dict):
        return {key: changed(part, change) for key, part in item.items()}
    if isinstance(item, slice):
        return slice(change(item.start), change(item.stop), change(item.step))
    return change(item)
