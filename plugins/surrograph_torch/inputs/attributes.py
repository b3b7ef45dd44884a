"""The inputs whose single values can be read and replaced."""

import re
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch

from surrograph.extend import Attribute, Patch, Stack, locate
from surrograph_torch.arrays import Floats
from surrograph_torch.inputs.baselines import Baselines, as_matrix
from surrograph_torch.inputs.copies import in_layout
from surrograph_torch.inputs.kinds import Input

NO_MEASUREMENT = re.compile(r"y|edge_y|.*(label|mask|target).*")
_FEATURES = re.compile(r".*(attr|feat).*")


def attributes_of(
    items: Sequence[Input], features: Sequence[Input], baselines: Baselines
) -> dict[Attribute, Input]:
    def described(item: Input) -> Attribute:
        value, is_features = item.value, item in features

        def baseline() -> tuple[Floats, bool]:
            row, given = baselines.of(item, is_features)
            return row.cpu().double().numpy(), given

        width, whole = value.shape[1:].numel(), not value.is_floating_point()
        shape = item.name, item.kind, item.type, width
        return Attribute(*shape, partial(_read, value), baseline, is_features, whole, len(value))

    return {described(item): item for item in items if item in features or _is_measured(item)}


def patched(value: torch.Tensor, patch: Patch, stack: Stack) -> torch.Tensor:
    """A stack's own copy of an attribute, with the patch written into it."""
    kind, is_node = patch.attribute.type, patch.attribute.kind == "node"
    rows = (stack.nodes if is_node else stack.edge_numbers or stack.edges)[kind]
    at = locate(patch.rows, rows)
    patched_rows = np.flatnonzero(at >= 0)
    replaced = patch.replaced[
        (stack.node_copy if is_node else stack.edge_copy)[kind][patched_rows], at[patched_rows]
    ]
    touched = replaced.any(axis=1)
    if not touched.any():
        return value
    dense = value.to_dense()
    matrix = dense[:, None] if dense.ndim == 1 else dense
    where, index, mask = (
        torch.as_tensor(part, device=value.device)
        for part in (patched_rows[touched], at[patched_rows[touched]], replaced[touched])
    )
    matrix[where] = torch.where(mask, torch.tensor(patch.values).to(matrix)[index], matrix[where])
    return in_layout(dense, value.layout)


def _is_measured(item: Input) -> bool:
    value = item.value
    if item.kind not in ("node", "edge") or item.axes != (0,) or item.numbers:
        return False
    if not torch.is_tensor(value) or value.ndim > 2 or NO_MEASUREMENT.fullmatch(item.name):
        return False
    # Other whole numbers are ids, types and times, of which none is typical.
    return value.is_floating_point() or bool(_FEATURES.fullmatch(item.name))


def _read(value: torch.Tensor, rows: Any) -> Floats:
    whole = value if value.layout == torch.strided else value.to_sparse_coo()
    taken = whole.index_select(0, torch.as_tensor(rows, device=value.device))
    return as_matrix(taken).cpu().double().numpy()
