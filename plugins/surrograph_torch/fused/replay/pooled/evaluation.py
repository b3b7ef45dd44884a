"""A pooled model's output for some samples, with each distinct neighbourhood computed once.

A node's value is a table with a row for each class at its depth. Deleted messages and removed nodes
are really left out. Tensors keep the last axis that recipes expect, with length 1.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import reduce
from math import inf
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from surrograph_torch.fused.ir.depths import Depths
from surrograph_torch.fused.ir.maps import Map
from surrograph_torch.fused.ir.spaces import Messages, Space
from surrograph_torch.fused.ir.values import (
    Concat,
    Gather,
    Kept,
    Reduce,
    RowWise,
    Value,
    ancestry,
    interleaved,
)
from surrograph_torch.fused.replay.pooled.batch import GraphBatch
from surrograph_torch.fused.replay.pooled.refinement import (
    Classes,
    Refinement,
    RowSamples,
    grouped,
    where,
)

# For each value with a table: all that computing it reads, and the tables not needed afterwards.
Schedule = dict[Value, tuple[list[Value], list[Value]]]
_Known = dict[Value, Tensor]


class _Alive(dict[Any, Tensor]):
    """Rows x samples for a space, and features x samples for a `Kept`."""

    def __init__(self, graphs: GraphBatch, masks: Tensor) -> None:
        self._graphs, self._masks = graphs, masks

    def __missing__(self, key: Any) -> Tensor:
        return self.setdefault(key, self._masks.index_select(0, self._graphs.masks(key)))


class Evaluation:
    """`masks` has a row of samples for each mask."""

    def __init__(self, graphs: GraphBatch, depths: Depths, steps: Schedule, masks: Tensor) -> None:
        self._graphs, self._depths, self._steps = graphs, depths, steps
        self._alive = _Alive(graphs, masks)
        self._refinement = Refinement(graphs, self._alive)
        self._tables: _Known = {}
        self._classes: dict[tuple[Space, float], Classes | None] = {}
        self._arrivals: dict[tuple[Space, float], dict[Map, list[Map]]] = defaultdict(dict)
        for value in steps:
            if isinstance(value, Reduce):
                others = self._arrivals[value.space, depths.of[value]].setdefault(value.map, [])
                ends = depths.of_message(value).ends
                others += [end for end in ends if end != value.map and end not in others]

    def peak_bytes(self) -> int:
        """What `output` will take, which depends on how many neighbourhoods are distinct."""
        sizes: dict[Value, int] = {}
        peak = 0
        for value, (reads, done) in self._steps.items():
            entries = self._classes_of(value).entries
            sizes[value] = entries.rows.shape[0] * _row_bytes(value)
            if isinstance(value, Reduce):
                entries = self._messages(value, entries)[0]
                if value.how == "sum" and all(x in sizes or isinstance(x, Gather) for x in reads):
                    reads = sorted(reads, key=_row_bytes)[:-2]  # the widest is summed where it lies
            scratch = entries.rows.shape[0] * sum(map(_row_bytes, reads))
            peak = max(peak, sum(sizes.values()) + scratch)
            for table in done:
                del sizes[table]
        return peak

    def output(self) -> Tensor:
        """The last value, which has a row for each sample and graph."""
        for value, (_, done) in self._steps.items():
            self._tables[value] = self._compute(value, self._classes_of(value).entries, {})
            for table in done:
                del self._tables[table]
        return self._tables[value]

    def _classes_of(self, value: Value) -> Classes:
        classes = self._classes_at(value.space, self._depths.of[value])
        assert classes is not None
        return classes

    def _classes_at(self, space: Space, depth: float) -> Classes | None:
        key = (space, depth)
        if depth and key not in self._classes:
            if depth == inf:
                self._classes[key] = Classes.each(self._alive[space])
            elif arrivals := self._arrivals[key]:
                spaces = [space, *(end.target for ends in arrivals.values() for end in ends)]
                before = {sender: self._classes_at(sender, depth - 1) for sender in spaces}
                self._classes[key] = self._refinement.after(space, before, arrivals)
            else:
                self._classes[key] = self._classes_at(space, depth - 1)
        return self._classes.get(key)

    def _at(self, value: Value, entries: RowSamples, known: _Known) -> Tensor:
        if value not in known:
            known[value] = _rows(*self._look_up(value, entries, known))
        return known[value]

    def _look_up(
        self, value: Value, entries: RowSamples, known: _Known
    ) -> tuple[Tensor, Tensor | None]:
        """A table, and the rows of it that give `value` on `entries`; None if those are all."""
        if not value.varies:
            return self._graphs.fixed(value), entries.rows
        if value in self._tables:
            classes = self._classes_of(value)
            # By id: entries that held their own classes would outlive the slice.
            if classes.entries is not entries and id(classes) not in entries.known:
                entries.known[id(classes)] = entries.read(classes.grid)
            return self._tables[value], entries.known.get(id(classes))
        if isinstance(value, Gather):
            return self._look_up(value.operands[0], self._moved(entries, value.map), {})
        return self._compute(value, entries, known), None

    def _moved(self, entries: RowSamples, along: Map) -> RowSamples:
        if along not in entries.known:
            rows = self._graphs.map(along).gather(0, entries.rows)
            entries.known[along] = RowSamples(rows, entries.samples)
        return entries.known[along]

    def _compute(self, value: Value, entries: RowSamples, known: _Known) -> Tensor:
        if isinstance(value, RowWise):
            return value.function(*[self._at(x, entries, known) for x in value.operands])
        if isinstance(value, Reduce):
            return self._reduce(value, entries)
        if isinstance(value, Kept):
            return self._alive[value].T[entries.samples].to(value.dtype).unsqueeze(-1)
        if not isinstance(value, Concat):
            return self._at(value, entries, known)
        places, parts, shifted = [], [], entries
        for operand in value.operands:
            size = self._graphs.size(operand.space)
            places.append(where((shifted.rows >= 0) & (shifted.rows < size)))
            parts.append(self._at(operand, shifted.pick(places[-1]), {}))
            shifted = RowSamples(shifted.rows - size, shifted.samples)
        return interleaved(parts, torch.cat(places))

    def _messages(self, value: Reduce, receivers: RowSamples) -> tuple[RowSamples, Tensor, Tensor]:
        """The messages that survive, the receiver of each, and where each receiver's begin."""
        along = value.map
        if ("messages", along) not in receivers.known:
            order, starts, degrees = self._graphs.by_receiver(along)
            alive = self._alive[along.source]
            if self._depths.of[value] == inf:  # every message is needed, in every sample
                entries = RowSamples.of(alive.index_select(0, order))
                entries = RowSamples(order.gather(0, entries.rows), entries.samples)
                owners = self._moved(entries, along).read(self._classes_of(value).grid)
            else:
                counts = degrees.gather(0, receivers.rows)
                owners = torch.repeat_interleave(counts)
                shifts = starts.gather(0, receivers.rows).sub_(counts.cumsum(0)).add_(counts)
                places = torch.arange(owners.shape[0], device=owners.device)
                rows = order.gather(0, places.add_(shifts.gather(0, owners)))
                entries = RowSamples(rows, receivers.samples.gather(0, owners))
                kept = where(entries.read(alive))
                entries, owners = entries.pick(kept), owners.gather(0, kept)
            counts = torch.bincount(owners, minlength=receivers.rows.shape[0])
            receivers.known["messages", along] = entries, owners, counts.cumsum(0).sub_(counts)
        return receivers.known["messages", along]

    def _reduce(self, value: Reduce, receivers: RowSamples) -> Tensor:
        entries, owners, starts = self._messages(value, receivers)
        shape = (starts.shape[0], *value.shape, 1)
        if not owners.shape[0]:
            return torch.zeros(shape, dtype=value.dtype, device=owners.device)
        known: _Known = {}
        *others, widest = sorted(value.factors, key=lambda factor: factor.width)
        if value.how != "sum":
            messages = _rows(*self._distinct_messages(widest, entries, known)).flatten(1)
            out, at = messages.new_zeros(shape[0], value.width), owners[:, None]
            out.scatter_reduce_(0, at.expand_as(messages), messages, value.how, include_self=False)
            return out.view(shape)
        weights = [self._at(factor, entries, known) for factor in others]
        if all(factor.width == 1 for factor in others):
            table, places = self._distinct_messages(widest, entries, known)
            shares = reduce(torch.mul, weights).flatten().contiguous() if weights else None
        else:
            table = reduce(torch.mul, weights) * self._at(widest, entries, known)
            places = shares = None
        places = torch.arange(owners.shape[0], device=owners.device) if places is None else places
        table = table.reshape(-1, value.width).contiguous()
        sums = embedding_bag(places, table, starts, mode="sum", per_sample_weights=shares)
        return sums.view(shape)

    def _distinct_messages(
        self, value: Value, entries: RowSamples, known: _Known
    ) -> tuple[Tensor, Tensor | None]:
        """As `_look_up`. A message made of one end and of its edge is computed once for both."""
        sources = self._depths.sources.get(value)
        if isinstance(value, RowWise) and value.varies and sources and len(sources.ends) == 1:
            ((end, depth),) = sources.ends.items()
            classes = self._classes_at(end.target, depth)
            if classes and depth < inf and not sources.loops and sources.elsewhere < 0:
                colours = self._graphs.colours(value.space)
                keys = self._moved(entries, end).read(classes.grid)
                keys.add_(colours.gather(0, entries.rows), alpha=classes.entries.rows.shape[0])
                firsts, places = grouped(keys)
                return self._at(value, entries.pick(firsts), {}), places
        return self._look_up(value, entries, known)


def _rows(table: Tensor, places: Tensor | None) -> Tensor:
    return table if places is None else table.contiguous().index_select(0, places)


def schedule(values: Sequence[Value]) -> Schedule:
    """For `values`, operands first. Messages get no table: each reduction computes its own."""
    reads = {x: _reads(x) for x in values if x.varies and not isinstance(x.space, Messages)}
    last = {x: value for value in reads for x in reads[value] if x in reads}
    return {x: (reads[x], [read for read in reads[x] if last.get(read) is x]) for x in reads}


def _reads(value: Value) -> list[Value]:
    """Its operands, and theirs as far as they are messages that vary."""
    values = ancestry(value, lambda x: x is value or (x.varies and isinstance(x.space, Messages)))
    return values[:-1]


def _row_bytes(value: Value) -> int:
    return value.width * value.dtype.itemsize
