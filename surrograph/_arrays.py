"""Array types, and the few array idioms that the whole package shares."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Bools = NDArray[np.bool_]
Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Bytes = NDArray[np.uint8]
Outputs = NDArray[np.floating[Any]]
"""What a model gives, in its own precision."""

_Array = TypeVar("_Array", bound=NDArray[Any])


def frozen(array: _Array) -> _Array:
    """A view that cannot be written to."""
    view = array.view()
    view.flags.writeable = False
    return view


def locate(ordered: Ints, wanted: Ints) -> Ints:
    """The position of each of `wanted` in the sorted array `ordered`, or -1.

    Examples
    --------
    >>> from surrograph.extend import locate
    >>> locate(np.array([2, 5, 9]), np.array([9, 4])).tolist()
    [2, -1]
    """
    if not len(ordered):
        return np.full(np.shape(wanted), -1)
    at = np.minimum(ordered.searchsorted(wanted), len(ordered) - 1)
    return np.where(ordered[at] == wanted, at, -1)


def to_numpy(value: Any) -> NDArray[Any]:
    """An array from a list, an array, or a tensor on any device.

    Examples
    --------
    >>> from surrograph.extend import to_numpy
    >>> to_numpy([1, 2])
    array([1, 2])
    """
    if hasattr(value, "detach"):
        value = value.detach().cpu()
    return np.asarray(value)


def distinct(ids: Ints) -> Ints:
    """`np.unique`, several times faster on the short arrays of a neighbourhood."""
    ids = np.sort(ids)
    return ids[np.concatenate([[True], ids[1:] != ids[:-1]])] if len(ids) else ids
