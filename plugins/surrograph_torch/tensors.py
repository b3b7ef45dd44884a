"""Finding the tensors in arguments and outputs."""

import torch


def tensors_in(values: object) -> list[torch.Tensor]:
    """The tensor that this is, or those that lie in its lists, tuples and dicts."""
    if isinstance(values, torch.Tensor):
        return [values]
    if not isinstance(values, list | tuple | dict):
        return []
    tensors = []
    for value in values.values() if isinstance(values, dict) else values:
        if isinstance(value, torch.Tensor):
            tensors.append(value)
        elif isinstance(value, list | tuple | dict):
            tensors += tensors_in(value)
    return tensors
