"""The messages that some rows receive, as a few rectangles, and the reductions over them.

Where the messages are fixed, as in a first layer, a node's sum for all samples is one small matrix
product, (features x messages) @ (messages x samples), and no message is ever copied per sample.
"""

from collections.abc import Callable, Iterator
from math import inf

import numpy as np
import torch
from torch import Tensor

from surrograph.extend import Ints, distinct

from .spaces import Map

# Several targets are computed together, each with its own copy of the rows that it needs. A key
# holds the number of the target above that of the row.
ROW_BITS = 55
ROW = (1 << ROW_BITS) - 1
_PADDING_SHARE = 0.15


def moved(keys: Ints, along: Map) -> Ints:
    rows = keys & ROW
    return keys - rows + along(rows)


class Inbox:
    """`keys` are the receivers, fullest first, and `messages` theirs, one receiver after another.

    Receivers of like degree form a block, where each is padded to the same number of messages by
    repeating its last one, so that no other node's numbers come in. A block costs about as much in
    calls as `free_padding` messages do in arithmetic.
    """

    def __init__(self, keys: Ints, along: Map, free_padding: int) -> None:
        rows = keys & ROW
        incoming = along.preimage(distinct(rows))
        receivers = along(incoming)
        order = receivers.argsort(kind="stable")
        incoming, receivers = incoming[order], receivers[order]
        firsts = receivers.searchsorted(rows)
        degrees = receivers.searchsorted(rows, "right") - firsts
        order = (-degrees).argsort(kind="stable")
        self.keys, degrees = keys[order], degrees[order]
        self.blocks = list(_blocks(degrees, free_padding))
        depths = np.zeros(len(keys), dtype=np.int64)
        for start, stop, depth in self.blocks:
            depths[start:stop] = depth
        self.starts: Ints = depths.cumsum() - depths
        steps = np.arange(depths.sum()) - self.starts.repeat(depths)
        last = (degrees - 1).repeat(depths)
        self.padding = steps > last
        self.messages = incoming[firsts[order].repeat(depths) + np.minimum(steps, last)]
        self.messages += (self.keys & ~ROW).repeat(depths)
        self._sizes = [(stop - start) * depth for start, stop, depth in self.blocks]

    def split(self, messages: Tensor) -> list[Tensor]:
        """By block, receivers x depth x numbers x samples."""
        parts = messages.reshape(len(messages), -1, messages.shape[-1])
        return [
            part.unflatten(0, (stop - start, depth))
            for part, (start, stop, depth) in zip(
                parts.split_with_sizes(self._sizes), self.blocks, strict=True
            )
        ]

    def products(self, shares: Tensor, fixed: list[Tensor], shape: tuple[int, ...]) -> Tensor:
        """Sums of fixed messages (by block, receivers x numbers x depth), each times a share."""
        out, parts = self._output(shares, shape)
        for left, right, part in zip(
            fixed, shares.split_with_sizes(self._sizes), parts, strict=True
        ):
            torch.bmm(left, right.view(len(part), left.shape[2], -1), out=part)
        return out

    def reduce(self, messages: Tensor, function: Callable[..., Tensor]) -> Tensor:
        """`torch.sum`, `torch.amax` or `torch.amin` over each receiver's messages."""
        out, parts = self._output(messages, tuple(messages.shape[1:-1]))
        for block, part in zip(self.split(messages), parts, strict=True):
            function(block, 1, out=part)
        return out

    def extreme(self, messages: Tensor, gates: Tensor, how: str, careful: bool) -> Tensor:
        """The largest or smallest message among the open gates, or 0 where none is open."""
        sign = 1 if how == "amax" else -1
        if careful:
            messages = torch.where(gates > 0, messages, -sign * inf)
        else:  # the logarithm of a gate is 0 or -inf, and adding is much faster than selecting
            messages = torch.add(messages, gates.log(), alpha=sign)
        best = self.reduce(messages, getattr(torch, how))
        return best.masked_fill_(self.reduce(gates, torch.sum) == 0, 0)

    def _output(self, like: Tensor, shape: tuple[int, ...]) -> tuple[Tensor, list[Tensor]]:
        out = like.new_empty(len(self.keys), *shape, like.shape[-1])
        flat = out.view(len(out), -1, like.shape[-1])
        if (reached := self.blocks[-1][1]) < len(out):
            out[reached:] = 0
        return out, [flat[start:stop] for start, stop, _ in self.blocks]


def _blocks(degrees: Ints, free_padding: int) -> Iterator[tuple[int, int, int]]:
    """The start, stop and depth of each block, for degrees in falling order."""
    start, end = 0, np.count_nonzero(degrees)
    while start < end:
        real = degrees[start:end].cumsum()
        padding = real[0] * np.arange(1, len(real) + 1) - real
        stop = start + int(np.flatnonzero(padding <= free_padding + _PADDING_SHARE * real)[-1]) + 1
        yield start, stop, int(real[0])
        start = stop
