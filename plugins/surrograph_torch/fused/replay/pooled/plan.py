"""Plans for a whole graph. Graphs that share a recording run together."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from surrograph import Graph
from surrograph_torch.fused.ir.depths import Depths
from surrograph_torch.fused.ir.spaces import EDGE, FEATURE, KINDS, NODE, Spaces
from surrograph_torch.fused.ir.values import Kept, Reduce, Value, ancestry
from surrograph_torch.fused.replay.masks import Masks, unpacked
from surrograph_torch.fused.replay.plans import Plan, slice_size
from surrograph_torch.fused.replay.pooled.batch import GraphBatch, Member
from surrograph_torch.fused.replay.pooled.evaluation import Evaluation, schedule
from surrograph_torch.fused.rewriting.rewrites import exact_form, in_place_form

# More than this only slows a CPU down: large tensors come from the system page by page.
_CPU_BYTES = 128 << 20
# For the numbers that say where a node or an edge of one sample lies, in each round of messages.
_INDEX_BYTES = 32


class PooledProgram:
    """A graph-level model's forward. One that `is_reusable` has looked at no graph's numbers."""

    def __init__(self, output: Value, spaces: Spaces) -> None:
        self.spaces, self.is_reusable = spaces, spaces.is_reusable
        self.output = in_place_form(exact_form(output, pooled=True))
        self.values = ancestry(self.output, lambda value: value.varies)
        self.depths = Depths(self.values, deletions=True)
        self.schedule = schedule(self.values)
        self.n_features = max(
            (value.first + value.width for value in self.values if isinstance(value, Kept)),
            default=0,
        )
        sums = [value for value in self.values if isinstance(value, Reduce)]
        self.n_rounds = len({self.depths.of[value] for value in sums})


class PooledPlan(Plan):
    """For `graph`, whose attributes are `inputs`."""

    def __init__(self, program: PooledProgram, graph: Graph, inputs: Mapping[Any, Any]) -> None:
        self._program, self._member = program, Member(graph, inputs)
        self.device = program.spaces.device
        counts = {EDGE: graph.num_edges, NODE: graph.num_nodes, FEATURE: program.n_features}
        self.elements = np.sort(
            np.concatenate([KINDS * np.arange(count) + kind for kind, count in counts.items()])
        )
        # Only what it takes to find the classes. How large their tables are is known after that.
        self.bytes_per_sample = _INDEX_BYTES * max(1, program.n_rounds) * len(self.elements)
        self.batch_key = program if program.is_reusable else None

    def load(self, n_samples: int, memory: float) -> float:
        return n_samples * self.bytes_per_sample / self._room(memory)

    def _room(self, memory: float) -> float:
        """For the classes, and as much again for their tables."""
        return min(memory / 2, _CPU_BYTES) if self.device.type == "cpu" else memory / 2

    def run(self, plans: Sequence[Self], masks: Masks, memory: float) -> Tensor:
        program, output, room = self._program, self._program.output, self._room(memory)
        graphs = GraphBatch(program.spaces, program.values, [plan._member for plan in plans], masks)
        shape = (len(plans), output.width, masks.n_samples)
        out = torch.empty(shape, dtype=output.dtype, device=self.device)
        start, most = 0, room / sum(plan.bytes_per_sample for plan in plans)
        while start < masks.n_samples:
            count = slice_size(masks.n_samples - start, most)
            table = unpacked(masks.bits, start, start + count).view(torch.bool)
            evaluation = Evaluation(graphs, program.depths, program.schedule, table)
            if count > 1 and (needed := evaluation.peak_bytes()) > room:
                most = 0.8 * count * room / needed
                continue
            outputs = evaluation.output().reshape(count, len(plans), -1)
            out[..., start : start + count] = outputs.permute(1, 2, 0)
            start += count
        return out
