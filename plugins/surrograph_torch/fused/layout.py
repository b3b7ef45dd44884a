"""The least work that gives some targets' outputs, as a tape over their gates.

Every value is computed for the rows that still reach a target, with the samples side by side. A
deleted message is multiplied by 0, or, in a `careful` layout, which is slower, left out.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from surrograph.extend import Ints, distinct, locate

from .gates import OPEN, SHUT
from .inbox import ROW, Inbox, moved
from .spaces import ALWAYS, FEATURE, KINDS, Map, Messages
from .tape import SOURCE, Tape
from .values import (
    Concat,
    Filled,
    Gather,
    Kept,
    Reduce,
    RowWise,
    Value,
    fixed_rows,
    interleaved,
    on_device,
)

_Need = tuple[Value, Ints]


class Layout:
    """`tape.run` gives the output at `targets` and then, unless careful, the total of each sum.

    `values` are those that vary, operands first. The elements with the sorted keys `elements` have
    the gates `gates`, among `n_gates`.
    """

    def __init__(
        self,
        values: Sequence[Value],
        targets: Ints,
        elements: Ints,
        gates: Ints,
        free_padding: int,
        careful: bool,
    ) -> None:
        self._elements, self._gates = elements, np.append(gates, OPEN)
        self._free_padding, self._careful = free_padding, careful
        self._device = values[-1].space.device
        sums = [value for value in values if isinstance(value, Reduce | Kept)]
        self.dtype = sums[0].dtype
        self.tape = Tape((gates.max(initial=SHUT) + 1) * (self.dtype.itemsize + 2))
        self._inboxes: dict[tuple[Map, bytes], Inbox] = {}
        self._shared: dict[Any, Any] = {}
        # For each value, the rows that were computed, in the order that they have, and their slot.
        self._held: defaultdict[Value, list[tuple[Ints, int]]] = defaultdict(list)
        self._totals: list[int] = []
        for value, keys, needs in self._walk(values, targets):
            self._held[value].append(self._compute(value, keys, needs))
        for slot in (self._read(values[-1], targets), *self._totals):
            self.tape.keep(slot)

    def _walk(
        self, values: Sequence[Value], targets: Ints
    ) -> list[tuple[Value, Ints, list[_Need]]]:
        """Go back from the output, finding the rows that each value is needed at."""
        wanted: defaultdict[Value, dict[int, Ints]] = defaultdict(dict)
        wanted[values[-1]][id(targets)] = targets
        work = []
        for value in reversed(values):
            asked = list(wanted[value].values())
            # Messages are computed in the order of their inbox, and a node's rows only once.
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
            reached = self._once(partial(moved, keys, value.map), "moved", id(keys), value.map)
            return [(value.operands[0], reached)]
        if isinstance(value, Concat):
            parts = [(keys[at] & ~ROW) + own for at, own in value.space.split(keys & ROW)]
            return list(zip(value.operands, parts, strict=True))
        if not isinstance(value, Reduce):
            return [(operand, keys) for operand in value.operands]
        inbox = self._inbox(value, keys)
        needs = [(x, inbox.messages) for x in value.factors] + [(x, keys) for x in value.scales]
        return needs if inbox.blocks else []

    def _once(self, make: Callable[[], Any], *key: Any) -> Any:
        if key not in self._shared:
            self._shared[key] = make()
        return self._shared[key]

    def _inbox(self, value: Reduce, keys: Ints) -> Inbox:
        make = partial(Inbox, keys, value.map, self._free_padding)
        return self._once(make, "inbox", value.map, keys.tobytes())

    def _read(self, value: Value, keys: Ints) -> int:
        if not value.varies:
            return self.tape.constant(fixed_rows(value, keys & ROW))
        for held, slot in self._held[value]:
            if held is keys or np.array_equal(held, keys):
                return slot
        ((held, slot),) = self._held[value]
        order = held.argsort()
        places = on_device(order[held.searchsorted(keys, sorter=order)], self._device)
        return self._step(partial(_rows, places=places), value, keys, slot)

    def _step(self, function: Any, like: Value, keys: Ints, *inputs: int, scratch: int = 0) -> int:
        size = len(keys) * like.width * like.dtype.itemsize
        return self.tape.step(function, *inputs, size=size, scratch=scratch * size)

    def _compute(self, value: Value, keys: Ints, needs: list[_Need]) -> tuple[Ints, int]:
        if isinstance(value, Kept):
            features = KINDS * (value.first + np.arange(value.width)) + FEATURE
            kept = self._open(self._gates[locate(self._elements, features)], value.dtype)
            size = (len(keys), -1, -1)
            return keys, self.tape.step(partial(Tensor.expand, size=size), kept, size=0)
        if not needs:
            zeros = partial(_zeros, shape=(len(keys), *value.shape), dtype=value.dtype)
            return keys, self._step(zeros, value, keys, SOURCE)
        if isinstance(value, Reduce):
            inbox = self._inbox(value, keys)
            return inbox.keys, self._reduce(value, inbox)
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
            return keys, inputs[0]
        places = np.concatenate([np.flatnonzero(at) for at, _ in value.space.split(keys & ROW)])
        join = partial(_joined, places=on_device(places, self._device))
        return keys, self._step(join, value, keys, *inputs, scratch=1)

    def _gates_of(self, value: Reduce, inbox: Inbox) -> Ints:
        def find() -> Ints:
            elements = value.map.source.elements(inbox.messages & ROW)
            at = locate(self._elements, (inbox.messages & ~ROW) + elements)
            gates = np.where(elements == ALWAYS, OPEN, self._gates[at])
            return np.where(inbox.padding, SHUT, gates)

        return self._once(find, "gates", inbox)

    def _table(self, dtype: torch.dtype) -> int:
        if dtype == self.dtype:
            return SOURCE
        size = (self._gates.max() + 2) * dtype.itemsize
        convert = partial(self.tape.step, partial(Tensor.to, dtype=dtype), SOURCE, size=size)
        return self._once(convert, "table", dtype)

    def _open(self, gates: Ints, dtype: torch.dtype) -> int:
        pick = partial(_rows, places=on_device(gates, self._device))
        return self.tape.step(pick, self._table(dtype), size=len(gates) * dtype.itemsize)

    def _reduce(self, value: Reduce, inbox: Inbox) -> int:
        keys, messages, gates = inbox.keys, inbox.messages, self._gates_of(value, inbox)
        varying = sorted((x for x in value.factors if x.varies), key=lambda x: x.width)
        constants = [x for x in value.factors if not x.varies]
        fixed = [fixed_rows(x, messages & ROW) for x in constants]
        product = reduce(torch.mul, fixed) if fixed else None
        counts = all(isinstance(x, Filled) for x in value.operands)
        plain_sum = value.how == "sum" and (counts or not self._careful)
        shape = tuple(map(max, zip(*(x.shape for x in value.factors), strict=True)))
        if plain_sum and not varying and product is not None and product.numel() == len(messages):
            add = partial(
                _weighted_counts,
                gates=on_device(gates, self._device),
                starts=on_device(inbox.starts, self._device),
                weights=product.flatten().contiguous(),
                shape=(len(keys), *shape, -1),
            )
            slot = self._step(add, value, keys, self._table(value.dtype))
        else:
            make = partial(self._open, gates, value.dtype)
            inputs = [self._once(make, "open", inbox, value.dtype)]
            inputs += [self._read(x, messages) for x in varying]
            narrow = not varying or varying[-1].width == 1
            if plain_sum and narrow and product is not None:
                blocks = [block.squeeze(-1).mT for block in inbox.split(product)]
                run = partial(_fixed_sums, inbox=inbox, fixed=blocks, shape=shape)
                scratch = 1
            else:
                run = partial(_general, inbox=inbox, fixed=product, how=value.how)
                run, scratch = partial(run, careful=self._careful), 2 * value.width + 1
            size, item = len(keys) * value.width * value.dtype.itemsize, value.dtype.itemsize
            slot = self.tape.step(run, *inputs, size=size, scratch=scratch * len(messages) * item)
        for scale in value.scales:
            multiply = Tensor.mul_ if shape == value.shape else torch.mul
            slot = self._step(multiply, value, keys, slot, self._read(scale, keys))
        if not (self._careful or counts):
            self._totals.append(self.tape.step(torch.sum, slot, size=0))
        return slot


def _rows(x: Tensor, places: Tensor) -> Tensor:
    return x.contiguous().index_select(0, places)


def _zeros(table: Tensor, shape: tuple[int, ...], dtype: torch.dtype) -> Tensor:
    return table.new_zeros(*shape, table.shape[1], dtype=dtype)


def _joined(*parts: Tensor, places: Tensor) -> Tensor:
    return interleaved(parts, places)


def _weighted_counts(
    table: Tensor, gates: Tensor, starts: Tensor, weights: Tensor, shape: tuple[int, ...]
) -> Tensor:
    return embedding_bag(gates, table, starts, mode="sum", per_sample_weights=weights).view(shape)


def _fixed_sums(
    shares: Tensor, *factors: Tensor, inbox: Inbox, fixed: list[Tensor], shape: tuple[int, ...]
) -> Tensor:
    for factor in factors:
        shares = shares * factor.reshape(shares.shape)
    return inbox.products(shares.contiguous(), fixed, shape)


def _general(
    gates: Tensor, *factors: Tensor, inbox: Inbox, fixed: Tensor | None, how: str, careful: bool
) -> Tensor:
    """`factors` come narrowest first, so that few products are wide."""
    terms = sorted(factors if fixed is None else (fixed, *factors), key=Tensor.numel)
    gates = gates.view(len(gates), *[1] * (terms[0].ndim - 2), -1)
    if how != "sum":
        return inbox.extreme(terms[0], gates, how, careful)
    if careful:
        return inbox.reduce(torch.where(gates > 0, reduce(torch.mul, terms), 0), torch.sum)
    return inbox.reduce(reduce(torch.mul, terms, gates), torch.sum)
