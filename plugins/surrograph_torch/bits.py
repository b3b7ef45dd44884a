"""Masks are kept at one bit per switch, and are unpacked on the model's device."""

import torch


def unpack(bits: torch.Tensor, count: int) -> torch.Tensor:
    """`np.unpackbits(bits, axis=-1, count=count)`, on the device of `bits`."""
    shifts = torch.arange(7, -1, -1, dtype=torch.uint8, device=bits.device)
    return (bits.unsqueeze(-1) >> shifts).bitwise_and_(1).flatten(-2)[..., :count]
