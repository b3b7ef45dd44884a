"""From the switches of some targets to whether each edge, node and feature is there."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from surrograph.extend import Ints, Switches, locate
from surrograph_torch.bits import unpack

from .spaces import EDGE, FEATURE, KINDS, NODE, ROW_BITS

OPEN, SHUT = 0, 1


class Gates:
    """`bits` has a row for `OPEN`, for `SHUT` and for each element that a switch can take away.

    Only the sorted `elements[i]` matter for the samples `switches[i]`. A target with fewer samples
    than the others is padded with its intact graph.
    """

    def __init__(
        self, switches: Sequence[Switches], elements: Sequence[Ints], device: torch.device
    ) -> None:
        self.n_samples = max(one.n_samples for one in switches)
        wirings = [one.wiring for one in switches]
        self._keys = _keyed(elements)
        listed = [
            _keyed([wiring.edge_ids for wiring in wirings], EDGE),
            _keyed([wiring.node_ids for wiring in wirings], NODE),
            _keyed([np.arange(len(wiring.feature_switches)) for wiring in wirings], FEATURE),
        ]
        alone = [w.node_switches for w in wirings] + [w.feature_switches for w in wirings]
        needed = np.hstack(
            [*(w.edge_switches for w in wirings), np.concatenate(alone)[None].repeat(3, 0)]
        )
        at, last = locate(self._keys, keys := np.concatenate(listed)), needed.max(0)
        used = np.flatnonzero((at >= 0) & (last >= 0))
        # One more at the end, for what is not among the elements.
        self._rows = np.full(len(self._keys) + 1, OPEN)
        self._rows[at[used]] = 2 + np.arange(len(used))
        absent = locate(self._keys, _keyed([wiring.absent for wiring in wirings], EDGE))
        self._rows[absent[absent >= 0]] = SHUT
        # Where an element needs fewer than three switches, one of them is asked again.
        needed = np.where(needed[:, used] < 0, last[used], needed[:, used])
        starts = np.cumsum([2, *(len(one.columns) for one in switches)])
        needed = np.hstack([[[OPEN, SHUT]] * 3, needed + starts[keys[used] >> ROW_BITS]])
        columns = self._side_by_side(switches, starts, device)
        bits = columns[needed[0]]
        for more in needed[1:] if (needed != needed[0]).any() else ():
            bits &= columns[more]
        self.bits = torch.as_tensor(bits, device=device)

    def rows(self, keys: Ints) -> Ints:
        """The gates of these elements, each with its target's number above it."""
        return self._rows[locate(self._keys, keys)]

    def _side_by_side(
        self, switches: Sequence[Switches], starts: Ints, device: torch.device
    ) -> Any:
        shape = (int(starts[-1]), -(-self.n_samples // 8))
        if in_numpy := all(isinstance(one.columns, np.ndarray) for one in switches):
            columns: Any = np.full(shape, 255, dtype=np.uint8)
        else:
            columns = torch.full(shape, 255, dtype=torch.uint8, device=device)
        columns[SHUT] = 0
        for one, start in zip(switches, starts, strict=False):
            own = one.columns if in_numpy else torch.as_tensor(one.columns, device=device)
            columns[start : start + own.shape[0], : own.shape[1]] = own
        return columns


def _keyed(parts: Sequence[Ints], kind: int | None = None) -> Ints:
    """Each target's elements, or its ids of one kind, with the target's number above them."""
    numbers = (np.arange(len(parts)) << ROW_BITS).repeat([len(part) for part in parts])
    joined = np.concatenate(parts).astype(np.int64, copy=False)
    return numbers + (joined if kind is None else KINDS * joined + kind)


def unpacked(bits: Tensor, start: int, stop: int) -> Tensor:
    """The samples from `start` up to `stop`, as bytes of 1 and 0."""
    part, skipped = bits[:, start // 8 : -(-stop // 8)], start % 8
    if bits.device.type == "cpu":  # numpy does it several times faster
        switches = torch.from_numpy(np.unpackbits(np.ascontiguousarray(part.numpy())))
        switches = switches.view(part.shape[0], -1)
    else:
        switches = unpack(part, 8 * part.shape[1])
    return switches[:, skipped : skipped + stop - start].contiguous()
