"""When two computations of the same outputs count as equal."""

from typing import Any

import numpy as np


def tolerance(eps: float) -> float:
    """Relative to the outputs' size: room for sums taken in another order, and no more."""
    return 1e-10 if eps < 1e-12 else 8e-6 if eps < 1e-6 else min(20 * eps, 4e-2)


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
