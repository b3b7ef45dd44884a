"""The messages that some rows receive, as a few rectangles, and the reductions over them.

Masks are bytes of 1 and 0, messages x samples, where the number of samples is a multiple of 8.
"""

from collections.abc import Callable, Iterator
from functools import partial, reduce
from math import inf

import numpy as np
import torch
from torch import Tensor

from surrograph_torch.arrays import Ints, distinct
from surrograph_torch.fused.ir.maps import Map
from surrograph_torch.fused.ir.spaces import ROW

_PADDING_SHARE = 0.1


class MessageBlocks:
    """`keys` are the receivers, fullest first, and `messages` theirs, one receiver after another.

    Receivers of like degree form a block, where each is padded to the same number of messages by
    repeating its last one, so that no other node's numbers come in. A block costs about as much in
    calls as `free_padding` messages do in arithmetic.
    """

    def __init__(self, keys: Ints, along: Map, free_padding: float) -> None:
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
        steps = np.arange(depths.sum()) - (depths.cumsum() - depths).repeat(depths)
        last = (degrees - 1).repeat(depths)
        self.padding = steps > last
        self.messages = incoming[firsts[order].repeat(depths) + np.minimum(steps, last)]
        self.messages += (self.keys & ~ROW).repeat(depths)
        self._shapes = [(stop - start, depth) for start, stop, depth in self.blocks]
        self._sizes = [count * depth for count, depth in self._shapes]

    def split(self, messages: Tensor) -> list[Tensor]:
        """By block, receivers x depth x the rest."""
        parts, rest = messages.split_with_sizes(self._sizes), messages.shape[1:]
        return [part.view(shape + rest) for part, shape in zip(parts, self._shapes, strict=True)]

    def counts(self, masks: Tensor, dtype: torch.dtype) -> Tensor:
        """How many of each receiver's messages are kept."""
        if self.blocks[0][2] > 255:
            return self.of_all(masks.to(dtype), how="sum")
        # Eight samples are added at once, as the bytes of one integer.
        return self.of_all(masks.view(torch.int64), how="sum").view(torch.uint8).to(dtype)

    def fixed_sums(
        self, masks: Tensor, *factors: Tensor, fixed: list[Tensor], shape: tuple[int, ...]
    ) -> Tensor:
        """The sums of fixed messages, each times some numbers, as one small product per receiver.

        `fixed` is by block, receivers x numbers x depth. No message is copied for each sample.
        """
        shares = masks.to(fixed[0].dtype)
        for factor in factors:
            shares.mul_(factor.reshape(shares.shape))
        out, parts = self._output(shares, (fixed[0].shape[1], shares.shape[1]))
        for left, right, part in zip(fixed, self.split(shares), parts, strict=True):
            torch.bmm(left, right, out=part)
        return out.view(-1, *shape, shares.shape[1])

    def reduced(
        self, masks: Tensor, *factors: Tensor, how: str, selects: bool, spare: bool
    ) -> Tensor:
        """The "sum", "amax" or "amin" of the kept products of `factors`, or 0 where none is kept.

        If it `selects`, a deleted message may be anything. A `spare` last factor is written to.
        """
        *rest, last = factors if spare else sorted(factors, key=lambda x: x.shape[1:-1].numel())
        kept = _aligned(masks, last)
        join: Callable[..., Tensor]
        if selects:
            deleted = {"sum": 0, "amax": -inf, "amin": inf}[how]
            last, other = reduce(torch.mul, rest, last), kept.view(torch.bool)
            join = partial(Tensor.where, other=deleted)
        elif how == "sum":
            other = reduce(torch.mul, rest, kept.to(last.dtype))
            join = Tensor.mul_ if spare else torch.mul
        else:  # this is infinite for a deleted message, and adding is much faster than selecting
            other = kept.to(last.dtype).reciprocal_().sub_(1)
            join = partial(Tensor.add_ if spare else torch.add, alpha=-1 if how == "amax" else 1)
        out, parts = self._output(last, tuple(map(max, last.shape[1:], other.shape[1:])))
        # Block by block, the wide products stay in the cache.
        for wide, narrow, part in zip(self.split(last), self.split(other), parts, strict=True):
            getattr(torch, how)(join(wide, narrow), 1, out=part)
        if how != "sum":
            out.masked_fill_(_aligned(self.counts(masks, out.dtype), out) == 0, 0)
        return out

    def joint_extremes(
        self, masks: Tensor, extremes: Tensor, start: Tensor, has_begun: Tensor, how: str
    ) -> Tensor:
        """Of these messages, which gave `extremes`, and of earlier ones, which gave `start`."""
        both = (torch.maximum if how == "amax" else torch.minimum)(extremes, start)
        joint = both.where(_aligned(has_begun, both), extremes)
        return joint.where(_aligned(self.counts(masks, joint.dtype), joint) > 0, start)

    def of_all(self, messages: Tensor, how: str) -> Tensor:
        """As `reduced`, with every message counted, padding included."""
        out, parts = self._output(messages, messages.shape[1:])
        for block, part in zip(self.split(messages), parts, strict=True):
            getattr(torch, how)(block, 1, out=part)
        return out

    def _output(self, like: Tensor, shape: tuple[int, ...]) -> tuple[Tensor, list[Tensor]]:
        """A tensor with a row for each receiver, and its part for each block."""
        out, reached = like.new_empty(len(self.keys), *shape), self.blocks[-1][1]
        sizes = [count for count, _ in self._shapes]
        *parts, unreached = out.split_with_sizes([*sizes, len(self.keys) - reached])
        if reached < len(self.keys):
            unreached.zero_()
        return out, parts


def _aligned(masks: Tensor, like: Tensor) -> Tensor:
    return masks.view(masks.shape[0], *[1] * (like.ndim - 2), -1)


def _blocks(degrees: Ints, free_padding: float) -> Iterator[tuple[int, int, int]]:
    """The start, stop and depth of each block, for degrees in falling order."""
    start, end = 0, np.count_nonzero(degrees)
    while start < end:
        real = degrees[start:end].cumsum()
        padding = real[0] * np.arange(1, len(real) + 1) - real
        stop = start + int(np.flatnonzero(padding <= free_padding + _PADDING_SHARE * real)[-1]) + 1
        yield start, stop, int(real[0])
        start = stop
