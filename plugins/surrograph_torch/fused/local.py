"""Plans for a node or a link, which compute only what reaches it."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from surrograph.extend import Ints, distinct

from .depths import Depths
from .gates import Gates, unpacked
from .layout import Layout
from .plans import Plan, slice_size
from .rewrites import exact_form, hopeful_form, in_place_form
from .spaces import ALWAYS, FEATURE, KINDS, ROW_BITS, Map
from .tape import Tape
from .values import Concat, Gather, Kept, Reduce, Value, ancestry

# On a CPU, samples go through in slices of about this size, which stay in the cache and in memory
# that the allocator reuses. Fewer samples than the floor would leave vector units idle.
_SLICE_BYTES = 12 << 20
_SLICE_FLOOR = 64
# Targets are packed together while a slice still holds this many samples.
_PACKED_SLICE = 256


class LocalProgram:
    """A model's forward on one graph, ready to be replayed for any target."""

    def __init__(self, output: Value) -> None:
        self.steps = max(1, int(Depths(ancestry(output), deletions=False).of[output]))
        self._exact = exact_form(output, pooled=False)
        self.fast = _varying(in_place_form(hopeful_form(self._exact)))
        self.exact = _varying(self._exact)

    @cached_property
    def careful(self) -> list[Value]:
        return _varying(in_place_form(self._exact))


def _varying(output: Value) -> list[Value]:
    return [value for value in ancestry(output, lambda value: value.varies) if value.varies]


class LocalPlan(Plan):
    """For the output's `row`."""

    def __init__(self, program: LocalProgram, row: int) -> None:
        self._program, self._row = program, row
        output = program.exact[-1]
        self.device = output.space.device
        reach = _Reach(program.exact, row)
        self.elements, self._fixed_bytes = reach.elements, reach.fixed_bytes
        self.bytes_per_sample = reach.bytes_per_sample
        self._output_bytes = 2 * output.width * output.dtype.itemsize
        # Features are the same for all rows only within one target.
        self.family = None if reach.has_features else program

    def load(self, n_samples: int, memory: float) -> float:
        held = self._fixed_bytes + n_samples * (self._output_bytes + len(self.elements) / 8)
        in_a_slice = min(n_samples, _PACKED_SLICE) * self.bytes_per_sample
        return max(4 * held / memory, in_a_slice / self._room(memory))

    def _room(self, memory: float) -> float:
        return min(memory / 2, _SLICE_BYTES) if self.device.type == "cpu" else memory / 2

    def run(self, plans: Sequence[Self], gates: Gates, memory: float) -> Tensor:
        targets = (np.arange(len(plans)) << ROW_BITS) + [plan._row for plan in plans]
        in_a_slice = self._room(memory) / sum(plan.bytes_per_sample for plan in plans)
        n_samples = int(max(8, min(gates.n_samples, max(_SLICE_FLOOR, in_a_slice))))
        for careful in (False, True):
            values = self._program.careful if careful else self._program.fast
            tape = Layout(values, targets, gates, n_samples, careful).tape
            out, totals = self._replay(tape, len(plans), gates, memory)
            # Not so if a deleted message is infinite, or a score too large for its exponential.
            if not totals or torch.stack(totals).sum().isfinite():
                break
        return out

    def _replay(
        self, tape: Tape, n_targets: int, gates: Gates, memory: float
    ) -> tuple[Tensor, list[Tensor]]:
        output, n_samples = self._program.exact[-1], 8 * gates.bits.shape[1]
        most = min(max(_SLICE_FLOOR, self._room(memory) / tape.peak), memory / 2 / tape.peak)
        shape = (n_targets, output.width, n_samples)
        out, totals = torch.empty(shape, dtype=output.dtype, device=self.device), []
        size = slice_size(n_samples, max(8, most))
        for start in range(0, n_samples, size):
            stop = min(start + size, n_samples)
            rows, *sums = tape.run(partial(unpacked, gates.bits, start, stop))
            out[..., start:stop] = rows.reshape(n_targets, output.width, -1)
            totals += sums
        return out, totals


class _Reach:
    """What can reach one row of the last of `values`, and about what it takes to compute it."""

    def __init__(self, values: Sequence[Value], row: int) -> None:
        self._known: dict[Any, Ints] = {}
        wanted: defaultdict[Value, dict[int, Ints]] = defaultdict(dict)
        wanted[values[-1]][0] = np.array([row])
        elements = [np.array([ALWAYS])]
        self.fixed_bytes, self.has_features, widest = 0, False, 0
        for value in reversed(values):
            if not (asked := list(wanted[value].values())):
                continue
            rows = asked[0] if len(asked) == 1 else self._keep(distinct(np.concatenate(asked)))
            needs: Any = [rows] * len(value.operands)
            if isinstance(value, Kept):
                elements.append(KINDS * (value.first + np.arange(value.width)) + FEATURE)
                self.has_features = True
            elif isinstance(value, Gather):
                needs = [self._along(value.map, rows, back=False)]
            elif isinstance(value, Concat):
                needs = [self._keep(own) for _, own in value.space.split(rows)]
            elif isinstance(value, Reduce):
                new = (value.map, id(rows), True) not in self._known
                messages = self._along(value.map, rows, back=True)
                elements += [value.map.source.elements(messages)] if new else []
                needs = [messages] * len(value.operands)
                self.fixed_bytes += len(messages) * (64 + 2 * value.width * value.dtype.itemsize)
            for operand, needed in zip(value.operands, needs, strict=True):
                if operand.varies and len(needed):
                    wanted[operand][id(needed)] = needed
            widest = max(widest, len(rows) * value.width * value.dtype.itemsize)
        self.elements = distinct(np.concatenate(elements))[1:]
        self.bytes_per_sample = 2 * len(self.elements) + 3 * widest

    def _keep(self, rows: Ints) -> Ints:
        """Rows are known by their identity, which is theirs alone only while they are held."""
        return self._known.setdefault(id(rows), rows)

    def _along(self, along: Map, rows: Ints, back: bool) -> Ints:
        key = (along, id(rows), back)
        if key not in self._known:
            self._known[key] = along.preimage(rows) if back else distinct(along(rows))
        return self._known[key]
