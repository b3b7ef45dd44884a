"""The Backend for a torch device."""

import numpy as np
import torch
from numpy.typing import NDArray

from surrograph.extend import Backend, Floats
from surrograph_torch.bits import unpack

_ENTRIES_AT_ONCE = 1 << 23


class TorchBackend(Backend):
    def __init__(self, device: torch.device) -> None:
        self.device = device

    def masked_sums(self, bits: NDArray[np.uint8], values: Floats) -> Floats:
        # In float64, which no setting of torch's lets a GPU round to TF32.
        right = torch.tensor(np.ascontiguousarray(values), dtype=torch.float64, device=self.device)
        step = max(1, _ENTRIES_AT_ONCE // len(values))
        pieces = torch.tensor(bits, device=self.device).split(step)
        return torch.cat([unpack(p, len(values)).double() @ right for p in pieces]).cpu().numpy()
