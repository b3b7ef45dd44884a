"""Plans for a whole graph. Graphs that share a recording run together."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from surrograph import Graph

from .depths import Depths
from .evaluation import Evaluation, schedule, worst_bytes
from .gates import Gates, unpacked
from .graphs import Graphs, Member
from .plans import Plan, slices
from .rewrites import exact_form, in_place_form
from .spaces import EDGE, FEATURE, KINDS, NODE, Spaces
from .values import Kept, Value, ancestry

# More than this, at worst, only slows a CPU down: large tensors come from the system page by page.
_CPU_BYTES = 256 << 20


class PooledProgram:
    """A graph-level model's forward. One that `is_portable` has looked at no graph's numbers."""

    def __init__(self, output: Value, spaces: Spaces) -> None:
        self.spaces, self.is_portable = spaces, spaces.portable
        self.output = in_place_form(exact_form(output, pooled=True))
        self.values = ancestry(self.output, lambda value: value.varies)
        self.depths = Depths(self.values, deletions=True)
        self.schedule = schedule(self.values)
        self.n_features = max(
            (value.first + value.width for value in self.values if isinstance(value, Kept)),
            default=0,
        )
        # What a sample takes for the graph itself, and for each node and edge of each type.
        kinds = (spaces.single, *spaces.nodes, *spaces.edges)
        self.bytes_per_row = [worst_bytes(self.schedule, self.depths, kind) for kind in kinds]


class PooledPlan(Plan):
    """For `graph`, whose attributes are `inputs`."""

    def __init__(
        self, program: PooledProgram, graph: Graph, inputs: Mapping[Hashable, Any]
    ) -> None:
        self._program, self._member = program, Member(graph, inputs)
        self.device = program.spaces.device
        counts = {EDGE: graph.num_edges, NODE: graph.num_nodes, FEATURE: program.n_features}
        self.elements = np.sort(
            np.concatenate([KINDS * np.arange(count) + kind for kind, count in counts.items()])
        )
        sizes = (1, *graph.schema.node_counts, *graph.schema.edge_counts)
        self.bytes_per_sample = int(np.dot(sizes, program.bytes_per_row))
        self.padding_bytes = 32 * len(self.elements)
        self.family = program if program.is_portable else None

    def load(self, n_samples: int, memory: float) -> float:
        return n_samples * self.bytes_per_sample / self._room(memory)

    def _room(self, memory: float) -> float:
        return min(memory, _CPU_BYTES) if self.device.type == "cpu" else memory

    def run(self, plans: Sequence[Self], gates: Gates, memory: float) -> Tensor:
        program, output = self._program, self._program.output
        graphs = Graphs(program.spaces, program.values, [plan._member for plan in plans], gates)
        most = self._room(memory) / sum(plan.bytes_per_sample for plan in plans)
        shape = (len(plans), output.width, gates.n_samples)
        out = torch.empty(shape, dtype=output.dtype, device=self.device)
        for start, stop in slices(gates.n_samples, most):
            table = unpacked(gates.bits, start, stop).view(torch.bool)
            found = Evaluation(graphs, program.depths, table).of(program.schedule)
            out[..., start:stop] = found.reshape(stop - start, len(plans), -1).permute(1, 2, 0)
        return out
