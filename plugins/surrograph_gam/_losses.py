"""Which loss the targets call for."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from surrograph.extend import unknown

# From outputs (rows, members, outputs) and targets (rows, ...) to one mean per member.
Loss = Callable[[Tensor, Tensor], Tensor]


def squared_error(out: Tensor, y: Tensor) -> Tensor:
    return (out - y.reshape(len(y), 1, -1)).square().mean((0, 2))


def cross_entropy(out: Tensor, y: Tensor) -> Tensor:
    classes = y.long().reshape(-1, 1).expand(out.shape[:2])
    return functional.cross_entropy(out.transpose(1, 2), classes, reduction="none").mean(0)


def binary_cross_entropy(out: Tensor, y: Tensor) -> Tensor:
    labels = y.to(out).reshape(len(y), 1, -1).expand_as(out)
    return functional.binary_cross_entropy_with_logits(out, labels, reduction="none").mean((0, 2))


def choose(y: Tensor, outputs: int, task: str | None) -> Loss:
    """The loss for all the targets `y` that training will see."""
    if task not in (None, "classification", "regression"):
        raise unknown("task", task, ["classification", "regression"])
    if not y.isfinite().all():
        raise ValueError("y is not finite in rows to train or validate on. Leave those rows out.")
    width = y[0].numel()
    if task == "regression" or (task is None and y.is_floating_point()):
        if width != outputs:
            raise ValueError(
                f"y has {width} value(s) per row, but the model has out_features={outputs}. "
                'If they are classes, pass task="classification".'
            )
        return squared_error
    values = y.double()
    whole = torch.equal(values, values.round()) and values.min() >= 0
    if whole and width == outputs and values.max() <= 1:
        return binary_cross_entropy
    if whole and width == 1 and values.max() < outputs:
        return cross_entropy
    raise ValueError(
        f"y has {width} value(s) per row, from {values.min():g} to {values.max():g}, which are not "
        f"classes for out_features={outputs}. Number the classes from 0, with one output for each, "
        'or pass task="regression".'
    )
