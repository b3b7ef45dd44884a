"""A pooled model's output for some samples, with each distinct neighbourhood computed once.

A node's value is a table with a row for each case at its depth. Deleted messages and removed nodes
are really left out. Tensors keep the last axis that recipes expect, with length 1.
"""

from collections.abc import Mapping, Sequence
from functools import reduce
from math import inf
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from .cases import Cases, Frame, Graphs, grouped, refined
from .depths import Depths
from .spaces import Map, Messages, Space
from .values import Concat, Gather, Kept, Reduce, RowWise, Value, ancestry, interleaved

# For the numbers that say where a message or a case lies.
_INDEX_BYTES = 64


class Evaluation:
    """`alive` has rows x samples for each space, and features x samples for each `Kept`."""

    def __init__(self, graphs: Graphs, depths: Depths, alive: Mapping[Any, Tensor]) -> None:
        self._graphs, self._depths, self._alive = graphs, depths, alive
        self._tables: dict[Value, Tensor] = {}
        self._cases: dict[tuple[Space, float], Cases | None] = {}
        self._arrivals: dict[tuple[Space, float], dict[Map, list[Map]]] = {}

    def of(self, values: Sequence[Value]) -> Tensor:
        """The last of `values`, which has a row for each graph and sample."""
        schedule = _schedule(values)
        for value in schedule:
            if isinstance(value, Reduce):
                arrivals = self._arrivals.setdefault((value.space, self._depths.of[value]), {})
                others = arrivals.setdefault(value.map, [])
                ends = self._depths.of_message(value).ends
                others += [end for end in ends if end != value.map and end not in others]
        for value, (_, done) in schedule.items():
            self._tables[value] = self._compute(value, self._cases_of(value).frame)
            for table in done:
                del self._tables[table]
        return self._tables[values[-1]]

    def _cases_of(self, value: Value) -> Cases:
        cases = self._cases_at(value.space, self._depths.of[value])
        assert cases is not None
        return cases

    def _cases_at(self, space: Space, depth: float) -> Cases | None:
        key = (space, depth)
        if depth and key not in self._cases:
            if depth == inf:
                self._cases[key] = Cases.each(self._alive[space])
            elif arrivals := self._arrivals.get(key):
                spaces = {space, *(end.target for ends in arrivals.values() for end in ends)}
                before = {one: self._cases_at(one, depth - 1) for one in spaces}
                self._cases[key] = refined(self._graphs, self._alive, space, before, arrivals)
            else:
                self._cases[key] = self._cases_at(space, depth - 1)
        return self._cases.get(key)

    def _at(self, value: Value, frame: Frame, known: dict[Value, Tensor]) -> Tensor:
        if value not in known:
            table, places = self._look_up(value, frame, known)
            known[value] = table if places is None else table.contiguous().index_select(0, places)
        return known[value]

    def _look_up(
        self, value: Value, frame: Frame, known: dict[Value, Tensor]
    ) -> tuple[Tensor, Tensor | None]:
        """A table, and the rows of it that give `value` on `frame`; None if those are all."""
        if not value.varies:
            return self._graphs.tables[value], frame.rows
        if value in self._tables:
            cases = self._cases_of(value)
            # By id: a frame that held its own cases would outlive the slice.
            if cases.frame is not frame and id(cases) not in frame.known:
                frame.known[id(cases)] = frame.read(cases.grid)
            return self._tables[value], frame.known.get(id(cases))
        if isinstance(value, Gather):
            return self._look_up(value.operands[0], self._moved(frame, value.map), {})
        return self._compute(value, frame, known), None

    def _moved(self, frame: Frame, along: Map) -> Frame:
        if along not in frame.known:
            rows = self._graphs.maps[along].index_select(0, frame.rows)
            frame.known[along] = Frame(rows, frame.samples)
        return frame.known[along]

    def _compute(self, value: Value, frame: Frame, known: Any = None) -> Tensor:
        known = {} if known is None else known
        if isinstance(value, RowWise):
            return value.function(*[self._at(x, frame, known) for x in value.operands])
        if isinstance(value, Reduce):
            return self._reduce(value, frame)
        if isinstance(value, Kept):
            return self._alive[value].T[frame.samples].to(value.dtype).unsqueeze(-1)
        if not isinstance(value, Concat):
            return self._at(value, frame, known)
        which, rows = (x.index_select(0, frame.rows) for x in self._graphs.origins[value.space])
        places = [(which == number).nonzero().view(-1) for number in range(len(value.operands))]
        frames = [Frame(rows, frame.samples).pick(at) for at in places]
        parts = [self._at(x, part, {}) for x, part in zip(value.operands, frames, strict=True)]
        return interleaved(parts, torch.cat(places))

    def _messages(self, along: Map, receivers: Frame) -> tuple[Frame, Tensor, Tensor]:
        """The messages that survive, the receiver of each, and where each receiver's begin."""
        if ("messages", along) not in receivers.known:
            order, starts, degrees = self._graphs.inboxes(along)
            counts = degrees.index_select(0, receivers.rows)
            owners = torch.repeat_interleave(counts)
            shifts = starts.index_select(0, receivers.rows) - counts.cumsum(0) + counts
            places = torch.arange(len(owners), device=owners.device)
            rows = order.index_select(0, places.add_(shifts.index_select(0, owners)))
            frame = Frame(rows, receivers.samples.index_select(0, owners))
            kept = frame.read(self._alive[along.source]).nonzero().view(-1)
            owners = owners.index_select(0, kept)
            counts = torch.bincount(owners, minlength=len(counts))
            receivers.known["messages", along] = frame.pick(kept), owners, counts.cumsum(0) - counts
        return receivers.known["messages", along]

    def _reduce(self, value: Reduce, receivers: Frame) -> Tensor:
        frame, owners, starts = self._messages(value.map, receivers)
        shape = (len(starts), *value.shape, 1)
        if not len(owners):
            return torch.zeros(shape, dtype=value.dtype, device=owners.device)
        known: dict[Value, Tensor] = {}
        *others, widest = sorted(value.factors, key=lambda factor: factor.width)
        if value.how != "sum":
            messages = self._distinct_messages(widest, frame, known, expand=True)[0].flatten(1)
            out, at = messages.new_zeros(len(starts), value.width), owners[:, None]
            out.scatter_reduce_(0, at.expand_as(messages), messages, value.how, include_self=False)
            return out.view(shape)
        weights = [self._at(factor, frame, known) for factor in others]
        if all(factor.width == 1 for factor in others):
            table, places = self._distinct_messages(widest, frame, known)
            shares = reduce(torch.mul, weights).flatten().contiguous() if weights else None
        else:
            table = reduce(torch.mul, weights) * self._at(widest, frame, known)
            places = shares = None
        places = torch.arange(len(owners), device=owners.device) if places is None else places
        table = table.reshape(len(table), value.width).contiguous()
        sums = embedding_bag(places, table, starts, mode="sum", per_sample_weights=shares)
        return sums.view(shape)

    def _distinct_messages(
        self, value: Value, frame: Frame, known: dict[Value, Tensor], expand: bool = False
    ) -> tuple[Tensor, Tensor | None]:
        """As `_look_up`. A message made of one end and of its edge is computed once for both."""
        sources = self._depths.sources.get(value)
        if isinstance(value, RowWise) and value.varies and sources and len(sources.ends) == 1:
            ((end, depth),) = sources.ends.items()
            cases = self._cases_at(end.target, depth)
            if cases and depth < inf and not sources.loops and sources.elsewhere < 0:
                colours = self._graphs.colours[value.space]
                keys = self._moved(frame, end).read(cases.grid).mul_(len(colours))
                firsts, places = grouped(keys.add_(colours.index_select(0, frame.rows)))
                table = self._at(value, frame.pick(firsts), {})
                return (table.index_select(0, places), None) if expand else (table, places)
        return (
            (self._at(value, frame, known), None) if expand else self._look_up(value, frame, known)
        )


def worst_bytes(values: Sequence[Value], depths: Depths) -> int:
    """What a sample takes at most, which is when no two neighbourhoods are alike."""

    def size(value: Value) -> int:
        return value.space.size * value.width * value.dtype.itemsize

    rounds = {(x.map, depths.of[x]) for x in values if isinstance(x, Reduce)}
    indices = _INDEX_BYTES * sum(along.source.size + along.target.size for along, _ in rounds)
    peak = alive = 0
    for value, (reads, done) in _schedule(values).items():
        alive += size(value)
        peak = max(peak, alive + size(value) + sum(map(size, reads)))
        alive -= sum(map(size, done))
    return peak + indices


def _schedule(values: Sequence[Value]) -> dict[Value, tuple[list[Value], list[Value]]]:
    """For each value with a table: all that computing it reads, and the tables not needed after."""
    tabled = [x for x in values if x.varies and not isinstance(x.space, Messages)]
    reads = {value: _reads(value) for value in tabled}
    last = {x: value for value in tabled for x in reads[value] if x in reads}
    return {x: (reads[x], [one for one in reads[x] if last.get(one) is x]) for x in tabled}


def _reads(value: Value) -> list[Value]:
    """Its operands, and theirs as far as they are messages that vary."""
    return ancestry(value, lambda x: x is value or (x.varies and isinstance(x.space, Messages)))[
        :-1
    ]
