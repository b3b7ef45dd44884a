"""Hashes of options and graphs that stay the same in every process and release."""

import hashlib
from collections.abc import Mapping
from types import CodeType
from typing import Any

import numpy as np

from surrograph._arrays import to_numpy


def stable_hash(value: Any) -> str:
    """A hash of a pickle would not do."""
    return hashlib.sha256(repr(_plain(value)).encode()).hexdigest()


def _plain(value: Any, depth: int = 0) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | bytes | int | float):
        return value
    if depth > 6:
        return type(value).__qualname__
    if isinstance(value, Mapping):
        return [(_plain(key, depth + 1), _plain(item, depth + 1)) for key, item in value.items()]
    if isinstance(value, set | frozenset):
        return sorted(map(stable_hash, value))
    if isinstance(value, list | tuple | range):
        return [_plain(item, depth + 1) for item in value]
    if hasattr(value, "__array__") and not isinstance(value, type):
        array = to_numpy(value)
        if array.dtype.kind in "fiub" and array.size > 10_000:
            return array.shape, hashlib.sha256(array.astype(np.float64).tobytes()).hexdigest()
        return _plain(array.tolist(), depth + 1)
    if isinstance(code := getattr(value, "__code__", value), CodeType):
        return code.co_names, _plain(code.co_consts, depth + 1)
    if isinstance(value, type) or not hasattr(value, "__dict__"):
        return str(value)
    return type(value).__qualname__, _plain(vars(value), depth + 1)
