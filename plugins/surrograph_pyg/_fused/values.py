"""What a recorded forward is made of.

A tensor that no deletion changes is kept as it is. One that deletions do change is a `Value`: a
recipe for any of its rows. Recipes work on tensors of shape (rows, ..., samples). With the samples
last, every inner loop is long and contiguous, however narrow the model is.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from itertools import count
from math import prod
from typing import NamedTuple

from torch import Tensor

from surrograph.extend import Ints

from .gates import Gates

_serials = count()


class NotFusable(Exception):
    """The model does something that the fused path cannot replay. The message says what."""


class Stage(NamedTuple):
    """How to compute some rows of a value.

    `run` gets one tensor for each of `needs`, cut to the rows named there; a fixed tensor arrives
    with a last axis of length 1. `scratch` counts the temporary numbers per sample.
    """

    needs: Sequence[tuple["Value | Tensor", Ints]]
    run: Callable[..., Tensor]
    scratch: int = 0


class Value(ABC):
    """A tensor with one row per node that changes when edges are deleted."""

    def __init__(self, operands: Sequence["Value | Tensor"], row_shape: Sequence[int]) -> None:
        self.operands = list(operands)
        self.row_shape = tuple(row_shape)
        self.width = prod(row_shape)
        # Operands exist first, so the order of creation is an order of evaluation.
        self.serial = next(_serials)

    @abstractmethod
    def stage(self, rows: Ints, gates: Gates) -> Stage:
        """The recipe for the sorted, distinct `rows`."""


def row_shape(operand: Value | Tensor) -> tuple[int, ...]:
    return operand.row_shape if isinstance(operand, Value) else tuple(operand.shape[1:])


def version(tensor: Tensor) -> int:
    """How often `tensor` has been written to. Inference tensors keep no count."""
    return 0 if tensor.is_inference() else tensor._version
