"""Move a linear map in front of the sums that feed it.

GraphSAGE and GIN add up raw features, often thousands wide, and then map them to a few. The other
order gives the same numbers, and where the features are fixed the map is applied only once.
"""

from functools import partial

import torch
from torch import Tensor

from .messages import Aggregate
from .rowwise import RowWise, linear
from .values import Value, row_shape


def narrowed(x: Value, weight: Tensor, bias: Tensor | None) -> Value | None:
    """`linear(x, weight, bias)` with the map applied earlier, or None where that gains nothing."""
    if len(weight) >= weight.shape[1] or not _is_sum(x):
        return None
    out = _mapped(x, weight)
    assert isinstance(out, Value)
    if bias is None:
        return out
    return RowWise([out], out.row_shape, partial(torch.add, other=bias.view(-1, 1)))


def _is_sum(x: Value | Tensor) -> bool:
    """Whether `x` is a sum over edges, with or without other terms added."""
    if isinstance(x, Aggregate):
        return x.is_linear
    if not isinstance(x, RowWise) or x.name != "plus":
        return False
    return all(row_shape(term) == x.row_shape for term in x.operands) and any(
        map(_is_sum, x.operands)
    )


def _mapped(x: Value | Tensor, weight: Tensor) -> Value | Tensor:
    if isinstance(x, Tensor):
        return torch.nn.functional.linear(x.to(weight.dtype), weight)
    shape = (*x.row_shape[:-1], len(weight))
    if not _is_sum(x):
        return RowWise([x], shape, partial(linear, weight=weight))
    terms = [_mapped(term, weight) for term in x.operands]
    if isinstance(x, Aggregate):
        return Aggregate(terms[0], x.wiring, x.reduce)
    return RowWise(terms, shape, torch.add, "plus")
