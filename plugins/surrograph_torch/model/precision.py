"""How coarse torch's arithmetic is just now, found by trying it."""

from functools import cache
from typing import Any

import torch

_TF32 = 2.0**-10


def arithmetic_error(device: torch.device) -> float:
    """The rounding error of a float32 product under autocast or TF32; 0 where it is float32's."""
    one = torch.ones(1, 1, dtype=torch.float32, device=device)
    if (dtype := (one @ one).dtype) != torch.float32:
        return torch.finfo(dtype).eps
    try:
        setting = torch.get_float32_matmul_precision()
    except RuntimeError:  # it was set for one backend alone
        return _product_error(device)
    return 0.0 if setting == "highest" else _error_under(setting, device)


def library_error(layers: list[torch.nn.Module], device: torch.device) -> float:
    """cuDNN's convolutions and recurrent layers use TF32 unless told not to."""
    kinds = torch.nn.Conv1d | torch.nn.Conv2d | torch.nn.Conv3d | torch.nn.RNNBase
    if device.type != "cuda" or not any(isinstance(layer, kinds) for layer in layers):
        return 0.0
    return (
        _TF32 if torch.cuda.get_device_capability(device)[0] >= 8 and cudnn_allows_tf32() else 0.0
    )


def cudnn_allows_tf32() -> bool:
    cudnn: Any = torch.backends.cudnn
    if not hasattr(cudnn, "conv"):  # before torch 2.9
        return bool(cudnn.allow_tf32)
    # The older flag raises once one of these has been set.
    return "tf32" in (cudnn.conv.fp32_precision, cudnn.rnn.fp32_precision)


@cache
def _error_under(setting: str, device: torch.device) -> float:
    return _product_error(device)


def _product_error(device: torch.device) -> float:
    # The setting only allows a coarser product, which most processors do not have.
    for eps in (torch.finfo(torch.bfloat16).eps, _TF32):
        fine = torch.full((128, 128), 1 + eps / 4, dtype=torch.float32, device=device)
        if not torch.equal(fine @ torch.eye(128, dtype=torch.float32, device=device), fine):
            return eps
    return 0.0
