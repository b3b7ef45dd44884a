"""From a torch call to what it returns in every sample, or a refusal."""

from dataclasses import replace
from typing import Any

import torch

from surrograph_torch.fused.ir.algebra import counted, reshaped, spread
from surrograph_torch.fused.ir.forms import Matrix, Opaque, Unbatched
from surrograph_torch.fused.ir.maps import Pool
from surrograph_torch.fused.ir.values import NotFusable, Value
from surrograph_torch.fused.ops.calls import TorchCall, changed
from surrograph_torch.fused.ops.gathers import GATHERS
from surrograph_torch.fused.ops.generic import replayed, with_each_row_alone
from surrograph_torch.fused.ops.matrices import made, on_matrices
from surrograph_torch.fused.ops.parts import by_parts, is_on_parts, swapped
from surrograph_torch.fused.ops.pooling import POOLING
from surrograph_torch.fused.ops.rowwise import ROWWISE
from surrograph_torch.fused.ops.scatters import SCATTERS
from surrograph_torch.fused.ops.shapes import SHAPES
from surrograph_torch.fused.ops.stacks import on_stacked, stacked
from surrograph_torch.fused.standins import Count

_MOVES = GATHERS | SCATTERS | POOLING
_ARITHMETIC = ("add", "div", "mul", "sub")


def translate(call: TorchCall) -> Any:
    """The forms that `call` returns. One that cannot be followed is `Opaque`."""
    items = call.items()
    if opaque := next((item for item in items if isinstance(item, Opaque)), None):
        return opaque
    try:
        if call.name == "sparse_coo_tensor":
            return made(call)
        if any(isinstance(item, Matrix) for item in items):
            return on_matrices(call)
        if call.name in ("permute", "transpose") and (swap := swapped(call)):
            return swap
        if is_on_parts(call):
            return on_stacked(call) or by_parts(call, translate)
        if call.name in _ARITHMETIC:
            call = replace(call, args=tuple(_as_number(call, item) for item in call.args))
        try:
            return _on_values(call)
        except NotFusable:
            if not _on_one_row(call):
                raise
        return _whole(call)
    except NotFusable as refusal:
        return Opaque(str(refusal))
    except Exception:  # a form of the call that no translator expects
        return Opaque(f"the model uses {call.name} in a way that is not row by row")


def _on_values(call: TorchCall) -> Any:
    name = call.name
    if name == "stack" and not _on_one_row(call) and (bundle := stacked(call)):
        return bundle
    if name in _MOVES and (moved := _MOVES[name](call)) is not None:
        return moved
    if name in SHAPES:
        return SHAPES[name](call)
    if name not in ROWWISE:
        raise NotFusable(f"the model applies {name} to what deletions change")
    return ROWWISE[name](replace(call, kwargs=dict(call.kwargs)))


def _as_number(call: TorchCall, item: Any) -> Any:
    """A count in arithmetic, as in `h.sum(0) / h.size(0)`."""
    if not isinstance(item, Count):
        return item
    other = next(
        (x.value if isinstance(x, Unbatched) else x for x in call.args if x is not item), None
    )
    call.require(isinstance(other, Value) and other.dtype.is_floating_point)
    assert isinstance(other, Value)
    return Unbatched(counted(Pool(item.space, call.spaces.whole), other.dtype))


def _on_one_row(call: TorchCall) -> bool:
    items = call.items()
    if call.name == "batch_norm" or any(isinstance(item, torch.SymInt) for item in items):
        return False
    return all(call.spaces.has_one_row(item.space) for item in items if isinstance(item, Value))


def _whole(call: TorchCall) -> Any:
    """Anything may be done to the graph's or the link's own tensors, one sample at a time."""
    space = call.space()

    def operand(item: Any) -> Any:
        if isinstance(item, Value):
            return spread(reshaped(item, (1, *item.shape)), space)
        return spread(item.value, space) if isinstance(item, Unbatched) else item

    def form(value: Value) -> Value | Unbatched:
        return reshaped(value, value.shape[1:]) if value.shape[:1] == (1,) else Unbatched(value)

    args, kwargs = changed((call.args, call.kwargs), operand)
    result = replayed(replace(call, args=args, kwargs=kwargs), with_each_row_alone)
    return form(result) if isinstance(result, Value) else type(result)(list(map(form, result)))
