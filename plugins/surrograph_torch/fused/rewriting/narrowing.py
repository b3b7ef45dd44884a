"""Move a linear map in front of the sums that feed it.

GraphSAGE and GIN add up raw features, often thousands wide, and then map them to a few. The other
order gives the same numbers, and where the features are fixed the map is applied only once.
"""

from collections import Counter
from collections.abc import Callable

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
        self._readers = Counter(x for value in ancestry(output) for x in value.operands)

    def __call__(self, value: Value, original: Value) -> Value:
        result = value
        if isinstance(value, RowWise) and value.name == "linear":
            result = self._narrowed(value)
        self._readers[result] = self._readers[original]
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
        result = self._mapper(weight)(x)
        return result if bias is None else elementwise("add", result, bias.unsqueeze(-1))

    def _terms(self, value: Value) -> tuple[Value, ...]:
        """The operands that `value` is linear in, if a map can pass through it to them."""
        if self._readers[value] > 1:  # the wide form would be needed all the same
            return ()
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

    def _ends(self, value: Value) -> list[Value]:
        """Where a map of `value` would come to be applied."""
        return [end for term in self._terms(value) for end in self._ends(term)] or [value]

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


def _is_masked(value: Value) -> bool:
    return isinstance(value, RowWise) and value.name == "masked"
