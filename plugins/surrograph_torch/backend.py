"""The Backend for a torch device."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from surrograph.extend import Backend
from surrograph_torch.arrays import Bools
from surrograph_torch.bits import unpack


@dataclass(frozen=True)
class TorchBackend(Backend):
    device: torch.device

    xp = torch
    # Neither TF32 nor autocast, which the user may have turned on, rounds float64.
    single = torch.float64
    entries = 1 << 23

    def array(self, values: Any) -> torch.Tensor:
        return torch.tensor(np.ascontiguousarray(values), device=self.device)

    def host(self, values: torch.Tensor) -> Any:
        return values.cpu().numpy()

    def cast(self, values: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
        return values.to(dtype)

    def shifted(self, words: torch.Tensor, bits: int) -> torch.Tensor:
        return (words >> bits) & ((1 << 64 - bits) - 1)

    def unpack(self, bits: torch.Tensor, count: int) -> torch.Tensor:
        return unpack(bits, count)

    def invert(self, matrices: torch.Tensor) -> tuple[torch.Tensor, Bools]:
        factors, failed = torch.linalg.cholesky_ex(matrices)
        pivots = factors.diagonal(dim1=1, dim2=2) ** 2 / matrices.diagonal(dim1=1, dim2=2)
        singular = (failed > 0) | ~(pivots >= 1e-10).all(dim=1)
        factors[singular] = torch.eye(matrices.shape[1]).to(factors)
        return torch.cholesky_inverse(factors), self.host(singular)
