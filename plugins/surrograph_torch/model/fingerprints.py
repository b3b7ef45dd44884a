"""Telling whether a model or a graph has changed, by all that it holds."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import torch
import xxhash

_COMMON_TYPES = (torch.float32, torch.int64, torch.bool)


def fingerprint(values: Iterable[Any]) -> str:
    """A hash of every number and text in these values, which is the same in every process.

    Counting edits would be quicker, but torch misses those made through numpy or `.data`.
    """
    hasher = xxhash.xxh3_128()
    for value in values:
        for part in _bytes_of(value):
            hasher.update(part)
    return hasher.hexdigest()


def plain(tensor: torch.Tensor) -> torch.Tensor:
    """The tensor inside a wrapper such as PyG's `EdgeIndex`."""
    return tensor.as_tensor() if hasattr(tensor, "as_tensor") else tensor


def _bytes_of(value: Any) -> Iterator[Any]:
    """Nothing for an object of an unknown kind."""
    if isinstance(value, torch.Tensor):
        yield from _tensor_bytes(plain(value).detach())
    elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
        yield f"{value.dtype}{value.shape}".encode()
        yield value.tobytes()
    elif isinstance(value, np.ndarray):
        yield from _bytes_of(value.tolist())
    elif isinstance(value, Mapping):
        yield from _bytes_of(list(value.items()))
    elif isinstance(value, list | tuple) and set(map(type, value)) <= {str, int, float}:
        yield repr(value).encode()
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _bytes_of(item)
    elif isinstance(value, str | int | float | np.generic):
        yield repr(value).encode()
    elif type(value).__name__ == "SparseTensor":
        yield from _bytes_of(value.coo())


def _tensor_bytes(tensor: torch.Tensor) -> Iterator[Any]:
    yield f"{tensor.dtype}{tuple(tensor.shape)}".encode()
    if tensor.layout != torch.strided:
        entries = tensor.to_sparse_coo()
        yield from _bytes_of((entries._indices(), entries._values()))
    elif tensor.is_cpu and tensor.dtype in _COMMON_TYPES and tensor.is_contiguous():
        yield tensor.numpy()  # the same bytes as below, in a fifth of the calls
    elif tensor.numel() and not tensor.is_meta:
        # A column cut from a matrix counts as contiguous if it has one row, but keeps its stride.
        flat = tensor.cpu().contiguous().as_strided([tensor.numel()], [1])
        yield flat.view(torch.uint8).numpy()


def identity_of(value: object) -> int | None:
    """What tells an object from an equal one. DGL wraps the same memory anew each time."""
    if isinstance(value, torch.Tensor) and value.layout == torch.strided:
        return plain(value).data_ptr()
    return None if isinstance(value, str | int | float) else id(value)
