"""From the samples of some targets to whether each edge, node and feature is there."""

from collections.abc import Sequence
from typing import Any, Self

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


class Masks:
    """`bits` has a row of packed samples for `KEPT`, `DELETED` and each element that can go.

    `rows` says which is that of each of the sorted `keys`.
    """

    def __init__(self, keys: Ints, places: Ints, bits: Any, n_samples: int, device: Any) -> None:
        """The elements at `places` have the rows of `bits` from 2 on."""
        self.keys, self.n_samples = keys, n_samples
        self.bits = torch.as_tensor(bits, device=device)
        self.rows = np.zeros(len(keys) + 2, dtype=np.int64)
        self.rows[places], self.rows[NEVER] = np.arange(2, len(places) + 2), DELETED

    @classmethod
    def from_edits(
        cls, batches: Sequence[Edits], elements: Sequence[Ints], device: torch.device
    ) -> Self:
        """For some targets. One with fewer samples is padded with its intact graph."""
        wirings, keys = [edits.wiring for edits in batches], keyed(elements)
        listed = keyed([wiring.edge_ids for wiring in wirings], EDGE)
        needed = np.concatenate([wiring.edge_switches for wiring in wirings], axis=1)
        alone = [w.node_switches for w in wirings] + [w.feature_switches for w in wirings]
        if any(map(len, alone)):
            nodes = keyed([wiring.node_ids for wiring in wirings], NODE)
            features = keyed([np.arange(len(w.feature_switches)) for w in wirings], FEATURE)
            listed = np.concatenate([listed, nodes, features])
            needed = np.hstack([needed, np.concatenate(alone)[None].repeat(3, 0)])
        at, last = locate(keys, listed), needed.max(0)
        used = ((at >= 0) & (last >= 0)).nonzero()[0]
        # Where an element needs fewer than three switches, one of them is asked again.
        needed = np.where(needed < 0, last, needed).take(used, 1)
        starts = np.cumsum([2, *(len(edits.columns) for edits in batches)])
        needed += starts[listed[used] >> ROW_BITS]
        columns = _side_by_side(batches, starts, device)
        bits = columns[np.concatenate([[KEPT, DELETED], needed[0]])]
        if (needed != needed[0]).any():
            for more in needed[1:]:
                bits[2:] &= columns[more]
        masks = cls(keys, at[used], bits, max(len(edits) for edits in batches), device)
        if any(len(wiring.absent) for wiring in wirings):
            absent = locate(keys, keyed([wiring.absent for wiring in wirings], EDGE))
            masks.rows[absent[absent >= 0]] = DELETED
        return masks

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


def _side_by_side(batches: Sequence[Edits], starts: Ints, device: torch.device) -> Any:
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
