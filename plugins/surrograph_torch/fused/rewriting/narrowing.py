"""Move a linear map in front of the sums that feed it.

GraphSAGE and GIN add up raw features, often thousands wide, and then map them to a few. The other
order gives the same numbers, and where the features are fixed the map is applied only once.
"""

from collections import defaultdict
from collections.abc import Callable
from functools import reduce
from typing import TypeGuard

import torch
from torch import Tensor

from surrograph_torch.fused.ir.algebra import elementwise, gathered, mapped, reduced
from surrograph_torch.fused.ir.features import masked_then_mapped
from surrograph_torch.fused.ir.spaces import Messages
from surrograph_torch.fused.ir.values import Gather, Reduce, RowWise, Table, Value, ancestry

# A table is mapped once for all targets if the result has no more numbers than this.
_LARGEST_TABLE = 1 << 22
# Moving a number along an edge costs about as much as this many products of a linear map.
_PRODUCTS_PER_MOVE = 24


class Narrowing:
    """A rule for `rebuilt`. In a `pooled` model, a sum's terms always have fewer cases than it."""

    def __init__(self, output: Value, pooled: bool) -> None:
        self._pooled = pooled
        self._staying_wide = _staying_wide(output)

    def __call__(self, value: Value, original: Value) -> Value:
        result = self._narrowed(value) if _is_linear(value) else value
        if original in self._staying_wide:
            self._staying_wide.add(result)
        return result

    def _narrowed(self, value: RowWise) -> Value:
        (x,), (weight, bias) = value.operands, value.constants
        outputs, inputs = weight.shape
        inner = ancestry(x, lambda term: bool(self._terms(term)))
        ends = [end for end in self._ends(x) if end.varies]
        wide = any(not _is_masked(end) for end in ends) and not self._pooled
        pays = not wide or outputs * inputs < _PRODUCTS_PER_MOVE * (inputs - outputs)
        passes = any(isinstance(term, Reduce) and self._terms(term) for term in inner)
        on_edges = any(isinstance(end.space, Messages) for end in ends)
        if not (_is_masked(x) or (passes and pays and outputs <= inputs and not on_edges)):
            return value
        return _with_bias(self._mapper(weight)(x), bias)

    def _terms(self, value: Value) -> tuple[Value, ...]:
        """The operands that a map of `value` can pass on to."""
        return () if value in self._staying_wide else _linear_in(value)

    def _ends(self, value: Value) -> list[Value]:
        """Where a map of `value` would come to be applied."""
        seen, waiting = {value}, [value]
        while waiting:
            terms = set(self._terms(waiting.pop())) - seen
            seen |= terms
            waiting += terms
        return [term for term in seen if not self._terms(term)]

    def _mapper(self, weight: Tensor) -> Callable[[Value], Value]:
        done: dict[Value, Value] = {}

        def through(value: Value) -> Value:
            if value not in done:
                terms = self._terms(value)
                operands = [through(x) if x in terms else x for x in value.operands]
                if terms:
                    done[value] = _remade(value, operands)
                else:
                    done[value] = _at_an_end(value, weight, not self._pooled)
            return done[value]

        return through


def mapped_apart(value: Value) -> Value:
    """A linear map of values side by side, as the sum of a map of each.

    Each of those may then be applied early. It pays if the maps' results are the narrower.
    """
    if not _is_linear(value):
        return value
    (joined,), (weight, bias) = value.operands, value.constants
    if not (isinstance(joined, RowWise) and joined.name == "cat"):
        return value
    widths = [part.shape[-1] for part in joined.operands]
    if joined.constants != (joined.ndim - 1,) or len(weight) * len(widths) > sum(widths):
        return value
    terms: list[Value] = list(map(mapped, joined.operands, weight.split(widths, dim=1)))
    return _with_bias(reduce(lambda a, b: elementwise("add", a, b), terms), bias)


def _staying_wide(output: Value) -> set[Value]:
    """The values that are needed as they are, or that feed maps with more outputs in all."""
    staying = {output}
    maps_fed: defaultdict[Value, set[RowWise]] = defaultdict(set)
    for value in reversed(ancestry(output)):
        n_outputs = sum(each.shape[-1] for each in maps_fed[value])
        if len(maps_fed[value]) > 1 and n_outputs > value.shape[-1]:
            staying.add(value)
        if _is_linear(value):
            maps_fed[value.operands[0]].add(value)
            continue
        terms = () if value in staying else _linear_in(value)
        staying.update(operand for operand in value.operands if operand not in terms)
        for term in terms:
            maps_fed[term] |= maps_fed[value]
    return staying


def _linear_in(value: Value) -> tuple[Value, ...]:
    """The operands that `value` is linear in, with the same factor along the last axis."""
    if isinstance(value, Gather) or (isinstance(value, Reduce) and value.how == "sum"):
        return value.operands
    if not (isinstance(value, RowWise) and value.name in ("add", "div", "mul", "sub")):
        return ()
    if any(x.dtype != value.dtype for x in value.operands):
        return ()
    wide = tuple(x for x in value.operands if x.shape[-1] == value.shape[-1])
    if value.name in ("add", "sub"):
        return wide if len(wide) == 2 else ()
    scalars = all(not torch.is_tensor(item) or item.numel() == 1 for item in value.constants)
    scaled = value.name == "mul" or (value.name == "div" and wide == value.operands[:1])
    return wide if scaled and scalars and len(wide) == 1 else ()


def _with_bias(value: Value, bias: Tensor | None) -> Value:
    return value if bias is None else elementwise("add", value, bias.unsqueeze(-1))


def _remade(value: Value, operands: list[Value]) -> Value:
    if isinstance(value, Gather):
        return gathered(operands[0], value.map)
    if isinstance(value, Reduce):
        return reduced(operands[0], value.map, "sum")
    assert isinstance(value, RowWise)
    return elementwise(value.name, *operands, *value.constants)


def _at_an_end(value: Value, weight: Tensor, maps_tables: bool) -> Value:
    if isinstance(value, RowWise) and _is_masked(value):
        return masked_then_mapped(value, weight)
    if (
        maps_tables
        and isinstance(value, Table)
        and len(value.tensor) * len(weight) <= _LARGEST_TABLE
    ):
        table = torch.nn.functional.linear(value.tensor.to(weight.dtype), weight)
        return Table.of(table, value.space)
    return mapped(value, weight)


def _is_linear(value: Value) -> TypeGuard[RowWise]:
    return isinstance(value, RowWise) and value.name == "linear"


def _is_masked(value: Value) -> bool:
    return isinstance(value, RowWise) and value.name == "masked"
