"""The torch operations on adjacency matrices, which are gathers and scatters by another name."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch

from surrograph_torch.fused.ir.algebra import cast, elementwise, gathered, reduced, reshaped
from surrograph_torch.fused.ir.forms import Matrix, Stacked
from surrograph_torch.fused.ir.spaces import Space, Spaces, Union
from surrograph_torch.fused.ir.values import Index, NotFusable
from surrograph_torch.fused.ops.calls import TorchCall
from surrograph_torch.fused.ops.shapes import CASTS, SHAPES
from surrograph_torch.fused.standins import Count

_PRODUCTS = ("_sparse_mm", "matmul", "mm", "spmm", "dsmm")
_HOW: dict[Any, Any] = {"sum": "sum", "mean": "mean", "max": "amax", "min": "amin"}
_HOW |= {"amax": "amax", "amin": "amin"}


def without_repeats(rows: Index, columns: Index, spaces: Spaces) -> bool:
    spaces.is_reusable = False
    places = np.sort(rows.map.table() * columns.map.target.size + columns.map.table())
    return bool((places[1:] != places[:-1]).all())


def has_all_loops(space: Space) -> bool:
    return isinstance(space, Union) and space.ends[0] in space.parts


def made(call: TorchCall) -> Matrix:
    """What `torch.sparse_coo_tensor` returns."""
    ends, size = call.get(0, "indices"), call.get(2, "size")
    call.require(isinstance(ends, Stacked) and len(ends.parts) == 2 and size is not None)
    rows, columns = ends.parts
    for index, length in zip(ends.parts, size, strict=False):
        call.require(isinstance(index, Index) and _counts(length, index.map.target))
    numbers = call.rows(call.get(1, "values"), rows.space)
    return Matrix(rows, columns, cast(numbers, call.kwargs.get("dtype") or numbers.dtype))


def _counts(length: Any, space: Space) -> bool:
    if isinstance(length, Count):
        return length.space is space
    return not space.varies and length == space.size


def on_matrices(call: TorchCall) -> Any:
    name, matrix = call.name, call.args[0]
    if not isinstance(matrix, Matrix):
        raise NotFusable(f"the model applies {name} to its adjacency matrix")
    if name in _PRODUCTS:
        how = _HOW[call.get(2, "reduce", "sum")]
        x = call.rows(call.args[1], matrix.columns.map.target)
        call.require(not matrix.numbers.shape and x.ndim < 3)
        if how != "sum":
            _require_entries(call, matrix)
        weights = reshaped(matrix.numbers, (1,) * len(x.shape))
        message = elementwise("mul", gathered(x, matrix.columns.map), weights)
        return reduced(message, matrix.rows.map, how)
    if name in ("t", "T"):
        return replace(matrix, rows=matrix.columns, columns=matrix.rows)
    if name in CASTS:
        numbers = SHAPES[name](replace(call, args=(matrix.numbers, *call.args[1:])))
        return replace(matrix, numbers=numbers)
    if matrix.layout != torch.strided:
        if name == "_coalesced":
            return matrix
        if name in ("coalesce", "to_sparse_coo", "to_sparse_csr"):
            layout = torch.sparse_csr if name.endswith("csr") else torch.sparse_coo
            return replace(matrix, layout=layout, merged=matrix.merged or name != "to_sparse_coo")
        if name.lstrip("_") in ("indices", "values"):
            _require_entries(call, matrix)
            return matrix.numbers if "values" in name else Stacked((matrix.rows, matrix.columns))
    raise NotFusable(f"the model applies {name} to its adjacency matrix")


def _require_entries(call: TorchCall, matrix: Matrix) -> None:
    """A sum is the same whether or not repeated entries were merged. Nothing else is."""
    if matrix.merged and not without_repeats(matrix.rows, matrix.columns, call.spaces):
        raise NotFusable("the model merges the repeated entries of a sparse matrix")
