"""What must be minded on a device other than the CPU."""

from functools import cache
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

# These take (tensor, axis, index, ...).
_ALONG_AN_AXIS = {
    *("index_select", "index_add", "index_copy", "index_fill", "index_reduce"),
    *("gather", "scatter", "scatter_add", "scatter_reduce"),
}


@cache
def has_float64(device: torch.device) -> bool:
    """Apple's MPS has none."""
    try:
        torch.zeros(1, dtype=torch.float64, device=device)
    except TypeError:
        return False
    return True


class InRange(TorchDispatchMode):
    """Raises an IndexError where the CPU would, before the device sees the index.

    A crop or a stack numbers the nodes anew, which a model may not expect. On CUDA an index out of
    range is a failed assertion, after which the process cannot use the GPU.
    """

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = func.overloadpacket.__name__.strip("_")
        if name in _ALONG_AN_AXIS and args[0].ndim:
            _check(args[2], 0, args[0].size(args[1]))
        elif name in ("embedding", "embedding_bag", "embedding_bag_forward_only"):
            _check(args[1], 0, len(args[0]))
        elif name in ("index", "index_put", "index_put_impl"):
            axis = 0
            for index in args[1]:
                is_mask = index is not None and index.dtype in (torch.bool, torch.uint8)
                if index is not None and not is_mask:
                    _check(index, -args[0].size(axis), args[0].size(axis))
                axis += index.ndim if is_mask else 1
        return func(*args, **(kwargs or {}))


def _check(index: torch.Tensor, start: int, stop: int) -> None:
    if index.numel() and bool(((index < start) | (index >= stop)).any()):
        raise IndexError(f"An index is out of range for an axis of size {stop}.")
