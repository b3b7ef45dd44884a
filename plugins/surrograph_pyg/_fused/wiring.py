"""Which messages each node receives, stored so that a look-up costs only what it returns."""

from typing import Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor

from surrograph.extend import Ints

from .gates import OPEN, SHUT, unless
from .values import NotFusable

# A block costs about as much in calls as this many padded messages do in arithmetic.
_FREE_PADDING = 48
_PADDING_SHARE = 0.15


class Block(NamedTuple):
    """Receivers of like degree, their messages padded to a rectangle by shut gates."""

    members: Ints  # positions among the rows asked for
    messages: Ints  # members x depth, flattened
    codes: Ints
    depth: int


class Wiring:
    """The messages of one kind of layer, sorted by receiver.

    With `loops`, each node gets exactly one message from itself, whatever loops the graph has.
    In a weighted graph it weighs what the node's own loop does, or else `fill`.
    """

    def __init__(
        self,
        ends: Ints,
        num_nodes: int,
        weights: Tensor | None,
        loops: bool,
        fill: float,
        flow: Literal["source_to_target", "target_to_source"],
    ) -> None:
        self.loops, self.flow = loops, flow
        senders, receivers = ends if flow == "source_to_target" else ends[::-1]
        codes = np.arange(len(senders))
        if loops:
            nodes, stand_ins = np.arange(num_nodes), np.full(num_nodes, OPEN)
            is_loop = senders == receivers
            if weights is None:
                senders, receivers, codes = senders[~is_loop], receivers[~is_loop], codes[~is_loop]
            else:
                looped = senders[is_loop]
                if len(np.unique(looped)) < len(looped):
                    raise NotFusable("a node has several weighted self-loops")
                stand_ins[looped] = unless(codes[is_loop])
                weights = torch.cat([weights, weights.new_full((num_nodes,), fill)])
            senders, receivers = np.append(senders, nodes), np.append(receivers, nodes)
            codes = np.append(codes, stand_ins)
        order = np.argsort(receivers, kind="stable")
        self.senders: Ints = senders[order]
        self.codes: Ints = codes[order]
        self.weights = None if weights is None else weights[torch.from_numpy(order)]
        self.degrees: Ints = np.bincount(receivers, minlength=num_nodes)
        self.starts: Ints = np.cumsum(self.degrees) - self.degrees

    def incoming(self, rows: Ints) -> tuple[Ints, Ints]:
        """The messages to `rows`, one row after another, and where each row's begin."""
        degrees = self.degrees[rows]
        ends = degrees.cumsum()
        starts = ends - degrees
        return (self.starts[rows] - starts).repeat(degrees) + np.arange(ends[-1]), starts

    def blocks(self, rows: Ints) -> list[Block]:
        """The messages to `rows`, as a few rectangles. Rows that get none are left out."""
        degrees = self.degrees[rows]
        if degrees.all() and degrees.max() * len(rows) - degrees.sum() <= _FREE_PADDING:
            return [self._block(rows, np.arange(len(rows)))]
        left = np.argsort(-degrees, kind="stable")[: np.count_nonzero(degrees)]
        blocks = []
        while len(left):
            real = degrees[left].cumsum()
            padding = real[0] * np.arange(1, len(left) + 1) - real
            size = np.flatnonzero(padding <= _FREE_PADDING + _PADDING_SHARE * real)[-1] + 1
            blocks.append(self._block(rows, np.sort(left[:size])))
            left = left[size:]
        return blocks

    def _block(self, rows: Ints, members: Ints) -> Block:
        nodes = rows[members, None]
        last = self.degrees[nodes] - 1
        steps = np.arange(last.max() + 1)
        # Padding repeats the row's last message, so it brings in no other node's numbers.
        messages = self.starts[nodes] + np.minimum(steps, last)
        codes = np.where(steps > last, SHUT, self.codes[messages])
        return Block(members, messages.ravel(), codes.ravel(), len(steps))
