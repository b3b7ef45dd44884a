"""Plans for a whole graph. Graphs whose recordings are alike run together."""

from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from surrograph.extend import Ints, distinct, locate, to_numpy

from .cases import Graphs
from .depths import Depths
from .evaluation import Evaluation, worst_bytes
from .gates import OPEN, Gates, unpacked
from .plans import Plan, slices
from .rewrites import exact_form, in_place_form
from .spaces import ALWAYS, FEATURE, KINDS, Map, Space, Subset, Union
from .values import Concat, Gather, Kept, Reduce, Value, ancestry, fixed_rows, on_device

# More than this, at worst, only slows a CPU down: large tensors come from the system page by page.
_CPU_BYTES = 256 << 20


class PooledPlan(Plan):
    """`values`, `spaces` and `maps` line up with those of any other plan of the same family."""

    def __init__(self, output: Value) -> None:
        self.device = output.space.device
        output = in_place_form(exact_form(output, senders_are_fewer=True))
        self.values = ancestry(output, lambda value: value.varies)
        self.depths = Depths(self.values, deletions=True)
        maps = [x.map for x in self.values if x.varies and isinstance(x, Gather | Reduce)]
        maps += [end for sources in self.depths.sources.values() for end in sources.ends]
        self.maps: list[Map] = list(dict.fromkeys(maps))
        self.spaces: list[Space] = []
        for value in self.values:
            self._include(value.space)
        self.features = [value for value in self.values if isinstance(value, Kept)]
        self._elements = [space.elements(np.arange(space.size)) for space in self.spaces]
        self._elements += [KINDS * (x.first + np.arange(x.width)) + FEATURE for x in self.features]
        self.elements = distinct(np.concatenate([[ALWAYS], *self._elements]))[1:]
        self.bytes_per_sample = worst_bytes(self.values, self.depths)
        self.family = self if self.features else self._signature()

    def _include(self, space: Space) -> None:
        if space not in self.spaces:
            for origin in _origins(space):
                self._include(origin)
            self.spaces.append(space)

    def _signature(self) -> Hashable:
        parts: list[Any] = [*self.values, *self.spaces, *self.maps]
        place = {part: at for at, part in enumerate(parts)}

        def described(value: Value) -> Any:
            outline = place[value.space], value.shape, value.dtype
            if not value.varies:
                return outline
            recipe = value.recipe()
            if isinstance(value, Gather | Reduce):
                recipe = place[value.map], getattr(value, "how", None)
            sources = self.depths.sources.get(value)
            ends = tuple(place[end] for end in sources.ends) if sources else ()
            return *outline, type(value), recipe, ends, *[place[x] for x in value.operands]

        spaces = [(type(x), *[place[origin] for origin in _origins(x)]) for x in self.spaces]
        maps = [(place[along.source], place[along.target]) for along in self.maps]
        return self.device, *map(described, self.values), *spaces, *maps

    @cached_property
    def tables(self) -> tuple[list[Tensor], list[Ints]]:
        """All rows of each fixed value, and of each map."""
        fixed = [fixed_rows(x, np.arange(x.space.size)) for x in self.values if not x.varies]
        return fixed, [along.table() for along in self.maps]

    def gates(self, rows: Ints) -> list[Ints]:
        """By space, and then by matrix of features, each row's gate. `rows` has the elements'."""
        known = np.append(rows, OPEN)
        return [known[locate(self.elements, elements)] for elements in self._elements]

    def load(self, n_samples: int, memory: float) -> float:
        return n_samples * self.bytes_per_sample / self._room(memory)

    def _room(self, memory: float) -> float:
        return min(memory, _CPU_BYTES) if self.device.type == "cpu" else memory

    def run(self, plans: Sequence[Self], gates: Gates, memory: float) -> Tensor:
        graphs, output = self._side_by_side(plans), self.values[-1]
        by_part = zip(*map(PooledPlan.gates, plans, gates.rows), strict=True)
        rows = [on_device(np.concatenate(part), self.device) for part in by_part]
        most = self._room(memory) / sum(plan.bytes_per_sample for plan in plans)
        shape = (len(plans), output.width, gates.n_samples)
        out = torch.empty(shape, dtype=output.dtype, device=self.device)
        for start, stop in slices(gates.n_samples, most):
            table = unpacked(gates.bits, start, stop, torch.uint8).view(torch.bool)
            parts: list[Any] = [*self.spaces, *self.features]
            alive = {part: table.index_select(0, at) for part, at in zip(parts, rows, strict=True)}
            found = Evaluation(graphs, self.depths, alive).of(self.values)
            out[..., start:stop] = found.reshape(len(plans), stop - start, -1).mT
        return out

    def _side_by_side(self, plans: Sequence[Self]) -> Graphs:
        """All the graphs as one, under the names that this plan has for its parts."""
        sizes = np.array([[space.size for space in plan.spaces] for plan in plans])
        starts = dict(zip(self.spaces, (sizes.cumsum(0) - sizes).T, strict=True))
        counts = dict(zip(self.spaces, sizes.T, strict=True))
        all_fixed, all_maps = zip(*(plan.tables for plan in plans), strict=True)
        fixed = (value for value in self.values if not value.varies)
        tables = dict(zip(fixed, map(torch.cat, zip(*all_fixed, strict=True)), strict=True))
        maps = {
            along: np.concatenate(parts) + starts[along.target].repeat(counts[along.source])
            for along, parts in zip(self.maps, zip(*all_maps, strict=True), strict=True)
        }
        colours: dict[Space, Ints] = {}
        origins: dict[Space, tuple[Ints, Ints]] = {}
        for at, space in enumerate(self.spaces):
            contents = [to_numpy(rows) for value, rows in tables.items() if value.space is space]
            if sources := _origins(space):
                found = zip(*(_lineage(plan.spaces[at]) for plan in plans), strict=True)
                which, rows = map(np.concatenate, found)
                graph, inherited = np.arange(len(plans)).repeat(counts[space]), np.zeros_like(rows)
                for number, source in enumerate(sources):
                    mine = which == number
                    rows[mine] += starts[source][graph[mine]]
                    inherited[mine] = colours[source][rows[mine]]
                origins[space] = which, rows
                contents += [which, inherited]
            colours[space] = _colours(contents, int(counts[space].sum()))
        concats = {x.space for x in self.values if isinstance(x, Concat) and x.varies}
        return Graphs(tables, maps, colours, {x: origins[x] for x in concats}, self.device)


def _origins(space: Space) -> tuple[Space, ...]:
    if isinstance(space, Union):
        return space.parts
    return (space.parent,) if isinstance(space, Subset) else ()


def _lineage(space: Space) -> tuple[Ints, Ints]:
    """For each row, which of the space's origins it comes from, and its number there."""
    if isinstance(space, Subset):
        return np.zeros_like(space.members), space.members
    sizes = [origin.size for origin in _origins(space)]
    return np.arange(len(sizes)).repeat(sizes), np.concatenate(list(map(np.arange, sizes)))


def _colours(contents: list[Any], count: int) -> Ints:
    """A number for each row, the same only for rows that are the same in all of `contents`."""
    if not (contents and count):
        return np.zeros(count, dtype=np.int64)
    parts = [np.ascontiguousarray(rows).reshape(count, -1).view(np.uint8) for rows in contents]
    known: dict[bytes, int] = {}
    return np.array([known.setdefault(row.tobytes(), len(known)) for row in np.hstack(parts)])
