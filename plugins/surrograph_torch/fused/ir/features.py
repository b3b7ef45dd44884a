"""Node features whose columns can be replaced by a baseline."""

from functools import partial

import torch
from torch import Tensor

from surrograph_torch.fused.ir.algebra import applied, linear
from surrograph_torch.fused.ir.values import Kept, RowWise, Table, Value, widened


def masked(table: Table, baseline: Tensor, first: int) -> Value:
    """`first` is the number of the table's first column among all features."""
    baseline = widened(baseline).view(-1, 1)
    dtype = table.dtype if table.dtype.is_floating_point else torch.float32
    kept = Kept(table.space, table.shape, dtype, first)
    function = partial(_masked, baseline=baseline)
    return applied(function, kept, table, name="masked", constants=(baseline,))


def masked_then_mapped(features: RowWise, weight: Tensor) -> Value:
    """A linear map of `masked` features that makes no copy of them for each sample."""
    function = partial(_masked_then_mapped, baseline=features.constants[0], weight=weight)
    return applied(function, *features.operands, name="linear of masked")


def _masked(kept: Tensor, x: Tensor, baseline: Tensor) -> Tensor:
    return torch.where(kept.bool(), x, baseline)


def _masked_then_mapped(kept: Tensor, x: Tensor, baseline: Tensor, weight: Tensor) -> Tensor:
    if kept.stride(0) or not len(x):
        return linear(_masked(kept, x, baseline), weight)
    # All rows have the same masks, so this is one matrix product.
    terms = (weight * (x - baseline).mT).flatten(0, 1)
    return (terms @ kept[0]).view(len(x), len(weight), -1).add_(weight @ baseline)
