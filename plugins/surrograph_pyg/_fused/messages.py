"""Values that gather messages along edges: plain, degree-normalised, or by attention.

Where the messages are fixed, as in a first layer, a node's sum for all samples is one small matrix
product, (features x messages) @ (messages x samples), and no message is ever copied per sample.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import leaky_relu

from surrograph.extend import Ints

from .gates import Gates
from .values import Stage, Value, row_shape
from .wiring import Block, Wiring

# Attention weights this many e-folds below the largest still have full precision in float32.
_SAFE_SPREAD = 50.0


def _senders(wiring: Wiring, blocks: Sequence[Block], *also: Ints) -> Ints:
    return np.unique(np.concatenate([*also, *(wiring.senders[b.messages] for b in blocks)]))


def _assemble(
    value: Value,
    rows: Ints,
    blocks: Sequence[Block],
    parts: Sequence[Callable[..., Tensor]],
    gates: Gates,
) -> Callable[..., Tensor]:
    """Join the blocks' results into one tensor, with zeros for rows that get no messages."""
    shape = (len(rows), *value.row_shape, -1)
    if len(blocks) == 1 and len(blocks[0].members) == len(rows):
        return lambda *inputs: parts[0](*inputs).view(shape)
    members = [gates.index(block.members) for block in blocks]

    def run(*inputs: Tensor) -> Tensor:
        out = gates.zeros(len(rows), value.width)
        for at, part in zip(members, parts, strict=True):
            out.index_copy_(0, at, part(*inputs).view(len(at), value.width, -1))
        return out.view(shape)

    return run


class Aggregate(Value):
    """The "sum", "mean", "max" or "min" of each node's messages, or GCN's "symmetric" sum."""

    def __init__(self, sent: Value | Tensor, wiring: Wiring, reduce: str) -> None:
        super().__init__([sent], row_shape(sent))
        self.wiring, self.reduce = wiring, reduce
        self.is_linear = reduce not in ("max", "min")

    def stage(self, rows: Ints, gates: Gates) -> Stage:
        sent, blocks = self.operands[0], self.wiring.blocks(rows)
        if not blocks:
            return Stage([], partial(gates.zeros, len(rows), *self.row_shape))
        varies, symmetric = isinstance(sent, Value), self.reduce == "symmetric"
        senders = _senders(self.wiring, blocks) if varies or symmetric else rows
        scaled = np.union1d(senders, rows) if symmetric and not self.wiring.loops else senders
        parts = [self._part(block, rows, senders, scaled, gates) for block in blocks]
        combine = _assemble(self, rows, blocks, parts, gates)
        largest = max(len(block.messages) for block in blocks)
        scratch = largest * (2 + (2 * self.width if varies or not self.is_linear else 0))
        needs = [(sent, senders)] if varies else []
        if not symmetric:
            return Stage(needs, partial(combine, None), scratch)
        scales = self._scales(scaled, gates)
        return Stage(needs, lambda *x: combine(scales(), *x), scratch + len(scaled))

    def _scales(self, nodes: Ints, gates: Gates) -> Callable[[], Tensor]:
        """One over the root of each degree. Edges a hop further out act through this."""
        messages, starts = self.wiring.incoming(nodes)
        ticket, offsets = gates.reserve(self.wiring.codes[messages]), gates.index(starts)
        weights = self.wiring.weights
        if weights is not None:
            weights = weights[gates.index(messages)]
        never_zero = self.wiring.loops and weights is None

        def scales() -> Tensor:
            scale = gates.total(ticket, offsets, weights).rsqrt_()
            return scale if never_zero else scale.nan_to_num_(nan=torch.nan, posinf=0.0)

        return scales

    def _part(
        self, block: Block, rows: Ints, senders: Ints, scaled: Ints, gates: Gates
    ) -> Callable[..., Tensor]:
        sent, reduce = self.operands[0], self.reduce
        size, depth, width = len(block.members), block.depth, self.width
        ticket, nodes = gates.reserve(block.codes), self.wiring.senders[block.messages]
        weights = self.wiring.weights
        if weights is not None:
            weights = weights[gates.index(block.messages)].view(size, depth, 1)
        if isinstance(sent, Value):
            picks = gates.index(senders.searchsorted(nodes))
        else:
            fixed = sent.index_select(0, gates.index(nodes)).view(size, depth, width)
            fixed = fixed if weights is None else fixed * weights
        if reduce == "symmetric":
            of_sender = gates.index(scaled.searchsorted(nodes))
            of_receiver = gates.index(scaled.searchsorted(rows[block.members]))

        def run(scales: Tensor, x: Tensor | None = None) -> Tensor:
            shares = gates.read(ticket).view(size, depth, -1)
            if reduce == "symmetric":
                shares *= scales.index_select(0, of_sender).view(size, depth, -1)
                shares *= scales.index_select(0, of_receiver).unsqueeze(1)
            elif reduce == "mean":
                shares /= shares.sum(1, keepdim=True).clamp_(min=1)
            if x is None:
                if self.is_linear:
                    return torch.bmm(fixed.mT, shares)
                return _extreme(fixed.unsqueeze(3), shares, reduce)
            messages = x.contiguous().index_select(0, picks).view(size, depth, width, -1)
            if not self.is_linear:
                messages = messages if weights is None else messages.mul_(weights.unsqueeze(3))
                return _extreme(messages, shares, reduce)
            shares = shares if weights is None else shares.mul_(weights)
            return messages.mul_(shares.unsqueeze(2)).sum(1)

        return run


def _extreme(messages: Tensor, opened: Tensor, reduce: str) -> Tensor:
    """The largest or smallest message among the open gates, or zero where none is open."""
    # The logarithm of a gate is 0 or -inf, and adding is much faster than selecting.
    penalty = opened.log().unsqueeze(2)
    best = (messages + penalty).amax(1) if reduce == "max" else (messages - penalty).amin(1)
    return best.masked_fill_(opened.sum(1, keepdim=True) == 0, 0)


class Attend(Value):
    """Messages of shape (heads, channels), averaged by a softmax over each node's edges.

    An edge's score is `leaky_relu(key[sender] + query[receiver])`. Keys and queries have one
    number per head, or one per channel, and then `mix` (heads x channels) sums the channels.
    """

    def __init__(
        self,
        operands: Sequence[Value | Tensor],
        wiring: Wiring,
        slope: float,
        mix: Tensor | None,
    ) -> None:
        super().__init__(operands, row_shape(operands[0]))
        self.wiring, self.slope, self.mix = wiring, slope, mix

    def stage(self, rows: Ints, gates: Gates) -> Stage:
        blocks = self.wiring.blocks(rows)
        if not blocks:
            return Stage([], partial(gates.zeros, len(rows), *self.row_shape))
        largest = max(len(block.messages) for block in blocks)
        tickets = [gates.reserve(block.codes) for block in blocks]
        if not any(isinstance(operand, Value) for operand in self.operands):
            fixed = [self._fixed(b, t, rows, gates) for b, t in zip(blocks, tickets, strict=True)]
            if parts := [part for part in fixed if part] if all(fixed) else []:
                run = _assemble(self, rows, blocks, parts, gates)
                return Stage([], run, largest + 2 * len(rows) * self.width)
        senders = _senders(self.wiring, blocks)
        # A node that receives nothing asks for no query, or its own edges would seem to matter.
        receivers = rows[self.wiring.degrees[rows] > 0]
        parts = [
            self._varying(
                block, ticket, senders, receivers.searchsorted(rows[block.members]), gates
            )
            for block, ticket in zip(blocks, tickets, strict=True)
        ]
        needs = list(zip(self.operands, (senders, senders, receivers), strict=True))
        return Stage(needs, _assemble(self, rows, blocks, parts, gates), 4 * largest * self.width)

    def _scores(self, keys: Tensor, queries: Tensor) -> Tensor:
        """Rows x depth x heads x samples, from a key per message and a query per row."""
        keys = keys.view(len(queries), -1, *keys.shape[1:])
        scores = leaky_relu(keys + queries.unsqueeze(1), self.slope, inplace=True)
        return scores if self.mix is None else scores.mul_(self.mix.unsqueeze(2)).sum(3)

    def _fixed(
        self, block: Block, ticket: int, rows: Ints, gates: Gates
    ) -> Callable[..., Tensor] | None:
        """With fixed scores, a softmax is a ratio of two sums. None where they would underflow."""
        sent, keys, queries = (x for x in self.operands if isinstance(x, Tensor))
        size, depth, (heads, channels) = len(block.members), block.depth, self.row_shape
        nodes, own = (
            gates.index(self.wiring.senders[block.messages]),
            gates.index(rows[block.members]),
        )
        scores = self._scores(
            keys.index_select(0, nodes).unsqueeze(-1), queries.index_select(0, own).unsqueeze(-1)
        )
        scores -= scores.amax(1, keepdim=True)
        if not scores.min().item() > -_SAFE_SPREAD:
            return None
        weights = scores.exp_()
        messages = sent.index_select(0, nodes).view(size, depth, heads, channels)
        terms = torch.cat([messages * weights, weights], 3).view(size, depth, -1).mT
        tiny = torch.finfo(terms.dtype).tiny

        def run() -> Tensor:
            sums = torch.bmm(terms, gates.read(ticket).view(size, depth, -1))
            above, below = sums.view(size, heads, channels + 1, -1).split_with_sizes(
                [channels, 1], 2
            )
            return above / below.clamp_(min=tiny)

        return run

    def _varying(
        self, block: Block, ticket: int, senders: Ints, own: Ints, gates: Gates
    ) -> Callable[..., Tensor]:
        size, depth = len(block.members), block.depth
        picks = gates.index(senders.searchsorted(self.wiring.senders[block.messages]))
        at = gates.index(own)

        def run(sent: Tensor, keys: Tensor, queries: Tensor) -> Tensor:
            opened = gates.read(ticket).view(size, depth, 1, -1)
            scores = self._scores(keys.index_select(0, picks), queries.index_select(0, at))
            # A finite penalty keeps the softmax of a node with no open gate free of NaN.
            penalty = (opened - 1).mul_(torch.finfo(opened.dtype).max / 2)
            shares = (scores + penalty).softmax(1).mul_(opened)
            messages = sent.index_select(0, picks).view(size, depth, *sent.shape[1:])
            return (messages * shares.unsqueeze(3)).sum(1)

        return run
