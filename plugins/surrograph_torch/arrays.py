"""The numpy arrays that pass between the core and a model."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Bools = NDArray[np.bool_]
Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Outputs = NDArray[np.floating[Any]]
"""Rows x outputs, in the model's own precision."""


def distinct(ids: Ints) -> Ints:
    """`np.unique`, several times faster on the short arrays of a neighbourhood."""
    if not len(ids):
        return ids
    ids = np.sort(ids)
    return ids[np.concatenate([[True], ids[1:] != ids[:-1]])]
