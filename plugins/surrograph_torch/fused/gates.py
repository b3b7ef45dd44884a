"""From the switches of some targets to whether each edge, node and feature is there."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from surrograph.extend import Ints, Switches, locate
from surrograph_torch.bits import unpack

from .spaces import EDGE, FEATURE, KINDS, NODE

OPEN, SHUT = 0, 1


class Gates:
    """`bits` has a row for `OPEN`, for `SHUT` and for each element that a switch can take away.

    `rows[i]` gives the row of each of the sorted `elements[i]`, for the samples `switches[i]`.
    A target with fewer samples than the others is padded with its intact graph.
    """

    def __init__(
        self, switches: Sequence[Switches], elements: Sequence[Ints], device: torch.device
    ) -> None:
        self.n_samples = max(one.n_samples for one in switches)
        self.rows, needs, count = [], [], 2
        for one, wanted in zip(switches, elements, strict=True):
            wiring = one.wiring
            listed = [
                KINDS * wiring.edge_ids + EDGE,
                KINDS * wiring.node_ids + NODE,
                KINDS * np.arange(len(wiring.feature_switches)) + FEATURE,
            ]
            at = locate(wanted, np.concatenate(listed))
            others = np.concatenate([wiring.node_switches, wiring.feature_switches])
            needed = np.hstack([wiring.edge_switches, np.tile(others, (3, 1))])
            used = np.flatnonzero((at >= 0) & (needed.max(0) >= 0))
            rows = np.full(len(wanted), OPEN)
            rows[at[used]] = count + np.arange(len(used))
            absent = locate(wanted, KINDS * wiring.absent + EDGE)
            rows[absent[absent >= 0]] = SHUT
            self.rows.append(rows)
            needs.append(needed[:, used])
            count += len(used)
        n_bytes = -(-self.n_samples // 8)
        self.bits = torch.full((count, n_bytes), 255, dtype=torch.uint8, device=device)
        self.bits[SHUT] = 0
        parts = self.bits[2:].split_with_sizes([needed.shape[1] for needed in needs])
        for one, needed, part in zip(switches, needs, parts, strict=True):
            _all_on(one, needed, part)


def _all_on(switches: Switches, needed: Ints, bits: Tensor) -> None:
    """Leave each row of `bits` set only while all the switches in its column of `needed` are on."""
    # Where an element needs fewer than three switches, one of them is asked again.
    needed = np.where(needed < 0, needed.max(0), needed)
    alone = bool((needed == needed[0]).all())
    on = switches.columns[needed[0]]
    for more in () if alone else needed[1:]:
        on &= switches.columns[more]
    bits[:, : on.shape[1]] = torch.as_tensor(on, device=bits.device)


def unpacked(bits: Tensor, start: int, stop: int, dtype: torch.dtype) -> Tensor:
    """The samples from `start` up to `stop`, as ones and zeros."""
    part, skipped = bits[:, start // 8 : -(-stop // 8)], start % 8
    count = skipped + stop - start
    if bits.device.type == "cpu":  # numpy does it several times faster
        switches = torch.from_numpy(np.unpackbits(part.numpy(), axis=1, count=count))
    else:
        switches = unpack(part, count)
    return switches[:, skipped:].to(dtype, memory_format=torch.contiguous_format)
