"""Copies of the user's values on the model's device, so that a model may write to them."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from surrograph_torch.arrays import Ints
from surrograph_torch.model.fingerprints import fingerprint

_WORTH_KEEPING = range(128 << 10, 64 << 20)  # bytes


class Copies:
    def __init__(self, device: torch.device) -> None:
        self.device = device
        # Whether a copy requires gradients if its original does.
        self.keep_gradients = False
        # By the id of the user's tensor: the rows that were copied, the copy, and its edits.
        self._last: dict[int, tuple[Ints, torch.Tensor, int]] = {}
        self._left_alone: dict[int, bool] = {}

    def whole(self, value: Any, lasting: bool = False) -> Any:
        """All of it. A `lasting` value is one that the adapter holds, whose copy may be reused."""
        if self._tracks_gradients(value):
            return value.detach().to(self.device, copy=True).requires_grad_()
        if type(value) is torch.Tensor and lasting and _is_worth_keeping(value):
            return self._reused(value, np.arange(len(value)), whole=True)
        if isinstance(value, torch.Tensor):
            return value.clone() if value.device == self.device else value.to(self.device)
        if type(value) is dict:
            return {key: self.whole(item) for key, item in value.items()}
        if type(value) in (list, tuple):
            flat = not value or isinstance(value[0], str | int | float)
            return type(value)(value if flat else map(self.whole, value))
        if is_frame(value):
            return self.rows(value, np.arange(len(value)))
        if type(value).__name__ == "SparseTensor":
            return value.clone().to(self.device)
        return copy.copy(value) if isinstance(value, np.ndarray) else value

    def rows(
        self, value: Any, rows: Ints, axes: Sequence[int] = (0,), lasting: bool = False
    ) -> Any:
        """These positions along each of `axes`."""
        if self._tracks_gradients(value):
            return self._selected(value.detach(), rows, axes).requires_grad_()
        if isinstance(value, torch.Tensor):
            if lasting and axes == (0,) and value.layout == torch.strided:
                return self._reused(value, rows)
            return self._selected(value, rows, axes)
        if isinstance(value, np.ndarray):
            for axis in axes:
                value = value.take(rows, axis)
            return value
        if is_frame(value):
            return value[torch.as_tensor(rows, device=value.device)].to(self.device)
        return self.whole((tuple if isinstance(value, tuple) else list)(value[i] for i in rows))

    def release(self) -> None:
        """Let go of the copies that were kept for the next call."""
        self._last.clear()

    def _tracks_gradients(self, value: Any) -> bool:
        return self.keep_gradients and isinstance(value, torch.Tensor) and value.requires_grad

    def _reused(self, value: torch.Tensor, rows: Ints, whole: bool = False) -> torch.Tensor:
        # Copying wide features can cost more than the model, and most stacks have the same nodes.
        key = id(value)
        kept = self._last.get(key)
        if kept and np.array_equal(rows, kept[0][: len(rows)]):
            if key not in self._left_alone and len(rows) == len(kept[0]):
                # A write through `.data` or numpy is not counted, so look at every value once.
                every = whole or np.array_equal(rows, np.arange(len(value)))
                truth = value.to(self.device) if every else self._selected(value, rows, (0,))
                self._left_alone[key] = _has_same_bits(kept[1], truth)
            if self._left_alone.get(key) and kept[1]._version == kept[2]:
                return kept[1][: len(rows)]
        self._last.pop(key, None)
        made = value.to(self.device, copy=True) if whole else self._selected(value, rows, (0,))
        worth_it = _is_worth_keeping(made) and not made.is_inference() and not self.keep_gradients
        if worth_it and self._left_alone.get(key, True):
            self._last[key] = rows, made, made._version
        return made

    def _selected(self, value: torch.Tensor, rows: Ints, axes: Sequence[int]) -> torch.Tensor:
        part = value if value.layout == torch.strided else value.to_sparse_coo()
        index = torch.as_tensor(rows, device=value.device)
        for axis in axes:
            part = part.index_select(axis, index)
        return in_layout(part, value.layout).to(self.device)


def _is_worth_keeping(value: torch.Tensor) -> bool:
    return value.layout == torch.strided and value.nbytes in _WORTH_KEEPING


def _has_same_bits(first: torch.Tensor, second: torch.Tensor) -> bool:
    if first.device.type != "cpu" or not (first.is_contiguous() and second.is_contiguous()):
        return torch.equal(first, second)
    # Several times faster than torch, which compares one number at a time.
    return fingerprint([first]) == fingerprint([second])


def is_frame(value: Any) -> bool:
    """Whether this is a table of PyTorch Frame's, which need not be installed."""
    return type(value).__name__ == "TensorFrame"


def in_layout(tensor: torch.Tensor, layout: torch.layout) -> torch.Tensor:
    if layout == torch.strided:
        return tensor
    return tensor.to_sparse_coo().coalesce().to_sparse(layout=layout)
