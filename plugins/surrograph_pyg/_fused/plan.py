"""From a recorded forward to the least work that gives one node's output."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from surrograph.extend import Bools, Ints

from .gates import Gates
from .messages import Aggregate, Attend
from .values import Stage, Value

# On a CPU, samples go through in slices of about this size, which stay in the cache and in memory
# that the allocator reuses. Fewer samples than the floor would leave vector units idle, so it
# holds unless such a slice would pass the ceiling.
_SLICE_BYTES = 8 << 20
_SLICE_FLOOR = 64
_SLICE_CEILING = 256 << 20


class _Step(NamedTuple):
    run: Callable[..., Tensor]
    # For each input: its place in the list of results, and the rows to pick from it, if not all.
    reads: list[tuple[int, Tensor | None]]
    writes: int
    frees: list[int]


class Program:
    """A model's forward on one graph, ready to be replayed for any target.

    `steps` is its longest chain of message passing, and `flows` the directions that it takes.
    """

    def __init__(
        self, output: Value, num_nodes: int, dtype: torch.dtype, device: torch.device, links: bool
    ) -> None:
        self.num_nodes, self.dtype, self.device, self.links = num_nodes, dtype, device, links
        found, waiting = {output}, [output]
        while waiting:
            new = {x for x in waiting.pop().operands if isinstance(x, Value)} - found
            found |= new
            waiting += new
        self.values = sorted(found, key=lambda value: value.serial)
        depths: dict[Value | Tensor, int] = {}
        self.flows: set[str] = set()
        for value in self.values:
            depths[value] = max(depths.get(operand, 0) for operand in value.operands)
            if isinstance(value, Aggregate | Attend):
                depths[value] += 1
                self.flows.add(value.wiring.flow)
        self.steps = depths[output]

    def plan(self, target: int | Sequence[int]) -> "Plan":
        """The work for one node or, if the model scores links, for one pair of nodes."""
        nodes = np.array(target, dtype=np.int64).reshape(2 if self.links else 1)
        if not 0 <= nodes.min() <= nodes.max() < self.num_nodes:
            raise IndexError(f"{target} is not among the graph's {self.num_nodes} nodes.")
        with torch.inference_mode():
            return Plan(self, nodes[:1] * self.num_nodes + nodes[1] if self.links else nodes)


class Plan:
    """One target's output as a function of the edges kept. Not for several threads at once.

    `edges` are the sorted columns of `edge_index` that have any way to reach that output.
    """

    def __init__(self, program: Program, row: Ints) -> None:
        self._gates = Gates(program.dtype, program.device)
        stages = self._stages(program, row)
        self.edges = self._gates.seal()
        peak = self._link(stages)
        numbers = len(self.edges) + 2 + peak
        self.bytes_per_sample = 2 * len(self.edges) + numbers * program.dtype.itemsize

    def _stages(self, program: Program, row: Ints) -> dict[Value, tuple[Ints, Stage]]:
        """Walk back from the output, finding the rows that each value is needed at."""
        wanted: defaultdict[Value, list[Ints]] = defaultdict(list)
        wanted[program.values[-1]].append(row)
        stages = {}
        for value in reversed(program.values):
            if asked := wanted.get(value):
                same = all(rows is asked[0] for rows in asked)
                rows = asked[0] if same else np.unique(np.concatenate(asked))
                stage = value.stage(rows, self._gates)
                stages[value] = rows, stage
                for operand, needed in stage.needs:
                    if isinstance(operand, Value):
                        wanted[operand].append(needed)
        return dict(reversed(stages.items()))

    def _link(self, stages: dict[Value, tuple[Ints, Stage]]) -> int:
        """Connect the stages, and return the most numbers per sample that are alive at once."""
        index = self._gates.index
        places = {value: place for place, value in enumerate(stages)}
        last_reader = {
            x: value for value, (_, stage) in stages.items() for x, _ in stage.needs if x in places
        }
        self._start: list[Tensor | None] = [None] * len(stages)
        self._steps = []
        alive = peak = 0
        for value, (rows, stage) in stages.items():
            reads: list[tuple[int, Tensor | None]] = []
            done, scratch = {}, stage.scratch
            for operand, needed in stage.needs:
                if isinstance(operand, Tensor):
                    reads.append((len(self._start), None))
                    self._start.append(operand.index_select(0, index(needed)).unsqueeze(-1))
                    continue
                held = stages[operand][0]
                whole = len(held) == len(needed)
                reads.append((places[operand], None if whole else index(held.searchsorted(needed))))
                scratch += len(needed) * operand.width
                if last_reader[operand] is value:
                    done[places[operand]] = len(held) * operand.width
            self._steps.append(_Step(stage.run, reads, places[value], list(done)))
            alive += len(rows) * value.width
            peak = max(peak, alive + len(rows) * value.width + scratch)
            alive -= sum(done.values())
        return peak

    def run(self, edge_ids: Ints, keep: Bools) -> NDArray[np.floating]:
        """The output, samples x numbers, with `edge_ids[j]` deleted where `keep[i, j]` is False."""
        edge_ids, keep = np.asarray(edge_ids, dtype=np.int64), np.asarray(keep, dtype=bool)
        if keep.shape[1:] != edge_ids.shape:
            raise ValueError(f"keep must be samples x {len(edge_ids)}, but it is {keep.shape}.")
        if not len(keep):
            return self.run(edge_ids, np.ones((1, len(edge_ids)), dtype=bool))[:0]
        size = len(keep)
        if self._gates.device.type == "cpu":
            size = max(_SLICE_FLOOR, _SLICE_BYTES // self.bytes_per_sample // 16 * 16)
            size = min(size, max(1, _SLICE_CEILING // self.bytes_per_sample))
        with torch.inference_mode():
            self._gates.bind(edge_ids)
            slices = [self._replay(keep[at : at + size]) for at in range(0, len(keep), size)]
            out = (slices[0] if len(slices) == 1 else torch.cat(slices, -1)).cpu().numpy()
        return np.ascontiguousarray(out.reshape(-1, len(keep)).T)

    def _replay(self, keep: Bools) -> Tensor:
        held: list[Any] = self._start.copy()
        try:
            self._gates.load(keep)
            for run, reads, writes, frees in self._steps:
                held[writes] = run(
                    *[
                        held[at] if rows is None else held[at].index_select(0, rows)
                        for at, rows in reads
                    ]
                )
                for at in frees:
                    held[at] = None
        finally:
            self._gates.unload()
        out = held[len(self._steps) - 1]
        return out.expand(*out.shape[:-1], len(keep))
