"""What can reach one row of the output, found by a few look-ups that are chosen once for all."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from surrograph_torch.arrays import Ints, distinct
from surrograph_torch.fused.ir.maps import Map
from surrograph_torch.fused.ir.spaces import ALWAYS, FEATURE, KINDS, Space, Union
from surrograph_torch.fused.ir.values import Concat, Gather, Kept, Reduce, Value

# The look-ups whose results together are some rows. Number 0 is the target's own row.
_Rows = frozenset[int]


@dataclass(frozen=True)
class TargetField:
    elements: Ints
    fixed_bytes: int
    """About what the compiled tape holds, whatever the number of samples."""
    bytes_per_sample: int


class ReceptiveField:
    """For the last of `values`, which all vary and come operands first."""

    def __init__(self, values: Sequence[Value]) -> None:
        self._look_ups: list[tuple[Callable[[Ints], Ints], list[int]]] = []
        self._numbers: dict[Hashable, int] = {}
        # For a look-up of the messages that some rows get: by which map, and which rows.
        self._arrivals: dict[int, tuple[Map, _Rows]] = {}
        # For a look-up of the receivers of such messages, the look-up of the messages.
        self._returns: dict[int, int] = {}
        # By look-up, the bytes for each of its rows: fixed ones, and the most for each sample.
        self._costs: defaultdict[int, list[int]] = defaultdict(lambda: [0, 0])
        kept = [value for value in values if isinstance(value, Kept)]
        features = [KINDS * (x.first + np.arange(x.width)) + FEATURE for x in kept]
        self.has_features, self._anyhow = bool(kept), [np.array([ALWAYS]), *features]
        wanted: defaultdict[Value, _Rows] = defaultdict(frozenset, {values[-1]: frozenset([0])})
        for value in reversed(values):
            size, needs = value.width * value.dtype.itemsize, self._needs(value, wanted[value])
            for operand, rows in zip(value.operands, needs, strict=True):
                wanted[operand] |= rows
            if not isinstance(value, Kept):
                for number in wanted[value]:
                    self._costs[number][1] = max(size, self._costs[number][1])
            if isinstance(value, Reduce):
                for number in needs[0]:
                    self._costs[number][0] += 64 + 2 * size

    def _needs(self, value: Value, rows: _Rows) -> list[_Rows]:
        if isinstance(value, Concat):
            parts = (partial(_in_part, value.space, place) for place in range(len(value.operands)))
            return [self._look_up((value.space, i), part, rows) for i, part in enumerate(parts)]
        if isinstance(value, Gather):
            (number,) = reached = self._look_up(("on", value.map), partial(_on, value.map), rows)
            if len(rows) == 1 and self._arrivals.get(min(rows), (None,))[0] == value.map:
                self._returns[number] = min(rows)
            return [reached]
        if not isinstance(value, Reduce):
            return [rows] * len(value.operands)
        receivers: _Rows = frozenset()
        for number in rows:  # as in a softmax, the receivers of messages get just those messages
            along, before = self._arrivals.get(self._returns.get(number, -1), (None, rows))
            receivers |= before if along == value.map else {number}
        (number,) = messages = self._look_up(("back", value.map), value.map.preimage, receivers)
        self._arrivals[number] = value.map, receivers
        return [messages] * len(value.operands)

    def _look_up(self, name: Hashable, function: Callable[[Ints], Ints], rows: _Rows) -> _Rows:
        if (name, rows) not in self._numbers:
            self._look_ups.append((function, sorted(rows)))
            self._numbers[name, rows] = len(self._look_ups)
        return frozenset([self._numbers[name, rows]])

    def of(self, row: int) -> TargetField:
        results = [np.array([row])]
        for function, numbers in self._look_ups:
            parts = [results[number] for number in numbers]
            rows = parts[0] if len(parts) == 1 else distinct(np.concatenate(parts))
            results.append(function(rows) if len(rows) else rows)
        messages: defaultdict[Space, list[Ints]] = defaultdict(list)
        for number, (along, _) in self._arrivals.items():
            messages[along.source].append(results[number])
        deletable = [space.elements(np.concatenate(rows)) for space, rows in messages.items()]
        elements = distinct(np.concatenate(self._anyhow + deletable))[1:]
        costs = [(len(results[number]), *cost) for number, cost in self._costs.items()]
        widest = max(count * size for count, _, size in costs)
        fixed = sum(count * size for count, size, _ in costs)
        return TargetField(elements, fixed, 2 * len(elements) + 3 * widest)


def _on(along: Map, rows: Ints) -> Ints:
    return distinct(along(rows))


def _in_part(space: Union, place: int, rows: Ints) -> Ints:
    return list(space.split(rows))[place][1]
