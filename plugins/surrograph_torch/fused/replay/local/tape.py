"""A straight list of tensor operations that is run again for each slice of the samples."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

from torch import Tensor

SOURCE = 0


class Tape:
    """Tensors are named by slots. `SOURCE` is that of the samples' packed masks."""

    def __init__(self) -> None:
        self._start: list[Any] = [None]
        # By slot, the bytes that each sample takes.
        self._bytes = [0]
        self._steps: list[tuple[Callable[..., Tensor], tuple[int, ...], int, int]] = []
        self._kept: list[int] = []

    def constant(self, tensor: Tensor | None) -> int:
        """None is for one that `run` is given."""
        self._start.append(tensor)
        self._bytes.append(0)
        return len(self._start) - 1

    def step(
        self, function: Callable[..., Tensor], *inputs: int, size: int, scratch: int = 0
    ) -> int:
        """`size` and `scratch` are the bytes for each sample of the result and of temporaries."""
        self._start.append(None)
        self._bytes.append(size)
        self._steps.append((function, inputs, len(self._start) - 1, scratch))
        return len(self._start) - 1

    def keep(self, slot: int) -> None:
        """Have `run` return this too."""
        self._kept.append(slot)

    @cached_property
    def _frees(self) -> list[list[int]]:
        last = {slot: at for at, step in enumerate(self._steps) for slot in step[1]}
        frees: list[list[int]] = [[] for _ in self._steps]
        for slot in last.keys() - self._kept:
            frees[last[slot]].append(slot)
        return frees

    @cached_property
    def peak(self) -> int:
        """The most bytes for each sample that are in use at once, beside what `run` is given."""
        peak = alive = 0
        for (_, _, slot, scratch), done in zip(self._steps, self._frees, strict=True):
            alive += self._bytes[slot]
            peak = max(peak, alive + scratch)
            alive -= sum(self._bytes[slot] for slot in done)
        return peak

    def run(self, given: Mapping[int, Tensor]) -> list[Tensor]:
        held = self._start.copy()
        for slot, tensor in given.items():
            held[slot] = tensor
        for (function, inputs, slot, _), done in zip(self._steps, self._frees, strict=True):
            held[slot] = function(*[held[at] for at in inputs])
            for at in done:
                held[at] = None
        return [held[slot] for slot in self._kept]
