"""How many edges away from a node the things lie that each of its values is made of."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import inf

from surrograph_torch.fused.ir.maps import Map, chained
from surrograph_torch.fused.ir.spaces import Messages, Nodes
from surrograph_torch.fused.ir.values import Concat, Gather, Kept, Reduce, Value


@dataclass
class Sources:
    """Where a value of each message comes from, and the depth of what it takes from there."""

    ends: dict[Map, float] = field(default_factory=dict)
    loops: float = 0
    """For the messages that are a node's loop, from that node."""
    elsewhere: float = -1
    """By a way that no one map describes."""

    def merge(self, other: "Sources") -> None:
        for end, depth in other.ends.items():
            self.ends[end] = max(depth, self.ends.get(end, 0))
        self.loops = max(self.loops, other.loops)
        self.elsewhere = max(self.elsewhere, other.elsewhere)


class Depths:
    """For the `values` of a forward, operands first.

    With `deletions`, a depth counts the rounds in which deletions reach a node, so that a degree
    has depth 1. It is infinite for what any part of the graph can change. Otherwise it counts the
    steps that the nodes' features travel.
    """

    def __init__(self, values: Sequence[Value], deletions: bool) -> None:
        self._deletions = deletions
        self.of: dict[Value, float] = {}
        self.sources: dict[Value, Sources] = {}
        for value in values:
            if deletions and not value.varies:
                self.of[value], self.sources[value] = 0, Sources()
            elif isinstance(value.space, Messages):
                self.sources[value] = self._sources(value)
            else:
                self.of[value] = self._depth(value)

    def of_message(self, value: Reduce) -> Sources:
        sources = Sources()
        for factor in value.factors:
            sources.merge(self._taken(factor))
        return sources

    def _taken(self, value: Value) -> Sources:
        return self.sources.get(value) or Sources(loops=self.of[value])

    def _depth(self, value: Value) -> float:
        if self._deletions and (isinstance(value, Kept) or not isinstance(value.space, Nodes)):
            return inf
        if not isinstance(value, Reduce):
            return max((self.of[operand] for operand in value.operands), default=0)
        sources = self.of_message(value)
        far = [depth + (end != value.map) for end, depth in sources.ends.items()]
        stray = inf if self._deletions and sources.elsewhere >= 0 else sources.elsewhere + 1
        return max(*far, sources.loops, stray, self._deletions)

    def _sources(self, value: Value) -> Sources:
        sources = Sources()
        if isinstance(value, Gather):
            operand = value.operands[0]
            if not isinstance(operand.space, Messages):
                return Sources({value.map: self.of[operand]})
            inner = self.sources[operand]
            ends = {chained(value.map, end): depth for end, depth in inner.ends.items()}
            return Sources(ends, inner.loops, inner.elsewhere)
        for operand in value.operands:
            sources.merge(self._taken(operand))
        if isinstance(value, Concat) and sources.ends:
            return Sources({}, sources.loops, max(sources.elsewhere, *sources.ends.values()))
        return sources
