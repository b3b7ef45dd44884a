"""When two computations of the same outputs count as equal: the one table of tolerances."""

from typing import Any

import numpy as np

# Each is a share of the outputs' size. It leaves room for sums taken in another order, and no more.
_FLOAT64 = 1e-10
_FLOAT32 = 8e-6
_ROUNDINGS_IN_COARSER_TYPES = 20
_WIDEST = 4e-2
# A saved result may come from another device or library release, which rounds in its own way.
_TIMES_WIDER_IF_SAVED = 8


def tolerance(eps: float) -> float:
    """How far apart equal outputs may be, for arithmetic with the relative rounding error `eps`."""
    if eps < 1e-12:
        return _FLOAT64
    if eps < 1e-6:
        return _FLOAT32
    return min(_ROUNDINGS_IN_COARSER_TYPES * eps, _WIDEST)


def size_of(outputs: Any) -> float:
    return float(np.abs(outputs[np.isfinite(outputs)]).max(initial=0))


def gap(outputs: Any, truth: Any, least_size: float = 0.0) -> float:
    """The largest difference, relative to the size of `truth`. NaN must be in the same places."""
    finite = np.isfinite(truth)
    if np.shape(outputs) != truth.shape or not np.array_equal(finite, np.isfinite(outputs)):
        return np.inf
    if not finite.all():
        outputs, truth = outputs[finite], truth[finite]
    size = max(float(np.abs(truth).max(initial=0)), least_size, 1e-300)
    return float(np.abs(outputs - truth).max(initial=0)) / size


def agrees(outputs: Any, truth: Any, eps: float, least_size: float = 0.0) -> bool:
    """Whether two arrays differ by no more than arithmetic with the rounding error `eps` may.

    Examples
    --------
    >>> from surrograph.extend import agrees
    >>> agrees(np.array([1.000001]), np.array([1.0]), np.finfo(np.float32).eps)
    True
    """
    return gap(outputs, truth, least_size) <= tolerance(eps)


def agrees_with_saved(outputs: Any, saved: Any, eps: float, least_size: float = 0.0) -> bool:
    """As `agrees`, for outputs that an earlier run has left in a result."""
    return gap(outputs, saved, least_size) <= min(_TIMES_WIDER_IF_SAVED * tolerance(eps), _WIDEST)
