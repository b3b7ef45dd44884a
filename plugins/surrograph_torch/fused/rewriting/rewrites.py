"""From a recorded forward to one that gives the same numbers at less cost.

A sum of products keeps its factors apart, so no product is formed for every message and sample. A
factor that is the same for all of a node's messages multiplies their sum instead. A softmax over
fixed scores becomes a ratio of two sums.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import inf, nan
from typing import Any

import torch
from torch import Tensor

from surrograph_torch.fused.ir.algebra import (
    applied,
    elementwise,
    expanded,
    gathered,
    is_filled,
    method,
    reduced,
    reshaped,
)
from surrograph_torch.fused.ir.values import (
    Filled,
    Gather,
    Reduce,
    RowWise,
    Value,
    ancestry,
    broadcast_shape,
)
from surrograph_torch.fused.rewriting.narrowing import Narrowing, mapped_apart

# Within this range, float32 holds the exponentials of scores, and sums of them, in full precision.
_SAFE_SCORE = 40.0
_IN_PLACE = ("add", "div", "exp", "mul", "nan_to_num", "pow", "relu", "sigmoid", "sub", "tanh")
_NEW_MEMORY = (*_IN_PLACE, "elementwise", "linear", "linear of masked")


def exact_form(output: Value, pooled: bool) -> Value:
    """Equal to `output` for any numbers, infinite ones too."""
    output = _rebuilt(output, lambda value, _: mapped_apart(value))
    output = _rebuilt(output, Narrowing(output, pooled))
    return _rebuilt(output, lambda value, _: _factored(_without_infinities(value)))


def finite_form(exact: Value) -> Value:
    """Equal to `exact` wherever all of its sums come out finite."""
    return _rebuilt(_rebuilt(exact, lambda value, _: _scaled_outside(_unshifted(value))))


def in_place_form(output: Value) -> Value:
    """With each step that is the only reader of a new tensor writing to that tensor."""
    readers = Counter(x for value in ancestry(output) for x in value.operands)

    def is_spare(value: Value) -> bool:
        if readers[value] > 1 or not value.varies:
            return False
        if _named(value, "reshape"):
            return is_spare(value.operands[0])
        return isinstance(value, Reduce) or _named(value, *_NEW_MEMORY)

    def rule(value: Value, original: Value) -> Value:
        if isinstance(value, RowWise) and value.name in _IN_PLACE:
            first = original.operands[0]
            if is_spare(first) and (first.shape, first.dtype) == (value.shape, value.dtype):
                function = partial(method, name=f"{value.name}_", constants=value.constants)
                return replace(value, function=function)
        return value

    return _rebuilt(output, rule, merge=False)


def _rebuilt(
    output: Value, rule: Callable[[Value, Value], Value] | None = None, merge: bool = True
) -> Value:
    """Apply `rule(value, original)` from the inputs on, and make equal values one."""
    new: dict[Value, Value] = {}
    known: dict[Any, Value] = {}
    for original in ancestry(output):
        value = original.on(*[new[operand] for operand in original.operands])
        if merge:
            value = known.setdefault((value.key(), value.operands), value)
        new[original] = rule(value, original) if rule else value
    return new[output]


def _named(value: Value, *names: str) -> bool:
    return isinstance(value, RowWise) and value.name in names


def _constant(value: Any, name: str) -> Any:
    """The `c` of `x.name(c)`, if that is what `value` is and `c` is a number."""
    if _named(value, name) and value.constants and type(value.constants[-1]) in (int, float):
        return value.constants[-1]
    return None


def _without_infinities(value: Value) -> Value:
    """`x.masked_fill(x == inf, c)`, which guards a root of a degree, in a far faster form."""
    if (number := _constant(value, "masked_fill")) is not None and len(value.operands) == 2:
        x, mask = value.operands
        if _constant(mask, "eq") == inf and mask.operands == (x,):
            return elementwise("nan_to_num", x, nan, number, -inf)
    return value


def _factors(value: Value) -> list[Value]:
    """Values whose product is `value`, if it is broadcast to the same shape."""
    if is_filled(value, 1):
        return []
    if any(operand.dtype != value.dtype for operand in value.operands):
        return [value]
    if _named(value, "expand") or (_named(value, "mul") and len(value.operands) == 2):
        return [factor for operand in value.operands for factor in _factors(operand)]
    if _named(value, "reshape"):
        inner = value.operands[0]
        long = [axis for axis, size in enumerate(inner.shape) if size != 1]
        if [inner.shape[axis] for axis in long] == [size for size in value.shape if size != 1]:

            def aligned(factor: Value) -> Value:
                sizes = (factor.shape[axis] for axis in long)
                return reshaped(factor, tuple(1 if n == 1 else next(sizes) for n in value.shape))

            return list(map(aligned, _factors(inner)))
    return [value]


def _product_sum(like: Reduce, factors: list[Value], scales: list[Value]) -> Value:
    ones = (1,) * len(like.shape)
    factors = factors or [Filled(like.map.source, ones, like.dtype, 1)]
    shape = broadcast_shape(factors + scales)
    total = replace(like, shape=shape, operands=(*factors, *scales), n_scales=len(scales))
    return expanded(total, like.shape)


def _factored(value: Value) -> Value:
    """A sum of products, so that no product need be formed for every message and sample."""
    if not (isinstance(value, Reduce) and value.how == "sum"):
        return value
    (message,) = value.operands
    if (factors := _factors(message)) != [message]:
        return _product_sum(value, factors, [])
    if _named(message, "reshape"):  # as where heads are flattened, which can wait for the sum
        return reshaped(_factored(reduced(message.operands[0], value.map, "sum")), value.shape)
    return value


def _scaled_outside(value: Value) -> Value:
    """What all of a node's messages are multiplied by, its sum is multiplied by instead."""
    if not (isinstance(value, Reduce) and value.how == "sum"):
        return value
    factors, scales = [], []
    for factor in (part for operand in value.operands for part in _factors(operand)):
        if isinstance(factor, Gather) and factor.map == value.map and factor.varies:
            scales.append(factor.operands[0])
        else:
            factors.append(factor)
    return value if factors == list(value.operands) else _product_sum(value, factors, scales)


def _gathered_reduce(value: Value, how: str) -> Reduce | None:
    """The reduction of its own messages that `value` hands back to each of them."""
    if not isinstance(value, Gather):
        return None
    inner = value.operands[0]
    if (tiny := _constant(inner, "add")) is not None and 0 <= tiny <= 1e-15 and how == "sum":
        inner = inner.operands[0]
    fits = isinstance(inner, Reduce) and inner.how == how and inner.map == value.map
    return inner if fits and isinstance(inner, Reduce) else None


def _unshifted(value: Value) -> Value:
    """A softmax over each node's messages, without first taking off the largest score.

    Where the scores are fixed, attention is then a ratio of two sums of fixed messages.
    """
    if not (_named(value, "div") and len(value.operands) == 2):
        return value
    above, total = value.operands[0], _gathered_reduce(value.operands[1], "sum")
    if not (total and total.operands == (above,) and _named(above, "exp")):
        return value
    shifted = above.operands[0]
    if not (_named(shifted, "sub") and len(shifted.operands) == 2):
        return value
    scores, peak = shifted.operands[0], _gathered_reduce(shifted.operands[1], "amax")
    if not (peak and peak.operands == (scores,) and peak.map == total.map):
        return value
    weights = applied(_exp_if_safe, scores)
    below = applied(_reciprocal_if_any, reduced(weights, total.map, "sum"))
    return elementwise("mul", weights, gathered(below, total.map))


def _exp_if_safe(scores: Tensor) -> Tensor:
    if not scores.numel():
        return scores
    low, high = scores.aminmax()
    return scores.exp().mul_(torch.where(torch.maximum(-low, high) < _SAFE_SCORE, 1.0, nan))


def _reciprocal_if_any(total: Tensor) -> Tensor:
    """A node with no message left has a sum of 0, which any finite scale keeps."""
    return total.clamp_min(1e-30).reciprocal_()
