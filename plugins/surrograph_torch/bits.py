"""Masks cross to the model's device at one bit per switch, and are unpacked there."""

import numpy as np
import torch
from numpy.typing import NDArray

from surrograph._arrays import Floats

_ENTRIES_AT_ONCE = 1 << 23


def unpack(bits: torch.Tensor, count: int) -> torch.Tensor:
    """`np.unpackbits(bits, axis=1, count=count)`, on the device of `bits`."""
    shifts = torch.arange(7, -1, -1, dtype=torch.uint8, device=bits.device)
    return (bits.unsqueeze(2) >> shifts).bitwise_and_(1).flatten(1)[:, :count]


def masked_sums_on(device: torch.device, bits: NDArray[np.uint8], values: Floats) -> Floats:
    """For each packed row, the sum of the rows of `values` where it is 1."""
    # In float64, which no setting of torch's lets a GPU round to TF32.
    right = torch.tensor(np.ascontiguousarray(values), dtype=torch.float64, device=device)
    pieces = torch.tensor(bits, device=device).split(max(1, _ENTRIES_AT_ONCE // len(values)))
    return torch.cat([unpack(p, len(values)).double() @ right for p in pieces]).cpu().numpy()
