"""Telling whether tensors have changed: cheaply within a process, and by hash across them."""

from collections.abc import Hashable, Iterable
from typing import Any

import joblib
import torch

from surrograph.extend import to_numpy

# Up to this many whole numbers, such as a small graph's edges, are all compared.
_COMPARED = 1 << 16


def stamp(value: Any, counts_edits: bool = True) -> Hashable:
    """Writing through `.data` or numpy goes uncounted, so some values are compared as well."""
    if not torch.is_tensor(value):
        return value if isinstance(value, int | str) else id(value)
    edits = value._version if counts_edits and not value.is_inference() else 0
    if value.layout != torch.strided:
        return id(value), edits
    value, some = plain(value), b""
    if value.is_cpu and value.is_contiguous() and value.dtype != torch.bfloat16:
        flat = value.detach().numpy().reshape(-1)
        whole = flat.dtype.kind == "i" and len(flat) <= _COMPARED
        some = flat[:: 1 if whole else 1 + len(flat) // 256].tobytes()
    return value.data_ptr(), value.shape, edits, some


def digest(values: Iterable[Any]) -> str:
    return joblib.hash(sorted(joblib.hash(_arrays(v)) for v in values if torch.is_tensor(v)))


def plain(tensor: torch.Tensor) -> torch.Tensor:
    """The tensor inside a wrapper such as PyG's `EdgeIndex`."""
    return tensor.as_tensor() if hasattr(tensor, "as_tensor") else tensor


def _arrays(tensor: torch.Tensor) -> Any:
    tensor = plain(tensor).detach()
    if tensor.layout != torch.strided:
        tensor = tensor.to_sparse_coo().coalesce()
        return _arrays(tensor.indices()), _arrays(tensor.values())
    return to_numpy((tensor.float() if tensor.dtype == torch.bfloat16 else tensor).contiguous())
