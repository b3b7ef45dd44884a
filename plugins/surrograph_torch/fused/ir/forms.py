"""The tensors of a recording that are not a row for each node or edge, as a `Value` is."""

from dataclasses import dataclass
from typing import Any

import torch

from surrograph_torch.fused.ir.values import Index, Value


@dataclass(frozen=True, eq=False)
class Stacked:
    """Values stacked along a first axis, as the two rows of `edge_index` are."""

    parts: tuple[Value, ...]


@dataclass(frozen=True, eq=False)
class Unbatched:
    """A graph's or a link's tensor that has no axis of rows: its value's row is all of it."""

    value: Value


@dataclass(frozen=True, eq=False)
class Matrix:
    """An adjacency matrix, as the row, column and number of each entry."""

    rows: Index
    columns: Index
    numbers: Value
    layout: torch.layout = torch.sparse_coo
    merged: bool = False
    """Whether entries at the same place count as one."""


@dataclass(frozen=True, eq=False)
class Opaque:
    """What the recording could not follow. It does no harm unless it reaches the output."""

    reason: str


Form = Value | Stacked | Unbatched | Matrix | Opaque


def value_in(form: Any) -> Value:
    """A value with the type and the device of `form`."""
    if isinstance(form, Stacked):
        return form.parts[0]
    if isinstance(form, Matrix):
        return form.numbers
    return form.value if isinstance(form, Unbatched) else form


def ndim_of(item: Any) -> int:
    """The number of axes that the model sees in a form or a tensor. Anything else has none."""
    if isinstance(item, Stacked):
        return item.parts[0].ndim + 1
    if isinstance(item, Unbatched):
        return item.value.ndim - 1
    return item.ndim if isinstance(item, Value | torch.Tensor) else 0
