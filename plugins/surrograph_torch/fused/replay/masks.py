"""From the samples of some targets to whether each edge, node and feature is there."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from surrograph.extend import Edits, locate
from surrograph_torch.arrays import Ints
from surrograph_torch.bits import unpack
from surrograph_torch.fused.ir.spaces import EDGE, FEATURE, KINDS, NODE, ROW_BITS

# The rows of `bits` for what is always there, and for what never is.
KEPT, DELETED = 0, 1
# In place of an element's position, this finds `DELETED` in `rows`, as -1 finds `KEPT`.
NEVER = -2


class Layout:
    """Which switches each element of some targets needs. It is the same for all their samples."""

    def __init__(self, batches: Sequence[Edits], elements: Sequence[Ints]) -> None:
        self.wirings = wirings = [edits.wiring for edits in batches]
        self.keys = keyed(elements)
        listed = keyed([wiring.edge_ids for wiring in wirings], EDGE)
        needed = np.concatenate([wiring.edge_switches for wiring in wirings], axis=1)
        alone = [w.node_switches for w in wirings] + [w.feature_switches for w in wirings]
        if any(map(len, alone)):
            nodes = keyed([wiring.node_ids for wiring in wirings], NODE)
            features = keyed([np.arange(len(w.feature_switches)) for w in wirings], FEATURE)
            listed = np.concatenate([listed, nodes, features])
            needed = np.hstack([needed, np.concatenate(alone)[None].repeat(3, 0)])
        at, last = locate(self.keys, listed), needed.max(0)
        used = ((at >= 0) & (last >= 0)).nonzero()[0]
        # Where an element needs fewer than three switches, one of them is asked again.
        needed = np.where(needed < 0, last, needed).take(used, 1)
        needed += _starts(batches)[listed[used] >> ROW_BITS]
        self.needed = needed if (needed != needed[0]).any() else needed[:1]
        """For each element that can go, its switches among those of all the targets."""

        self.rows = np.zeros(len(self.keys) + 2, dtype=np.int64)
        self.rows[at[used]], self.rows[NEVER] = np.arange(2, len(used) + 2), DELETED
        if any(len(wiring.absent) for wiring in wirings):
            absent = locate(self.keys, keyed([wiring.absent for wiring in wirings], EDGE))
            self.rows[absent[absent >= 0]] = DELETED


class Masks:
    """`bits` has a row of packed samples for `KEPT`, `DELETED` and each element that can go.

    `rows` says which is that of each of the sorted `keys`.
    """

    def __init__(self, layout: Layout, batches: Sequence[Edits], device: torch.device) -> None:
        """A target with fewer samples than the others is padded with its intact graph."""
        self.layout, self.keys, self.rows = layout, layout.keys, layout.rows
        self.n_samples = max(len(edits) for edits in batches)
        columns = _side_by_side(batches, device)
        bits = columns[np.concatenate([[KEPT, DELETED], layout.needed[0]])]
        for more in layout.needed[1:]:
            bits[2:] &= columns[more]
        self.bits = torch.as_tensor(bits, device=device)

    def of(self, keys: Ints) -> Ints:
        """The rows of these elements. One that cannot matter is `KEPT`."""
        return self.rows[locate(self.keys, keys)]


def keyed(parts: Sequence[Ints], kind: int | None = None) -> Ints:
    """Each target's elements, or its ids of one kind, with the target's number above them."""
    joined = np.concatenate(parts)
    joined = joined if kind is None else KINDS * joined + kind
    if len(parts) == 1:
        return joined
    return joined + (np.arange(len(parts)) << ROW_BITS).repeat([len(part) for part in parts])


def _starts(batches: Sequence[Edits]) -> Ints:
    """Where each target's switches begin among those of all, and where the last ones end."""
    return np.cumsum([2, *(len(edits.columns) for edits in batches)])


def _side_by_side(batches: Sequence[Edits], device: torch.device) -> Any:
    starts = _starts(batches)
    shape = (int(starts[-1]), max(edits.columns.shape[1] for edits in batches))
    if in_numpy := all(isinstance(edits.columns, np.ndarray) for edits in batches):
        columns: Any = np.full(shape, 255, dtype=np.uint8)
    else:
        columns = torch.full(shape, 255, dtype=torch.uint8, device=device)
    columns[DELETED] = 0
    for edits, start in zip(batches, starts.tolist(), strict=False):
        bits = edits.columns if in_numpy else torch.as_tensor(edits.columns, device=device)
        columns[start : start + bits.shape[0], : bits.shape[1]] = bits
    return columns


def unpacked(bits: Tensor, start: int, stop: int) -> Tensor:
    """The samples from `start` up to `stop`, as bytes of 1 and 0."""
    first, last = start // 8, -(-stop // 8)
    if bits.device.type == "cpu":  # numpy does it several times faster
        flat = np.unpackbits(bits.numpy()[:, first:last].ravel())
        switches = torch.from_numpy(flat.reshape(bits.shape[0], 8 * (last - first)))
    else:
        switches = unpack(bits[:, first:last], 8 * (last - first))
    if stop - start < switches.shape[1]:
        switches = switches[:, start % 8 : start % 8 + stop - start]
    return switches.contiguous()
