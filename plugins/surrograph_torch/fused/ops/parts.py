"""Calls on tensors whose first axis is not the nodes or edges, but a few layers, heads or steps.

Along any other axis, the call is made for each part in turn. Along the first, the parts are laid
side by side within the rows.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from torch import Tensor

from surrograph_torch.fused.ir.algebra import entries_of, joined
from surrograph_torch.fused.ir.forms import Opaque, Stacked, Unbatched, ndim_of
from surrograph_torch.fused.ir.values import Value
from surrograph_torch.fused.ops.calls import TorchCall, changed
from surrograph_torch.fused.ops.rowwise import AXES, ELEMENTWISE

Translator = Callable[[TorchCall], Any]

# The position of `dim` among the arguments, and its default.
_AXES = AXES | dict.fromkeys(["gather", "index_add", "squeeze", "unsqueeze"], (1, None))
_AXES |= dict.fromkeys(["scatter", "scatter_add", "scatter_reduce"], (1, None))
_AXES |= {"cat": (1, 0)}
_ON_LAST_AXES = ("bmm", "layer_norm", "linear", "matmul")
_SHAPING = ("expand", "reshape", "view")
_KEEPING_THE_AXIS = ("cumsum", "log_softmax", "normalize", "softmax")
_MOST_PARTS = 64
"""Each part is recorded and replayed by itself. With more, a crop is the faster way."""


def is_on_parts(call: TorchCall) -> bool:
    """Whether the nodes or edges are, or are to be, on the second axis."""
    if any(isinstance(item, Stacked) for item in call.items()):
        return True
    if call.name == "index_select" and isinstance(source := call.args[0], Tensor):
        return source.ndim > 1 and call.get(1, "dim") in (1, 1 - source.ndim)
    return False


def by_parts(call: TorchCall, translate: Translator) -> Any:
    ndim = max(map(ndim_of, call.items()))
    if call.name in _AXES:
        position, default = _AXES[call.name]
        dim = call.get(position, "dim", default)
        call.require(type(dim) is int)
        dim %= ndim + (call.name == "unsqueeze")
        call.set(position, "dim", dim - 1 if dim else 1)
        if not dim:
            return _across_parts(call, translate)
    elif call.name in _SHAPING:
        return _shaped(call, translate)
    else:
        call.require(call.name in ELEMENTWISE or (call.name in _ON_LAST_AXES and ndim > 2))

    parts = {id(item): _parts_of(call, item) for item in call.items() if ndim_of(item) == ndim}
    n_parts = max(map(len, parts.values()))
    call.require(all(len(each) in (1, n_parts) for each in parts.values()))
    call.require(n_parts <= _MOST_PARTS)

    def on_part(place: int) -> Any:
        def part(item: Any) -> Any:
            return parts[id(item)][place % len(parts[id(item)])] if id(item) in parts else item

        args, kwargs = changed((call.args, call.kwargs), part)
        return translate(replace(call, args=args, kwargs=kwargs))

    return _together(call, [on_part(place) for place in range(n_parts)])


def swapped(call: TorchCall) -> Value | Stacked | None:
    """What `transpose` or `permute` returns, if it swaps the first two axes and no others."""
    x, ndim = call.args[0], ndim_of(call.args[0])
    if call.name == "transpose":
        is_swap = {call.get(1, "dim0") % ndim, call.get(2, "dim1") % ndim} == {0, 1}
    else:
        is_swap = [axis % ndim for axis in call.sizes(1)] == [1, 0, *range(2, ndim)]
    if is_swap and isinstance(x, Stacked):
        return joined("stack", x.parts, 1)
    if is_swap and isinstance(x, Value) and not call.spaces.has_one_row(x.space):
        call.require(x.shape[0] <= _MOST_PARTS)
        return Stacked(entries_of(x))
    return None


def _parts_of(call: TorchCall, item: Any) -> tuple[Any, ...]:
    if isinstance(item, Stacked):
        return item.parts
    if isinstance(item, Unbatched):
        return tuple(map(Unbatched, entries_of(item.value)))
    if isinstance(item, Value):
        call.require(call.spaces.has_one_row(item.space))
        return (Unbatched(item),)
    return tuple(item.unbind(0))


def _together(call: TorchCall, results: list[Any]) -> Any:
    """The form of the parts' results, stacked again."""
    first = results[0]
    if opaque := next((result for result in results if isinstance(result, Opaque)), None):
        return opaque
    if isinstance(first, tuple | list):
        return type(first)([_together(call, list(each)) for each in zip(*results, strict=True)])
    if isinstance(first, Unbatched):
        return Unbatched(joined("stack", [result.value for result in results], 1))
    call.require(all(isinstance(result, Value) for result in results))
    return Stacked(tuple(results))


def _across_parts(call: TorchCall, translate: Translator) -> Stacked | Opaque:
    x = call.args[0]
    call.require(call.name in _KEEPING_THE_AXIS and isinstance(x, Stacked))
    result = translate(replace(call, args=(joined("stack", x.parts, 1), *call.args[1:])))
    return result if isinstance(result, Opaque) else Stacked(entries_of(result))


def _shaped(call: TorchCall, translate: Translator) -> Any:
    """A new shape for each part. Only `expand` can change their number."""
    x, (n_parts, *sizes) = call.args[0], call.sizes(1)
    call.require(isinstance(x, Stacked) and type(n_parts) is int and n_parts <= _MOST_PARTS)
    n_copies = 1
    if call.name == "expand":
        call.require(len(sizes) == x.parts[0].ndim)
        n_parts = len(x.parts) if n_parts == -1 else n_parts
        n_copies = n_parts if len(x.parts) == 1 else 1
    call.require(n_parts == n_copies * len(x.parts))
    results = [translate(replace(call, args=(part, sizes), kwargs={})) for part in x.parts]
    return _together(call, results * n_copies)
