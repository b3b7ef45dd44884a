"""The least work that gives some targets' outputs, as a tape over their masks.

Every value is computed for the rows that still reach a target, with the samples side by side. A
deleted message is multiplied by 0, or, if the tape `selects`, left out. That is slower, so it is
done only where a sum has come out infinite or NaN.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np
import torch
from torch import Tensor

from surrograph.extend import locate
from surrograph_torch.arrays import Bools, Ints, distinct
from surrograph_torch.fused.ir.algebra import is_filled
from surrograph_torch.fused.ir.maps import Map, Pool
from surrograph_torch.fused.ir.spaces import FEATURE, KINDS, ROW, Messages, Nodes
from surrograph_torch.fused.ir.values import (
    Concat,
    Gather,
    Kept,
    Reduce,
    RowWise,
    Value,
    fixed_rows,
    interleaved,
    on_device,
)
from surrograph_torch.fused.replay.local.messages import MessageBlocks
from surrograph_torch.fused.replay.local.tape import SOURCE, Tape
from surrograph_torch.fused.replay.masks import NEVER, Masks, unpacked
from surrograph_torch.fused.replay.plans import work_per_call

_Need = tuple[Value, Ints]


# The calls for one more block of messages cost about as much as a pass over this many numbers.
_BLOCK_COST = 16384


@dataclass(eq=False, repr=False, kw_only=True)
class Resumed(Reduce):
    """An aggregation that goes on from what other messages gave `rows`, and is then scaled."""

    rows: Ints
    start: Tensor
    has_begun: Bools
    """Whether each row got any of those messages. An extreme must tell none from a message of 0."""


class CompiledTargets:
    """`tape.run` gives the output at `targets` and, unless it `selects`, each sum's total.

    `values` are those that vary, operands first, and `elements` the keys of the masks. A slice
    is to have about `n_samples`.
    """

    def __init__(
        self, values: Sequence[Value], targets: Ints, elements: Ints, n_samples: int, selects: bool
    ) -> None:
        self._elements, self._n_samples, self._selects = elements, n_samples, selects
        self._readers = Counter(x for value in values for x in value.operands)
        self._device = values[-1].space.device
        self.tape = Tape()
        # By slot, the positions of the elements whose masks are read.
        self._mask_positions: dict[int, Ints] = {}
        # Copies of rows that were made for one reader, and their slots.
        self._spare: set[tuple[Value, int]] = set()
        self._shared: dict[Any, Any] = {}
        # For each value, the rows that were computed, in the order that they have, and their slot.
        self._held: defaultdict[Value, list[tuple[Ints, int]]] = defaultdict(list)
        self._totals: list[int] = []
        for value, keys, needs in self._walk(values, targets):
            self._held[value].append(self._compute(value, keys, needs))
        for slot in (self._read(values[-1], targets), *self._totals):
            self.tape.keep(slot)
        self._shared.clear()
        self._held.clear()

    def bound(self, masks: Masks) -> dict[int, Tensor]:
        """What the tape needs, beside the masks of a slice, to find its elements among them."""
        return {
            slot: on_device(masks.rows[at], self._device)
            for slot, at in self._mask_positions.items()
        }

    def _walk(
        self, values: Sequence[Value], targets: Ints
    ) -> list[tuple[Value, Ints, list[_Need]]]:
        """Go back from the output, finding the rows that each value is needed at."""
        wanted: defaultdict[Value, dict[int, Ints]] = defaultdict(dict)
        wanted[values[-1]][id(targets)] = targets
        work = []
        for value in reversed(values):
            asked = list(wanted[value].values())
            # Messages are computed in the order of their blocks, and a node's rows only once.
            if asked and not (isinstance(value.space, Messages) or isinstance(value, Kept)):
                asked = [self._merged(asked)]
            for keys in asked:
                work.append((value, keys, self._needs(value, keys) if len(keys) else []))
                for operand, needed in work[-1][2]:
                    wanted[operand][id(needed)] = needed
        return work[::-1]

    def _merged(self, asked: list[Ints]) -> Ints:
        if len(asked) == 1 and ("merged", id(asked[0])) in self._shared:
            return asked[0]
        keys = distinct(np.concatenate(asked))
        return self._shared.setdefault(("merged", id(keys)), keys)

    def _needs(self, value: Value, keys: Ints) -> list[_Need]:
        if isinstance(value, Gather):
            reached = self._once(partial(_moved, keys, value.map), "moved", id(keys), value.map)
            return [(value.operands[0], reached)]
        if isinstance(value, Concat):
            parts = [
                (keys[at] & ~ROW) + part_rows for at, part_rows in value.space.split(keys & ROW)
            ]
            return list(zip(value.operands, parts, strict=True))
        if not isinstance(value, Reduce):
            return [(operand, keys) for operand in value.operands]
        incoming = self._incoming(value, keys)
        scales = [(x, keys) for x in value.scales]
        if not incoming.blocks:
            return scales if isinstance(value, Resumed) else []
        return [(x, incoming.messages) for x in value.factors] + scales

    def _once(self, make: Callable[[], Any], *key: Any) -> Any:
        if key not in self._shared:
            self._shared[key] = make()
        return self._shared[key]

    def _incoming(self, value: Reduce, keys: Ints) -> MessageBlocks:
        # The passes that a message takes: half of one for a count, and three for each number.
        passes = 3 * max((x.width for x in value.factors if x.varies), default=1)
        free = (
            _BLOCK_COST
            * work_per_call(self._device)
            / self._n_samples
            / (1 / 2 if _is_count(value) else passes)
        )
        make = partial(MessageBlocks, keys, value.map, free)
        return self._once(make, "incoming", value.map, keys.tobytes())

    def _read(self, value: Value, keys: Ints) -> int:
        if not value.varies:
            return self.tape.constant(fixed_rows(value, keys & ROW))
        # Messages go by identity: a reader may write to them, so equal ones are not shared.
        for held, slot in self._held[value]:
            if held is keys:
                return slot
        ((held, slot),) = self._held[value]
        if np.array_equal(held, keys):
            return slot
        order = held.argsort()
        places = on_device(order[held.searchsorted(keys, sorter=order)], self._device)
        return self._step(partial(_rows, places=places), value, keys, slot)

    def _step(self, function: Any, like: Value, keys: Ints, *inputs: int, scratch: int = 0) -> int:
        size = len(keys) * like.width * like.dtype.itemsize
        return self.tape.step(function, *inputs, size=size, scratch=scratch * size)

    def _compute(self, value: Value, keys: Ints, needs: list[_Need]) -> tuple[Ints, int]:
        if isinstance(value, Kept):
            features = KINDS * (value.first + np.arange(value.width)) + FEATURE
            spread = partial(_for_all_rows, count=len(keys), dtype=value.dtype)
            kept = self._masks_at(locate(self._elements, features))
            return keys, self.tape.step(spread, kept, size=value.width * value.dtype.itemsize)
        if isinstance(value, Resumed) and len(keys):
            incoming = self._incoming(value, keys)
            return incoming.keys, self._scaled(value, incoming.keys, self._resume(value, incoming))
        if not needs:
            zeros = partial(_zeros, shape=(len(keys), *value.shape), dtype=value.dtype)
            return keys, self._step(zeros, value, keys, SOURCE)
        if isinstance(value, Reduce):
            incoming = self._incoming(value, keys)
            if _pools_one_value_of_nodes(value):
                return incoming.keys, self._pool(value, incoming)
            return incoming.keys, self._scaled(value, incoming.keys, self._reduce(value, incoming))
        if isinstance(value, RowWise):
            # The rows are left in the order in which an operand has them.
            if not any(isinstance(x, Kept) for x in value.operands):
                orders = (self._held[x][0][0] for x in value.operands if len(self._held[x]) == 1)
                keys = next((held for held in orders if len(held) == len(keys)), keys)
            inputs = [self._read(operand, keys) for operand in value.operands]
            scratch = 0 if value.name else 2
            return keys, self._step(value.function, value, keys, *inputs, scratch=scratch)
        inputs = [self._read(*need) for need in needs]
        if not isinstance(value, Concat):
            copied = all(slot != inputs[0] for _, slot in self._held[value.operands[0]])
            if copied and self._readers[value] == 1:
                self._spare.add((value, inputs[0]))
            return keys, inputs[0]
        places = np.concatenate([np.flatnonzero(at) for at, _ in value.space.split(keys & ROW)])
        join = partial(_joined, places=on_device(places, self._device))
        return keys, self._step(join, value, keys, *inputs, scratch=1)

    def _masks_at(self, positions: Ints) -> int:
        rows = self.tape.constant(None)
        self._mask_positions[rows] = positions
        return self.tape.step(_unpacked_rows, SOURCE, rows, size=len(positions))

    def _open(self, value: Reduce, incoming: MessageBlocks) -> int:
        """The masks of the messages, which all aggregations of them share."""
        return self._once(partial(self._message_masks, incoming, value.map), "open", incoming)

    def _message_masks(self, incoming: MessageBlocks, along: Map) -> int:
        # `ALWAYS` has every bit set, so it stays what it is: no element's key.
        elements = (incoming.messages & ~ROW) | along.source.elements(incoming.messages & ROW)
        return self._masks_at(np.where(incoming.padding, NEVER, locate(self._elements, elements)))

    def _pool(self, value: Reduce, incoming: MessageBlocks) -> int:
        """No masks are needed. For one target, the rows may also stay in any order."""
        (x,) = value.operands
        slot = self._held[x][0][1] if len(incoming.keys) == 1 else self._read(x, incoming.messages)
        return self._step(partial(incoming.of_all, how=value.how), value, incoming.keys, slot)

    def _reduce(self, value: Reduce, incoming: MessageBlocks) -> int:
        keys, messages, selects = incoming.keys, incoming.messages, self._selects
        inputs = [self._open(value, incoming)]
        varying = sorted((x for x in value.factors if x.varies), key=lambda x: x.width)
        inputs += [self._read(x, messages) for x in varying]
        shape, narrow = value.message_shape, all(x.width == 1 for x in varying)
        run: Callable[..., Tensor]
        if _is_count(value):
            run, scratch = partial(_counts, incoming=incoming, shape=shape, dtype=value.dtype), 1
        else:
            parts = [fixed_rows(x, messages & ROW) for x in value.factors if not x.varies]
            fixed = [reduce(torch.mul, parts)] if parts else []
            if value.how == "sum" and fixed and narrow and not selects:
                blocks = incoming.split(fixed[0].reshape(len(messages), -1))
                run = partial(incoming.fixed_sums, fixed=[x.mT for x in blocks], shape=shape)
                scratch = 1
            else:
                spare = any(
                    (x, inputs[-1]) in self._spare for x in varying[-1:] if x.shape == shape
                )
                inputs[1:1] = map(self.tape.constant, fixed)
                run = partial(incoming.reduced, how=value.how, selects=selects, spare=spare)
                scratch = (1 if spare and not selects else 2) * value.width
        size, item = len(keys) * value.width, value.dtype.itemsize
        return self.tape.step(
            run, *inputs, size=size * item, scratch=scratch * len(messages) * item
        )

    def _resume(self, value: Resumed, incoming: MessageBlocks) -> int:
        keys, places = incoming.keys, locate(value.rows, incoming.keys)
        start = self.tape.constant(_rows(value.start, on_device(places, self._device)))
        if not incoming.blocks:
            return self._step(_for_all_samples, value, keys, SOURCE, start)
        rest = self._reduce(value, incoming)
        if value.how == "sum":
            return self._step(Tensor.add_, value, keys, rest, start)
        has_begun = on_device(value.has_begun[places], self._device)
        join = partial(incoming.joint_extremes, has_begun=has_begun, how=value.how)
        return self._step(join, value, keys, self._open(value, incoming), rest, start, scratch=2)

    def _scaled(self, value: Reduce, keys: Ints, slot: int) -> int:
        for scale in value.scales:
            multiply = Tensor.mul_ if value.message_shape == value.shape else torch.mul
            slot = self._step(multiply, value, keys, slot, self._read(scale, keys))
        if not self._selects and (value.scales or not _is_count(value)):
            self._totals.append(self.tape.step(torch.sum, slot, size=0))
        return slot


def _is_count(value: Reduce) -> bool:
    return value.how == "sum" and all(is_filled(x, 1) and x.width == 1 for x in value.factors)


def _pools_one_value_of_nodes(value: Reduce) -> bool:
    is_one_value = len(value.operands) == 1 and value.operands[0].varies
    return is_one_value and isinstance(value.map, Pool) and isinstance(value.map.source, Nodes)


def _moved(keys: Ints, along: Map) -> Ints:
    rows = keys & ROW
    return keys - rows + along(rows)


def _rows(x: Tensor, places: Tensor) -> Tensor:
    return x.contiguous().index_select(0, places)


def _unpacked_rows(bits: Tensor, places: Tensor) -> Tensor:
    return unpacked(bits.index_select(0, places), 0, 8 * bits.shape[1])


def _zeros(bits: Tensor, shape: tuple[int, ...], dtype: torch.dtype) -> Tensor:
    return bits.new_zeros(*shape, 8 * bits.shape[1], dtype=dtype)


def _for_all_samples(bits: Tensor, x: Tensor) -> Tensor:
    return x.repeat_interleave(8 * bits.shape[1], dim=-1)


def _joined(*parts: Tensor, places: Tensor) -> Tensor:
    return interleaved(parts, places)


def _for_all_rows(masks: Tensor, count: int, dtype: torch.dtype) -> Tensor:
    return masks.to(dtype).expand(count, -1, -1)


def _counts(
    masks: Tensor, incoming: MessageBlocks, shape: tuple[int, ...], dtype: torch.dtype
) -> Tensor:
    return incoming.counts(masks, dtype).view(-1, *shape, masks.shape[1])
